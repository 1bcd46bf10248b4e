"""Time every reader beside the obvious library call for the same bytes; then saving and summing.

    python -m benchmarks.reading [--scale 0.1] [readers saving summing]

Times are the least CPU seconds of three runs, on one thread. `--scale` shrinks the inputs. The
library call only parses and, where the format needs it, joins or sums. It takes no checksum.
"""

from benchmarks import timing  # isort: skip

import argparse
import gzip
import tempfile
import tracemalloc
from functools import partial
from pathlib import Path

import anndata
import h5py
import numpy as np
import pandas as pd
import scipy.io
from scipy import sparse

import pybayseq
from pybayseq.io.matrix import STAR_SUMMARY
from pybayseq.io.per_sample import QUANTIFIERS
from pybayseq.io.tsv import write_tsv

GENES, DONORS, GENES_IN_A_CELL = 20_000, 24, 500
read_tsv = partial(pd.read_csv, sep="\t", index_col=0)


def names(prefix, number):
    return pd.Index([f"{prefix}{i:011}" for i in range(number)], name="gene")


def experiment(features, samples, groups=2):
    counts, sheet = timing.simulated(features, samples, groups)
    return counts.astype(int).set_axis(names("ENSG", features)), sheet


def compress(path):
    (packed := path.with_name(f"{path.name}.gz")).write_bytes(gzip.compress(path.read_bytes(), 6))
    return packed


# Each reader's case writes its files, and returns our call and the library's.


def text(folder, rows, samples, packed=False):
    counts, sheet = experiment(rows, samples)
    write_tsv(counts, path := folder / "counts.tsv")
    path = compress(path) if packed else path
    return partial(pybayseq.read, path, sheet), partial(read_tsv, path)


def spaces(folder, rows, samples):
    """As R's write.table leaves it."""
    counts, sheet = experiment(rows, samples)
    counts.to_csv(path := folder / "counts.txt", sep=" ", quoting=2, index_label=False)
    return partial(pybayseq.read, path, sheet), partial(pd.read_csv, path, sep=" ")


def decimal_commas(folder, rows, samples):
    counts, sheet = experiment(rows, samples)
    (counts * 1.25).to_csv(path := folder / "counts.csv", sep=";", decimal=",")
    theirs = partial(pd.read_csv, path, sep=";", decimal=",", index_col=0)
    return partial(pybayseq.read, path, sheet), theirs


def parquet(folder, rows, samples):
    counts, sheet = experiment(rows, samples)
    counts.to_parquet(path := folder / "counts.parquet")
    return partial(pybayseq.read, path, sheet), partial(pd.read_parquet, path)


def workbook(folder, rows, samples):
    counts, sheet = experiment(rows, samples)
    counts.to_excel(path := folder / "counts.xlsx")
    theirs = partial(pd.read_excel, path, engine="calamine", index_col=0)
    return partial(pybayseq.read, path, sheet), theirs


def featurecounts(folder, rows, samples):
    counts, sheet = experiment(rows, samples)
    exons = np.random.default_rng(0).geometric(0.05, rows)
    fields = {"Chr": "chr1", "Start": "11869001", "End": "12227001", "Strand": "+"}
    described = {name: [";".join([x] * n) for n in exons] for name, x in fields.items()}
    table = pd.DataFrame(described, counts.index).assign(Length=150 * exons)
    table = table.join(counts.add_suffix(".bam")).rename_axis("Geneid")
    (path := folder / "counts.txt").write_text("# Program:featureCounts\n" + table.to_csv(sep="\t"))
    return partial(pybayseq.read, path, sheet), partial(read_tsv, path, comment="#")


