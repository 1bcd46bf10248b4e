"""Fit one row's rates and coefficients, from its counts to the peak of their posterior."""

from typing import NamedTuple

import numpy as np

from pybayseq.arrays import Floats, Ints
from pybayseq.kernels.elementary import rough_exp
from pybayseq.kernels.jit import allocating, inline
from pybayseq.kernels.joint.newton import Covariates, State, newton_step
from pybayseq.kernels.lanes import Lanes, Vectors, anywhere, rounded, short_loops, vectors_of, view

_STEPS = 40


class Cells(NamedTuple):
    """Rows of counts."""

    counts: Floats
    sizes: Floats
    """1 x samples, or like `counts`."""
    dropped: Ints
    """Each row's outlying sample, or -1."""
    starts: Floats
    """Rows x p: where the search for the coefficients starts, before their prior shrinks them."""


class Fit(NamedTuple):
    state: State
    totals: Floats
    """Each set's count."""
    base: Vectors
    """`State.scale` at coefficients of 0."""
    shrinkage: Vectors
    """What `Cells.starts` is divided by."""
    least: Vectors
    """The part of `State.ridge` that does not change with the dispersion."""


@allocating
def fit_space(covariates: Covariates, m: int) -> Fit:
    """For m sets."""
    (p, padded), kind = covariates.values.shape, covariates.values.dtype

    def vectors(count: int) -> Vectors:
        return vectors_of(kind, count)

    scale, rate, coefficients, ridge = vectors(padded), vectors(m), vectors(p), vectors(p)
    variance, leverage, factor = vectors(m), vectors(m * p), vectors((p + 3) * p)
    scratch = vectors(m), vectors(p), vectors(padded), vectors(padded)
    used = np.full(padded, -1)
    state = State(used, scale, rate, coefficients, ridge, variance, leverage, factor, *scratch)
    return Fit(state, np.empty(m), vectors(padded), vectors(p), vectors(p))


@inline
def _rescale(x: Floats, n: int, base: Vectors, scale: Vectors, coefficients: Vectors) -> None:
    short_loops()
    for block in range((n + 3) // 4):  # four samples for each load of a coefficient
        i, e0, e1, e2, e3 = 4 * block, 0.0, 0.0, 0.0, 0.0
        for c in range(len(x)):
            e0, e1 = e0 + x[c, i] * coefficients[c], e1 + x[c, i + 1] * coefficients[c]
            e2, e3 = e2 + x[c, i + 2] * coefficients[c], e3 + x[c, i + 3] * coefficients[c]
        scale[i], scale[i + 1], scale[i + 2], scale[i + 3] = e0, e1, e2, e3
    for i in range(n):
        scale[i] = base[i] * rough_exp(scale[i])


@inline
def fit_row(
    cells: Cells,
    row: int,
    covariates: Covariates,
    sets: Ints,
    dispersions: Lanes,
    offsets: Floats,
    tolerance: float,
    fit: Fit,
) -> None:
    """`offsets` is empty, or rows x samples x 16 to add to the log sizes."""
    short_loops()
    state, count, base, shrinkage, least = fit
    used, scale, rate, coefficients = state.sets, state.scale, state.rate, state.coefficients
    y, sizes = cells.counts[row], cells.sizes[min(row, len(cells.sizes) - 1)]
    p, n, m = len(covariates.values), len(y), len(count)
    dispersion = rounded(dispersions, rate[0])
    dropped, r = cells.dropped[row], 1 / dispersion
    for q in range(m):
        count[q], rate[q] = 0, 0
    for i in range(n):
        base[i] = scale[i] = dispersion * sizes[i]
        if len(offsets):
            base[i] = scale[i] = base[i] * rough_exp(rounded(view(offsets)[row * n + i], r))
        count[sets[i]] += y[i] if i != dropped else 0
    reads, fewest = 1e-9, np.inf
    for q in range(m):
        reads, fewest = reads + count[q], min(fewest, count[q])
    for c in range(p):
        state.ridge[c] = least[c] + covariates.relative_precision[c] * (r + 1)
        shrinkage[c] = 1 + state.ridge[c] * (dispersion + n / reads)
        coefficients[c] = cells.starts[row, c] / shrinkage[c]
    if p:
        _rescale(covariates.values, n, base, scale, coefficients)
    for i in range(n):
        if i != dropped:
            rate[sets[i]] += scale[i]
    for q in range(m):
        rate[q] = count[q] * dispersion / rate[q]
    for i in range(n):
        used[i] = sets[i] if i != dropped and count[sets[i]] > 0 else -1

    # The more reads and samples, the nearer to quadratic the likelihood, and the better a step;
    # but an effect may rest on just the samples with the least counts.
    for i in range(n):
        fewest = min(fewest, 500 * y[i])
    enough = tolerance * max(1, min(fewest / 50, n * n / 50))
    for _ in range(_STEPS):
        gain = newton_step(y, covariates, m, r, state)
        if p:
            _rescale(covariates.values, n, base, scale, coefficients)
        if not anywhere(gain > enough):
            break
