"""Pearson's chi-square test on each feature's 2 x 2 table of pooled reads."""

import numpy as np
from scipy import special

from pybayseq.arrays import Floats
from pybayseq.methods.classic.technical import technical_method
from pybayseq.model.outcome import Columns


def _test(a: Floats, b: Floats, n1: float, n2: float) -> Columns:
    rate = (a + b) / (n1 + n2)
    variance = np.maximum(rate * (1 - rate) * (1 / n1 + 1 / n2), 1e-300)
    statistic = (a / n1 - b / n2) ** 2 / variance
    return {"pvalue": special.erfc(np.sqrt(statistic / 2)), "statistic": statistic}


METHOD = technical_method(
    _test,
    "The reads of each group were pooled, and two groups compared by Pearson's chi-square test "
    "without a correction for continuity.",
    "Pearson K (1900). On the criterion that a given system of deviations from the probable in "
    "the case of a correlated system of variables is such that it can be reasonably supposed to "
    "have arisen from random sampling. Philosophical Magazine 50:157-175.",
)
