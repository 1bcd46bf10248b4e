"""Views of patterns: how many features follow each, and what those features look like."""

from dataclasses import dataclass, replace
from functools import cached_property
from string import ascii_lowercase

import numpy as np

from pybayseq.arrays import Array, Floats, Ints
from pybayseq.errors import UsageError
from pybayseq.model.analysis import Analysis
from pybayseq.model.fdr import bayesian_fdr
from pybayseq.model.patterns import Pattern, parse_pattern, pattern_names, sets_of
from pybayseq.model.posteriors import Posteriors
from pybayseq.model.summary import percent
from pybayseq.report.chart import (
    BLUE,
    DARK,
    DIVERGING,
    GREY,
    RED,
    Axis,
    Badges,
    Bars,
    Cells,
    Chart,
    Layer,
    Line,
    Rule,
    categories,
    colour,
    shorten,
)
from pybayseq.report.views.samples import group_axis

_HEAT_ROWS = 30
_FEWEST_DRAWN = 10
_STROKES = 60
_MOST_SHAPES = 4
_LONGEST_NAME = 40


@dataclass(frozen=True, eq=False)
class Ranking:
    """The features in order of their evidence for one pattern, or for any difference."""

    fit: Analysis
    pattern: Pattern | None
    probability: Floats | None
    fdr: Floats
    order: Ints

    @cached_property
    def called(self) -> int:
        return int(np.count_nonzero(self.fdr <= self.fit.options.fdr))

    @property
    def expected(self) -> float:
        return 0.0 if self.probability is None else float(np.nansum(self.probability))

    @property
    def name(self) -> str:
        return pattern_names([self.pattern], self.fit.groups)[0] if self.pattern else ""

    @cached_property
    def numbers(self) -> list[int]:
        pattern = np.array([self.pattern or range(len(self.fit.groups))])
        return list(by_size(pattern, self.fit.experiment.design.reference)[0].tolist())

    @property
    def sets(self) -> list[tuple[int, ...]]:
        return sets_of(self.numbers)

    @property
    def badges(self) -> list[tuple[str, str]]:
        return [badge(number) for number in self.numbers]

    @property
    def sentence(self) -> str:
        """The pattern in words."""
        base, *others = ([self.fit.groups[j] for j in members] for members in self.sets)
        if not others:
            return "No difference"
        if len(base) == 1 and len(others) > 1:
            return "Every group differs from every other"
        rest = f"the other {len(base)} groups" if len(base) > 3 else " = ".join(base)
        return " ≠ ".join([*(" = ".join(labels) for labels in others), rest])

    def drawn(self, most: int | None = None) -> tuple[Ints, str]:
        """The rows to draw, and a phrase that says which they are."""
        rows = self.order[: max(self.called, _FEWEST_DRAWN)][:most]
        level = f"an FDR of {percent(self.fit.options.fdr)}"
        if len(rows) < self.called:
            return rows, f"the strongest {len(rows)} of the {self.called:,} features at {level}"
        if len(rows) == self.called:
            return rows, f"the {len(rows):,} features at {level}"
        reach = f"only {self.called}" if self.called else "none"
        return rows, f"the {len(rows)} strongest features, {reach} of them at {level}"


def by_size(patterns: Ints, reference: int) -> Ints:
    """Renumber sets from the largest, and of equals the reference's: the one others depart from."""
    sizes = (patterns[:, :, None] == np.arange(patterns.shape[1])).sum(axis=1).astype(float)
    sizes[np.arange(len(patterns)), patterns[:, reference]] += 0.5
    numbers = np.argsort(np.argsort(-sizes, axis=1, kind="stable"), axis=1)
    return np.take_along_axis(numbers, patterns, axis=1)


def badge(number: int) -> tuple[str, str]:
    """The letter and colour that the groups of one set share."""
    letter = ascii_lowercase[number] if number < len(ascii_lowercase) else str(number + 1)
    return letter, (DARK, RED, BLUE)[number] if number < 3 else colour(2 + (number - 3) % 4)


def rank(fit: Analysis, pattern: Pattern | None = None) -> Ranking:
    """Among equals, and there are many at a probability of 1, the larger change comes first."""
    columns = fit.outcome.columns
    if pattern is None:
        probability, fdr = columns.get("prob_de"), fit.table["fdr"].to_numpy()
    else:
        found = _posteriors(fit)
        probability = found.sum_over((found.patterns == pattern).all(axis=1))
        fdr = bayesian_fdr(probability)
    key = columns["pvalue"] if probability is None else -probability
    rows = np.flatnonzero(~np.isnan(fdr))
    means = fit.experiment.group_means[rows] + 1
    order = rows[np.lexsort((means.min(axis=1) / means.max(axis=1), key[rows]))]
    return Ranking(fit, pattern, probability, fdr, order)


def rank_named(fit: Analysis, pattern: str | None) -> Ranking:
    if pattern is None:
        return rank(fit)
    fit.probability(pattern)  # refuses a pattern that was not fitted
    return rank(fit, parse_pattern(pattern, fit.groups))


