"""The integrals that patterns of many groups share: one for each set of groups.

Given the common level a and the scale s, a set contributes its curve's mass times a density in a:
the curve, normalised, convolved with Normal(0, s^2). A pattern's likelihood is the integral over a
of the product of its sets' contributions.
"""

import math
from typing import NamedTuple

import numpy as np

from pybayseq.arrays import Array, Bools, Floats, Ints
from pybayseq.kernels.elementary import log, log1p, rough_exp
from pybayseq.kernels.jit import allocating, inline, kernel, routine
from pybayseq.kernels.joint import curves
from pybayseq.kernels.joint.curves import Curve
from pybayseq.kernels.joint.grids import DEPTH, DIP
from pybayseq.kernels.lanes import (
    WIDTH,
    Lanes,
    Vectors,
    anywhere,
    double,
    maximum,
    minimum,
    single,
    single_vectors,
    splat,
    sqrt,
    total,
    vectors,
    view,
    where,
)

_LONG_TAILED = 0.4  # the variance of a curve that has an exponent of 2
_MILD_SKEW = 0.15  # the terms left out are then about 1% of the density, out to 2.5 deviations
_FARTHEST, _FAINTEST = 11.5, 1e-31  # deviations and a density, near the end of singles' range


class Sets(NamedTuple):
    """The first sets are the single groups. Each later one joins two before it."""

    halves: Ints
    """(Sets - groups) x 2."""
    inside: Bools
    """Sets x groups."""
    groups: int
    whole: int
    """The set of all groups."""
    levels: Array
    """Vectors x 16 singles: the nodes for a, evenly spread over -1 to 1."""
    spacing: float
    """From a node to the one in the same lane of the next vector."""


class Pooled(NamedTuple):
    """Each set's curve and mass, relative to all groups apart."""

    curves: Vectors
    log_mass: Vectors
    level: Vectors
    variance: Vectors
    """These two are `curves.location`."""
    moments: Vectors
    """Sets x 3: the mean, variance and third cumulant; for zeros, a Normal with the same edge."""
    unseen: Floats
    """1 for a set of zeros, and otherwise 0."""
    density: Vectors
    """Sets x vectors of nodes, for one scale."""


@allocating
def pooled_space(sets: Sets) -> Pooled:
    count = sets.groups + len(sets.halves)
    return Pooled(
        single_vectors(count * curves.SLOTS),
        vectors(count),
        single_vectors(count),
        single_vectors(count),
        single_vectors(count * 3),
        np.zeros(count),
        single_vectors(count * len(sets.levels)),
    )


@routine
def pool_sets(sets: Sets, groups: Floats, kept: Floats, out: Pooled) -> None:
    """From one row's curves."""
    for s in range(sets.groups + len(sets.halves)):
        if s < sets.groups:
            curve = curves.widened(curves.load(view(groups), s), single(view(kept)[s]))
        else:
            left, right = sets.halves[s - sets.groups, 0], sets.halves[s - sets.groups, 1]
            curve = curves.product(curves.load(out.curves, left), curves.load(out.curves, right))
        curves.store(out.curves, s, curve)
        out.log_mass[s] = double(curves.log_mass(curve))
        out.level[s], out.variance[s] = curves.location(curve)
        out.unseen[s] = not curves.is_seen(curve)
        if out.unseen[s]:
            moments = out.level[s] - 0.5, 0.7 * out.variance[s], single(0)
        else:
            moments = _moments(curve)
        out.moments[3 * s], out.moments[3 * s + 1], out.moments[3 * s + 2] = moments


@kernel
def group_levels(groups: Floats, kept: Floats, weights: Floats, out: Floats) -> None:
    """Rows x groups x (log rate, its variance), on average over the dispersions."""
    k = out.shape[1]
    for row in range(len(out)):
        weight = single(rough_exp(view(weights)[row]))
        for j in range(k):
            curve, share = curves.load(view(groups), row * k + j), single(view(kept)[row * k + j])
            level, variance = curves.location(curves.widened(curve, share))
            out[row, j, 0], out[row, j, 1] = total(weight * level), total(weight * variance)


@inline
def as_normal(pooled: Pooled, s: int, scale: Lanes) -> tuple[Lanes, Lanes]:
    """Its mean and variance. A set of zeros acts like a Normal a scale below its edge."""
    sunk = pooled.unseen[s] * scale
    return pooled.moments[3 * s] - sunk, pooled.moments[3 * s + 1] + 0.6 * scale * sunk


