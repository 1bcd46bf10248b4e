"""Score a ranking against the truth. Ties count as they would on average in a random order."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from pybayseq.arrays import Array, Bools, Floats, Ints


def doubt(table: pd.DataFrame) -> Floats:
    """What a results table is ranked by: least for the strongest evidence, NaN without any."""
    return (-table["log_odds"] if "prob_de" in table else table["pvalue"]).to_numpy(float)


def positives_in_top(doubts: Floats, positive: Bools, sizes: Array) -> Floats:
    """How many positives there are in lists of these sizes. Features without a result come last."""
    return np.asarray(np.interp(sizes, *_steps(doubts, positive)))


def true_positive_rates(doubts: Floats, positive: Bools, false_rates: Floats) -> Floats:
    """The ROC curve at these false positive rates."""
    listed, true = _steps(doubts, positive)
    false = listed - true
    return np.asarray(np.interp(false_rates * false[-1], false, true) / true[-1])


def area_under_roc(doubts: Floats, positive: Bools) -> float:
    """The probability that a positive ranks above a negative."""
    listed, true = _steps(doubts, positive)
    false = listed - true
    return float(np.trapezoid(true, false) / (true[-1] * false[-1]))


def false_share(called: Bools, positive: Bools) -> float:
    """The false discovery proportion of a list: 0 if it is empty."""
    return int((called & ~positive).sum()) / max(1, int(called.sum()))


def overlap_codes(calls: Sequence[Bools]) -> Ints:
    """For each feature, which methods call it, as the bits of a number."""
    return np.asarray(2 ** np.arange(len(calls)) @ np.array(calls))


def overlap_table(codes: Ints, methods: Sequence[str]) -> pd.DataFrame:
    """The codes as a column of True or False for each method."""
    return pd.DataFrame(codes[:, None] >> np.arange(len(methods)) & 1 == 1, columns=list(methods))


def _steps(doubts: Floats, positive: Bools) -> tuple[Floats, Floats]:
    """The size of the list and the positives in it: at the start, and after each run of ties."""
    _, run, lengths = np.unique(doubts, return_inverse=True, return_counts=True)
    found = np.bincount(run, positive)
    return np.r_[0.0, np.cumsum(lengths)], np.r_[0.0, np.cumsum(found)]