def leading(fit: Analysis, most: int) -> list[Ranking]:
    """The patterns of difference that the most features are expected to follow."""
    found = _posteriors(fit)
    numbers = found.expected()
    order = np.argsort(-numbers, kind="stable")
    order = order[found.patterns[order].any(axis=1)][:most]
    order = order[: max(1, np.count_nonzero(numbers[order] >= 0.5))]
    return [rank(fit, tuple(found.patterns[i].tolist())) for i in order]


def _posteriors(fit: Analysis) -> Posteriors:
    if fit.outcome.posteriors is None:
        raise UsageError(f"Method {fit.options.method} gives p-values, not patterns.")
    return fit.outcome.posteriors


def expected(rankings: list[Ranking]) -> Chart:
    names, at = [x.name for x in rankings], np.arange(len(rankings))
    level = percent(rankings[0].fit.options.fdr)
    numbers, called = np.array([(x.expected, x.called) for x in rankings]).T
    labels = [x.name if len(x.name) <= _LONGEST_NAME else x.sentence for x in rankings]
    ticks = [(float(i), shorten(label, 2 * _LONGEST_NAME)) for i, label in enumerate(labels)]
    return Chart(
        "Features per pattern",
        "The expected number is the sum of all features' probabilities for the pattern.",
        Axis("Features"),
        replace(categories(names, downwards=True), ticks=ticks),
        [
            Bars(numbers, at, GREY, "expected", labels=names, horizontal=True),
            Bars(
                called, at, BLUE, f"at an FDR of {level}", labels=names, width=0.4, horizontal=True
            ),
        ],
        height=140 + 24 * len(names),
    )


def _centred_logs(normalized: Floats) -> Floats:
    logs = np.log2(normalized + 1)
    return np.asarray(logs - logs.mean(axis=1, keepdims=True))


def _shapes(ranking: Ranking, profiles: Floats) -> tuple[Ints, Ints]:
    """The orders, highest first, in which the sets are found; and each feature's, by frequency.

    For any difference among many groups there are too many orders, so only the highest counts.
    """
    levels = np.column_stack([profiles[:, list(x)].mean(axis=1) for x in ranking.sets])
    orders = np.argsort(-levels, axis=1)[:, : None if ranking.pattern else 1]
    shapes, which, sizes = np.unique(orders, axis=0, return_inverse=True, return_counts=True)
    commonest = np.argsort(-sizes, kind="stable")
    return shapes[commonest], np.argsort(commonest)[which.reshape(-1)]


def _shape_name(ranking: Ranking, shape: Ints) -> str:
    if ranking.pattern and len(ranking.fit.groups) > 2:
        return " > ".join(badge(number)[0] for number in shape)
    word = "higher" if len(ranking.sets) == 2 else "highest"
    return f"{word} in {shorten(ranking.fit.groups[ranking.sets[shape[0]][0]])}"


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
        name = f"{_shape_name(ranking, shape)} ({len(members):,})"
        some = members[:: 1 + len(rows) // _STROKES]
        strokes = np.column_stack([some, np.full(len(some), np.nan)]).ravel()
        faint.append(Line(np.tile(np.append(x, np.nan), len(some)), strokes, shade, "", "faint"))
        bold.append(Line(x, np.median(members, axis=0), shade, name, dash=dash))
    reach = 1.1 * max([0.1, *(float(np.nanmax(np.abs(line.y))) for line in faint + bold)])
    badges = _badge_layers(ranking, x, 1.1 * reach)
    rarer = np.count_nonzero(which >= _MOST_SHAPES)
    left_out = f" Rarer directions ({rarer:,} features) are left out." if rarer else ""
    return Chart(
        "Profile across groups",
        f"Group means of {which_rows}, split by direction. Bold lines are medians, and faint "
        f"lines are examples.{left_out}",
        categories(groups),
        Axis("log2 change from feature's mean", limits=(-reach, reach * (1.3 if badges else 1))),
        [Rule(y=0), *faint, *bold, *badges],
    )


def heatmap(ranking: Ranking) -> Chart:
    fit, (rows, which_rows) = ranking.fit, ranking.drawn(_HEAT_ROWS)
    _, which = _shapes(ranking, _centred_logs(fit.experiment.group_means[rows]))
    rows = rows[np.argsort(which, kind="stable")]
    values, axis = _centred_logs(normalized_rows(fit, rows)), group_axis(fit)
    ids, names = [str(x) for x in fit.table.index[rows]], [str(x) for x in fit.samples.index]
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
        height=150 + 14 * max(len(rows), _FEWEST_DRAWN),
    )


def normalized_rows(fit: Analysis, rows: Ints) -> Floats:
    values = fit.experiment.counts.values
    return np.asarray(values[rows] / np.broadcast_to(fit.experiment.exposure, values.shape)[rows])
