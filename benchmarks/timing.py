"""What the benchmarks share. Import it first: it holds every library to one thread."""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", NUMBA_NUM_THREADS="1")

import subprocess
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd

from validation.peers import markdown_row

PEERS_R = Path(__file__).with_name("peers.R")


def turns(works, clock, runs):
    """Runs x works of times. They take turns, so that a busy spell on the machine slows all alike.

    The first round, which may compile, does not count.
    """

    def once(work):
        start = clock()
        work()
        return clock() - start

    return np.array([list(map(once, works)) for _ in range(1 + runs)][1:])


def race(works, clock=time.process_time, runs=3):
    """Each one's best time."""
    return turns(works, clock, runs).min(axis=0).tolist()


def seconds(work, clock=time.process_time, runs=3):
    return race([work], clock, runs)[0]


def print_table(header, rows):
    print(markdown_row(*header), markdown_row(*["---"] * len(header)), sep="\n")
    for row in rows:
        cells = [f"{x:,.0f}" if isinstance(x, float) and x >= 100 else x for x in row]
        print(markdown_row(*(f"{x:.3g}" if isinstance(x, float) else x for x in cells)), flush=True)
    print()


def simulated(features, samples, groups=2, batch=False):
    """Counts with a tenth changed, one direction of shared variation, and perhaps 3 batches."""
    rng = np.random.default_rng(features + samples)
    group, run = np.arange(samples) % groups, np.arange(samples) // groups % 3
    effects = rng.normal(0, 1, (features, groups)) * (rng.random((features, 1)) < 0.1)
    levels, dispersions = (
        rng.normal(3.5, 2.2, (features, 1)),
        rng.lognormal(-2.8, 0.8, (features, 1)),
    )
    loadings, batches = rng.normal(0, 0.2, features), rng.normal(0, 0.3 * batch, (features, 3))
    values = np.empty((features, samples))
    for i in range(samples):
        logs = levels[:, 0] + effects[:, group[i]] + batches[:, run[i]] + loadings * rng.normal()
        values[:, i] = rng.poisson(
            rng.gamma(1 / dispersions[:, 0], np.exp(logs + rng.normal(0, 0.3)) * dispersions[:, 0])
        )
    sheet = pd.DataFrame({"group": [f"g{j:02}" for j in group]}, [f"s{i}" for i in range(samples)])
    counts = pd.DataFrame(values, columns=sheet.index, copy=False)
    return counts, sheet.assign(batch=[f"b{j}" for j in run]) if batch else sheet


def write_inputs(counts, sheet, folder):
    paths = Path(folder, "counts.tsv"), Path(folder, "samples.tsv")
    counts.astype(int).to_csv(paths[0], sep="\t", index_label="id")
    sheet.to_csv(paths[1], sep="\t", index_label="sample")
    return paths


def edgepython_ql(counts, sheet):
    import edgepython

    columns = pd.get_dummies(sheet, drop_first=True).astype(float)
    design = columns.assign(intercept=1.0).to_numpy()
    data = edgepython.calc_norm_factors(edgepython.make_dgelist(counts.to_numpy(float)))
    fitted = edgepython.glm_ql_fit(data, design, robust=True)
    tested = list(range(sheet["group"].nunique() - 1))
    return edgepython.glm_ql_ftest(fitted, coef=tested if len(tested) > 1 else 0)


def edgepython_seconds(counts, sheet, runs=3):
    """NaN if it is not installed."""
    return (
        seconds(lambda: edgepython_ql(counts, sheet), runs=runs)
        if find_spec("edgepython")
        else np.nan
    )


def r_seconds(peer, counts, sheet):
    """One run of `edger` (version 4 or later) or `bayseq`; NaN if R cannot load it."""
    with tempfile.TemporaryDirectory() as folder:
        command = ["Rscript", PEERS_R, peer, *write_inputs(counts, sheet, folder)]
        try:
            return float(subprocess.check_output(command, stderr=subprocess.DEVNULL).split()[-1])
        except OSError, subprocess.CalledProcessError:
            return np.nan
