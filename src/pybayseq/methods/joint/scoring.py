"""The likelihoods of a list of patterns: all from one fit, and the likelier ones from their own."""

from itertools import combinations

import numpy as np

from pybayseq.arrays import Floats, Ints
from pybayseq.kernels.joint.grids import COMPONENTS
from pybayseq.kernels.joint.listed import Listing, pattern_likelihoods
from pybayseq.kernels.joint.sets import Sets
from pybayseq.kernels.joint.tied import tied_likelihoods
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
        self._scales = np.empty(len(model))
        self.levels = np.empty((len(model), patterns.shape[1], 2))
        """Rows x groups x (log rate, its variance), once scored."""

    @property
    def cost(self) -> float:
        """Roughly the nanoseconds that one row takes."""
        return (
            2 * self._model.data.cost + 800 * len(self._sets.halves) + 100 * len(self._listing.gaps)
        )

    def score(self, block: slice, components: Floats) -> Floats:
        """Rows x patterns x components, to a scale for each row. Components of 0 may be skipped."""
        data, nodes, weights = self._model.nodes(block, self._sets.copies)
        apart = data.reduce(nodes, comparisons=np.arange(self._sets.groups)[None], tilts=weights)
        alike = data.alike(nodes) - apart.values
        out = np.zeros((len(data), len(self._patterns), COMPONENTS))
        plan = self._sets, self._listing, components > 0
        self._scales[block] = pattern_likelihoods(
            apart.curves, apart.kept, weights, alike, *plan, self.levels[block], out
        )
        return out

    @property
    def needs_refits(self) -> bool:
        """`score` allows for the user's covariates to second order.

        That is enough if the patterns are many and each covariate, such as the pair that a sample
        belongs to, has the same mean in every group.
        """
        data = self._model.data
        given = data.covariates.values[data.covariates.relative_precision == 0]
        shares = np.eye(self._sets.groups)[data.membership] / np.bincount(data.membership)
        means = given[:, : len(shares)] @ shares
        few = len(self._patterns) <= _ALWAYS_REFITTED
        return data.adjusted and (few or np.ptp(means, axis=1).max() > 1e-9)

    def refit(self, block: slice, components: Floats, priors: Floats, values: Floats) -> None:
        """Replace the likelier of `values`, which is `score(block) @ components`."""
        data, nodes, weights = self._model.nodes(block, self._sets.copies)
        apart = data.reduce(nodes, tilts=weights).values
        likely = values * priors > _WORTH_A_REFIT * (values @ priors)[:, None]
        for i in 1 + np.flatnonzero(likely[:, 1:].any(axis=0)):
            rows, pattern = np.flatnonzero(likely[:, i]), self._patterns[i]
            own = data[rows].reduce(
                nodes[rows], sets=pattern[data.membership], tilts=weights[rows], tied=True
            )
            masses, logs = weights[rows] + own.values - apart[rows], np.empty(len(rows))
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