def for_each_sample(folder, rows, samples, star=False):
    counts, sheet = experiment(rows, samples)
    paths = [folder / f"{name}.txt" for name in counts]
    for path, (_, column) in zip(paths, counts.items(), strict=True):
        if star:
            strands = pd.concat([column, column // 50, column], axis=1, ignore_index=True)
            table = pd.concat([pd.DataFrame(1000, STAR_SUMMARY, range(3)), strands])
        else:
            table = pd.concat([column, pd.Series({"__no_feature": 1000})])
        table.to_csv(path, sep="\t", header=False)

    def theirs():
        return pd.concat([read_tsv(path, header=None).iloc[:, -1] for path in paths], axis=1)

    return partial(pybayseq.read, paths, sheet), theirs


def transcripts(folder, rows, samples, kind):
    counts, sheet = experiment(rows, samples)
    ids, reads, length, abundance = QUANTIFIERS[kind]
    rng, index = np.random.default_rng(0), names("ENST", rows).rename(ids)
    genes = pd.Series(names("ENSG", rows)[np.arange(rows) // 4], index)
    genes.to_csv(tx2gene := folder / "tx2gene.tsv", sep="\t")
    paths = [folder / f"{name}.tsv" for name in counts]
    for path, (_, column) in zip(paths, counts.items(), strict=True):
        lengths = rng.lognormal(7, 0.7, rows)
        estimates = column.to_numpy() * rng.uniform(0.5, 1, rows)
        table = {"Length": lengths.astype(int), length: lengths, abundance: estimates / lengths}
        write_tsv(pd.DataFrame(table | {reads: estimates}, index).round(3), path)

    def theirs():
        table = pd.concat([read_tsv(path)[[reads, length, abundance]] for path in paths], axis=1)
        return table.groupby(read_tsv(tx2gene)["gene"]).sum()

    return partial(pybayseq.read, paths, sheet, tx2gene=tx2gene), theirs


def single_cells(cells):
    rng, stride = np.random.default_rng(0), GENES // GENES_IN_A_CELL
    indices = rng.integers(0, stride, (cells, GENES_IN_A_CELL), np.int32)
    indices += np.arange(0, GENES, stride, dtype=np.int32)
    values = rng.geometric(0.6, indices.size).astype(np.float32)
    starts = np.arange(cells + 1) * GENES_IN_A_CELL
    labels = {"sample": rng.integers(0, DONORS, cells), "type": rng.integers(0, 10, cells)}
    obs = pd.DataFrame(labels, names("cell", cells)).astype(str).astype("category")
    matrix = sparse.csr_matrix((values, indices.ravel(), starts), (cells, GENES))
    return anndata.AnnData(matrix, obs, pd.DataFrame(index=names("ENSG", GENES)))


def by_donor(matrix, obs):
    return sparse.csr_array(pd.get_dummies(obs["sample"], dtype=np.float32).T) @ matrix


def h5ad(folder, cells, _):
    single_cells(cells).write_h5ad(path := folder / "cells.h5ad")

    def theirs():
        data = anndata.read_h5ad(path)
        return by_donor(data.X, data.obs)

    return partial(pybayseq.read, path), theirs


def matrix_market(folder, cells, _):
    data = single_cells(cells)
    scipy.io.mmwrite(folder / "matrix.mtx", data.X.T.astype(int))
    data.var.to_csv(folder / "features.tsv", header=False)
    data.obs[[]].to_csv(folder / "barcodes.tsv", header=False)
    path = compress(folder / "matrix.mtx")

    def theirs():
        return by_donor(scipy.io.mmread(path).T, data.obs)

    return partial(pybayseq.read, path, data.obs), theirs


def cell_ranger(folder, cells, _):
    data, path = single_cells(cells), folder / "matrix.h5"
    parts = {"data": data.X.data.astype(np.int32), "indices": data.X.indices}
    parts["indptr"] = data.X.indptr
    ids = {"barcodes": data.obs_names, "genes": data.var_names, "gene_names": data.var_names}
    with h5py.File(path, "w") as file:
        for name, values in (parts | {k: np.array(x, "S") for k, x in ids.items()}).items():
            file.create_dataset(f"matrix/{name}", data=values, compression="gzip")

    def theirs():
        with h5py.File(path) as file:
            matrix = sparse.csr_array(tuple(file["matrix"][x][:] for x in parts), data.shape)
        return by_donor(matrix, data.obs)

    return partial(pybayseq.read, path, data.obs), theirs


CSV = "`pandas.read_csv`"
READERS = [
    ("Tabs", text, 15_000, 7, CSV),
    ("Tabs", text, 1_000_000, 10, CSV),
    ("Tabs", text, 60_000, 1000, CSV),
    ("Tabs, gzip", partial(text, packed=True), 60_000, 100, CSV),
    ("Spaces", spaces, 60_000, 100, CSV),
    ("Decimal commas", decimal_commas, 60_000, 100, CSV),
    ("featureCounts", featurecounts, 60_000, 24, CSV),
    ("Parquet", parquet, 60_000, 100, "`pandas.read_parquet`"),
    ("Workbook", workbook, 30_000, 24, "`pandas.read_excel`, calamine"),
    ("htseq-count", for_each_sample, 60_000, 24, CSV),
    ("STAR", partial(for_each_sample, star=True), 60_000, 24, CSV),
    ("salmon", partial(transcripts, kind="salmon"), 200_000, 12, CSV),
    ("kallisto", partial(transcripts, kind="kallisto"), 200_000, 12, CSV),
    ("RSEM isoforms", partial(transcripts, kind="RSEM isoforms"), 200_000, 12, CSV),
    ("10x matrix, gzip", matrix_market, 20_000, GENES, "`scipy.io.mmread`"),
    ("10x HDF5", cell_ranger, 20_000, GENES, "h5py"),
    ("h5ad", h5ad, 100_000, GENES, "`anndata.read_h5ad`"),
]


def readers(scale):
    def row(name, case, rows, columns, library):
        rows = int(rows * scale)
        with tempfile.TemporaryDirectory() as folder:
            ours, theirs = map(timing.seconds, case(Path(folder), rows, columns))
        return name, f"{rows:,} x {columns:,}", ours, library, theirs, ours / theirs

    header = ["Input", "Size", "`read`", "Library", "Its time", "Ratio"]
    timing.print_table(header, (row(*reader) for reader in READERS))


def saving(scale):
    def row(features, samples, groups):
        counts, sheet = experiment(features := int(features * scale), samples, groups)
        fit = partial(pybayseq.fit, counts, sheet, group="group", threads=1)
        with tempfile.TemporaryDirectory() as folder:
            times = list(map(timing.seconds, (partial(fit().save, folder), lambda: fit().table)))
        return f"{features:,} x {samples} x {groups}", *times, times[0] / times[1]

    shapes = (15_000, 7, 2), (38_000, 69, 2), (27_000, 12, 6)
    header = ["Features x samples x groups", "`save`", "`fit`", "Ratio"]
    timing.print_table(header, (row(*shape) for shape in shapes))


def summing(scale):
    data = single_cells(int(500_000 * scale))
    work = partial(pybayseq.read, data, by="type")
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    size = data.X.data.nbytes + data.X.indices.nbytes + data.X.indptr.nbytes
    row = f"{len(data):,}", timing.seconds(work), size / 1e6, peak / 1e6
    timing.print_table(["Cells in memory", "Seconds to sum", "Matrix, MB", "Added, MB"], [row])


def main():
    parts = {part.__name__: part for part in (readers, saving, summing)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", help=", ".join(parts))
    parser.add_argument("--scale", type=float, default=1)
    arguments = parser.parse_args()
    for name in arguments.parts or parts:
        parts[name](arguments.scale)


if __name__ == "__main__":
    main()
