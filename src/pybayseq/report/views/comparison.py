"""Views of a comparison of methods."""

from dataclasses import replace
from textwrap import fill

import numpy as np

from pybayseq.errors import UsageError
from pybayseq.evaluation import Comparison
from pybayseq.model.summary import percent
from pybayseq.report.chart import (
    BLUE,
    PALETTE,
    RED,
    SEQUENTIAL,
    Axis,
    Bars,
    Cells,
    Chart,
    Line,
    Rule,
    axis_height,
    categories,
    colour,
)

MOST_OVERLAPS = 12


def calls(comparison: Comparison) -> Chart:
    names, at = comparison.methods, np.arange(len(comparison.methods))
    summary = comparison.summary
    kinds = ("called", BLUE, "called", 0.8), ("alone", RED, "by no other method", 0.4)
    return Chart(
        "Features called",
        f"At a stated FDR of {percent(comparison.fdr)}. More is better only if that rate holds; "
        "pybayseq check tests it on these data.",
        Axis("Features"),
        categories(names, downwards=True),
        [
            Bars(summary[x].to_numpy(), at, shade, name, width, True, labels=names)
            for x, shade, name, width in kinds
        ],
        height=max(340, 90 + 26 * len(names)),
    )


def agreement(comparison: Comparison) -> Chart:
    names, values = comparison.methods, comparison.agreement.to_numpy()
    least = float(np.floor(10 * np.nanmin(values, initial=0.9)) / 10)
    return Chart(
        "Agreement in ranking",
        "The rank correlation of the methods' evidence, over the features that all tested. Most of "
        "those do not differ, so methods can agree on their calls more than this suggests.",
        categories(names),
        categories(names, downwards=True),
        [Cells(values, names, names, "Rank correlation", SEQUENTIAL[::-1], (least, 1))],
        height=max(340, 130 + 18 * len(names)),
    )


def overlap_names(comparison: Comparison) -> list[str]:
    """The largest overlaps, in words."""
    methods = np.array(comparison.methods)
    names = []
    for row in comparison.overlaps[methods].to_numpy(bool)[:MOST_OVERLAPS]:
        if row.all():
            names.append("Every method")
        elif row.sum() > len(row) / 2 + 1:
            names.append(f"All but {', '.join(methods[~row])}")
        else:
            names.append(f"Only {', '.join(methods[row])}")
    return names


def overlaps(comparison: Comparison) -> Chart:
    names = overlap_names(comparison)
    numbers = comparison.overlaps["features"].to_numpy()[: len(names)]
    ticks = [(i, fill(name, 40, break_on_hyphens=False)) for i, name in enumerate(names)]
    axis = replace(categories(names, downwards=True), ticks=ticks)
    return Chart(
        "Overlaps",
        "The number of features called by exactly these methods.",
        Axis("Features"),
        axis,
        [Bars(numbers, np.arange(len(names)), labels=names, horizontal=True)],
        height=axis_height(axis),
    )


def recovery(comparison: Comparison) -> Chart:
    if (table := comparison.recovery) is None:
        raise UsageError("This comparison had no known positives. Give them as positives.")
    lines = [
        Line(table.index.to_numpy(), table[x].to_numpy(), colour(i), x, "thin", i // len(PALETTE))
        for i, x in enumerate(comparison.methods)
    ]
    return Chart(
        "Known positives found",
        f"How many of the {comparison.positives:,} known positives (the dotted line) each method "
        "has in its list, as the list grows. Higher is better.",
        Axis("Features selected"),
        Axis("Known positives among them"),
        [Rule(y=comparison.positives), *lines],
        height=400,
    )
