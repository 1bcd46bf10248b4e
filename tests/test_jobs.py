import math
import socket
import threading
import time
from concurrent.futures import CancelledError, ProcessPoolExecutor
from multiprocessing import get_context

import pytest

from pybayseq.errors import InputError, UsageError
from pybayseq.jobs import checkpoint, run_jobs


def test_results_keep_job_order_and_done_follows_finishing_order():
    second_reported, seen = threading.Event(), []

    def work(job):
        assert job == "b" or second_reported.wait(30)
        return job.upper()

    def done(position, result):
        seen.append((position, result, threading.current_thread()))
        second_reported.set()

    assert run_jobs(work, ["a", "b"], threads=2, done=done) == ["A", "B"]
    assert seen == [(1, "B", threading.current_thread()), (0, "A", threading.current_thread())]


def test_an_executor_is_used_and_left_open():
    with ProcessPoolExecutor(1, get_context("spawn")) as executor:
        assert run_jobs(math.factorial, [3, 4], scheduler=executor) == [6, 24]
        assert run_jobs(math.factorial, [], scheduler=executor) == []
        assert executor.submit(math.factorial, 5).result() == 120


def test_an_interrupt_ends_running_jobs_and_starts_no_more():
    running, stopped, started = threading.Event(), threading.Event(), []

    def work(job):
        started.append(job)
        if job == 0:
            return running.wait(30)
        running.set()
        try:
            for _ in range(3000):
                checkpoint()
                time.sleep(0.01)
        except CancelledError:
            stopped.set()

    def interrupt(*_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run_jobs(work, range(50), threads=2, done=interrupt)
    assert stopped.wait(10)
    assert len(started) <= 3
    checkpoint()  # other threads are not affected


def test_a_jobs_error_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        run_jobs(lambda x: 1 / x, [1, 0, 2])


def test_an_address_without_a_scheduler_is_a_plain_error(monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr("pybayseq.jobs._CONNECT_SECONDS", 0.3)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))  # ours, and not listening
        with pytest.raises(InputError, match="Cannot reach a Dask scheduler"):
            run_jobs(abs, [1], scheduler=f"tcp://127.0.0.1:{unused.getsockname()[1]}")


@pytest.mark.parametrize(
    "keywords", [{"threads": 0}, {"scheduler": 4}, {"scheduler": "unused", "threads": 2}]
)
def test_bad_options_are_refused(keywords):
    with pytest.raises(UsageError):
        run_jobs(abs, [1], **keywords)
