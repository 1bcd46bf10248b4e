"""The likelihood and the posterior of the difference d between two groups' log rates.

A profile is the log likelihood of d, with the common level and the dispersion integrated out, at 16
points d = centre + width sinh(t). It is smooth in t, so a finer grid comes by interpolation.
"""

import math

import numpy as np

from pybayseq.arrays import Array, Floats, Ints
from pybayseq.kernels.elementary import exp, log, rough_exp
from pybayseq.kernels.jit import inline, kernel, routine
from pybayseq.kernels.joint import curves
from pybayseq.kernels.joint.curves import Curve
from pybayseq.kernels.joint.grids import FINE, HUMPS, NORMALS, SHAPES, interpolate, lagrange
from pybayseq.kernels.lanes import (
    WIDTH,
    Lanes,
    Vectors,
    aligned,
    double,
    lane,
    lane_numbers,
    largest,
    maximum,
    minimum,
    single,
    single_vectors,
    splat,
    total,
    vectors,
    view,
    where,
)

# After its 16 points a profile has these. STRETCH widens the prior of d for this row.
AT_ZERO, CENTRE, SPREAD, MISS, STRETCH, PROFILE = range(WIDTH, WIDTH + 6)
MEDIAN, LOW, HIGH, UP, DOWN, BEYOND, SUMMARY = range(7)

_NEAR = 0.45  # the fall in log likelihood at about one standard error from the peak
_WIDEST = 2.0  # vague profiles are drawn towards a Normal prior with this standard deviation
_VAGUE = 0.5  # a profile with a wider spread rests on a few reads
_REACH = 3.2  # in t: 12 standard errors
COARSE = np.sinh(np.linspace(-_REACH, _REACH, WIDTH))
_PER_COARSE = np.where(np.abs(COARSE) > 1, 1 / COARSE, 0)
_STEP = 2 * _REACH / FINE
_T = (np.arange(FINE) + 0.5) * _STEP - _REACH
_SINH, _CELL = np.sinh(_T).astype(np.float32), (np.cosh(_T) * _STEP).astype(np.float32)
_TO_FINE = lagrange((_T + _REACH) / (2 * _REACH) * (WIDTH - 1))
_CHUNKS = FINE // WIDTH
_PER_CELL = 1 / _CELL
_FAINT = 1e-18  # two singles above this have a product that is not subnormal
_HEIGHTS = 1 / np.concatenate([NORMALS * math.sqrt(2 * math.pi), HUMPS * math.gamma(6.5) / 6**6.5])
_LONGEST_STEPS = np.concatenate([1.6 * NORMALS, 0.45 * HUMPS])  # that resolve each shape


@inline
def _overlaps(a: Curve, b: Curve, ratios: Floats, scratch: Vectors, out: Vectors) -> None:
    """The log integral of a times b, with b's rate at each of `ratios` times a's.

    Each stage waits on divisions, so it has a short loop of its own, whose rounds overlap.
    """
    count, ratio = len(ratios), b.scale / a.scale
    odds_a, odds_b, heights = 0, count, 2 * count
    for i in range(count):
        scratch[odds_a + i], scratch[odds_b + i] = curves.common_odds(a, b, ratio * ratios[i])
    for i in range(count):
        scratch[heights + i] = curves.log_height(a, scratch[odds_a + i])
    for i in range(count):
        scratch[heights + i] += curves.log_height(b, scratch[odds_b + i])
    for i in range(count):
        scratch[i], scratch[count + i], more = curves.meet(
            a, b, scratch[odds_a + i], scratch[odds_b + i]
        )
        scratch[heights + i] += more
    for i in range(count):
        out[i] = double(scratch[heights + i] + curves.log_width(scratch[i], scratch[count + i]))


@inline
def _place(a: Curve, b: Curve, weight: Lanes) -> tuple[float, float]:
    """The centre and the spread of a profile's points."""
    (level_a, variance_a), (level_b, variance_b) = curves.location(a), curves.location(b)
    centre = total(weight * double(level_b - level_a))
    spread = 1 / math.sqrt(total(weight / double(variance_a + variance_b)) + _WIDEST**-2)
    centre -= min(max(centre * (spread / _WIDEST) ** 2, -spread), spread)
    if spread > _VAGUE:  # then 0 may stay likely however far off it is, so reach beyond it
        spread = max(spread, abs(centre) / COARSE[-2])
    # Far out, where interpolation is poorest, scale the grid to put a point on d = 0.
    # The points there are a factor of 1.6 apart, so a quarter either way is enough.
    to_zero = -centre / spread * view(_PER_COARSE)[0]
    factor = largest(where(to_zero < 1.25, to_zero, 0))
    return centre, spread * (factor if factor > 0.75 else 1)


