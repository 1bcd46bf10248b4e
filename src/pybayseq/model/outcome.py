"""What a method returns."""

from dataclasses import dataclass, field
from itertools import combinations
from typing import Any

import numpy as np

from pybayseq.arrays import Array, Floats
from pybayseq.model.posteriors import Posteriors

Columns = dict[str, Array]
"""Columns of a results table, in order, each with one value for every feature.

There is always `prob_de` or `pvalue`, NaN for a feature without a result. `fdr` follows from it,
and `status` is `all_zero` or `ok`, unless the method gives its own. Text has dtype object.
"""


@dataclass(frozen=True, eq=False)
class Outcome:
    """Arrays and JSON only, so that it is saved and loaded whole."""

    columns: Columns
    state: dict[str, Array] = field(default_factory=dict)
    """Numeric arrays from which the method answers for a contrast, without learning again."""
    learned: dict[str, Any] = field(default_factory=dict)
    """Priors and other estimates for the whole data set, as they go into run.json."""
    notes: tuple[str, ...] = ()
    """What the method decided or found, as sentences."""
    warnings: tuple[str, ...] = ()
    """Reasons not to trust the result, as sentences."""
    posteriors: Posteriors | None = None
    library_sizes: Floats | None = None
    """Set by a method that refines the library sizes."""

    def probability_alike(self, first: int, second: int) -> Floats:
        """Each feature's probability that two groups are in one set.

        Where only the leading patterns are kept, `state["alike"]` has it, for features x pairs.
        """
        assert self.posteriors is not None
        patterns = self.posteriors.patterns
        if self.posteriors.index is None:
            return self.posteriors.sum_over(patterns[:, first] == patterns[:, second])
        pair = list(combinations(range(patterns.shape[1]), 2)).index(
            (min(first, second), max(first, second))
        )
        return np.asarray(self.state["alike"][:, pair], dtype=float)
