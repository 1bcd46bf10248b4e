"""Hold the readers to real files, against sums taken independently and against tximport.

    python validation/formats.py [../shared]

The independent sums use only the standard library, with each file's layout stated by hand.
The comparison with tximport needs Rscript.
"""

import csv
import gzip
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

import pybayseq

TOLERANCE = 1e-6
TXIMPORT = """
a <- commandArgs(TRUE)
genes <- if (a[1] == "salmon") read.delim(a[3])
x <- tximport::tximport(a[-(1:3)], a[1], tx2gene = genes, dropInfReps = TRUE, importer =
  function(f) read.delim(f, check.names = FALSE))
write.csv(cbind(x$counts, x$length), a[2])
"""


def rows(path, separator="\t"):
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", newline="") as file:
        return list(csv.reader(file, delimiter=separator))


def sums(path, columns, top=0, bottom=None, separator="\t"):
    """The ids, and the total of each of these columns."""
    body = rows(path, separator)[top:bottom]
    totals = [sum(float(row[j].replace(",", ".") or 0) for row in body) for j in columns]
    return [row[0] for row in body], totals


def across(paths, column, top=0, bottom=None):
    found = [sums(path, [column], top, bottom) for path in paths]
    ids = list(dict.fromkeys(name for names, _ in found for name in names))
    return ids, [total for _, (total,) in found]


def market(folder):
    features = rows(next(p for p in folder.iterdir() if p.name[:4] in ("feat", "gene")))
    size, *entries = (x for x in rows(next(folder.glob("matrix*")), " ") if x[0][0] != "%")
    totals = Counter()
    for _, cell, count in entries:
        totals[int(cell)] += int(count)
    return [row[0] for row in features], [totals[j + 1] for j in range(int(size[1]))]


def cases(formats):
    """What to read, and the ids and totals that it must give."""
    for name, *layout in [
        ("featurecounts/counts.txt", range(6, 14), 2),
        ("gct/vib_workshop_half.gct", range(2, 10), 3),
        ("htseq/modern/yeast_RNASeq_excerpt_withNH_counts.tsv", [1], 0, -5),
        ("htseq/modern/yeast_RNASeq_excerpt_withNH_counts_additional_attributes.tsv", [3], 0, -5),
        ("htseq/modern/yeast_RNASeq_excerpt_withNH_counts_twocolumns.tsv", [2, 3], 0, -5),
        ("mirna_smallrnaseq/mirbase_mature_counts.csv", range(2, 14), 1, None, ","),
        ("r_write_csv2/pasilla.csv", range(1, 8), 1, None, ";"),
        ("r_write_csv2/salmon_decimal_comma.csv", range(1, 17), 1, None, ";"),
        ("r_write_table/raw_counts.txt", range(1, 25), 1),
        ("star/ReadsPerGene.out.tab", [1], 4),
    ]:
        yield name, sums(formats / name, *layout)
    for pattern, *layout in [
        ("htseq/sartools/*.out", 1, 0, -5),
        ("htseq/yeast_old/*", 1, 0, -5),
        ("sage_tags/*.txt", 1, 1),
        ("star/tcell/*.gz", 2, 4),
        ("rsem/*.gz", 4, 1),
        ("salmon/*/quant.sf.gz", 4, 1),
    ]:
        yield pattern, across(sorted(formats.glob(pattern)), *layout)
    for name in "10x_mtx/v1", "10x_mtx/v3":
        yield name, market(formats / name)
    yield "10x_mtx/v3_filtered_feature_bc_matrix.h5", market(formats / "10x_mtx/v3")


def sheets(shared):
    """Counts with a real sheet, and the labels that the join must give in column order."""
    formats = shared / "formats"
    yield None, formats / "htseq/sartools/target.txt", {}, "group", "WT WT KO KO"
    star = formats / "star/tcell"
    yield star / "*.gz", star / "meta.txt", {}, "genotype", "WT " * 4 + "mut " * 4
    mirna = formats / "mirna_smallrnaseq"
    yield mirna / "*.csv", mirna / "phenodata.txt", {}, "diseaseStatus", "CT " * 6 + "AD " * 6
    airway, order = formats / "sample_sheets/sample_table.csv", "untrt " * 4 + "trt " * 4
    yield formats / "featurecounts/counts.txt", airway, {}, "dex", order
    yield formats / "gct/*.gct", airway, {}, "dex", "untrt trt " * 4
    pasilla = formats / "sample_sheets/pasilla_sample_annotation.csv"
    order = "untreated " * 4 + "treated " * 3
    yield formats / "r_write_csv2/pasilla.csv", pasilla, {}, "condition", order
    where = {"where": {"run": ["ERR188021", "ERR188088", "ERR188288"]}}
    order = "ERS185362 ERS185242 ERS185412"
    yield formats / "rsem/*.gz", formats / "rsem/samples.txt", where, "sample", order


def tximport(kind, files, tx2gene):
    """The largest relative differences from tximport's counts and lengths."""
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "tximport.csv")
        command = ["Rscript", "-e", TXIMPORT, kind, out, tx2gene or "-", *files]
        subprocess.run(command, check=True, capture_output=True)
        theirs = pd.read_csv(out, index_col=0)
    ours = pybayseq.read(files, tx2gene=tx2gene)
    assert sorted(theirs.index) == sorted(ours.features.index)
    counts, lengths = np.hsplit(theirs.loc[ours.features.index].to_numpy(), 2)
    lengths = np.where(lengths == 0, 1, lengths)  # documented: a length must be positive
    return (abs(ours.values - counts) / counts.clip(1e-9)).max(), abs(
        ours.lengths / lengths - 1
    ).max()


def pseudobulk(folder):
    """The largest difference between results from the cells and from their published sums."""
    design = {"by": "cluster_id", "group": "group_id", "adjust": "donor"}
    cells = pybayseq.fit(folder / "cells.h5ad", **design).table
    table = pybayseq.fit(folder / "counts.tsv.gz", folder / "samples.tsv", **design).table
    assert cells.index.equals(table.index)
    cells, table = (x.select_dtypes("number").fillna(-1) for x in (cells, table))
    return (cells - table).abs().max().max()


def main(shared):
    formats, passed = shared / "formats", []

    def report(good, text):
        passed.append(good)
        print("ok  " if good else "FAIL", text, flush=True)

    for name, (ids, totals) in cases(formats):
        counts = pybayseq.read(formats / name)
        same = list(counts.features.index) == ids and counts.shape[1] == len(totals)
        report(same and np.allclose(counts.values.sum(axis=0), totals, 1e-10), f"{name} {counts}")
    for counts, sheet, options, column, labels in sheets(shared):
        joined = pybayseq.read(counts, sheet, **options).samples
        report(list(joined[column]) == labels.split(), f"{sheet.relative_to(formats)}: {column}")
    for kind, pattern, genes in [
        ("salmon", "salmon/*/quant.sf.gz", formats / "salmon/tx2gene_DERIVED.tsv.gz"),
        ("rsem", "rsem/*.gz", None),
    ]:
        errors = tximport(kind, sorted(formats.glob(pattern)), genes)
        text = "{} against tximport: counts {:.1e}, lengths {:.1e}".format(kind, *errors)
        report(max(errors) < TOLERANCE, text)
    error = pseudobulk(shared / "data/kang_sc")
    report(error < TOLERANCE, f"kang_sc cells against the pseudobulk table: {error:.1e}")
    return not all(passed)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1] if len(sys.argv) > 1 else "../shared")))
