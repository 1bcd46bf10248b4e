"""Data sets, and R's results for them, for the comparisons of values and of speed."""

import os
import subprocess
import tempfile
from pathlib import Path

import pandas as pd

import pybayseq

SHARED = Path(__file__).parents[2] / "shared"
DESIGNS = {
    "pasilla": ["condition"],
    "pasilla+type": ["condition", "type"],
    "arab": ["treatment"],
    "arab+batch": ["treatment", "batch"],
    "zhang_sage": ["condition"],
    "yeast48": ["condition"],
    "mammary": ["group"],
    "pickrell": ["sex"],
    "paper_sim": ["condition"],
    "fission": ["strain x minute"],
}
"""The sheet's column of groups, then the columns to adjust for."""


def load(name, shared=SHARED):
    """The counts, and a sheet that holds `group` and the columns to adjust for."""
    folder = shared / "data" / name.partition("+")[0]
    counts = pd.read_csv(folder / "counts.tsv.gz", sep="\t", index_col=0)
    sheet = pd.read_csv(folder / "samples.tsv", sep="\t", index_col=0, dtype=str)
    if name == "fission":
        sheet["strain x minute"] = sheet["strain"] + "_" + sheet["minute"]
    sheet = sheet[DESIGNS[name]].rename(columns={DESIGNS[name][0]: "group"})
    return counts[sheet.index], sheet


def fit(counts, sheet, **options):
    """pybayseq's results table, on one thread."""
    adjust = list(sheet.columns[1:]) or None
    return pybayseq.fit(counts, sheet, group="group", adjust=adjust, threads=1, **options).table


def markdown_row(*cells):
    return f"| {' | '.join(map(str, cells))} |"


def has_edger_4():
    check = 'quit(status = packageVersion("edgeR") < "4.0")'
    return subprocess.run(["Rscript", "-e", check], check=False).returncode == 0


def run_r(call, counts, sheet):
    """The table that a function of peers.R returns, and the CPU seconds it took on one thread."""
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, name) for name in ("counts.tsv", "samples.tsv", "results.tsv")]
        counts.reset_index(drop=True).to_csv(files[0], sep="\t", index_label="id")
        sheet.to_csv(files[1], sep="\t", index_label="sample")
        printed = subprocess.check_output(
            ["Rscript", Path(__file__).with_suffix(".R"), call, *files],
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"},
        )
        return pd.read_csv(files[2], sep="\t").set_axis(counts.index), float(printed.split()[-1])
