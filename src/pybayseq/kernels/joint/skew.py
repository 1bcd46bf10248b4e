"""What Laplace's method misses where a coefficient rests on few reads, or none.

Mostly that is the next term of its series. But a batch or a group of zeros bounds its effect on one
side only and leaves the other to the prior, and there the series diverges. Along such a direction,
in standard errors z, the log posterior is taken to be that of a Normal prior and of a count that is
split between two cells,

    -(1 - share) z^2 / 2 - count log(q e^(a z) + (1 - q) e^(b z)),

where `share` is the data's part of the second derivative, and q, a and b also match the third. Its
integral replaces its part of the series.
"""

from typing import NamedTuple

import numpy as np

from pybayseq.arrays import Floats
from pybayseq.kernels.elementary import log1p, rough_exp, rough_log
from pybayseq.kernels.jit import allocating, inline, routine
from pybayseq.kernels.joint.algebra import dot, four_dots, solve_four
from pybayseq.kernels.joint.curves import Curve
from pybayseq.kernels.joint.newton import State
from pybayseq.kernels.lanes import (
    WIDTH,
    Lanes,
    Vectors,
    maximum,
    minimum,
    short_loops,
    single,
    single_vectors,
    sqrt,
    total,
)

_VAGUE = 1.0  # the variance of a log mean up to which the series is enough
_DAMPED = 12.0  # at this variance, the rest of the series is about twice what it should be
_T = np.linspace(-3, 2, 24)
_NODES = np.sinh(_T)
_WEIGHTS = np.cosh(_T) / (np.cosh(_T) @ np.exp(-(_NODES**2) / 2))


class Whitened(NamedTuple):
    """A fit with one rate, in axes that make Laplace's Normal standard. The level's is last.

    It is in singles.
    """

    factor: Vectors
    weights: Vectors
    """These two are as in `State`."""
    effects: Vectors
    """Samples x axes: how far each moves the sample's log mean."""
    thirds: Vectors
    """Each sample's third derivative in its log mean, negated."""
    means: Vectors
    """Of the posterior, along each axis from its peak."""
    sums: Vectors
    """Scratch, for axes or samples."""


@allocating
def whitened_space(n: int, p: int) -> Whitened:
    axes, new = p + 1, single_vectors
    return Whitened(new(p * p), new(n), new((n + 3) * axes), new(n + 3), new(axes), new(n + axes))


@inline
def _squared_thirds(n: int, axes: int, fit: Whitened) -> Lanes:
    """The sum of the squares of all third derivatives: by pairs of samples, or triples of axes."""
    short_loops()
    effects, thirds, sums, result = fit.effects, fit.thirds, fit.sums, single(0)
    if 2 * n < axes * (axes + 6):
        for j in range(0, n, 4):
            for i in range(j, n):
                a, b, c, d = four_dots(effects, i * axes, effects, j * axes, axes, axes)
                a, b = thirds[j] * a * (a * a), thirds[j + 1] * b * (b * b)
                c, d = thirds[j + 2] * c * (c * c), thirds[j + 3] * d * (d * d)
                result += thirds[i] * ((a + b) + (c + d)) * (1 if i < j + 4 else 2)
        return result
    for e in range(axes):
        for f in range(e + 1):
            for i in range(n):
                sums[i] = thirds[i] * effects[i * axes + e] * effects[i * axes + f]
            for g in range(f + 1):
                value = single(0)
                for i in range(n):
                    value += sums[i] * effects[i * axes + g]
                result += value * value * (1 if e == g else 6 if e > f > g else 3)
    return result


@inline
def _split_count(count: Lanes, share: Lanes, third: Lanes) -> tuple[Lanes, Lanes]:
    """The log of that integral over a standard Normal's, and what the series makes of it."""
    count = minimum(count, 1e3)  # more would change nothing but the rounding error
    skew = abs(third / share)  # a + b
    gap = sqrt(skew * skew + 4 * share / count)  # a - b
    b, result = -2 * share / (count * (gap + skew)), single(0)
    for i in range(len(_NODES)):
        z = _NODES[i]
        split = b * z + log1p(b / gap * (1 - rough_exp(minimum(gap * z, 80))))
        result += _WEIGHTS[i] * rough_exp(-minimum((1 - share) * (z * z / 2) + count * split, 50))
    fourth = share * (skew * skew - 2 * share / count)
    return rough_log(result), third * third * (5 / 24) - fourth * (1 / 8)


@routine
def whiten(x: Floats, n: int, state: State, fit: Whitened) -> None:
    """Fill in `fit` as far as its `effects`."""
    short_loops()
    p, deviation = len(x), sqrt(single(state.variance[0]))
    for c in range(p):
        mean = single(state.leverage[c])
        for i in range(n + -n % 4):
            fit.effects[i * (p + 1) + c] = x[c, i] - mean if state.sets[i] == 0 else single(0)
        for at in range(c * p, c * p + c + 1):
            fit.factor[at] = single(state.factor[at])
    for i in range(n):
        if i % 4 == 0:
            solve_four(fit.factor, p, p, fit.effects, i * (p + 1), p + 1)
        fit.effects[i * (p + 1) + p], fit.weights[i] = deviation, single(state.cell_weight[i])


@routine
def laplace_error(
    x: Floats, n: int, state: State, level: Curve, fit: Whitened
) -> tuple[Lanes, Lanes]:
    """To add to the log likelihood of a fit whose `level` has been integrated as a curve; and the
    largest variance of a sample's log mean, with which what this misses grows.

    The vague directions are those of the samples whose means are least sure, each made orthogonal
    to those before it, so none depends on how the covariates `x` are coded.
    """
    short_loops()
    _, weights, effects, thirds, means, sums = fit
    p, axes, series, widest = len(x), len(x) + 1, single(0), single(0)
    whiten(x, n, state, fit)
    for c in range(axes):
        sums[c] = 0
    for i in range(n):
        at, rest = i * axes, 1 / (1 + single(state.rate[0] * state.scale[i]))
        thirds[i], variance = weights[i] * (2 * rest - 1), dot(effects, at, effects, at, axes)
        series -= weights[i] * (1 - 6 * rest * (1 - rest)) * variance * variance
        widest = maximum(widest, variance)
        for c in range(axes):
            sums[c] += thirds[i] * variance * effects[at + c]
    series = (series + dot(sums, 0, sums, 0, axes)) * (1 / 8)
    damping = 1 / (1 + widest * (1 / _DAMPED))
    for c in range(axes):
        means[c] = -0.5 * damping * sums[c]
    own = 1 / level.rise + 1 / level.fall - 1 / (level.rise + level.fall)
    series, result = series + (_squared_thirds(n, axes, fit) - own) * (1 / 12), single(0)

    for _ in range(p if total(widest) > _VAGUE * WIDTH else 0):
        vaguest, most = -1, _VAGUE * WIDTH
        for at in range(0, n * axes, axes):
            summed = total(dot(effects, at, effects, at, p))
            if summed > most:
                vaguest, most = at, summed
        if vaguest < 0:
            break
        inverse = 1 / sqrt(dot(effects, vaguest, effects, vaguest, p) + 1e-30)
        for c in range(p):
            sums[c] = effects[vaguest + c] * inverse
        share, third = single(1e-12), single(0)
        for i in range(n):
            effect = dot(effects, i * axes, sums, 0, p)
            share += weights[i] * effect * effect
            third += thirds[i] * effect * effect * effect
            for c in range(p):
                effects[i * axes + c] -= effect * sums[c]
        exact, own = _split_count(1 / single(state.variance[0]), minimum(share, 1), third)
        result, series = result + exact, series - own
    return result + series * damping, widest
