"""The command line. Each command is a function in a module of its name, with light imports.

Commands raise; only `main` turns an error into a message and an exit status.
"""

import io
import os
import re
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import get_args, get_origin

from cyclopts import App, CycloptsError, Parameter

from pybayseq import __version__
from pybayseq.cli import interrupt
from pybayseq.cli.summary import visible
from pybayseq.errors import InputError, UsageError

COMMANDS = ("run", "demo", "report", "compare", "check", "simulate", "study")
BAD_DATA, BAD_USAGE = 1, 2


def main(arguments: Sequence[str]) -> int:
    """Run a command and return the exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a label that the terminal cannot show
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        chosen = [name for name in arguments[:1] if name in COMMANDS]
        app = _app(chosen or COMMANDS)
        tokens = _split_lists(app[chosen[0]], arguments) if chosen else arguments
        command, bound, _ = app.parse_args(tokens, print_error=False, exit_on_error=False)
        command(*bound.args, **bound.kwargs)
        print(end="", flush=True)
    except CycloptsError as error:
        return _fail(f"{error} See --help.", BAD_USAGE)
    except InputError as error:
        return _fail(str(error), BAD_USAGE if isinstance(error, UsageError) else BAD_DATA)
    except BrokenPipeError:  # such as `| head`: the reader has all it wants
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        place = f": {error.filename}" if error.filename else ""
        return _fail(f"{error.strerror or error}{place}. Earlier results are unchanged.", BAD_DATA)
    except MemoryError:
        return _fail("Out of memory. Analyse fewer samples or features at once.", BAD_DATA)
    except BaseException as error:  # an import that is interrupted may raise anything
        if isinstance(error, KeyboardInterrupt) or interrupt.requested.is_set():
            return interrupt.announce()
        raise
    return 0


def _app(commands: Sequence[str]) -> App:
    app = App(
        name="pybayseq",
        help="Differential expression for sequencing counts.",
        version=__version__,
        help_format="plaintext",
        default_parameter=Parameter(negative_iterable=(), json_list=False, json_dict=False),
    )
    for order, name in enumerate(commands):
        function = getattr(import_module(f"{__name__}.{name}"), name)
        app.command(function, name=name, sort_key=order)
    return app


def _split_lists(command: App, arguments: Sequence[str]) -> list[str]:
    r"""Read `--flag a,b` as `--flag=a --flag=b` where the flag takes a list; `\,` is a comma."""
    flags = command.assemble_argument_collection()
    lists = {name for flag in flags if _is_list(flag.hint) for name in flag.names}
    tokens, rest = [], list(arguments)
    while rest:
        flag, equals, value = (token := rest.pop(0)).partition("=")
        has_value = equals or (rest and not rest[0].startswith("--"))
        if flag.startswith("--") and flag in lists and has_value:
            items = re.split(r"(?<!\\),", value if equals else rest.pop(0))
            tokens += [flag + "=" + item.strip().replace(r"\,", ",") for item in items]
        else:
            tokens.append(token)
    return tokens


def _is_list(hint: object) -> bool:
    return list in map(get_origin, (hint, *get_args(hint)))


def _fail(message: str, status: int) -> int:
    print(f"pybayseq: error: {visible(message)}", file=sys.stderr)
    return status
