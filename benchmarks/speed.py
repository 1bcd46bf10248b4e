"""Time the pattern methods, and print Markdown tables.

    python -m benchmarks.speed [peers bayseq groups matrix batches scaling threads command]

A peer that is not installed (edgePython; edgeR 4 or later and baySeq in R) shows as nan.
"""

from benchmarks import timing  # isort: skip

import os
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from importlib.util import find_spec
from multiprocessing import get_context
from pathlib import Path

import numpy as np

import pybayseq
from pybayseq.kernels.pool import Pool
from pybayseq.methods import METHODS
from pybayseq.model.normalize import library_sizes
from pybayseq.options import NORMALIZATIONS
from validation.peers import fit, load

REAL = ["pasilla", "pasilla+type", "arab", "arab+batch", "zhang_sage", "yeast48", "pickrell"]
OURS = ["joint", "bayseq", "edger-ql"]


def counted(name):
    counts, sheet = load(name)
    return counts[counts.any(axis=1)].reset_index(drop=True), sheet


def ours(counts, sheet, method, runs=3, **options):
    """NaN where the method does not take the design."""
    try:
        return timing.seconds(partial(fit, counts, sheet, method=method, **options), runs=runs)
    except pybayseq.InputError:
        return np.nan


def peers():
    """Two groups on one thread, against the fastest peers."""

    def row(name):
        counts, sheet = counted(name)
        works = {m: partial(fit, counts, sheet, method=m) for m in OURS}
        if len(sheet.columns) > 1:
            del works["bayseq"]  # it takes no covariates
        if find_spec("edgepython"):
            works["peer"] = partial(timing.edgepython_ql, counts, sheet)
        times = dict(zip(works, timing.race(list(works.values()), runs=7), strict=True))
        theirs = timing.r_seconds("edger", counts, sheet), times.get("peer", np.nan)
        ratios = [
            f"{times[m]:.3f} ({np.fmin(*theirs) / times[m]:.1f}x)" if m in times else ""
            for m in OURS
        ]
        return name, "{:,} x {}".format(*counts.shape), *theirs, *ratios

    timing.print_table(["Data", "Size", "edgeR", "edgePython", *OURS], map(row, REAL))


def bayseq():
    """Against R's baySeq, which takes many minutes."""

    def row(name):
        counts, sheet = load(name)
        theirs, time = timing.r_seconds("bayseq", counts, sheet), ours(counts, sheet, "bayseq")
        return name, theirs, time, theirs / time

    timing.print_table(["Data", "baySeq", "bayseq", "Ratio"], map(row, ["paper_sim", "pasilla"]))


def _measure(method, threads, shape):
    counts, sheet = timing.simulated(*shape) if isinstance(shape, tuple) else load(shape)
    work = partial(pybayseq.fit, group="group", method=method, threads=threads)
    work(counts[:150], sheet)
    seconds = np.inf
    for _ in range(1 if shape == "fission" else 2):
        start = time.perf_counter()
        len(work(counts, sheet).table)
        seconds = min(seconds, time.perf_counter() - start)
    peak = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return seconds, int(peak[1]) * 1024 / 1e9


def measure(method, threads, shape):
    """The better of two runs' wall seconds, and peak gigabytes with the input, in a new process."""
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(_measure, method, threads, shape).result()


def groups():
    """All patterns of many groups, on two threads, against a peer's one test on one."""

    def row(name):
        counts, sheet = counted(name)
        time_taken, peak = measure("joint", 2, name)
        if name == "mammary" and find_spec("edgepython"):  # quick enough to take turns
            works = [partial(timing.edgepython_ql, counts, sheet)]
            works.append(partial(pybayseq.fit, counts, sheet, group="group", threads=2))
            times = timing.turns(works, time.perf_counter, 25)
        else:
            times = np.array([[timing.edgepython_seconds(counts, sheet), time_taken]])
        theirs, ours = times.min(axis=0)
        return name, theirs, ours, ours / theirs, np.median(times[:, 1] / times[:, 0]), peak

    header = ["Data", "edgePython", "joint", "Ratio of the best", "Median ratio", "GB"]
    timing.print_table(header, map(row, ["mammary", "fission"]))


