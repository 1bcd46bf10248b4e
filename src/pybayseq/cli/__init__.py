"""The command line. Each command is a function in a module of its name, with light imports."""

from importlib.util import find_spec

COMMANDS = ("run", "demo", "report", "compare", "check", "simulate", "study")


def main() -> None:
    from cyclopts import App

    app = App(name="pybayseq")
    for name in COMMANDS:
        if find_spec(f"{__name__}.{name}"):
            app.command(f"{__name__}.{name}:{name}", name=name)
    app()
