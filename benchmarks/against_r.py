"""Time the methods that give p-values side by side with their peers, and print a Markdown table.

    python -m benchmarks.against_r [DATA...]

Times are CPU seconds on one thread, in process, from counts to a results table. Ours are the best
of three after a run that compiles; R's are one run, after its packages have loaded. `edger-ql` is
set against edgePython if that is installed, and the methods without a peer against `edger-ql`.
"""

from benchmarks.timing import edgepython_seconds, print_table, seconds  # isort: skip

import argparse
from functools import partial

from validation.peers import DESIGNS, fit, load, run_r

PEERS = {"edger": "edgeR", "deseq": "DESeq", "deseq2": "DESeq2"}
OTHERS = ["loglinear", "logistic", "degseq", "fisher", "chisq"]
TWO_GROUPS = ["edger", "deseq", "degseq", "fisher", "chisq"]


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
    yield "edger-ql", quasi, "edgePython", edgepython_seconds(counts, sheet)
    for method in OTHERS:
        yield method, ours(method), "edger-ql", quasi


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    known = [name for name, columns in DESIGNS.items() if len(columns) == 1]
    parser.add_argument(
        "data", nargs="*", default=["pasilla", "mammary", "pickrell"], help=str(known)
    )
    rows = (
        (name, *row, row[3] / row[1]) for name in parser.parse_args().data for row in timings(name)
    )
    print_table(["Data", "Method", "Seconds", "Against", "Seconds", "Times as fast"], rows)


if __name__ == "__main__":
    main()