def matrix():
    """Every method and normalisation, on simulated tables that nothing was tuned to."""
    shapes = [
        (3000, 6, 2),
        (20_000, 12, 2),
        (20_000, 12, 2, True),
        (20_000, 9, 3),
        (20_000, 9, 3, True),
        (20_000, 24, 6),
        (20_000, 24, 6, True),
        (20_000, 36, 12),
        (20_000, 36, 12, True),
        (20_000, 200, 2),
    ]
    tables = [timing.simulated(*shape) for shape in shapes]
    names = [f"{s[0]:,} x {s[1]}, {s[2]} groups{', batch' * len(s[3:])}" for s in shapes]

    def row(method):
        def options(sheet):
            many = method in OURS[:2] and sheet["group"].nunique() > 7
            return {"patterns": "one-vs-rest"} if many else {}

        return method, *(ours(*t, method, 1, **options(t[1])) for t in tables)

    def rows():
        yield "edgePython", *(timing.edgepython_seconds(*t, runs=1) for t in tables)
        yield from map(row, METHODS)
        for name in NORMALIZATIONS:
            yield (
                f"{name} alone",
                *(
                    timing.seconds(partial(library_sizes, t[0].to_numpy(), name, Pool()))
                    for t in tables
                ),
            )

    timing.print_table(["Method", *names], ([x if x == x else "" for x in row] for row in rows()))


def batches():
    """`joint` on 5,000 rows, three samples to a group, by how two batches fall across groups."""

    def row(k, family):
        counts, sheet = timing.simulated(5000, 3 * k, k)
        group, last = np.arange(3 * k) % k, np.arange(3 * k) >= 2 * k
        designs = last, np.where(group == 0, last, group % 2)
        sheets = sheet, *(sheet.assign(batch=np.where(x, "a", "b")) for x in designs)
        times = (ours(counts, x, "joint", 1, patterns=family) for x in sheets)
        return k, family, *times, timing.edgepython_seconds(counts, sheets[2])

    cases = [(2, "all"), (3, "all"), (5, "all"), (7, "all"), (10, "all"), (30, "ordered")]
    header = ["Groups", "Patterns", "No batch", "Balanced", "Unbalanced", "edgePython, unbalanced"]
    timing.print_table(header, (row(*case) for case in cases))


def scaling():
    """Seconds and gigabytes on two threads, as the rows or the samples grow tenfold."""
    shapes = [(100_000, 10), (1_000_000, 10), (60_000, 100), (60_000, 1000)]

    def row(method):
        best = np.min([[measure(method, 2, shape) for shape in shapes] for _ in range(2)], axis=0)
        return method, *("{:.2f} s, {:.2f} GB".format(*x) for x in best)

    rows = map(row, METHODS)
    timing.print_table(["Method", *(f"{rows:,} x {n:,}" for rows, n in shapes)], rows)


def threads():
    """Wall time on one thread over that on two."""
    shapes = [(1_000_000, 10), (60_000, 200)]
    rows = ((m, *(measure(m, 1, s)[0] / measure(m, 2, s)[0] for s in shapes)) for m in OURS)
    timing.print_table(["Method", *(f"{rows:,} x {n:,}" for rows, n in shapes)], rows)


def command():
    """Wall seconds of whole commands, from files to files."""

    def call(*words, **variables):
        variables["PYTHONDONTWRITEBYTECODE"] = ""  # an installed package has its bytecode
        return partial(subprocess.run, words, capture_output=True, env=os.environ | variables)

    def wall(*calls):
        times = timing.race(calls, time.perf_counter, 7)
        return [np.nan if x().returncode else t for x, t in zip(calls, times, strict=True)]

    def rows(folder):
        program = sys.executable, "-m", "pybayseq"
        yield "--help", *wall(call(*program, "--help")), "", "", ""
        for name in "pasilla", "arab", "pickrell", "mammary":
            counts, sheet = timing.write_inputs(*load(name), folder)
            run = *program, "run", counts, "--samples", sheet, "--group", "group"
            run += "--out", f"{folder}/out"
            theirs = call("Rscript", timing.PEERS_R, "edger", counts, sheet, f"{folder}/r.tsv")
            times = wall(*(call(*run, "--no-report", "--method", m) for m in OURS[::2]), theirs)
            start = time.perf_counter()
            call(*run, NUMBA_CACHE_DIR=f"{folder}/{name}")(check=True)
            yield name, *times, time.perf_counter() - start

    header = ["Command", *OURS[::2], "Rscript with edgeR", "joint, first run"]
    with tempfile.TemporaryDirectory() as folder:
        timing.print_table(header, rows(folder))


if __name__ == "__main__":
    usual = ["peers", "groups", "matrix", "batches", "scaling", "threads", "command"]
    for part in sys.argv[1:] or usual:
        print(globals()[part].__doc__, end="\n\n")
        globals()[part]()
