"""Reduce one feature's counts to a curve for each set, with the covariates integrated out."""

from typing import NamedTuple

import numpy as np

from pybayseq.arrays import Floats, Ints
from pybayseq.kernels.elementary import exp, log, log1p
from pybayseq.kernels.jit import routine
from pybayseq.kernels.joint import curves
from pybayseq.kernels.joint.curves import Curve
from pybayseq.kernels.lanes import (
    Lanes,
    Vectors,
    anywhere,
    maximum,
    minimum,
    splat,
    sqrt,
    vectors,
)

_STEPS = 40
_LONGEST_STEP = 1.5  # Newton's method on a logistic curve diverges from steps over 2.2


class Data(NamedTuple):
    """Rows of counts, and the model of their means."""

    counts: Floats
    sizes: Floats
    """1 x samples, or like `counts`."""
    dropped: Ints
    """Each row's outlying sample, or -1."""
    membership: Ints
    covariates: Floats
    """Samples x p. Their coefficients are Normal about 0 with the next two precisions summed."""
    precision: Floats
    """p x p."""
    relative_precision: Floats
    """p: a diagonal that is divided by the dispersion, for effects that scale with it."""


class Work(NamedTuple):
    """Scratch space, and what `reduce` leaves there."""

    curves: Vectors
    variance: Vectors
    """Of each set's log rate, were the coefficients known."""
    leverage: Vectors
    """Sets x p. A difference between sets has the squared distance between these as extra variance."""
    count: Floats
    exposure: Floats
    rate: Vectors
    score: Vectors
    scale: Vectors
    coefficients: Vectors
    gradient: Vectors
    matrix: Vectors


@routine
def workspace(data: Data) -> Work:
    (n, p), k = data.covariates.shape, data.membership[-1] + 1
    return Work(
        vectors(k * curves.SLOTS),
        vectors(k),
        vectors(k * p),
        np.empty(k),
        np.empty(k),
        vectors(k),
        vectors(k),
        vectors(n),
        vectors(p),
        vectors(p),
        vectors(p * p),
    )


@routine
def _forward(matrix: Vectors, size: int, p: int, x: Vectors, at: int) -> None:
    """Solve L z = x in place for L's first `size` rows. `matrix` has L's diagonal inverted."""
    for c in range(size):
        value = x[at + c]
        for d in range(c):
            value -= matrix[c * p + d] * x[at + d]
        x[at + c] = value * matrix[c * p + c]


@routine
def _newton(data: Data, row: int, sets: Ints, m: int, r: Lanes, work: Work) -> Lanes:
    """One step in the sets' log rates and the coefficients. Returns twice the gain it expects.

    The rates' block of the information is diagonal, so only its p x p Schur complement is factored.
    Sets of zeros have their best rate at 0, where they say nothing of the coefficients.
    """
    x, y, dropped = data.covariates, data.counts[row], data.dropped[row]
    p = x.shape[1]
    information, cross, matrix, gradient = work.variance, work.leverage, work.matrix, work.gradient
    for q in range(m):
        work.score[q], information[q] = 0, 1e-100
    for c in range(p):
        gradient[c] = -data.relative_precision[c] * (r + 1) * work.coefficients[c]
        for q in range(m):
            cross[q * p + c] = 0
        for d in range(p):
            matrix[c * p + d] = data.precision[c, d]
            gradient[c] -= data.precision[c, d] * work.coefficients[d]
        matrix[c * p + c] += data.relative_precision[c] * (r + 1)
    for i in range(len(y)):
        q = sets[i]
        if i != dropped and work.count[q] > 0:
            odds = work.rate[q] * work.scale[i]
            rest = 1 / (1 + odds)
            score, weight = (y[i] - r * odds) * rest, (y[i] + r) * odds * rest * rest
            work.score[q] += score
            information[q] += weight
            for c in range(p):
                if x[i, c] != 0:
                    weighted = x[i, c] * weight
                    gradient[c] += x[i, c] * score
                    cross[q * p + c] += weighted
                    for d in range(c + 1):
                        matrix[c * p + d] += x[i, d] * weighted
    gain = splat(0)
    for q in range(m):
        work.variance[q] = 1 / information[q]
        gain += work.score[q] * work.score[q] * work.variance[q]
        for c in range(p - 1, -1, -1):
            mean = cross[q * p + c] * work.variance[q]
            gradient[c] -= mean * work.score[q]
            for d in range(c + 1):
                matrix[c * p + d] -= mean * cross[q * p + d]
            cross[q * p + c] = mean
    for c in range(p):
        _forward(matrix, c, p, matrix, c * p)
        pivot = matrix[c * p + c]
        for d in range(c):
            pivot -= matrix[c * p + d] * matrix[c * p + d]
        matrix[c * p + c] = 1 / sqrt(maximum(pivot, 1e-8))
    _forward(matrix, p, p, gradient, 0)
    longest = splat(_LONGEST_STEP)
    for c in range(p):
        gain += gradient[c] * gradient[c]
    for c in range(p - 1, -1, -1):
        for d in range(c + 1, p):
            gradient[c] -= matrix[d * p + c] * gradient[d]
        gradient[c] *= matrix[c * p + c]
        longest = maximum(longest, abs(gradient[c]))
    for q in range(m):
        work.score[q] *= work.variance[q]
        for c in range(p):
            work.score[q] -= cross[q * p + c] * gradient[c]
        longest = maximum(longest, abs(work.score[q]))
    share = _LONGEST_STEP / longest
    for q in range(m):
        work.rate[q] *= exp(share * work.score[q])
    for c in range(p):
        work.coefficients[c] += share * gradient[c]
    return gain


