"""The columns that the two pattern methods share."""

import numpy as np
import pandas as pd

from pybayseq.arrays import Array, Floats, Ints
from pybayseq.model.outcome import Columns
from pybayseq.model.patterns import order_name, pattern_names, sets_of, spellings
from pybayseq.model.posteriors import Posteriors


def index_sets(patterns: Ints) -> tuple[list[tuple[int, ...]], list[list[int]]]:
    """The distinct sets of groups, smallest first, and which of them make up each pattern."""
    parts = [sets_of(pattern) for pattern in patterns.tolist()]
    sets = sorted({members for part in parts for members in part}, key=lambda s: (len(s), s))
    number = {members: i for i, members in enumerate(sets)}
    return sets, [[number[members] for members in part] for part in parts]


def _best_pattern(posteriors: Posteriors, groups: tuple[str, ...]) -> Columns:
    best, probability = posteriors.best()
    names = np.array([*pattern_names(posteriors.patterns.tolist(), groups), ""], dtype=object)
    return {
        "pattern": names[np.where(np.isnan(probability), -1, best)],
        "prob_pattern": probability,
    }


def _order_column(ranks: Ints, groups: tuple[str, ...]) -> Array:
    """Each feature's `order_name`, from features x groups of ranks."""
    keys = np.einsum(
        "ij,j->i", ranks, 131 ** np.arange(len(groups))
    )  # exact to 9 groups, then a hash
    kind, distinct = pd.factorize(keys)
    examples, labels = np.empty(len(distinct), np.int64), spellings(groups)
    examples[kind] = np.arange(len(kind))
    names = [order_name(row, labels) for row in ranks[examples].tolist()]
    return np.asarray(np.array(names, dtype=object)[kind])


def pattern_columns(
    alike: Floats, posteriors: Posteriors, ranks: Ints, groups: tuple[str, ...]
) -> Columns:
    """`alike` is the probability of no difference, which is precise where `prob_de` rounds to 1."""
    return {
        "prob_de": 1 - alike,
        **_best_pattern(posteriors, groups),
        "order": _order_column(ranks, groups),
        "log_odds": np.log10((1 - alike + 1e-300) / (alike + 1e-300)),
    }


def pair_columns(alike: Floats, ranks: Ints, pair: tuple[str, ...]) -> Columns:
    """The same for two groups, in sorted order."""
    both = Posteriors(np.array([[0, 0], [0, 1]]), np.column_stack([alike, 1 - alike]))
    return pattern_columns(alike, both, ranks, pair)


def dispersion_band(means: Floats, quantiles: Floats) -> dict[str, list[float]]:
    """The 10%, 50% and 90% points of a dispersion prior along abundance, for run.json."""
    low, median, high = quantiles.T.tolist()
    return {"mean": means.tolist(), "low": low, "median": median, "high": high}
