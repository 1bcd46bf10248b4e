"""The likelihoods of a list of patterns, all from one fit.

Rows in which that is too rough go on to `refits`.
"""

from itertools import combinations

import numpy as np

from pybayseq.arrays import Array, Bools, Floats, Ints, row_sums
from pybayseq.kernels.joint.grids import COMPONENTS, LOG_DISPERSIONS, MOST_DIPPED, SCALES
from pybayseq.kernels.joint.guesses import Stakes
from pybayseq.kernels.joint.listed import (
    Scorable,
    floors_for,
    greatest_masses,
    pattern_likelihoods,
)
from pybayseq.kernels.joint.listing import Listing
from pybayseq.kernels.joint.sets import Sets
from pybayseq.kernels.joint.tree import tied_likelihoods
from pybayseq.kernels.lanes import WIDTH
from pybayseq.methods.joint.many import FAR, build_sets, levels_of
from pybayseq.methods.joint.model import Model
from pybayseq.methods.joint.refits import refitted
from pybayseq.methods.joint.sharing import shared
from pybayseq.methods.joint.tied import anchor, fits_of
from pybayseq.methods.pattern_columns import index_sets

_FEW = 15  # patterns: all those of four groups
_FEW_GROUPS = 4  # more leave little doubt of a dispersion, and 8 nodes for it are enough
_MANY = 7  # groups; past that, the one fit's small errors in faint groups add up
_SURE = 0.99  # a pattern's probability
_FAINT = 0.4  # the variance of the log rate of a group with two reads
_SKEWED = 0.1  # and with ten
_SCATTERED = 8  # reads
_UNSURE = 0.1  # a probability's variance x a log rate's; under it, errors are up to 0.007
_WORTH_A_FIT = 0.005  # a posterior probability
_GUESSED = 0.06  # a row's budget for guesses, which then seldom move a probability by over 0.002
_HUGE, _SELDOM = 3.0, 0.2  # a dispersion, and its probability
_UNSEEN = 3e-4  # the prior that a pattern may have beyond what a sample of rows shows
_EVERY = -1.0  # a probability that every part is over
_MENDED = 0.012  # a miss, in probability; sharing it out leaves about a quarter, and at worst most
_TANGLED = 3e-4  # under this, real rows of 3 to 6 groups hardly ever err by 0.01

type Block = slice | Ints


