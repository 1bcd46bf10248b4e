"""Run many independent jobs: on local cores, on any executor, or on a Dask cluster."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from itertools import count

from pybayseq.errors import InputError, UsageError
from pybayseq.kernels.pool import Progress, thread_count

Scheduler = str | Executor | None
"""A Dask scheduler's address, a `concurrent.futures` executor, or None for local threads."""

_CONNECT_SECONDS = 10
_this_thread = threading.local()


def run_jobs[Job, Result](
    work: Callable[[Job], Result],
    jobs: Sequence[Job],
    *,
    scheduler: Scheduler = None,
    threads: int | None = None,
    done: Callable[[int, Result], None] | None = None,
) -> list[Result]:
    """`work` on each job, with the results in job order.

    `done(position, result)` is called in the caller's thread as each job finishes. The first error
    or an interrupt cancels the rest. Beyond local threads, `work` and the jobs must pickle.
    """
    if threads is not None and scheduler is not None:
        raise UsageError("Give threads or scheduler, not both: a scheduler has its own workers.")
    if threads is not None and threads < 1:
        raise UsageError(f"threads must be at least 1, not {threads}.")
    results: dict[int, Result] = {}
    positions: dict[Future[Result], int] = {}
    with _executor(scheduler, thread_count(threads)) as executor:
        try:
            for position, job in enumerate(jobs):
                positions[executor.submit(work, job)] = position
            for future in as_completed(positions):
                results[positions[future]] = result = future.result()
                if done:
                    done(positions[future], result)
        finally:
            for future in positions:
                future.cancel()
    return [results[position] for position in range(len(jobs))]


def counting(progress: Progress | None, step: str, total: int) -> Callable[..., None]:
    """A `done` that reports how many of `total` jobs have finished."""
    finished = count(1)
    return lambda *_: progress(step, next(finished), total) if progress else None


def checkpoint(*_: object) -> None:
    """End a local job whose run was cancelled. Pass it to a job's fits as their `progress`."""
    if (cancelled := getattr(_this_thread, "cancelled", None)) and cancelled.is_set():
        raise CancelledError


@contextmanager
def _executor(scheduler: Scheduler, threads: int) -> Iterator[Executor]:
    if isinstance(scheduler, Executor):
        yield scheduler  # the caller's to shut down
    elif isinstance(scheduler, str):
        with _dask(scheduler) as executor:
            yield executor
    elif scheduler is None:
        # Threads, as kernels release the GIL: nothing is pickled, and no script is imported again.
        cancelled = threading.Event()
        local = ThreadPoolExecutor(threads, initializer=_watch, initargs=(cancelled,))
        try:
            yield local
        finally:
            cancelled.set()
            local.shutdown(wait=False)
    else:
        raise UsageError(
            "scheduler must be a Dask scheduler's address or a concurrent.futures executor, such "
            f"as a Dask client's get_executor(), not {type(scheduler).__name__}."
        )


def _watch(cancelled: threading.Event) -> None:
    _this_thread.cancelled = cancelled


@contextmanager
def _dask(address: str) -> Iterator[Executor]:
    try:
        from distributed import Client
    except ImportError:
        raise UsageError("A scheduler address needs Dask: pip install 'pybayseq[dask]'.") from None
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot reach a Dask scheduler at {address!r}: {error}. Start one with "
            "`dask scheduler`, or leave scheduler out to use this machine."
        ) from None
    try:
        yield client.get_executor(pure=False)
    finally:
        client.close()
