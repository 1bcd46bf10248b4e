"""Samples that do not fit their group: likely wrong labels, and outliers.

Samples are points with a coordinate for each well-counted feature, its variance-stabilised count.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import fdtrc

from pybayseq.arrays import Bools, Floats, Ints
from pybayseq.model.experiment import Experiment
from pybayseq.model.fdr import benjamini_hochberg
from pybayseq.model.stabilize import find_knee, stabilize

OUTLYING = 2.0
"""An outlier is this many times as far from its replicates as is usual: four times the variance."""
_MOST_FEATURES, _FEWEST_FEATURES, _LEAST_MEAN = 10_000, 100, 10
_OWN_SCALE = 5  # replicates, from which a group's medians withstand its outliers
_CANDIDATES = 100  # of each kind of correction, ranked roughly, that are scored exactly
_CLEAR_GAIN = 5.0  # in replicates' variances; regrouping true replicates seldom gains as much
_DECISIVE_GAIN = 10.0  # and none of the true replicates that were tried gains this much
_LARGE_DIFFERENCE = 0.5  # root mean square, in log2
_HEAVY_TAILS = 6.0  # kurtosis: a normal law has 3, and a double exponential 6
_MOST_EXPLAINED = 0.25  # of a difference between groups, by those between their replicates
_WIDE_GAP = 3.0  # standard deviations from each group's centre to the midpoint between them
_LEAST_SEPARATION, _MORE_SEPARATION = 0.01, 3
_PRIOR_DF = 4


@dataclass(frozen=True, eq=False)
class Labelling:
    """Stabilised counts, centred by feature, with one reading of the samples' labels."""

    values: Floats
    gram: Floats
    """Samples x samples: the mean product over features, from which all distances follow."""
    membership: Ints
    covariates: Floats

    @cached_property
    def matrix(self) -> Floats:
        return np.hstack([np.eye(self.membership.max() + 1)[self.membership], self.covariates])

    @cached_property
    def inverse(self) -> Floats:
        return np.asarray(np.linalg.pinv(self.matrix), float)

    @property
    def residual_df(self) -> int:
        return round(len(self.matrix) - np.sum(self.matrix.T * self.inverse))

    @cached_property
    def scatter(self) -> float:
        """The residual sum of squares, averaged over features."""
        return float(np.trace(self.gram) - np.sum((self.inverse @ self.gram) * self.matrix.T))

    @cached_property
    def distances(self) -> Floats:
        """Samples x samples: the root mean square log2 difference, less the covariates' effects."""
        effects = self.covariates @ self.inverse[self.membership.max() + 1 :]
        adjust = np.eye(len(self.gram)) - effects
        gram = adjust @ self.gram @ adjust.T
        return np.asarray(np.sqrt((gram.diagonal()[:, None] + gram.diagonal() - 2 * gram).clip(0)))

    @cached_property
    def margins(self) -> Floats:
        """Samples x groups: how much farther, squared, a group's centre is than the sample's own.

        A sample is left out of its own group's centre, and the centres' noise is subtracted.
        """
        members = np.eye(self.membership.max() + 1)[self.membership]
        sizes, sums = members.sum(axis=0), np.square(self.distances) @ members
        others = np.maximum(sizes - members, 1)
        pairs = np.sum(sums * members, axis=0) - 2 * sums * members
        to_group = sums / others - pairs / np.maximum(2 * others * (others - 1), 1)
        return np.asarray(to_group - np.sum(to_group * members, axis=1, keepdims=True))

    @cached_property
    def remoteness(self) -> tuple[Floats, Floats]:
        """Each sample's distance from its replicates, and that over the usual. NaN without any.

        The distance is the lower median, so that one outlier among three does not taint the rest.
        """
        own, usual = np.full((2, len(self.gram)), np.nan)
        groups = [np.flatnonzero(self.membership == j) for j in np.unique(self.membership)]
        groups = [members for members in groups if len(members) > 1]
        for members in groups:
            within = np.sort(self.distances[np.ix_(members, members)], axis=1)
            own[members] = within[:, len(members) // 2]
        for members in groups:
            scales = [np.median(own[members])] if len(members) > 2 else []
            usual[members] = max(scales + [np.nanmedian(own)] * (len(members) < _OWN_SCALE))
        return own, own / np.maximum(usual, 1e-3)

    @cached_property
    def separation(self) -> float:
        """The share of features that differ between groups at 5% FDR, by a moderated F test."""
        rest = np.column_stack([np.ones(len(self.gram)), self.covariates])
        full, null = (
            np.square(self.values - self.values @ x @ np.linalg.pinv(x)).sum(axis=1)
            for x in (self.matrix, rest)
        )
        df, between = self.residual_df, self.membership.max()
        variance = (full + _PRIOR_DF * np.median(full) / df) / (df + _PRIOR_DF)
        ratio = (null - full).clip(0) / between / np.maximum(variance, 1e-12)
        return float(np.mean(benjamini_hochberg(fdtrc(between, df + _PRIOR_DF, ratio)) <= 0.05))


@dataclass(frozen=True, eq=False)
class Correction:
    """Labels that fit better than those before."""

    samples: tuple[int, ...]
    """Two that exchange labels, or one that moves."""
    after: Labelling
    clear: bool = False
    equals: tuple[Correction, ...] = ()
    """Others that give the same groups under other names, as with two replicates to a group."""


def given_labelling(experiment: Experiment) -> Labelling:
    means = experiment.group_means @ experiment.design.replicates / experiment.counts.shape[1]
    number = np.clip(np.count_nonzero(means >= _LEAST_MEAN), _FEWEST_FEATURES, _MOST_FEATURES)
    rows = means >= np.sort(means)[-number:][0]  # ties stay together, whatever their order
    values = stabilize(experiment.normalized[rows & (means > 0)], find_knee(experiment))
    values -= values.mean(axis=1, keepdims=True)
    design = experiment.design
    return Labelling(values, values.T @ values / len(values), design.membership, design.covariates)


def find_corrections(labelling: Labelling) -> list[Correction]:
    """Correct the labels one step at a time, for as long as the best step is convincing.

    The groups must differ afterwards, decisively or in the way that treatments do. A step is clear
    if it lowers the scatter by five replicates' variances, or carries samples across a wide gap.
    Any other counts only as the last word: it must leave nothing to improve, and triple the
    features that differ, in a direction in which replicates vary little.
    """
    found: list[Correction] = []
    while (best := _best_correction(labelling)) and best.after.separation >= _LEAST_SEPARATION:
        variance = best.after.scatter / labelling.residual_df
        gain = labelling.scatter - best.after.scatter
        pair = best.after.membership[best.samples[0]], labelling.membership[best.samples[0]]
        if gain < _DECISIVE_GAIN * variance and not _differ_like_treatments(best.after, *pair):
            break
        clear = gain >= _CLEAR_GAIN * variance or _crosses_a_gap(best, *pair)
        if not clear and (
            best.after.separation < _MORE_SEPARATION * labelling.separation
            or _explained_by_replicates(best.after, *pair) > _MOST_EXPLAINED
            or _best_correction(best.after, swaps_only=True)
        ):
            break
        found.append(replace(best, clear=clear))
        labelling = best.after
    return found


def _differ_like_treatments(labelling: Labelling, first: int, second: int) -> bool:
    """Whether two groups differ much overall, or far more in some features than in the rest.

    A few true replicates often fall into two clusters too, by culture or by library. But that
    shifts most features a little, and a sample on its own is only an outlier.
    """
    if np.bincount(labelling.membership)[[first, second]].min() < 2:
        return False
    weights = labelling.inverse[first] - labelling.inverse[second]
    squares = np.square(labelling.values @ weights)
    noise = weights @ weights * labelling.scatter / labelling.residual_df
    large = squares.mean() - noise >= _LARGE_DIFFERENCE**2
    return bool(large or np.mean(squares**2) > _HEAVY_TAILS * squares.mean() ** 2)


def _explained_by_replicates(labelling: Labelling, first: int, second: int) -> float:
    """The R squared, over features, of two groups' difference on the samples' residuals."""
    values, inverse = labelling.values, labelling.inverse
    difference = values @ (inverse[first] - inverse[second])
    residuals = values - values @ labelling.matrix @ inverse
    fitted = residuals @ np.linalg.lstsq(residuals, difference, rcond=1e-8)[0]
    return float(fitted @ fitted / (difference @ difference))


def _crosses_a_gap(step: Correction, new: int, old: int) -> bool:
    """Whether two groups of some size stand well apart, with the step's samples well inside."""
    groups = step.after.membership
    if np.bincount(groups)[[new, old]].min() < _OWN_SCALE:
        return False
    margins = np.where(groups == new, step.after.margins[:, old], step.after.margins[:, new])
    both = margins[np.isin(groups, [new, old])]
    usual = np.median(both)
    spread = 1.4826 * np.median(np.abs(both - usual))  # a robust standard deviation
    return bool(usual > _WIDE_GAP * spread and margins[list(step.samples)].min() > usual / 2)


def _best_correction(before: Labelling, *, swaps_only: bool = False) -> Correction | None:
    tolerance = 1e-9 * np.trace(before.gram)
    better = [
        step
        for step in _candidates(before)
        if step.after.scatter < before.scatter - tolerance
        and step.after.residual_df == before.residual_df
        and not (swaps_only and len(step.samples) == 1)
    ]
    better.sort(key=lambda step: step.after.scatter)
    for best in better:
        # An outlier also scatters less in a smaller group, but it is an outlier there too.
        if not (best.after.remoteness[1][list(best.samples)] >= OUTLYING).any():
            tied = [x for x in better if abs(x.after.scatter - best.after.scatter) <= tolerance]
            equals = {step.samples: step for step in tied if step.samples != best.samples}
            return replace(best, equals=tuple(equals.values()))
    return None


def _candidates(now: Labelling) -> Iterator[Correction]:
    """The most promising moves and swaps. A swap may be of labels alone, or of whole samples."""
    groups, sizes = now.membership, np.bincount(now.membership)
    pull = -now.margins
    movable = (groups[:, None] != np.arange(len(sizes))) & (sizes[groups] > 1)[:, None]
    for sample, group in _largest(pull, movable):
        moved = np.where(np.arange(len(groups)) == sample, group, groups)
        yield Correction((sample,), replace(now, membership=moved))
    for pair in _largest(pull[:, groups] + pull[:, groups].T, groups[:, None] < groups):
        order = np.arange(len(groups))
        order[list(pair)] = pair[::-1]
        yield Correction(pair, swapped := replace(now, membership=groups[order]))
        if (now.covariates[order] != now.covariates).any():
            yield Correction(pair, replace(swapped, covariates=now.covariates[order]))


def _largest(scores: Floats, allowed: Bools) -> list[tuple[int, int]]:
    cells = np.argwhere(allowed)[np.argsort(-scores[allowed], kind="stable")[:_CANDIDATES]]
    return [(int(row), int(column)) for row, column in cells]