@routine
def place_levels(sets: Sets, pooled: Pooled, scale: float) -> tuple[Lanes, Lanes, Lanes]:
    """The centre and the reach of the nodes for a, and the weight of each.

    A pattern's integrand has a standard deviation of at most 0.7 s about the mean of its sets,
    which is within 1.7 s of the groups' mean unless the scale is too small to matter. With few
    counts or a large dispersion it is more like the curve of all groups together, whose tails may
    outreach the nodes. The weight then makes up what they lose of that curve.
    """
    weight, moment, whole, depth = single(0), single(0), sets.whole, len(sets.levels)
    for j in range(sets.groups):
        precision = 1 / (pooled.variance[j] + scale * scale)
        level = pooled.level[j] - pooled.unseen[j] * scale
        weight, moment = weight + precision, moment + precision * level
    level, variance = pooled.level[whole], pooled.variance[whole]
    centre = level + (moment / weight - level) * (scale * scale / (scale * scale + variance))
    reach = sqrt((3.8 * scale) ** 2 + 6.0**2 * variance)
    if not anywhere(variance > _LONG_TAILED):
        return centre, reach, double(reach) * sets.spacing
    convolve(sets, pooled, whole, scale / math.sqrt(2), level, reach)
    covered = splat(0)
    for node in range(depth):
        covered += double(pooled.density[whole * depth + node])
    return centre, reach, 1 / covered


@inline
def _digamma(x: Lanes) -> Lanes:
    """The exponential of digamma(x + 1), to 0.05%."""
    return x + 0.5 + 1 / (24 * x + 16.27)


@inline
def _trigamma(x: Lanes) -> Lanes:
    """trigamma(x + 1), to 0.3%."""
    return (12 * x + 9.27) / ((x + 0.5) * (12 * x + 9.27) + 1)


@inline
def _moments(curve: Curve) -> tuple[Lanes, Lanes, Lanes]:
    """The cumulants of the log rate under a curve that has a count."""
    rise, fall = curve.rise, curve.fall
    left, right = 1 / rise, 1 / fall
    mean = log(_digamma(rise) / (_digamma(fall) * curve.scale)) + right - left
    variance = _trigamma(rise) + _trigamma(fall) + left * left + right * right
    return mean, variance, variance * (right - left)


