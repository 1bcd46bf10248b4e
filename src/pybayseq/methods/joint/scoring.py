"""The likelihoods of a list of patterns, all from one fit.

The user's covariates may call for more: `quadrature` in faint rows, and a fit of each likely
pattern in the others.
"""

from functools import cached_property, partial
from itertools import combinations

import numpy as np

from pybayseq.arrays import Floats, Ints
from pybayseq.kernels.joint.grids import COMPONENTS
from pybayseq.kernels.joint.listed import Listing, pattern_likelihoods
from pybayseq.kernels.joint.reduce import Reduced
from pybayseq.kernels.joint.sets import Sets
from pybayseq.kernels.joint.tied import tied_likelihoods
from pybayseq.methods.joint import quadrature
from pybayseq.methods.joint.data import Data
from pybayseq.methods.joint.many import build_sets
from pybayseq.methods.joint.model import Model
from pybayseq.methods.pattern_columns import index_sets

_ALWAYS_REFITTED = 15  # patterns: all those of four groups
_WORTH_A_REFIT = 0.005  # posterior probability


class Scorer:
    """For patterns of which the first is no difference. Rows are scored a block at a time."""

    def __init__(self, model: Model, patterns: Ints) -> None:
        self._model, self._patterns = model, patterns
        self._sets, self._listing = _arrange(patterns)
        self._everyone = np.arange(patterns.shape[1])[None]
        self._once = (
            2 * model.data.cost + 800 * len(self._sets.halves) + 100 * len(self._listing.gaps)
        )
        """The nanoseconds that one vector of one row takes."""
        self._scales = np.empty(len(model))
        """Of each row's scores, in logs; NaN where `quadrature` made them."""
        self.levels = np.empty((len(model), patterns.shape[1], 2))
        """Rows x groups x (log rate, its variance), once scored."""

    @property
    def cost(self) -> float:
        """Roughly the nanoseconds that one row takes."""
        return self._once * (8 if self._integrates else 1)

    def score(self, block: slice, components: Floats) -> Floats:
        """Rows x patterns x components, to a scale for each row.

        `components` are roughly their weights, and those of 0 may be skipped.
        """
        data, nodes, weights = self._model.nodes(block, self._sets.copies)
        apart = data.reduce(nodes, comparisons=self._everyone, tilts=weights)
        out, self._scales[block] = self._likelihoods(
            apart, weights, data.alike(nodes), components, self.levels[block]
        )
        if self._integrates:
            score, log_priors = partial(self._score_at, components), weights - apart.values
            for row, found in quadrature.integrate_vague_rows(
                data, nodes, log_priors, score, components, self._once
            ).items():
                out[row], self._scales[block][row] = found, np.nan
        return out

    def _score_at(
        self, components: Floats, data: Data, nodes: Floats, log_priors: Floats, offsets: Floats
    ) -> tuple[Floats, Floats]:
        """A `quadrature.Score`."""
        apart = data.reduce(nodes, comparisons=self._everyone, offsets=offsets, tilts=log_priors)
        weights, levels = log_priors + apart.values, np.empty((len(data), self._sets.groups, 2))
        tops, alike = weights.max(axis=1), data.alike(nodes, offsets)
        out, scales = self._likelihoods(apart, weights - tops[:, None], alike, components, levels)
        return out, scales + tops

    def _likelihoods(
        self, apart: Reduced, weights: Floats, alike: Floats, components: Floats, levels: Floats
    ) -> tuple[Floats, Floats]:
        """As `score`, with each row's log scale."""
        out = np.zeros((len(weights), len(self._patterns), COMPONENTS))
        plan = self._sets, self._listing, components > 0
        return out, pattern_likelihoods(
            apart.curves, apart.kept, weights, alike - apart.values, *plan, levels, out
        )

    @property
    def _integrates(self) -> bool:
        return self.needs_refits and self._model.data.given <= quadrature.MOST_COVARIATES

    @cached_property
    def needs_refits(self) -> bool:
        """Whether one fit, which allows for the user's covariates to second order, is too rough.

        It is enough if the patterns are many and each covariate, such as the pair that a sample
        belongs to, has the same mean in every group.
        """
        data = self._model.data
        shares = np.eye(self._sets.groups)[data.membership] / np.bincount(data.membership)
        means = data.covariates.values[: data.given, : len(shares)] @ shares
        few = len(self._patterns) <= _ALWAYS_REFITTED
        return data.given > 0 and (few or np.ptp(means, axis=1).max() > 1e-9)

    def refit(self, block: slice, components: Floats, priors: Floats, values: Floats) -> None:
        """Replace the likelier of `values`, which is `score(block) @ components`."""
        data, nodes, weights = self._model.nodes(block, self._sets.copies)
        weights -= data.reduce(nodes, tilts=weights).values
        likely = values * priors > _WORTH_A_REFIT * (values @ priors)[:, None]
        likely[np.isnan(self._scales[block])] = False
        for i in 1 + np.flatnonzero(likely[:, 1:].any(axis=0)):
            rows, pattern = np.flatnonzero(likely[:, i]), self._patterns[i]
            own = data[rows].reduce(
                nodes[rows], sets=pattern[data.membership], tilts=weights[rows], tied=True
            )
            masses, logs = weights[rows] + own.values, np.empty(len(rows))
            sets, _ = build_sets([], int(pattern.max()) + 1)
            tied_likelihoods(own.curves, own.ties, masses, sets, components, logs)
            values[rows, i] = np.exp(np.minimum(logs - self._scales[block][rows], 300))


def _arrange(patterns: Ints) -> tuple[Sets, Listing]:
    wanted, parts = index_sets(patterns)
    sets, numbers = build_sets(wanted, patterns.shape[1])
    parts = [sorted(numbers[wanted[i]] for i in part) for part in parts]
    pairs: dict[tuple[int, int], int] = {}
    gaps = [
        [pairs.setdefault(pair, len(pairs)) for pair in combinations(part, 2)] for part in parts
    ]
    return sets, Listing(*_flatten(parts), *_flatten(gaps), np.array(list(pairs)))


def _flatten(lists: list[list[int]]) -> tuple[Ints, Ints]:
    return np.array([x for part in lists for x in part]), np.cumsum([0, *map(len, lists)])