class Scorer:
    """For patterns of which the first is no difference. Rows are scored a block at a time."""

    def __init__(self, model: Model, patterns: Ints) -> None:
        self._model, self._patterns = model, patterns
        self._sets, self._listing = _arrange(patterns)
        self._sorted = np.lexsort(patterns.T[::-1])
        self._everyone = np.arange(patterns.shape[1])[None]
        self.cost = (
            2 * model.data.cost + 800 * len(self._sets.halves) + 100 * len(self._listing.gaps)
        )
        """Roughly the nanoseconds that one row takes."""
        self._misses, self._lost = np.zeros((2, len(model)))
        """As in `pattern_likelihoods`; and how far covariates move the groups' precisions, to 1."""
        self._tilts = np.empty((len(model) * (patterns.max() + 1 < patterns.shape[1]), WIDTH))
        self.levels = np.empty((len(model), patterns.shape[1], 2))
        """Rows x groups x (log rate, its variance), once scored."""

    def score(self, block: Block, components: Floats, priors: Floats | None = None) -> Floats:
        """Rows x patterns x components, to a scale for each row.

        `components` are roughly their weights, and those of 0 may be skipped. With rough `priors`,
        unlikely patterns and scales may be guessed.
        """
        balanced = self._model.data.balanced
        copies = 1 if balanced and self._sets.groups <= _FEW_GROUPS else 2
        if len(self._tilts):
            self._tilts[block] = self._find_tilts(block)
            data, nodes, weights = self._model.tilted_nodes(block, copies, self._tilts[block])
        else:
            data, nodes, weights = self._model.nodes(block, copies)
        ties = balanced and self._sets.groups > 3 and len(data.covariates.values) > 0
        apart = data.reduce(nodes, comparisons=self._everyone, tilts=weights, ties=ties)
        self.levels[block] = levels_of(apart, weights)
        self._lost[block] = 1 - np.minimum(apart.kept, 1 / apart.kept).mean(axis=(1, 2, 3))
        out = np.zeros((len(data), len(self._patterns), COMPONENTS))
        if not balanced:
            fits = fits_of(data, nodes, weights - apart.values, self._everyone[0])
            tied_likelihoods(fits, self._patterns, self._sorted, components > 0, out)
            if self._sets.groups > _MANY:
                anchor((data, nodes, weights - apart.values), self._patterns, out)
            return out
        alike, owners = data.alike(nodes) - apart.values, np.indices((len(data), 2))[0]
        rows = Scorable(apart.curves, apart.kept, apart.ties, weights, alike, owners)
        if copies == 2:
            rows = shared(rows, self.levels[block])
        misses, stakes = np.empty(len(out)), self._stakes(components, priors, nodes, weights)
        pattern_likelihoods(rows, self._sets, self._listing, stakes, misses, out)
        self._misses[block] = misses
        return out

    def mix(self, block: Block, scores: Floats, components: Floats, priors: Floats) -> Floats:
        """Rows x patterns of likelihood, from `score`. The patterns' `priors` may be rough."""
        values, rows = scores @ components, np.arange(len(self._model))[block]
        wild = self._wild(block, _alike(values, priors))
        rough = self._rough(block, values, scores, components, priors) & ~wild
        worth = np.where(wild, _EVERY, self._worth(block))
        plan = self._patterns, components, priors
        if self._sets.groups > _MANY:  # then even a likely pattern may move the dispersion far
            wild, rough = wild | rough, np.zeros_like(rough)
        if rough.any():
            tilts = self._tilts[rows[rough]] if len(self._tilts) else 0
            fittable = self._model.refit_nodes(rows[rough], tilts, copies=2)
            values[rough] = refitted(fittable, scores[rough], *plan, worth[rough], copies=2)
        while wild.any():  # again, if the nodes were placed for far too little of no difference
            odds = _alike(values, priors)
            tilts = self._leading_tilts(rows[wild], scores[wild] * components * priors[:, None])
            fittable = self._model.wide_nodes(rows[wild], tilts, odds[wild])
            values[wild] = refitted(fittable, scores[wild], *plan, worth[wild], copies=1)
            wild = _alike(values, priors) > np.maximum(10 * odds, _WORTH_A_FIT)
        return values

    def _stakes(
        self, components: Floats, priors: Floats | None, nodes: Floats, weights: Floats
    ) -> Stakes:
        """A guess takes one dispersion for all, so rows that may have a huge one get none."""
        if priors is None or len(priors) <= _FEW:
            even = np.ones(len(self._patterns))
            return Stakes(components, even, even, np.zeros(len(nodes)))
        tame = row_sums(np.exp(weights) * (nodes > np.log(_HUGE))) < _SELDOM
        return Stakes(components, priors, priors + _UNSEEN, np.where(tame, _GUESSED, 0.0))

    def _worth(self, block: Block) -> Floats | float:
        """The probability above which a part of a row is refitted, if the row is."""
        data, k, count = self._model.data, self._sets.groups, len(self._patterns)
        if k > _MANY and count <= k + 1 and not data.balanced:
            return _EVERY  # the tree may all but miss a pattern that joins so many groups
        if count <= _FEW:  # fits without covariates are quick; then the groups' order cannot matter
            return _WORTH_A_FIT if len(data.covariates.values) else _EVERY
        skewed = self.levels[block, :, 1].max(axis=1) > _SKEWED
        return _WORTH_A_FIT * np.where(skewed, 0.5 if data.given else 1, 4)

    def _leading_tilts(self, rows: Ints, masses: Floats) -> Floats:
        """For the likely patterns of difference, from rows x patterns x components."""
        if len(self._tilts):
            return np.asarray(self._tilts[rows])
        plain, dipped = np.split(masses[:, 1:], 2, axis=2)
        return self._model.tilts_for_patterns(rows, self._patterns[1:], plain + dipped)

    def _find_tilts(self, block: Block) -> Floats:
        """Where the groups may not be all apart, the best pattern may take a larger dispersion."""
        data = self._model.data[block]
        apart = data.reduce(np.tile(LOG_DISPERSIONS, (len(data), 1)), comparisons=self._everyone)
        greatest_masses(apart, self._sets, self._listing, tilts := np.empty((len(data), WIDTH)))
        # In unbalanced batches, the curves may be far off for no difference.
        return tilts if data.balanced else self._model.tilts_for_alike(block, tilts)

    def _wild(self, block: Block, alike: Floats) -> Bools:
        """The rows whose groups are far apart, and yet may be alike at a wild dispersion.

        Covariates can explain much of such a gap, which the one fit hardly sees.
        """
        if len(self._patterns) > _FEW:
            return np.zeros(len(alike), bool)
        gaps, in_doubt = np.ptp(self.levels[block, :, 0], axis=1), alike > 1e-5
        if self._model.data.given > 0:
            return np.asarray((gaps > 2 * FAR) | ((gaps > FAR) & in_doubt))
        return np.asarray((gaps > 2 * FAR) & in_doubt)

    def _rough(
        self, block: Block, values: Floats, scores: Floats, components: Floats, priors: Floats
    ) -> Bools:
        """The rows whose scores need more than one fit.

        With the user's covariates that is all, unless they are balanced and the patterns many.
        """
        data, few = self._model.data[block], len(self._patterns) <= _FEW
        if data.given > 0 and (few or not data.balanced):
            return np.ones(len(scores), bool)
        wholes, misses = values @ priors, self._misses[block]
        alike, best = _alike(values, priors), (values * priors).max(axis=1) / wholes
        if_alike, if_best = alike * (1 - alike), best * (1 - best)
        variances = np.sort(self.levels[block, :, 1])
        most, middle = variances[:, -1], variances[:, variances.shape[1] // 2]

        # The curves missed no difference by enough to matter, or covariates take much precision.
        doubt = np.maximum(if_best * most**0.5, if_alike * most**2)
        tangle = misses * doubt * self._lost[block] ** 3
        rough = (misses * if_alike > _MENDED) | (tangle > _TANGLED * (1 if few else 2))
        if few:  # a faint group, with wide dips or with reads that a large dispersion scatters
            faint = most > _FAINT
            masses = priors[1:] @ scores[faint, 1:] * components
            rough[faint] |= masses[:, len(SCALES) + 1 :].sum(axis=1) > wholes[faint] / 2
            rough |= (middle > _FAINT) & (row_sums(data.cells.counts) >= _SCATTERED)
        if data.given > 0:  # the batches' effects are then not quite Normal
            rough |= (if_alike * middle > _UNSURE / 5) | (if_best * most > _UNSURE)
        if self._sets.groups > _MANY:
            rough |= (best < _SURE) & ((most > _SKEWED) | (len(data.covariates.values) > 0))
        return np.asarray(rough)


def _alike(values: Floats, priors: Floats) -> Floats:
    """The probability of no difference."""
    return np.asarray(values[:, 0] * priors[0] / (values @ priors + 1e-300) + 1e-300)


def _arrange(patterns: Ints) -> tuple[Sets, Listing]:
    wanted, parts = index_sets(patterns)
    sets, numbers = build_sets(wanted, patterns.shape[1], 1)
    parts = [sorted(numbers[wanted[i]] for i in part) for part in parts]
    pairs: dict[tuple[int, int], int] = {}
    dipped = (combinations(part, 2) if len(part) <= MOST_DIPPED else () for part in parts)
    gaps = [[pairs.setdefault(pair, len(pairs)) for pair in each] for each in dipped]
    gap_sets: Array = np.array(list(pairs), np.uint32).reshape(-1, 2)
    floors = floors_for(max(map(len, parts)))
    return sets, Listing(*_flatten(parts), *_flatten(gaps), gap_sets, floors)


def _flatten(lists: list[list[int]]) -> tuple[Ints, Ints]:
    """Unsigned, so that a kernel need not check whether they count from the end."""
    items, starts = [x for part in lists for x in part], np.cumsum([0, *map(len, lists)])
    return np.array(items, np.uint32), starts.astype(np.uint32)
