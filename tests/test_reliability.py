"""Whole runs in hard conditions: interrupted, killed, short of disk, read-only, or many at once."""

import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import pybayseq
from pybayseq.cli import main

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs signals, limits and fork")

PACKAGE = Path(pybayseq.__file__).parent
RUN = [
    "run",
    "counts.tsv",
    "--samples",
    "samples.tsv",
    "--group",
    "condition",
    "--method",
    "bayseq",
]
STALL = """
import contextlib, time, numpy
def stall(*_, **__):
    while True:
        with contextlib.suppress({swallowed}):
            print(flush=True), time.sleep(60)
numpy.savez = stall
"""
"""Stops a run halfway through writing its results."""


@pytest.fixture(autouse=True)
def _inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pybayseq.simulate(features=500, replicates=3).save(".")


@pytest.fixture
def earlier():
    assert main([*RUN, "--out", "out", "--no-report"]) == 0
    return files("out")


def files(folder):
    return {x.name: x.read_bytes() for x in Path(folder).iterdir() if x.is_file()}


def start(prelude, **variables):
    """The command in a process of its own, with other results than the earlier ones."""
    code = f"{prelude}\nfrom pybayseq.__main__ import program\nprogram()"
    return subprocess.Popen(
        [sys.executable, "-c", code, *RUN, "--out", "out", "--reference", "B"],
        env=os.environ | {"PYTHONPATH": str(PACKAGE.parent)} | variables,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


@pytest.mark.parametrize(
    ("sent", "swallowed", "status"),
    [
        ("SIGINT", "", 130),
        ("SIGINT", "KeyboardInterrupt", 130),
        ("SIGKILL", "", -9),
    ],
)
def test_a_signal_ends_the_run_and_leaves_earlier_results(earlier, sent, swallowed, status):
    with start(STALL.format(swallowed=swallowed)) as process:
        process.stdout.readline()
        process.send_signal(getattr(signal, sent))
        assert process.communicate(timeout=30)[1] == "Interrupted.\n" * (sent == "SIGINT")
    assert process.returncode == status
    assert files("out") == earlier
    assert main([*RUN, "--out", "out", "--no-report"]) == 0
    assert not any(x.is_dir() for x in Path("out").iterdir())


def test_a_full_disk_leaves_earlier_results(earlier):
    """A limit on the size of files fails a write partway, as a full disk does."""
    process = start("import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))")
    (message,) = process.communicate()[1].splitlines()
    assert "Earlier results are unchanged" in message
    assert process.returncode == 1
    assert {x.name for x in Path("out").iterdir()} == set(earlier)
    assert files("out") == earlier


def test_a_read_only_install_with_no_home_folder(tmp_path):
    """Files stand where the cache folders would go, as permissions do not stop root."""
    site = tmp_path / "site"
    shutil.copytree(PACKAGE, site / "pybayseq", ignore=shutil.ignore_patterns("__pycache__"))
    for module in list(site.rglob("__init__.py")):
        module.with_name("__pycache__").touch()
    before = set(site.rglob("*"))
    nowhere = dict.fromkeys(["HOME", "XDG_CACHE_HOME"], str(tmp_path / "counts.tsv"))
    process = start("", PYTHONPATH=str(site), NUMBA_CACHE_DIR="", **nowhere)
    assert process.communicate()[1].startswith("Compiling")
    assert process.returncode == 0
    assert "report.html" in files("out")
    assert set(site.rglob("*")) == before


def run_into(folder):
    assert main([*RUN, "--out", folder]) == 0
    return files(folder)["results.tsv"], "report.html" in files(folder)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_whole_runs_in_threads_and_forks():
    expected = [run_into("alone")] * 3
    with ThreadPoolExecutor(3) as threads:
        assert list(threads.map(run_into, "abc")) == expected
    with multiprocessing.get_context("fork").Pool(2) as forks:
        assert forks.map_async(run_into, "def").get(timeout=120) == expected
