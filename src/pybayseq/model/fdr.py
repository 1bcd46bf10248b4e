"""Error rates of ranked lists. NaN stays NaN and is left out of the list; ties share a value."""

from collections.abc import Callable

import numpy as np

from pybayseq.arrays import Floats


def bayesian_fdr(probability: Floats) -> Floats:
    """The mean of 1 - probability over the list that ends at each row."""
    return _along_list(1 - probability, lambda x: np.cumsum(x) / np.arange(1, len(x) + 1))


def bayesian_fwer(probability: Floats) -> Floats:
    """The probability that the list that ends at each row holds any false call."""
    return _along_list(1 - probability, lambda x: 1 - np.cumprod(1 - x))


def benjamini_hochberg(pvalue: Floats) -> Floats:
    return _along_list(
        pvalue, lambda x: np.minimum.accumulate((x * len(x) / np.arange(1, len(x) + 1))[::-1])[::-1]
    )


def holm(pvalue: Floats) -> Floats:
    return _along_list(pvalue, lambda x: np.maximum.accumulate(x * np.arange(len(x), 0, -1)))


def _along_list(error: Floats, rate: Callable[[Floats], Floats]) -> Floats:
    order = np.argsort(error)[: np.count_nonzero(~np.isnan(error))]
    ordered = error[order]
    result = np.full(len(error), np.nan)
    rates = np.maximum.accumulate(rate(ordered).clip(0, 1))  # monotone despite rounding
    result[order] = rates[ordered.searchsorted(ordered, "right") - 1]
    return result
