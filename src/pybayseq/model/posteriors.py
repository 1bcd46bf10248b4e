"""Each feature's probability for each pattern."""

from dataclasses import dataclass

import numpy as np

from pybayseq.arrays import Array, Floats, Ints


@dataclass(frozen=True, eq=False)
class Posteriors:
    """All patterns for every feature or, where they are too many, each feature's leading ones.

    A feature without a result has NaN throughout.
    """

    patterns: Ints
    """Patterns x groups."""
    values: Floats
    """Features x patterns; or features x ranks, in falling order, if there is an `index`."""
    index: Ints | None = None
    """Features x ranks: which pattern each value belongs to."""

    def best(self) -> tuple[Ints, Floats]:
        """Each feature's most probable pattern, and its probability."""
        column = self.values.argmax(axis=1)
        rows = np.arange(len(column))
        return column if self.index is None else self.index[rows, column], self.values[rows, column]

    def expected(self) -> Floats:
        """The expected number of features with each pattern."""
        if self.index is None:
            return np.asarray(self.values[~np.isnan(self.values[:, 0])].sum(axis=0))
        weights = np.nan_to_num(self.values).ravel()
        return np.bincount(self.index.ravel(), weights, len(self.patterns)).astype(float)

    def sum_over(self, chosen: Array) -> Floats:
        """Each feature's probability of having any of the patterns that a mask picks."""
        mask = chosen if self.index is None else chosen[self.index]
        return np.asarray(
            np.minimum(np.einsum("...j,...j->...", self.values, mask.astype(float)), 1)
        )
