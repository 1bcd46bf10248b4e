"""Views of a check."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd

from pybayseq.errors import InputError
from pybayseq.evaluation import Check
from pybayseq.evaluation.misfits import OUTLYING
from pybayseq.model.summary import percent
from pybayseq.report.chart import BLUE, GREY, RED, Axis, Bars, Chart, Cloud, Rule, categories
from pybayseq.report.views.samples import distance_chart, group_points, sample_axis

_LEAST_PVALUE = 1e-100


def outliers(check: Check) -> Chart:
    ratio = check.samples["ratio"].to_numpy()
    return Chart(
        "Distance from replicates",
        f"Each sample's distance from its replicates, over the usual one. A sample above "
        f"{OUTLYING:g} (the dotted line) is an outlier.",
        sample_axis(check.samples),
        Axis("Times the usual distance", limits=(0, 1.1 * np.nanmax(ratio, initial=OUTLYING))),
        [Rule(y=OUTLYING), *group_points(check.samples, np.arange(len(ratio)), ratio)],
        height=420,
    )


def distances(check: Check) -> Chart:
    what = "Root mean square log2 differences, less the effects of any covariates"
    return distance_chart(check.samples, lambda x: check.distances.to_numpy()[x, x], what)


def overdispersion(check: Check) -> Chart:
    table = _measured(check.overdispersion)
    mean, pvalue = table["mean"].to_numpy(), table["pvalue"].to_numpy()
    height, layers = -np.log10(pvalue.clip(_LEAST_PVALUE)), []
    for mask, shade, name in (pvalue >= 0.05, GREY, "p ≥ 0.05"), (pvalue < 0.05, BLUE, "p < 0.05"):
        rows = np.flatnonzero(mask & (mean > 0))
        layers.append(Cloud(mean[rows], height[rows], shade, f"{name} ({len(rows):,})", rows=rows))
    return Chart(
        "Evidence of overdispersion",
        "Each feature's test of Poisson against negative binomial counts. Biological replicates "
        f"rise with abundance; technical ones stay low. The axis ends at {_LEAST_PVALUE:g}.",
        Axis("Mean normalised count", log=True),
        Axis("\N{MINUS SIGN}log10 p-value"),
        layers,
    )


def shuffled(check: Check) -> Chart:
    trials = _measured(check.trials).query("kind == 'shuffled'")
    return Chart(
        "Calls with shuffled labels",
        f"Every call is false, so fewer is better. The real labels give {check.called:,}.",
        *_by_trial(trials["called"], "Features called", 5),
    )


def thinning(check: Check) -> Chart:
    trials, level = _measured(check.trials).query("kind == 'thinned'"), check.options["fdr"]
    x, y, bars = _by_trial(100 * trials["fdp"], "False calls (%)", 100 * level)
    return Chart(
        "False calls with known changes",
        f"The share of each trial's calls that were false. It should average {percent(level)} (the "
        "dotted line) or less.",
        x,
        y,
        [*bars, Rule(y=100 * level)],
    )


def power(check: Check) -> Chart:
    table = _measured(check.power)
    bins = [*(f"{a:,} to {b:,}" for a, b in pairwise(table.index)), f"over {table.index[-1]:,}"]
    labels = [f"{x.found:,} of {x.changed:,} found" for x in table.itertuples()]
    return Chart(
        "Power",
        f"The share of added {check.fold:g}-fold changes that were found, by abundance.",
        categories(bins, "Mean normalised count"),
        Axis("Changes found (%)", limits=(0, 100)),
        [Bars(np.arange(len(bins)), 100 * table["power"].to_numpy(), labels=labels)],
    )


def _by_trial(values: pd.Series[float], title: str, least: float) -> tuple[Axis, Axis, list[Bars]]:
    at = np.arange(len(values))
    bars = Bars(at, values.to_numpy(), RED, labels=[f"trial {i + 1}" for i in at])
    x = categories(range(1, len(at) + 1), "Trial")
    x = replace(x, ticks=(x.ticks or [])[:: 1 + len(at) // 11])
    return x, Axis(title, limits=(0, 1.1 * max(values.max(), least))), [bars]


def _measured(table: pd.DataFrame | None) -> pd.DataFrame:
    if table is None:
        raise InputError("The check had too few replicates to measure that.")
    return table
