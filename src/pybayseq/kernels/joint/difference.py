"""The likelihood and the posterior of the difference d between two groups' log rates.

A profile is the log likelihood of d, with the common level and the dispersion integrated out, at 16
points d = centre + width sinh(t). It is smooth in t, so a finer grid comes by interpolation.
"""

import math

import numpy as np

from pybayseq.arrays import Floats, Ints
from pybayseq.kernels.elementary import exp, rough_exp
from pybayseq.kernels.jit import inline, kernel, routine
from pybayseq.kernels.joint import curves
from pybayseq.kernels.joint.curves import Curve
from pybayseq.kernels.joint.grids import COMPONENTS, DIP, FINE, SCALES, interpolate, lagrange
from pybayseq.kernels.joint.reduce import Data, Work, precision_kept, reduce, workspace
from pybayseq.kernels.lanes import (
    WIDTH,
    Lanes,
    Vectors,
    aligned,
    largest,
    maximum,
    minimum,
    splat,
    total,
    vectors,
    view,
    where,
)

CENTRE, SPREAD, AT_ZERO, PROFILE = range(WIDTH, WIDTH + 4)
MEAN, LOW, HIGH, UP, DOWN, BEYOND, SUMMARY = range(7)

_TOLERANCE = 0.01
_REACH = 3.2  # in t: 12 standard errors
_COARSE = np.sinh(np.linspace(-_REACH, _REACH, WIDTH))
_STEP = 2 * _REACH / FINE
_T = (np.arange(FINE) + 0.5) * _STEP - _REACH
_SINH, _LOG_CELL = np.sinh(_T), np.log(np.cosh(_T) * _STEP)
_TO_FINE = lagrange((_T + _REACH) / (2 * _REACH) * (WIDTH - 1))
_CHUNKS = FINE // WIDTH


@routine
def _log_overlap(a: Curve, b: Curve, ratio: float) -> Lanes:
    """The log integral of a(u) b(ratio u) over log u."""
    rise, fall, _, height = curves.meet(a, Curve(b.rise, b.fall, b.scale * ratio, b.log_factor))
    return height + curves.log_width(rise, fall)


@inline
def _log_mean(value: Lanes, log_weight: Lanes) -> float:
    top = largest(value + log_weight)
    return float(top + math.log(total(rough_exp(value + log_weight - top))))


@routine
def _refit(data: Data, row: int, ratio: float, dispersion: Lanes, work: Work, space: Data) -> Lanes:
    """The log likelihood with the second of two groups at `ratio` times the first's rate."""
    for i in range(len(data.membership)):
        size = data.sizes[min(row, len(data.sizes) - 1), i]
        space.counts[0, i], space.sizes[0, i] = (
            data.counts[row, i],
            size * (ratio if data.membership[i] else 1),
        )
    space.dropped[0] = data.dropped[row]
    return reduce(space, 0, space.membership, dispersion, work, _TOLERANCE, True)


@kernel
def profiles(
    data: Data, nodes: Floats, weights: Floats, pairs: Ints, exact: bool, out: Floats
) -> None:
    """Rows x pairs x PROFILE, for the second group of each pair over the first.

    Covariates widen the curves, which is right to second order. With just two groups, a fit at
    d = 0 gives the true fall from the peak to there, and every fall is rescaled to agree. If `exact`
    and that changes much where it matters, each point gets a fit of its own.
    """
    work, (n, p), two = workspace(data), data.covariates.shape, data.membership[-1] == 1
    values, ratios = vectors(WIDTH), aligned(WIDTH)
    space = Data(
        np.empty((1, n)), np.empty((1, n)), np.empty(1, np.int64), np.zeros(n, np.int64), *data[4:]
    )
    for row in range(len(out)):
        dispersion, log_weight = exp(view(nodes)[row]), view(weights)[row]
        weight = rough_exp(log_weight)
        together = _refit(data, row, 1.0, dispersion, work, space) if two else splat(0)
        apart = reduce(data, row, data.membership, dispersion, work, _TOLERANCE, two)
        for pair in range(len(pairs)):
            power, result = precision_kept(work, p, pairs[pair]), out[row, pair]
            a = curves.normalized(curves.load(work.curves, pairs[pair, 0]), power)
            b = curves.normalized(curves.load(work.curves, pairs[pair, 1]), power)
            if not (curves.is_seen(a) or curves.is_seen(b)):
                result[:], result[SPREAD] = 0, 1.5  # two groups of zeros say nothing
                continue
            (level_a, variance_a), (level_b, variance_b) = curves.location(a), curves.location(b)
            result[CENTRE] = total(weight * (level_b - level_a))
            result[SPREAD] = 1 / math.sqrt(total(weight / (variance_a + variance_b)))
            view(ratios)[0] = exp(result[CENTRE] + result[SPREAD] * view(_COARSE)[0])
            peak, at_zero = splat(-np.inf), _log_overlap(a, b, 1.0)
            for point in range(WIDTH):
                values[point] = _log_overlap(a, b, ratios[point])
                peak = maximum(peak, values[point])
            fall = minimum(at_zero - peak, 0)
            miss = together - apart - at_zero if two else splat(0)
            stretch = maximum(miss * fall / (fall * fall + 0.5), -0.7)
            result[AT_ZERO] = _log_mean(at_zero + miss, log_weight)
            refit = exact and two and total(weight * abs(miss)) > 0.1 and result[AT_ZERO] > -12
            for point in range(WIDTH):
                value = values[point] + stretch * (values[point] - peak)
                if refit:
                    value = _refit(data, row, ratios[point], dispersion, work, space) - apart
                result[point] = _log_mean(value, log_weight)


