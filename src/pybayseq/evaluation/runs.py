"""One run of a study: simulate a data set, run every method on it, and score the rankings."""

from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from pybayseq.analyze import analyze
from pybayseq.api import read
from pybayseq.arrays import Array, Bools, Floats
from pybayseq.evaluation import scores
from pybayseq.evaluation.contenders import with_method
from pybayseq.evaluation.simulation import simulate
from pybayseq.jobs import checkpoint
from pybayseq.model.counts import Counts
from pybayseq.options import Options
from pybayseq.result import Fit

ANY, ONE_APART, ALL_APART = "any", "A=B|C", "A|B|C"
TOP = 200
"""The length of the list whose false positives the paper counts."""
LEVEL = 0.05
FALSE_RATES = np.union1d(np.arange(51) / 500, np.arange(10, 101, 2) / 100)
SCORES = ("top_false", "auc", "true_rate", "false_rate", "found", "fdp")
_POINTS = 200
_TWO_GROUPS = ("edger", "deseq", "degseq", "fisher", "chisq")

Measures = dict[str, Array]
"""Arrays by `MEASURE TARGET METHOD`, or by `MEASURE` alone."""


@dataclass(frozen=True, eq=False)
class Run:
    settings: dict[str, Any]
    """The keywords of `simulate`, with the seed."""
    methods: tuple[str, ...]
    example: bool = False
    """Whether to keep each feature's posterior."""


def measure(run: Run) -> Measures:
    """Everything that a study averages, for one simulated data set."""
    simulation = simulate(**run.settings)
    counts, truth = read(simulation.counts, simulation.samples), simulation.truth
    changed, three = truth["changed"].to_numpy(), simulation.samples["condition"].nunique() == 3
    sizes = np.linspace(0, max(TOP, changed.sum()), _POINTS + 1)[1:].round()
    found: Measures = {"sizes": sizes[sizes <= len(changed)]}
    calls = []
    for method in run.methods:
        rankings = {}
        if not (three and method.partition(":")[0] in _TWO_GROUPS):
            fit = _fit(counts, method)
            rankings[ANY] = scores.doubt(fit.table)
            found |= _any_difference(fit, changed, method, run.example)
            calls.append(_nominal_calls(fit.table))
            if three:
                rankings |= _patterns(fit)
        if three and ONE_APART not in rankings:
            pooled = counts.samples.replace({"condition": {"B": "A"}})
            rankings[ONE_APART] = scores.doubt(_fit(replace(counts, samples=pooled), method).table)
        for target, doubts in rankings.items():
            positive = changed if target == ANY else (truth["pattern"] == target).to_numpy()
            true = scores.positives_in_top(doubts, positive, found["sizes"])
            found[f"false {target} {method}"] = found["sizes"] - true
    if run.settings["design"] == "four-samples":
        found["overlaps"] = np.array(
            np.unique(2 * scores.overlap_codes(calls) + changed, return_counts=True)
        )
    return found


def _fit(counts: Counts, method: str) -> Fit:
    """As in the paper, every method but DEGseq is told the true library sizes."""
    options = with_method(Options(group=["condition"], threads=1), method)
    if options.method != "degseq" and options.normalize is None:
        options = replace(options, library_sizes="library_size")
    return analyze(counts, options, checkpoint)


def _nominal_calls(table: pd.DataFrame) -> Bools:
    """Each feature judged alone: p of 5% or less, or more likely to differ than not."""
    return (table["prob_de"] > 0.5 if "prob_de" in table else table["pvalue"] <= LEVEL).to_numpy()


def _any_difference(fit: Fit, changed: Bools, method: str, example: bool) -> Measures:
    table, found = fit.table, {}
    doubts, nominal = scores.doubt(table), _nominal_calls(table)
    called = table["fdr"].to_numpy() <= LEVEL
    values = {"found": (called & changed).sum(), "fdp": scores.false_share(called, changed)}
    for name, rows in ("true_rate", changed), ("false_rate", ~changed):
        values[name] = nominal[rows].mean() if rows.any() else np.nan
    if 0 < changed.sum() < len(changed):
        found[f"roc {ANY} {method}"] = scores.true_positive_rates(doubts, changed, FALSE_RATES)
        values["auc"] = scores.area_under_roc(doubts, changed)
        if len(changed) >= TOP:
            values["top_false"] = TOP - scores.positives_in_top(doubts, changed, np.array([TOP]))[0]
    found[f"scores {ANY} {method}"] = np.array([values.get(name, np.nan) for name in SCORES])
    if example and "prob_de" in table:
        observed = np.diff(np.log2(fit.experiment.group_means + 0.5))[:, 0]
        found[f"example {ANY} {method}"] = np.array([observed, -doubts, changed])
    return found


def _patterns(fit: Fit) -> dict[str, Floats]:
    """Posteriors rank by pattern. For a test, all groups differ as far as the closest pair does."""
    if fit.outcome.posteriors is not None:
        return {pattern: -fit.probability(pattern) for pattern in (ONE_APART, ALL_APART)}
    pairs = [scores.doubt(fit.contrast(*pair)) for pair in combinations(fit.groups, 2)]
    return {ALL_APART: np.max(pairs, axis=0)}
