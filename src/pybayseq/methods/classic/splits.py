"""Exact tests of how a feature's total is split between two sides."""

import numpy as np

from pybayseq.arrays import Floats
from pybayseq.kernels.classic import exact

Side = tuple[Floats, Floats | float, Floats | float]
"""A side's whole count, its mean under the hypothesis, and its dispersion (-1 / n: binomial)."""


def split_pvalues(first: Side, second: Side, *, less_likely: bool = False) -> Floats:
    """Twice the smaller tail given the total; or the sum of the outcomes that are no likelier."""
    table = np.column_stack(np.broadcast_arrays(*first, *second))
    out = np.empty(len(table))
    exact.split_test(table, less_likely, exact.summation_rules(), out)
    return out


def log_ratio(first: Floats, second: Floats, sizes: tuple[float, float]) -> Floats:
    """log2 of the second count over the first, each over its size.

    Zero counts as half a read, or as half the other side's rate if that is less.
    """
    a, b = first / sizes[0], second / sizes[1]
    a, b = (
        np.where(x > 0, x, np.minimum(1 / n, y) / 2)
        for x, y, n in zip((a, b), (b, a), sizes, strict=True)
    )
    return np.log2(np.divide(b, a, out=np.ones(len(a)), where=a > 0))
