"""Time the methods that give p-values side by side with their peers, and print a Markdown table.

    python -m benchmarks.against_r [DATA...]

Times are CPU seconds on one thread, in process, from counts to a results table. Ours are the best
of three after a run that compiles; R's are one run, after its packages have loaded. `edger-ql` is
set against edgePython if that is installed, and the methods without a peer against `edger-ql`.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", NUMBA_NUM_THREADS="1")

import argparse
import time
from functools import partial
from importlib.util import find_spec

import pandas as pd

from validation.peers import DESIGNS, fit, load, markdown_row, run_r

PEERS = {"edger": "edgeR", "deseq": "DESeq", "deseq2": "DESeq2"}
OTHERS = ["loglinear", "logistic", "degseq", "fisher", "chisq"]
TWO_GROUPS = ["edger", "deseq", "degseq", "fisher", "chisq"]


def seconds(work):
    work()
    times = []
    for _ in range(3):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def edgepython_ql(counts, sheet):
    import edgepython

    columns = pd.get_dummies(sheet, drop_first=True).astype(float)
    design = columns.assign(intercept=1.0).to_numpy()
    data = edgepython.calc_norm_factors(edgepython.make_dgelist(counts.to_numpy(float)))
    fitted = edgepython.glm_ql_fit(data, design, robust=True)
    tested = list(range(sheet["group"].nunique() - 1))
    return edgepython.glm_ql_ftest(fitted, coef=tested if len(tested) > 1 else 0)


def timings(name):
    """Each method, its seconds, its peer and the peer's seconds, on the rows that have a count."""
    counts, sheet = load(name)
    counts = counts[counts.any(axis=1)]
    groups = sorted(set(sheet["group"]))

    def ours(method):
        contrast = "|".join(groups[:2]) if method in TWO_GROUPS else None
        return seconds(partial(fit, counts, sheet, method=method, contrast=contrast))

    for method, peer in PEERS.items():
        yield method, ours(method), peer, run_r(f"{method}()", counts, sheet)[1]
    quasi = ours("edger-ql")
    if find_spec("edgepython"):
        yield "edger-ql", quasi, "edgePython", seconds(partial(edgepython_ql, counts, sheet))
    for method in OTHERS:
        yield method, ours(method), "edger-ql", quasi


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    known = [name for name, columns in DESIGNS.items() if len(columns) == 1]
    parser.add_argument(
        "data", nargs="*", default=["pasilla", "mammary", "pickrell"], help=str(known)
    )
    print(markdown_row("Data", "Method", "Seconds", "Against", "Seconds", "Times as fast"))
    print(markdown_row(*["---"] * 6))
    for name in parser.parse_args().data:
        for method, ours, peer, theirs in timings(name):
            cells = f"{ours:.3f}", peer, f"{theirs:.3f}", f"{theirs / ours:.1f}"
            print(markdown_row(name, method, *cells), flush=True)


if __name__ == "__main__":
    main()
