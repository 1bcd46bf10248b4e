"""`compare` on real data where some features are known to differ.

python validation/known_answers.py ../shared/data
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

import pybayseq


def table(path):
    return pd.read_csv(path, sep="\t", dtype={"EntrezID": str})


def ercc_ratios(folder):
    """Each spike-in's amount in mix 1 over that in mix 2."""
    return table(folder / "ercc_truth.tsv").set_index("ERCC ID")["expected fold-change ratio"]


def ercc(folder):
    """Spike-ins whose amounts differ between the two mixes, and those whose amounts do not."""
    ratios = ercc_ratios(folder)
    return {"positives": ratios.index[ratios != 1], "negatives": ratios.index[ratios == 1]}


def _assays(folder):
    assays = table(folder / "taqman.tsv").drop_duplicates("EntrezID", keep=False)
    return assays.set_index("EntrezID")


def taqman_levels(folder):
    """Each group's mean log2 level."""
    assays = _assays(folder)
    return {x: np.log2(assays.filter(regex=rf"^{x}\d_value")).mean(axis=1) for x in "ABCD"}


def taqman_detected(folder):
    """For each group, whether all four assays detected the gene. If not, its level is a bound."""
    assays = _assays(folder)
    return {x: (assays.filter(regex=rf"^{x}\d_detection") == "P").all(axis=1) for x in "ABCD"}


def taqman(folder):
    """Genes detected in all four assays of A or of B, whose mean levels differ over fourfold."""
    seen, levels = taqman_detected(folder), taqman_levels(folder)
    positive = (seen["A"] | seen["B"]) & ((levels["A"] - levels["B"]).abs() > 2)
    return {"positives": positive.index[positive]}


def sex_genes(folder):
    return {"positives": table(folder / "truth_sex_genes.tsv")["gene_id"]}


CASES = {
    "ERCC": ("rat_ercc", ercc, {"group": "condition"}),
    "TaqMan": ("seqc", taqman, {"group": "group", "where": {"group": ["C", "D"]}}),
    "Sex genes": ("pickrell", sex_genes, {"group": "sex"}),
}


def comparisons(data):
    """Every method on each case, by the name of its truth."""
    return {
        name: pybayseq.compare(
            data / folder / "counts.tsv.gz",
            data / folder / "samples.tsv",
            methods="all",
            **truth(data / folder),
            **keywords,
        )
        for name, (folder, truth, keywords) in CASES.items()
    }


if __name__ == "__main__":
    for name, result in comparisons(Path(sys.argv[1])).items():
        print(f"{name}: {result.positives} known positives\n{result.summary}\n")
