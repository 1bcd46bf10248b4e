"""Views of patterns: how many features follow each, and what those features look like."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from pybayseq.arrays import Array, Floats, Ints
from pybayseq.model.analysis import Analysis
from pybayseq.model.fdr import bayesian_fdr
from pybayseq.model.summary import name_column, percent
from pybayseq.report.chart import (
    BLUE,
    DIVERGING,
    GREY,
    SEQUENTIAL,
    Axis,
    Badges,
    Bars,
    Cells,
    Chart,
    Layer,
    Line,
    Rule,
    axis_height,
    categories,
    shorten_all,
)
from pybayseq.report.views.ranking import FEWEST_DRAWN, Ranking, badge, pattern_axis
from pybayseq.report.views.samples import group_axis

HEAT_ROWS = 30
_STROKES = 60
_MOST_SHAPES = 4


def expected(rankings: list[Ranking]) -> Chart:
    names, at = [x.name for x in rankings], np.arange(len(rankings))
    level = percent(rankings[0].fit.options.fdr)
    numbers, called = np.array([(x.expected, x.called) for x in rankings]).T
    axis = pattern_axis(rankings[0].fit, np.array([x.pattern for x in rankings]))
    return Chart(
        "Features per pattern",
        "The expected number is the sum of all features' probabilities for the pattern.",
        Axis("Features"),
        axis,
        [
            Bars(numbers, at, GREY, "expected", labels=names, horizontal=True),
            Bars(
                called, at, BLUE, f"at an FDR of {level}", labels=names, width=0.4, horizontal=True
            ),
        ],
        height=axis_height(axis),
    )


def pairs(fit: Analysis) -> Chart:
    groups, level = fit.groups, fit.options.fdr
    numbers = np.zeros((len(groups), len(groups)))
    for a, b in combinations(range(len(groups)), 2):
        numbers[a, b] = numbers[b, a] = np.sum(
            bayesian_fdr(1 - fit.outcome.probability_alike(a, b)) <= level
        )
    limits = (0, float(numbers.max()) or 1)
    return Chart(
        "Pairs of groups",
        f"How many features differ between each two groups at an FDR of {percent(level)}, "
        + (
            "as far as the chosen patterns tell."
            if fit.options.patterns
            else "whatever the other groups do."
        ),
        categories(groups),
        categories(groups, downwards=True),
        [Cells(numbers, groups, groups, "Features", SEQUENTIAL[::-1], limits)],
        height=max(340, 200 + 16 * len(groups)),
    )


def _centred_logs(normalized: Floats) -> Floats:
    logs = np.log2(normalized + 1)
    return np.asarray(logs - logs.mean(axis=1, keepdims=True))


def _shapes(ranking: Ranking, profiles: Floats) -> tuple[Ints, Ints]:
    """The directions found, commonest first, and each feature's.

    A direction is a pattern's highest set and its lowest; for any difference, the highest group.
    """
    levels = np.column_stack([profiles[:, list(x)].mean(axis=1) for x in ranking.sets])
    orders = np.argsort(-levels, axis=1)[:, [0, -1] if ranking.pattern else [0]]
    shapes, which, sizes = np.unique(orders, axis=0, return_inverse=True, return_counts=True)
    commonest = np.argsort(-sizes, kind="stable")
    return shapes[commonest], np.argsort(commonest)[which.reshape(-1)]


def _shape_name(ranking: Ranking, shape: Ints) -> str:
    if ranking.pattern and len(ranking.fit.groups) > 2:
        high, low = (badge(number)[0] for number in shape)
        return f"{high} > {low}" if len(ranking.sets) <= 2 else f"{high} high, {low} low"
    word = "higher" if len(ranking.sets) == 2 else "highest"
    return f"{word} in {shorten_all(ranking.fit.groups)[ranking.sets[shape[0]][0]]}"


def _badge_layers(ranking: Ranking, x: Array, y: float) -> list[Layer]:
    """A letter above each group, where a pattern has more than the obvious two."""
    if not ranking.pattern or len(ranking.fit.groups) == 2:
        return []
    return [
        Badges(x[list(members)], np.full(len(members), y), badge(i)[1], letter=badge(i)[0])
        for i, members in enumerate(ranking.sets)
    ]


def profile(ranking: Ranking) -> Chart:
    rows, which_rows = ranking.drawn()
    groups = ranking.fit.groups
    profiles, x = _centred_logs(ranking.fit.experiment.group_means[rows]), np.arange(len(groups))
    shapes, which = _shapes(ranking, profiles)
    faint: list[Line] = []
    bold: list[Line] = []
    for i, shape in enumerate(shapes[:_MOST_SHAPES]):
        members = profiles[which == i]
        shade, dash = badge(shape[0])[1], int(np.count_nonzero(shapes[:i, 0] == shape[0]))
        name = f"{_shape_name(ranking, shape)} ({len(members) / len(rows):.0%})"
        some = members[:: 1 + len(rows) // _STROKES]
        strokes = np.column_stack([some, np.full(len(some), np.nan)]).ravel()
        faint.append(Line(np.tile(np.append(x, np.nan), len(some)), strokes, shade, "", "faint"))
        bold.append(Line(x, np.median(members, axis=0), shade, name, dash=dash))
    reach = 1.1 * max([0.1, *(float(np.nanmax(np.abs(line.y))) for line in faint + bold)])
    badges = _badge_layers(ranking, x, 1.1 * reach)
    left_out = " The rarer directions are left out." if len(shapes) > _MOST_SHAPES else ""
    return Chart(
        "Profile across groups",
        f"Group means of {which_rows}, split by direction. Bold lines are medians, and faint "
        f"lines are examples.{left_out}",
        categories(groups),
        Axis("log2 change from mean", limits=(-reach, reach * (1.3 if badges else 1))),
        [Rule(y=0), *faint, *bold, *badges],
        height=380,
    )


def heatmap(ranking: Ranking, most: int = HEAT_ROWS) -> Chart:
    fit, (rows, which_rows) = ranking.fit, ranking.drawn(most)
    _, which = _shapes(ranking, _centred_logs(fit.experiment.group_means[rows]))
    rows = rows[np.argsort(which, kind="stable")]
    values, axis = _centred_logs(normalized_rows(fit, rows)), group_axis(fit.samples)
    ids, names = feature_names(fit, rows), [str(x) for x in fit.samples.index]
    reach = max(0.5, float(np.quantile(np.abs(values), 0.98))) if len(rows) else 1
    edges = fit.experiment.design.bounds[1:-1] - 0.5
    ends = np.tile([-0.5, len(rows) - 0.5, np.nan], len(edges))
    badges = _badge_layers(ranking, np.array([x for x, _ in axis.ticks or []]), -1.5)
    return Chart(
        "Heat map",
        f"Normalised counts of {which_rows}, as log2 changes from each feature's mean.",
        axis,
        replace(categories(ids), limits=(len(rows) - 0.5, -2.5 if badges else -0.5)),
        [
            Cells(values, ids, names, "log2 change", DIVERGING, (-reach, reach), rows),
            Line(edges.repeat(3), ends, "#FFFFFF", weight="thin"),
            *badges,
        ],
        height=150 + 14 * max(len(rows), FEWEST_DRAWN),
    )


def feature_names(fit: Analysis, rows: Ints) -> list[str]:
    """Symbols where the table has them, and ids otherwise."""
    features, column = fit.experiment.counts.features.iloc[rows], name_column(fit)
    names = features.index if column is None else features[column].astype(object).fillna("")
    return [str(name) or str(id_) for name, id_ in zip(names, features.index, strict=True)]


def normalized_rows(fit: Analysis, rows: Ints) -> Floats:
    values = fit.experiment.counts.values
    return np.asarray(values[rows] / np.broadcast_to(fit.experiment.exposure, values.shape)[rows])
