"""Small fits for the tests of the page and of the plots."""

from functools import cache

import numpy as np
import pandas as pd

import pybayseq

SCRIPT = "</script><script>window.ran=1</script>"
AWKWARD_GROUPS = ["$x^$", "<b>a&amp;</b>", "_c\"'%{x}"]
AWKWARD_IDS = [SCRIPT, "<img src=x onerror=ran=1>", "$\\bad{$", '=1+"2"', "<i>é</i>"]


def tables(groups, replicates=3, features=400, fold=8, seed=0):
    """The first 30 features are higher in the last group, and the next 15 lower in the first."""
    rng = np.random.default_rng(seed)
    labels = np.repeat(groups, replicates)
    mean = np.exp(rng.uniform(3, 7, (features, 1))) * np.ones(len(labels))
    mean[:30, labels == groups[-1]] *= fold
    mean[30:45, labels == groups[0]] /= fold
    mean[-5:] = 0
    names = [f"s{i}" for i in range(len(labels))]
    values = rng.negative_binomial(50, 50 / (50 + mean))
    counts = pd.DataFrame(values, [f"gene{i}" for i in range(features)], names)
    batch = np.tile([f"day{i % 2}" for i in range(replicates)], len(groups))
    return counts, pd.DataFrame({"condition": labels, "batch": batch}, names)


@cache
def fitted(groups="ABC", method="bayseq", **keywords):
    return pybayseq.fit(*tables(list(groups), **keywords), group="condition", method=method)


@cache
def awkward():
    """Markup, quotes and mathematics in every kind of label."""
    counts, sheet = tables(AWKWARD_GROUPS)
    counts.index = [*AWKWARD_IDS, *counts.index[len(AWKWARD_IDS) :]]
    counts.columns = sheet.index = [f"<u>${i}^$" for i in range(len(sheet))]
    sheet = sheet.rename(columns={"batch": SCRIPT})
    return pybayseq.fit(counts, sheet, group="condition", method="bayseq")


@cache
def compared():
    positives = [f"gene{i}" for i in range(45)]
    keywords = {"methods": ["bayseq", "edger-ql", "fisher"], "positives": positives}
    return pybayseq.compare(*tables(["A", "B"]), group="condition", **keywords)


@cache
def checked(replicates=5):
    """Two labels are swapped."""
    counts, sheet = tables(AWKWARD_GROUPS[:2], replicates)
    if replicates > 2:
        sheet.iloc[[0, -1]] = sheet.iloc[[-1, 0]].to_numpy()
    method = "edger-ql" if replicates > 1 else "fisher"
    return pybayseq.check(counts, sheet, group="condition", method=method, trials=3)
