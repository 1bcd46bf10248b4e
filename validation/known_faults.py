"""Does `check` find faults that are known, and keep quiet about sound data?

python validation/known_faults.py ../shared/data
"""

import sys
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd

import pybayseq
from pybayseq.api import prepare
from pybayseq.evaluation.misfits import find_corrections, given_labelling
from pybayseq.kernels.pool import Pool
from pybayseq.model.experiment import build_experiment

DESIGNS = [
    ("arab", {"group": "treatment"}),
    ("arab", {"group": "treatment", "adjust": "batch"}),
    ("mammary", {"group": "group"}),
    ("pasilla", {"group": "condition", "adjust": "type"}),
    ("rat_ercc", {"group": "condition"}),
    ("yeast48", {"group": "condition"}),
    ("pickrell", {"group": "sex"}),
]
MOST_SWAPS, SPLITS = 60, 50


def read(data, name):
    return pybayseq.read(data / name / "counts.tsv.gz", data / name / "samples.tsv")


def suspects(counts, sheet, keywords):
    """The sets of samples whose labels `check` questions. This is its test of labels alone."""
    experiment = build_experiment(*prepare(counts, sheet, **keywords), "tmm", Pool())
    names, found = experiment.counts.samples.index, find_corrections(given_labelling(experiment))
    return [set(names[list(step.samples)]) for x in found for step in (x, *x.equals)]


def swaps(data):
    """For each design: the labels questioned as given, and how many deliberate swaps are named."""
    rng, rows = np.random.default_rng(0), []
    for name, keywords in DESIGNS:
        counts = read(data, name)
        table, sheet, column = counts.table, counts.samples, keywords["group"]
        pairs = [x for x in combinations(sheet.index, 2) if sheet[column][list(x)].nunique() == 2]
        named = []
        for pair in rng.permutation(pairs)[:MOST_SWAPS]:
            wrong = sheet.copy()
            wrong.loc[pair, column] = sheet.loc[pair[::-1], column].to_numpy()
            try:
                named.append(set(pair) in suspects(table, wrong, keywords))
            except pybayseq.InputError:  # the swap confounds the design, which a fit refuses
                continue
        rows.append(
            {
                "Data": name,
                "Design": " + ".join(keywords.values()),
                "Questioned as given": len(suspects(table, sheet, keywords)),
                "Swaps made": len(named),
                "Swaps named": sum(named),
            }
        )
    return pd.DataFrame(rows)


def false_alarms(data):
    """How often a label is questioned in random draws of sound replicates, labelled rightly."""
    yeast, people = read(data, "yeast48"), read(data, "pickrell")
    clean = yeast.samples[yeast.samples["clean"] == "yes"]
    wild, mutant = (clean.index[clean["condition"] == x] for x in ("WT", "Snf2"))
    sources = {
        "Two yeast strains": (yeast.table, wild, mutant),
        "One yeast strain": (yeast.table, wild, wild),
        "One human population": (people.table, people.samples.index, people.samples.index),
    }
    rng = np.random.default_rng(0)

    def alarm(size, table, first, second):
        names = rng.permutation(first)[:size]
        names = [*names, *rng.permutation(second.difference(names))[:size]]
        sheet = pd.DataFrame({"side": np.repeat(["x", "y"], size)}, names)
        return bool(suspects(table[names], sheet, {"group": "side"}))

    return pd.DataFrame(
        {"Samples": f"{size} v {size}", "Draws": SPLITS}
        | {kind: sum(alarm(size, *x) for _ in range(SPLITS)) for kind, x in sources.items()}
        for size in (2, 3, 5, 10)
    )


def yeast(data):
    """The check of all of yeast48, and its samples from the farthest, with the authors' view."""
    counts = read(data, "yeast48")
    result = pybayseq.check(counts, group="condition")
    samples = result.samples.assign(rejected=counts.samples["clean"] == "no")
    return result, samples.sort_values("ratio", ascending=False)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    result, samples = yeast(folder)
    print(result, samples.head(12), swaps(folder), false_alarms(folder), sep="\n\n")
