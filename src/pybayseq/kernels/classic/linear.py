"""Weighted least squares for a model matrix of group indicators and covariates, a feature a lane.

With k groups and q covariates, X'WX has a diagonal k x k block, so its LDL' factors are k + q
pivots and q rows of L. Work grows with k q^2, not with (k + q)^3.
"""

from pybayseq.arrays import Floats, Ints
from pybayseq.kernels.jit import routine
from pybayseq.kernels.lanes import Vectors, maximum

# Pivots vanish where a group or a batch has no counts. These keep them clear of rounding error.
_LEAST_PIVOT = 1e-12
_LEAST_SHARE = 1e-13


@routine
def factorize(
    groups: Ints, covariates: Floats, k: int, weights: Vectors, pivots: Vectors, lower: Vectors
) -> None:
    """Factor X'WX into `pivots` (k + q) and `lower` (q rows of k + q)."""
    n, q = covariates.shape
    p = k + q
    for j in range(k):
        pivots[j] = _LEAST_PIVOT
    for j in range(q * p):
        lower[j] = 0.0
    for i in range(n):
        pivots[groups[i]] += weights[i]
        for c in range(q):
            if covariates[i, c] != 0:
                term = weights[i] * covariates[i, c]
                lower[c * p + groups[i]] += term
                for d in range(c + 1):
                    lower[c * p + k + d] += term * covariates[i, d]
    for c in range(q):
        row = c * p
        for d in range(c):
            value = lower[row + k + d]
            for j in range(k + d):
                value -= lower[row + j] * lower[d * p + j]
            lower[row + k + d] = value
        pivot = lower[row + k + c]
        for j in range(k + c):
            scaled = lower[row + j] / pivots[j]
            pivot -= scaled * lower[row + j]
            lower[row + j] = scaled
        pivots[k + c] = maximum(pivot, _LEAST_SHARE * lower[row + k + c]) + _LEAST_PIVOT


@routine
def forward(k: int, q: int, lower: Vectors, x: Vectors) -> None:
    """Replace x by the solution of L z = x."""
    for c in range(q):
        value = x[k + c]
        for j in range(k + c):
            value -= lower[c * (k + q) + j] * x[j]
        x[k + c] = value
