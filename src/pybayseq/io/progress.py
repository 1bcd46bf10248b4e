"""Show progress on standard error, for those who ask."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock

from numba.core import event

from pybayseq.kernels.pool import Progress

COMPILING = "Compiling for this processor. That happens once; later runs start at once."


class _Announcer(event.Listener):  # type: ignore[misc]
    """Says once that numba is compiling. Loading from its cache is not compiling."""

    def __init__(self) -> None:
        self.first = Lock()

    def on_start(self, _: object) -> None:
        if self.first.acquire(blocking=False):
            print(COMPILING, file=sys.stderr, flush=True)

    def on_end(self, _: object) -> None:
        pass


@contextmanager
def show_progress(progress: bool | Progress | None = True) -> Iterator[Progress | None]:
    """The callback for a `progress` argument: the caller's own, none, or for True a bar.

    The bar is drawn only on a terminal or in a notebook. Compilation is announced anywhere.
    """
    if callable(progress) or not progress:
        yield progress or None
        return
    if not (sys.stderr.isatty() or "ipykernel" in sys.modules):
        with event.install_listener("numba:compile", _Announcer()):
            yield None
        return
    from rich import progress as bars
    from rich.console import Console

    text = bars.TextColumn("{task.description}", markup=False)
    columns = text, bars.BarColumn(), bars.TimeElapsedColumn()
    with (
        bars.Progress(*columns, console=Console(stderr=True), transient=True) as display,
        event.install_listener("numba:compile", _Announcer()),
    ):
        task = display.add_task("reading", total=None)

        def update(step: str, done: int, total: int) -> None:
            display.update(task, description=step, completed=done, total=total + 1)  # never "done"

        yield update
