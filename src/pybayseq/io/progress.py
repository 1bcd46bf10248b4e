"""Show progress on standard error, for those who ask."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Lock

from numba.core import event

from pybayseq.kernels.pool import Progress

COMPILING = "Compiling for this processor. That happens once; later runs start at once."


class _Announcer(event.Listener):  # type: ignore[misc]
    """Says once that numba is compiling. Loading from its cache is not compiling."""

    def __init__(self, say: Callable[[str], None]) -> None:
        self.say, self.first = say, Lock()

    def on_start(self, _: object) -> None:
        if self.first.acquire(blocking=False):
            self.say(COMPILING)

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
    from rich import progress as bars
    from rich.console import Console

    console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
    with event.install_listener("numba:compile", _Announcer(console.print)):
        if not (console.is_terminal or console.is_jupyter):
            yield None
            return
        columns = bars.TextColumn("{task.description}", markup=False), bars.BarColumn()
        with bars.Progress(
            *columns, bars.TimeElapsedColumn(), console=console, transient=True
        ) as display:
            task = display.add_task("starting", total=None)
            yield lambda step, done, total: display.update(
                task,
                description=step,
                completed=done,
                total=total + 1e-9,  # a full bar would stop the clock
            )
