"""The program `pybayseq`, or `python -m pybayseq`: what is set only in a process of our own."""

import atexit
import gc
import os
import sys
from contextlib import suppress

from pybayseq.cli import interrupt, main


def program() -> None:
    """Run the command in `sys.argv`, and exit."""
    interrupt.watch()
    gc.set_threshold(500_000)  # searching the libraries' objects for cycles slows their import
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its threads would compete with ours
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")  # Arrow's own is slow to start
    status: list[int] = []
    atexit.register(_leave, status)  # before the libraries' handlers, so that it runs after them
    status.append(main(sys.argv[1:]))
    sys.exit(status[0])


def _leave(status: list[int]) -> None:
    """Skip freeing every object one by one, which is a twentieth of a small run."""
    if status:
        with suppress(OSError):
            print(end="", flush=True)
        os._exit(status[0])


if __name__ == "__main__":
    program()
