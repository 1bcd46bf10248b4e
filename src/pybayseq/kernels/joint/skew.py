"""What Laplace's method misses where a covariate's effect rests on few reads, or none.

A batch of zeros bounds its effect on one side only, and leaves the other to the prior. Along such a
direction, in standard errors z, the log posterior is taken to be that of a Normal prior and of a
count that is split between two cells,

    -(1 - share) z^2 / 2 - count log(q e^(a z) + (1 - q) e^(b z)),

where `share` is the data's part of the second derivative, and q, a and b also match the third.
"""

import numpy as np

from pybayseq.arrays import Floats
from pybayseq.kernels.elementary import exp, log1p, rough_exp, rough_log
from pybayseq.kernels.jit import inline, kernel
from pybayseq.kernels.joint.fitting import Cells, fit_row, fit_space
from pybayseq.kernels.joint.newton import Covariates, State, solve_lower
from pybayseq.kernels.joint.reduce import laplace, matched
from pybayseq.kernels.lanes import (
    WIDTH,
    Lanes,
    Vectors,
    minimum,
    short_loops,
    splat,
    sqrt,
    total,
    vectors,
    view,
)

_TOLERANCE = 1e-3  # a batch of zeros gains little from a long step
_SURE = 0.25  # a log mean with less variance than this is left to Laplace's method
_T = np.linspace(-3, 2, 24)
_NODES = np.sinh(_T)
_WEIGHTS = np.cosh(_T) / (np.cosh(_T) @ np.exp(-(_NODES**2) / 2))


@inline
def _excess(count: Lanes, share: Lanes, third: Lanes) -> Lanes:
    """The log of that integral over a standard Normal's."""
    skew = abs(third / share)  # a + b
    gap = sqrt(skew * skew + 4 * share / count)  # a - b
    b, result = -2 * share / (count * (gap + skew)), splat(0)
    for i in range(len(_NODES)):
        z = _NODES[i]
        split = b * z + log1p(b / gap * (1 - exp(minimum(gap * z, 300))))
        result += _WEIGHTS[i] * rough_exp(-minimum((1 - share) * (z * z / 2) + count * split, 50))
    return rough_log(result)


@inline
def _dot(x: Vectors, at: int, y: Vectors, start: int, p: int) -> Lanes:
    result = splat(0)
    for c in range(p):
        result += x[at + c] * y[start + c]
    return result


@inline
def _missed(x: Floats, n: int, state: State, effects: Vectors, axis: Vectors) -> Lanes:
    """Summed over the directions of the samples whose means are least sure.

    Each is made orthogonal to those before it, so none depends on how the covariates are coded.
    """
    short_loops()
    p, result = len(x), splat(0)
    for i in range(n):
        for c in range(p):
            effects[i * p + c] = x[c, i] - state.leverage[c]
        solve_lower(state.factor, p, p, effects, i * p)
    for _ in range(p):
        vaguest, most = -1, _SURE * WIDTH
        for i in range(n):
            variance = total(_dot(effects, i * p, effects, i * p, p))
            if variance > most and state.sets[i] == 0:
                vaguest, most = i * p, variance
        if vaguest < 0:
            break
        inverse = 1 / sqrt(_dot(effects, vaguest, effects, vaguest, p) + 1e-100)
        for c in range(p):
            axis[c] = effects[vaguest + c] * inverse
        share, third = splat(1e-100), splat(0)
        for i in range(n):
            effect, odds = _dot(effects, i * p, axis, 0, p), state.rate[0] * state.scale[i]
            second = state.cell_weight[i] * effect * effect
            share, third = share + second, third + second * effect * (1 - odds) / (1 + odds)
            for c in range(p):
                effects[i * p + c] -= effect * axis[c]
        result += _excess(1 / state.variance[0], minimum(share, 1), third)
    return result


@kernel
def skewed_values(cells: Cells, covariates: Covariates, nodes: Floats, offsets: Floats) -> Floats:
    """`Reduced.values` with one rate for all samples, plus what Laplace's method misses."""
    p, n, fit = len(covariates.values), cells.counts.shape[1], fit_space(covariates, 1)
    sets, state, effects, axis = np.zeros(n, np.int64), fit.state, vectors(n * p), vectors(p)
    out = np.empty_like(nodes)
    for row in range(len(out)):
        dispersion = exp(view(nodes)[row])
        fit_row(cells, row, covariates, sets, dispersion, offsets, _TOLERANCE, fit)
        r = 1 / dispersion
        _, value = matched(cells.counts[row], state.sets, 0, r, state.rate[0], state.scale, True)
        value += laplace(covariates, r, state.coefficients, state.factor)
        view(out)[row] = value + _missed(covariates.values, n, state, effects, axis)
    return out