@inline
def _guide(logs: Lanes, terms: Lanes, out: Floats) -> None:
    middle = round(total(terms * lane_numbers()) / total(terms))
    out[0], out[1] = middle, lane(logs, middle)


@kernel
def profiles(
    groups: Floats,
    kept: Floats,
    weights: Floats,
    pairs: Ints,
    anchors: Floats,
    guides: Floats,
    out: Floats,
) -> None:
    """Rows x pairs x PROFILE, for the second group of each pair over the first.

    `groups` and `kept` are from `reduce_rows`; covariates widen the curves, which is right to
    second order. Where a row of `anchors` is not NaN, it is the true log likelihood of d = 0. Then
    every fall from the peak is rescaled to agree with it or, if 0 is near the peak, the whole is
    raised. MISS is how far off the curves were.

    `guides` is empty, or rows x (16 points, then 0) x 2: the lane in the middle of each point's
    posterior of dispersions, and its weighted log likelihood.
    """
    values, scratch, k = vectors(WIDTH + 1), single_vectors(3 * WIDTH + 3), groups.shape[1]
    ratios = aligned(WIDTH + 1)
    ratios[WIDTH] = 1  # the last point is 0
    for row in range(len(out)):
        log_weight = view(weights)[row]
        weight = rough_exp(log_weight)
        for pair in range(len(pairs)):
            share, result = single(view(kept)[2 * (row * len(pairs) + pair)]), out[row, pair]
            a = curves.widened(curves.load(view(groups), row * k + pairs[pair, 0]), share)
            b = curves.widened(curves.load(view(groups), row * k + pairs[pair, 1]), share)
            result[STRETCH] = 1
            if not (curves.is_seen(a) or curves.is_seen(b)):
                for i in range(STRETCH):  # two groups of zeros say nothing
                    result[i] = 1.5 if i == SPREAD else 0
                continue
            result[CENTRE], result[SPREAD] = _place(a, b, weight)
            view(ratios)[0] = exp(result[CENTRE] + result[SPREAD] * view(COARSE)[0])
            _overlaps(a, b, ratios, scratch, values)
            peak = values[WIDTH]
            for point in range(WIDTH):
                peak = maximum(peak, values[point])
            fall, miss = values[WIDTH] - peak, view(anchors)[row] - values[WIDTH]
            miss = where(miss == miss, miss, 0)
            slope = miss / (fall * fall + _NEAR**2)
            steeper, raised = maximum(slope * fall, -0.7), log_weight + slope * _NEAR**2
            result[MISS] = total(weight * abs(miss))
            at_zero = values[WIDTH] + miss + log_weight
            terms = rough_exp(at_zero - largest(at_zero))
            result[AT_ZERO] = largest(at_zero) + math.log(total(terms))
            if len(guides):
                _guide(at_zero, terms, guides[row, WIDTH])
            top = largest(peak + raised)
            for point in range(WIDTH):
                value = values[point] + steeper * (values[point] - peak) + raised
                terms = rough_exp(value - top)
                result[point] = total(terms)
                if len(guides):
                    _guide(value, terms, guides[row, point])
            view(result)[0] = top + log(view(result)[0])


@inline
def _shapes(d: Lanes, count: int, out: Vectors, at: int) -> None:
    """From `at`: the first `count` of the Normals and then humps, over `_HEIGHTS`.

    Each is made by squaring a wider one.
    """
    square = d * d
    shape = rough_exp(maximum(square * (-0.5 / NORMALS[-1] ** 2), math.log(_FAINT)))
    for i in range(len(NORMALS) - 1, -1, -1):
        out[at + i] = shape
        shape = where(shape > _FAINT**0.25, shape, 0)
        shape = (shape * shape) * (shape * shape)
    if count > len(NORMALS):
        u = square * (1 / HUMPS[-1] ** 2)
        shape = rough_exp(-u)
        for i in range(SHAPES - 1, len(NORMALS) - 1, -1):
            shape = where(shape > _FAINT**0.5, shape, 0)
            root = where(u * shape > _FAINT ** (1 / 6), u * shape, 0)
            cube = root * root * root
            out[at + i], u, shape = cube * cube, 2 * u, shape * shape


