"""Time the readers and the writer on one thread, and measure the memory of summing cells.

    python benchmarks/reading.py [--scale 0.1] [--method joint]

Times are the least CPU time of three runs. `--scale` shrinks the large inputs.
"""

import argparse
import tempfile
import time
import tracemalloc
from functools import partial
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
from scipy import sparse

import pybayseq
from pybayseq.api import prepare
from pybayseq.io.tsv import write_tsv


def seconds(work):
    times = []
    for _ in range(3):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def experiment(features, samples, groups=2):
    random = np.random.default_rng(0)
    means = random.lognormal(3, 2.5, (features, 1)) * random.gamma(10, 0.1, (features, samples))
    ids, names = [f"ENSG{i:011}" for i in range(features)], [f"s{j}" for j in range(samples)]
    sheet = pd.DataFrame({"group": [f"g{j % groups}" for j in range(samples)]}, names)
    return pd.DataFrame(random.poisson(means), pd.Index(ids, name="gene"), names), sheet


def compare(task, ours, other, theirs):
    ours, theirs = seconds(ours), seconds(theirs)
    print(f"{task:42} {ours:8.3f} s   {other} {theirs:.3f} s   ratio {ours / theirs:.2f}")


def reading(folder, features, samples):
    counts, sheet = experiment(features, samples)
    write_tsv(counts, path := folder / "counts.tsv")
    bare = partial(pd.read_csv, path, sep="\t", index_col=0)
    ours = partial(pybayseq.read, path, sheet)
    compare(f"read {features:,} x {samples:,}", ours, "pandas.read_csv", bare)


def writing(folder, features, samples, groups, method):
    counts, sheet = experiment(features, samples, groups)
    fit = partial(pybayseq.fit, counts, sheet, group="group", method=method, threads=1)
    task = f"save {features:,} x {samples}, {groups} groups"
    compare(task, partial(fit().save, folder / "results"), "fit", lambda: fit().table)


def frames():
    counts, sheet = experiment(15_000, 7)
    cost = seconds(partial(prepare, counts, sheet, group="group"))
    print(f"{'accept DataFrames, 15,000 x 7':42} {cost:8.4f} s")


def summing(cells, genes=20_000, each=500):
    random = np.random.default_rng(0)
    stride = genes // each
    indices = random.integers(0, stride, (cells, each), np.int32)
    indices += np.arange(each, dtype=np.int32) * stride
    parts = np.ones(indices.size, np.float32), indices.ravel(), np.arange(cells + 1) * each
    matrix = sparse.csr_matrix(parts, (cells, genes))
    labels = {"sample": random.integers(0, 24, cells), "type": random.integers(0, 10, cells)}
    obs = pd.DataFrame(labels, np.arange(cells).astype(str)).astype("category")
    work = partial(pybayseq.read, anndata.AnnData(matrix, obs), by="type")
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    size = matrix.data.nbytes + matrix.indices.nbytes + matrix.indptr.nbytes
    print(
        f"{f'sum {cells:,} cells':42} {seconds(work):8.3f} s   matrix {size / 1e6:,.0f} MB, "
        f"peak {1 + peak / size:.2f} times that"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--method", default="joint")
    arguments = parser.parse_args()
    scale = arguments.scale
    with tempfile.TemporaryDirectory() as name:
        for shape in (int(60_000 * scale), 1000), (int(1_000_000 * scale), 10), (15_000, 7):
            reading(Path(name), *shape)
        for shape in (15_000, 7, 2), (38_000, 69, 2), (27_000, 12, 6):
            writing(Path(name), *shape, arguments.method)
    frames()
    summing(int(500_000 * scale))


if __name__ == "__main__":
    main()