@inline
def _densities(d: Lanes, out: Vectors) -> None:
    """Each component's prior density. Halving a Normal's scale takes its kernel to the fourth."""
    shape = exp(d * d * (-0.5 / SCALES[-1] ** 2))
    for scale in range(len(SCALES) - 1, -1, -1):
        height = 1 / (SCALES[scale] * math.sqrt(2 * math.pi))
        narrower = (shape * shape) * (shape * shape)
        narrowest = (narrower * narrower) * (narrower * narrower)
        out[scale] = height * shape
        out[len(SCALES) + scale] = height / (1 - DIP) * (shape - narrowest)
        shape = where(narrower > 1e-18, narrower, 0)


@inline
def _fine(profile: Floats, chunk: int, top: float) -> tuple[Lanes, Lanes]:
    """One vector of the fine grid: d, and the likelihood times the cell's width, over e^top."""
    value = minimum(interpolate(profile, view(_TO_FINE), _CHUNKS, chunk) - top, 1)
    mass = profile[SPREAD] * rough_exp(maximum(value, -300) + view(_LOG_CELL)[chunk])
    return profile[CENTRE] + profile[SPREAD] * view(_SINH)[chunk], mass


@kernel
def component_likelihoods(profile: Floats, out: Floats) -> None:
    """Rows x (1 + COMPONENTS): the likelihood of no difference and of each component, to scale."""
    density, sums = vectors(COMPONENTS), vectors(COMPONENTS)
    for row in range(len(out)):
        top = max(largest(view(profile[row])[0]), profile[row, AT_ZERO])
        for chunk in range(_CHUNKS):
            d, mass = _fine(profile[row], chunk, top)
            _densities(d, density)
            for c in range(COMPONENTS):
                sums[c] = mass * density[c] + (sums[c] if chunk else splat(1e-200))
        out[row, 0] = math.exp(max(profile[row, AT_ZERO] - top, -690))
        for c in range(COMPONENTS):
            out[row, 1 + c] = total(sums[c])


@routine
def _tail(mass: Floats, t: float, way: int) -> float:
    """The mass above t (`way` 1) or below it (-1), with a linear density across the cell it cuts."""
    place = (way * t + _REACH) / _STEP
    if place >= FINE:
        return 0.0
    ordered, cell = mass[::way], int(max(place, 0))
    part, result = 1 - max(place - cell, 0), 0.0
    slope = (ordered[min(cell + 1, FINE - 1)] - ordered[max(cell - 1, 0)]) / 2
    slope = min(max(slope, -2 * ordered[cell]), 2 * ordered[cell])
    for i in range(cell + 1, FINE):
        result += ordered[i]
    return float(result + part * (ordered[cell] + slope * (1 - part) / 2))


@routine
def _quantile(mass: Floats, share: float, way: int) -> float:
    """The t that has this much mass below it (`way` 1) or above it (-1)."""
    ordered, cell = mass[::way], 0
    while share > ordered[cell] and cell < FINE - 1:
        share, cell = share - ordered[cell], cell + 1
    return float(way * ((cell + share / ordered[cell]) * _STEP - _REACH))


@kernel
def summaries(profile: Floats, weights: Floats, threshold: float, out: Floats) -> None:
    """Rows x SUMMARY: the posterior of d given that the groups differ, under these components."""
    density, mass = vectors(COMPONENTS), aligned(FINE)
    for row in range(len(out)):
        centre, spread = profile[row, CENTRE], profile[row, SPREAD]
        top, weight, moment = largest(view(profile[row])[0]), splat(0), splat(0)
        for chunk in range(_CHUNKS):
            d, likelihood = _fine(profile[row], chunk, top)
            _densities(d, density)
            prior = splat(1e-100)
            for c in range(COMPONENTS):
                prior += weights[c] * density[c]
            view(mass)[chunk] = likelihood * prior
            weight, moment = weight + likelihood * prior, moment + likelihood * prior * d
        whole, zero = total(weight), math.asinh(-centre / spread)
        out[row, MEAN] = total(moment) / whole
        out[row, LOW] = centre + spread * math.sinh(_quantile(mass, 0.025 * whole, 1))
        out[row, HIGH] = centre + spread * math.sinh(_quantile(mass, 0.025 * whole, -1))
        out[row, UP], out[row, DOWN] = _tail(mass, zero, 1) / whole, _tail(mass, zero, -1) / whole
        out[row, BEYOND] = 1.0
        if threshold > 0:
            above = _tail(mass, math.asinh((threshold - centre) / spread), 1)
            out[row, BEYOND] = (
                above + _tail(mass, math.asinh((-threshold - centre) / spread), -1)
            ) / whole