@inline
def _fine(profile: Floats, heights: Array, chunk: int) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """A vector of the fine grid: d, its mean sign, the cell's width, and the log height there."""
    d = profile[CENTRE] + profile[SPREAD] * view(_SINH)[chunk]
    sign = minimum(maximum(d * view(_PER_CELL)[chunk] * (2 / profile[SPREAD]), -1), 1)
    height = minimum(interpolate(heights, view(_TO_FINE), _CHUNKS, chunk), 1)
    return d, sign, profile[SPREAD] * view(_CELL)[chunk], height


@kernel
def shape_likelihoods(profile: Floats, alike: Floats, out: Floats) -> None:
    """The likelihood of no difference, and rows x 2 x shapes: their lower and upper halves."""
    count, heights = out.shape[2], np.empty(WIDTH, np.float32)
    density, halves = single_vectors(_CHUNKS * SHAPES), single_vectors(2 * _CHUNKS)
    for row in range(len(out)):
        top = max(largest(view(profile[row])[0]), profile[row, AT_ZERO])
        view(heights)[0], shrink = single(view(profile[row])[0] - top), 1 / profile[row, STRETCH]
        for chunk in range(_CHUNKS):
            d, sign, width, height = _fine(profile[row], heights, chunk)
            mass = width * rough_exp(height)
            halves[chunk] = maximum(mass * (1 - sign), _FAINT)
            halves[_CHUNKS + chunk] = maximum(mass * (1 + sign), _FAINT)
            _shapes(d * shrink, count, density, chunk * SHAPES)
        alike[row] = math.exp(max(profile[row, AT_ZERO] - top, -690))
        # A shape too narrow for the grid at zero sees a flat likelihood.
        step = shrink * _STEP * math.sqrt(profile[row, CENTRE] ** 2 + profile[row, SPREAD] ** 2)
        for half in range(2):
            for i in range(count):
                terms = single(0)
                for chunk in range(_CHUNKS):
                    terms += halves[half * _CHUNKS + chunk] * density[chunk * SHAPES + i]
                value = total(terms) * shrink * _HEIGHTS[i]
                out[row, half, i] = value if step < _LONGEST_STEPS[i] else alike[row]


@routine
def _tail(mass: Floats, t: float, way: int) -> float:
    """The mass above t (`way` 1) or below it (-1), with a linear density in the cell it cuts."""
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
def summaries(
    profile: Floats, weights: Floats, rising: float, threshold: float, out: Floats
) -> None:
    """Rows x SUMMARY: the posterior of d given that the groups differ.

    The prior has these weights on the first shapes, and the share `rising` of its mass above zero.
    """
    density, mass, count = single_vectors(SHAPES), aligned(FINE), len(weights)
    heights = np.empty(WIDTH, np.float32)
    for row in range(len(out)):
        centre, spread = profile[row, CENTRE], profile[row, SPREAD]
        logs, weight = view(profile[row])[0], splat(0)
        view(heights)[0] = single(logs - largest(logs))
        for chunk in range(_CHUNKS):
            d, sign, width, height = _fine(profile[row], heights, chunk)
            _shapes(d * (1 / profile[row, STRETCH]), count, density, 0)
            prior = single(_FAINT)
            for i in range(count):
                prior += weights[i] * _HEIGHTS[i] * density[i]
            prior *= width * (1 + (2 * rising - 1) * sign)
            view(mass)[chunk] = terms = double(prior) * rough_exp(double(maximum(height, -300)))
            weight += terms
        whole, zero = total(weight), math.asinh(-centre / spread)
        for column, share, way in (MEDIAN, 0.5, 1), (LOW, 0.025, 1), (HIGH, 0.025, -1):
            out[row, column] = centre + spread * math.sinh(_quantile(mass, share * whole, way))
        out[row, UP], out[row, DOWN] = _tail(mass, zero, 1) / whole, _tail(mass, zero, -1) / whole
        out[row, BEYOND] = 1.0
        if threshold > 0:
            above = _tail(mass, math.asinh((threshold - centre) / spread), 1)
            out[row, BEYOND] = (
                above + _tail(mass, math.asinh((-threshold - centre) / spread), -1)
            ) / whole