@inline
def convolve(sets: Sets, pooled: Pooled, s: int, scale: float, centre: Lanes, reach: Lanes) -> None:
    """Write set s's density at each node. A narrow curve needs only Edgeworth's first term."""
    curve, out, depth = curves.load(pooled.curves, s), pooled.density, len(sets.levels)
    nodes, at = view(sets.levels), s * depth
    mean, variance = pooled.moments[3 * s], pooled.moments[3 * s + 1]
    inverse = 1 / sqrt(variance + scale * scale)
    cube = inverse * inverse * inverse
    if not (pooled.unseen[s] or anywhere(variance * variance * cube > _MILD_SKEW)):
        z, step = (centre + reach * nodes[depth // 2] - mean) * inverse, reach * inverse
        skew = pooled.moments[3 * s + 2] * cube * (1 / 6)
        _edgeworth(z, step * sets.spacing, inverse, skew, out, at + depth // 2, depth // 2)
        return
    for node in range(depth):
        out[at + node] = centre + reach * nodes[node]
    if pooled.unseen[s]:
        _blur_edge(curve, scale, out, at, at + depth)
    else:
        _match_cumulants(curve, mean, variance, scale, out, at, at + depth)


@inline
def _edgeworth(
    z: Lanes, step: Lanes, height: Lanes, skew: Lanes, out: Vectors, middle: int, half: int
) -> None:
    """Outward from `z` at `middle`: a Normal density's ratios change by a constant factor."""
    above = minimum(maximum(z, -_FARTHEST), _FARTHEST)
    down, bend = rough_exp(step * (above - 0.5 * step)), rough_exp(-step * step)
    below, up = above - step, bend / down
    high = low = height * (2 * math.pi) ** -0.5 * rough_exp(-0.5 * above * above)
    for i in range(half):
        low = low * down + _FAINTEST
        out[middle + i] = high * maximum(1 + skew * above * (above * above - 3), 0.1)
        out[middle - 1 - i] = low * maximum(1 + skew * below * (below * below - 3), 0.1)
        high, above, below = high * up + _FAINTEST, above + step, below - step
        up, down = up * bend, down * bend


@routine
def _match_cumulants(
    curve: Curve, mean: Lanes, variance: Lanes, scale: float, levels: Vectors, start: int, stop: int
) -> None:
    """Take the density as a curve with exponents (A v, B v) of x / v, whose tails have slopes A, B.

    Multiplying both slopes by the gain in variance keeps the third cumulant; the stretch v then
    gives the right variance, and a shift the right mean. Slopes past 100 / s change nothing.
    """
    gain = 1 + scale * scale / variance
    a, b = minimum(curve.rise * gain, 100 / scale), minimum(curve.fall * gain, 100 / scale)
    left, right = 1 / a, 1 / b
    target = variance + scale * scale - left * left - right * right
    v = target / (left + right) + sqrt(target * (1 / 3.3))
    first, second = _trigamma(a * v), _trigamma(b * v)
    slope = v * (2 * (first + second) - v * (a * first * first + b * second * second))
    v -= (v * v * (first + second) - target) / slope  # one step of Newton's method is enough
    a, b = a * v, b * v
    peak = mean + left - right + v * log(a * _digamma(b) / (b * _digamma(a)))
    # Measured from the peak, and towards the steeper tail, the logs do not cancel.
    least, inverse = minimum(a, b), 1 / where(a < b, v, -v)
    share, height = least / (a + b), -curves.log_width(a, b) - log(v)
    for node in range(start, stop):
        t = minimum((levels[node] - peak) * inverse, 40)
        levels[node] = least * t - (a + b) * log1p(share * (rough_exp(t) - 1))
    for node in range(start, stop):
        levels[node] = rough_exp(levels[node] + height)


@routine
def _blur_edge(curve: Curve, scale: float, levels: Vectors, start: int, stop: int) -> None:
    """A set of zeros has a flat side and no cumulants; it takes the trapezoid rule.

    That spans 3 s either side of the integrand's peak, which is drawn towards the curve's edge: by
    about log(1 + s^2 x the expected count), or as far as the curve's steepest slope can draw it.
    """
    step, edge = 1.5 * min(scale, 1.0), curves.location(curve)[0]
    half, ratio = round(3.3 * scale / step), math.exp(step)
    for node in range(start, stop):
        expected = 0.5 * rough_exp(minimum(levels[node] - edge, 60))
        drawn = minimum(log1p(scale * scale * expected), curve.fall * scale * scale) + half * step
        odds, z = curve.scale * rough_exp(levels[node] - drawn), drawn * (1 / scale)
        value = single(0)
        for _ in range(2 * half + 1):
            value += rough_exp(-0.5 * z * z - curve.fall * log1p(odds))
            odds, z = odds * ratio, z - step / scale
        levels[node] = value * (step / scale / math.sqrt(2 * math.pi))


@routine
def dip_factors(
    pooled: Pooled, gap_sets: Ints, gaps: Array, spread: Lanes, scratch: Vectors, out: Vectors
) -> None:
    """For each of `gaps`: the posterior mean of the dip's factor, over its prior mean.

    `spread` is from `SCALES`. The curves are taken as Normal, with Edgeworth's first term. The
    first loop waits on divisions, so it is kept short enough for its rounds to overlap.
    """
    square, scale, moments = spread * spread, spread * math.sqrt(0.5), pooled.moments
    notch = square * (DIP * DIP / (1 - DIP * DIP))
    depth = DEPTH * sqrt(notch)
    normals = len(gaps)  # where each set's mean and variance start in `scratch`
    for s in range(len(pooled.unseen)):
        scratch[normals + 2 * s], scratch[normals + 2 * s + 1] = as_normal(pooled, s, scale)
    for i, gap in enumerate(gaps):
        a, b = gap_sets[gap, 0], gap_sets[gap, 1]
        error = scratch[normals + 2 * a + 1] + scratch[normals + 2 * b + 1]
        inverse = 1 / sqrt((square + error) * (notch * square + (notch + square) * error))
        sharpness = square * inverse
        scratch[i] = z = (scratch[normals + 2 * a] - scratch[normals + 2 * b]) * sharpness
        skew = (moments[3 * a + 2] - moments[3 * b + 2]) * sharpness * sharpness * sharpness
        out[gap] = (
            (square + error)
            * inverse
            * minimum(maximum(1 - skew * z * (z * z - 3) * (1 / 6), 0.1), 3)
        )
    for i, gap in enumerate(gaps):
        inside = out[gap] * rough_exp(-0.5 * scratch[i] * scratch[i])
        out[gap] = (1 - depth * inside) * (1 / (1 - DEPTH * DIP))


def level_nodes(groups: int, copies: int) -> tuple[Array, float]:
    """`Sets.levels` and `Sets.spacing`, with so many nodes to a vector.

    The trapezoid rule needs a step of 1.6 s / sqrt(groups).
    """
    count = 4 * max(3, round(4.75 * math.sqrt(groups) / 4 + 0.35))
    nodes, step = np.linspace(-1, 1, count, retstep=True)
    return np.repeat(nodes.astype(np.float32), WIDTH // copies).reshape(-1, WIDTH), float(
        step * copies
    )