@routine
def _rescale(data: Data, row: int, dispersion: Lanes, work: Work, adjusted: bool) -> None:
    """Each sample's odds at a rate of 1."""
    x, sizes = data.covariates, data.sizes[min(row, len(data.sizes) - 1)]
    for i in range(len(sizes)):
        work.scale[i] = dispersion * sizes[i]
        if adjusted:
            effect = splat(0)
            for c in range(x.shape[1]):
                effect += x[i, c] * work.coefficients[c]
            work.scale[i] *= exp(effect)


@routine
def _match(data: Data, row: int, sets: Ints, q: int, r: Lanes, work: Work, valued: bool) -> Curve:
    """Set q's curve at the fitted coefficients. Its factor is only computed if `valued`."""
    y, dropped = data.counts[row], data.dropped[row]
    score, low, high, height = splat(0), splat(0), splat(0), splat(0)
    if work.count[q] == 0:
        for i in range(len(y)):
            if sets[i] == q and i != dropped:
                low, high = low + r, high + r * work.scale[i]
        rate = curves.FAR_SIDE / high
        for i in range(len(y)):
            if sets[i] == q and i != dropped:
                height -= r * log1p(rate * work.scale[i])
        return curves.unseen_curve(low, rate, height)
    for i in range(len(y)):
        if sets[i] == q and i != dropped:
            odds = work.rate[q] * work.scale[i]
            rest = 1 / (1 + odds)
            weight = (y[i] + r) * odds * rest * rest
            score += (y[i] - r * odds) * rest
            low, high = low + weight * rest, high + weight * rest * odds
            if valued:
                height -= r * log1p(odds)
                if y[i] > 0:
                    height -= y[i] * log1p(1 / odds)
    rise, fall = (low + high) * (low + high) / low, (low + high) * (low + high) / high
    score = minimum(maximum(score, -rise / 2), fall / 2)
    if valued:
        height -= curves.log_shape(rise + score, fall - score, high / low)
    return Curve(rise + score, fall - score, high / (low * work.rate[q]), height)


@routine
def reduce(
    data: Data, row: int, sets: Ints, dispersion: Lanes, work: Work, tolerance: float, valued: bool
) -> Lanes:
    """Fit one rate to each set (`sets` gives each sample's), and leave the curves in `work`.

    If `valued`, returns the log likelihood integrated over flat log rates and, by Laplace's method,
    over the coefficients; less the terms `log_rising(y, r) + y log r - log y!` and any constant.
    """
    y, sizes = data.counts[row], data.sizes[min(row, len(data.sizes) - 1)]
    r, p, m = 1 / dispersion, data.covariates.shape[1], 0
    for q in range(len(work.count)):
        work.count[q] = work.exposure[q] = 0
    for i in range(len(y)):
        m = max(m, sets[i] + 1)
        if i != data.dropped[row]:
            work.count[sets[i]] += y[i]
            work.exposure[sets[i]] += sizes[i]
    for q in range(m):
        work.rate[q] = work.count[q] / work.exposure[q]
    for c in range(p):
        work.coefficients[c] = 0
    _rescale(data, row, dispersion, work, False)
    for _ in range(_STEPS):
        gain = _newton(data, row, sets, m, r, work)
        if p:
            _rescale(data, row, dispersion, work, True)
        if not anywhere(gain > tolerance):
            break
    result = splat(0)
    for q in range(m):
        curve = _match(data, row, sets, q, r, work, valued)
        curves.store(work.curves, q, curve)
        _forward(work.matrix, p, p, work.leverage, q * p)
        if valued:
            result += curves.log_mass(curve)
    for c in range(p if valued else 0):
        pull = data.relative_precision[c] * (r + 1)
        result += log(work.matrix[c * p + c])
        if data.relative_precision[c] > 0:
            result += log(pull) / 2
        pull *= work.coefficients[c]
        for d in range(p):
            pull += data.precision[c, d] * work.coefficients[d]
        result -= pull * work.coefficients[c] / 2
    return result


@routine
def precision_kept(work: Work, p: int, groups: Ints) -> Lanes:
    """The share of the precision of these groups' differences that the covariates leave.

    It is exact for two groups and the average for more. A group of zeros is vague already.
    """
    own, extra, seen = splat(0), splat(0), 0
    for j in groups:
        own += work.variance[j] if work.count[j] > 0 else splat(1)
        seen += work.count[j] > 0
    for c in range(p):
        mean, square = splat(0), splat(0)
        for j in groups:
            if work.count[j] > 0:
                mean += work.leverage[j * p + c]
                square += work.leverage[j * p + c] * work.leverage[j * p + c]
        extra += (square * seen - mean * mean) / max(seen - 1, 1)
    return own / (own + maximum(extra, 0))
