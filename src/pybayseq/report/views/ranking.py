"""The features of one pattern in ranked order, and the letters and words that show a pattern."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from string import ascii_lowercase
from textwrap import fill

import numpy as np

from pybayseq.arrays import Floats, Ints
from pybayseq.errors import UsageError
from pybayseq.model.analysis import Analysis
from pybayseq.model.fdr import bayesian_fdr
from pybayseq.model.patterns import Pattern, parse_pattern, pattern_names, sets_of
from pybayseq.model.posteriors import Posteriors
from pybayseq.model.summary import percent
from pybayseq.report.chart import BLUE, DARK, RED, Axis, categories, colour

FEWEST_DRAWN = 10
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
        return in_words(self.numbers, self.fit.groups)

    def drawn(self, most: int | None = None) -> tuple[Ints, str]:
        """The rows to draw, and a phrase that says which they are.

        A pattern among many is seldom certain for any one feature, however many follow it. So
        where few are called, as many are drawn as are expected.
        """
        number = max(self.called, FEWEST_DRAWN)
        if self.pattern and self.probability is not None and self.called < FEWEST_DRAWN:
            possible = int(np.count_nonzero(self.probability > 0))
            number = max(self.called, min(possible, max(number, round(self.expected))))
        rows = self.order[:number][:most]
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


def in_words(numbers: Sequence[int], groups: Sequence[str]) -> str:
    """A pattern whose sets are numbered `by_size`, as one would say it."""
    base, *others = ([groups[j] for j in members] for members in sets_of(numbers))
    if not others:
        return "No difference"
    if len(base) == 1 and len(others) > 1:
        return "Every group differs from every other"
    rest = f"the other {len(base)} groups" if len(base) > 3 else " = ".join(base)
    return " ≠ ".join([*(" = ".join(labels) for labels in others), rest])


def pattern_axis(fit: Analysis, patterns: Ints) -> Axis:
    """Patterns down an axis: by name, or in words where a name is too long."""
    names = pattern_names(patterns.tolist(), fit.groups)
    if max(map(len, names), default=0) > _LONGEST_NAME:
        numbered = by_size(patterns, fit.experiment.design.reference).tolist()
        names = [fill(in_words(numbers, fit.groups), _LONGEST_NAME) for numbers in numbered]
    return replace(categories(names, downwards=True), ticks=list(enumerate(names)))


def badge(number: int) -> tuple[str, str]:
    """The letter and colour that the groups of one set share."""
    letter = ascii_lowercase[number] if number < len(ascii_lowercase) else str(number + 1)
    return letter, (DARK, RED, BLUE)[number] if number < 3 else colour(2 + (number - 3) % 4)


def rank(fit: Analysis, pattern: Pattern | None = None) -> Ranking:
    if pattern is None:
        probability, fdr = fit.outcome.columns.get("prob_de"), fit.table["fdr"].to_numpy()
    else:
        found = posteriors_of(fit)
        probability = found.sum_over((found.patterns == pattern).all(axis=1))
        fdr = bayesian_fdr(probability)
    order = fit.ranked(probability)
    return Ranking(fit, pattern, probability, fdr, order[~np.isnan(fdr[order])])


def rank_named(fit: Analysis, pattern: str | None) -> Ranking:
    if pattern is None:
        return rank(fit)
    fit.probability(pattern)  # refuses a pattern that was not fitted
    return rank(fit, parse_pattern(pattern, fit.groups))


def leading(fit: Analysis, most: int) -> list[Ranking]:
    """The patterns of difference that the most features are expected to follow."""
    found = posteriors_of(fit)
    numbers = found.expected()
    order = np.argsort(-numbers, kind="stable")
    order = order[found.patterns[order].any(axis=1)][:most]
    order = order[: max(1, np.count_nonzero(numbers[order] >= 0.5))]
    return [rank(fit, tuple(found.patterns[i].tolist())) for i in order]


def posteriors_of(fit: Analysis) -> Posteriors:
    if fit.outcome.posteriors is None:
        raise UsageError(f"Method {fit.options.method} gives p-values, not patterns.")
    return fit.outcome.posteriors
