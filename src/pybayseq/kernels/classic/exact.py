"""Tests of two counts given their sum, in a time that grows only with its logarithm.

The probability of a split (j, s - j) is smooth in j, so sixteen lanes sum a run of 16 splits
exactly, or a run of 16 * 2^level by Gauss's rule for that many equally spaced points.
"""

import math
from functools import cache

import numpy as np

from pybayseq.arrays import Floats
from pybayseq.kernels.classic.negbin import POISSON, log_pmf, shape_error
from pybayseq.kernels.elementary import exp
from pybayseq.kernels.jit import kernel, routine
from pybayseq.kernels.lanes import (
    WIDTH,
    Lanes,
    lane,
    lane_numbers,
    largest,
    maximum,
    minimum,
    splat,
    total,
    view,
    where,
)

_LEVELS = 56
_SMOOTH = 7.0  # a rule is good to about 1e-9 where the log of its terms spans no more than this
_NEGLIGIBLE = 23.0  # e^-23 is 1e-10
_TIE = 1e-10  # probabilities this close are equal

Pair = tuple[float, float, float, float, float, float, float]
"""The sum; then each count's mean, dispersion and `shape_error`."""


@cache
def summation_rules() -> Floats:
    """Levels x (nodes, weights) x 16, from the recurrence of Gram's polynomials."""
    j = np.arange(1, WIDTH)
    rules = np.empty((_LEVELS, 2, WIDTH))
    for level in range(_LEVELS):
        points = WIDTH * 2.0**level
        links = j * np.sqrt((points**2 - j**2) / (4 * (4 * j**2 - 1)))
        nodes, vectors = np.linalg.eigh(np.diag(links, -1))
        rules[level] = nodes + (points - 1) / 2, points * vectors[0] ** 2
    rules[0] = np.arange(WIDTH), np.ones(WIDTH)
    return rules


@routine
def _log_split(pair: Pair, j: Lanes) -> Lanes:
    first = log_pmf(j, splat(pair[1]), splat(pair[2]), splat(pair[3]))
    return first + log_pmf(pair[0] - j, splat(pair[4]), splat(pair[5]), splat(pair[6]))


@routine
def _limits(pair: Pair) -> tuple[float, float]:
    """The least and the greatest first count: a binomial count cannot exceed its trials."""
    low = max(0.0, pair[0] - np.rint(-1 / pair[5])) if pair[5] < 0 else 0.0
    return low, min(pair[0], np.rint(-1 / pair[2])) if pair[2] < 0 else pair[0]


@routine
def _log_sum(pair: Pair, first: float, last: float, way: float, top: float, rules: Floats) -> float:
    """The log probability of the splits from `first` to `last`, walking in the direction `way`.

    Terms far below `top`, or below the largest met so far, are summed only roughly.
    """
    low, high = _limits(pair)
    concave = pair[2] <= 1 and pair[5] <= 1
    table, found, level = view(rules), 0.0, 0
    left = (last - first) * way + 1
    while left > 0:
        while level > 0 and left < WIDTH << level:
            level -= 1
        run = float(WIDTH << level)
        values = _log_split(pair, first + way * minimum(table[2 * level], left - 1))
        most = largest(values)
        span = most + largest(-values)
        # A peak between two nodes, or beyond the outermost, rises by under a twentieth of the span.
        faint = most + 0.05 * span + math.log(run) < top - _NEGLIGIBLE
        end = first + way * (run - 1)
        room = min(min(first, end) - low, high - max(first, end))  # to the gamma function's poles
        if level > 0 and not faint and (span > _SMOOTH or run > 8 * room):
            level -= 1
            continue
        if most > top:
            found *= math.exp(top - most)
            top = most
        found += total(where(table[2 * level] < left, table[2 * level + 1] * exp(values - top), 0))
        if concave and faint and lane(values, WIDTH - 1) < lane(values, 0):
            break
        first, left = end + way, left - run
        if faint or span < 0.5 * _SMOOTH:
            level += 1
    return top + math.log(found + 1e-300)


@routine
def _turning_point(pair: Pair, valley: bool) -> float:
    """The likeliest split, or the least likely, by bisection on the ratio of neighbours."""
    s, mean_a, phi_a, _, mean_b, phi_b, _ = pair
    odds = mean_a / (1 + phi_a * mean_a) * (1 + phi_b * mean_b) / mean_b
    low, high = _limits(pair)
    while high - low > 0.5 + 1e-15 * high:
        j = np.floor((low + high) / 2)
        rising = odds * (1 + phi_a * j) * (s - j) > (j + 1) * (1 + phi_b * (s - j - 1))
        low, high = (j + 1, high) if rising != valley else (low, j)
    return low


@routine
def _mirror(pair: Pair, first: float, last: float, way: float, level: float, sign: float) -> float:
    """The first split from `first` towards `last` at which sign * log probability <= `level`."""
    left = (last - first) * way + 1
    while left > 0:
        stride = np.ceil(left / WIDTH)
        steps = (lane_numbers() + 1) * stride - 1
        values = sign * _log_split(pair, first + way * maximum(minimum(steps, left - 1), 0.0))
        passed = min(left, stride * total(where(values > level, 1.0, 0.0)))
        first += way * passed
        left = min(stride - 1, left - passed)
    return first


@kernel
def split_test(table: Floats, less_likely: bool, rules: Floats, out: Floats) -> None:
    """Two-sided p-values. A row of `table` is two of: a whole count, its mean, its dispersion.

    The p-value is twice the tail on the side of the split that the means expect; or, if
    `less_likely`, the probability of all splits that are no likelier than the one observed.
    """
    for row in range(len(table)):
        a, mean_a, phi_a = table[row, 0], table[row, 1], table[row, 2] or POISSON
        b, mean_b, phi_b = table[row, 3], table[row, 4], table[row, 5] or POISSON
        if a + b == 0:
            out[row] = 1.0
            continue
        errors = shape_error(1 / abs(where(lane_numbers() == 0, phi_a, phi_b)))
        pair = (a + b, mean_a, phi_a, lane(errors, 0), mean_b, phi_b, lane(errors, 1))
        low, high = _limits(pair)
        valley = less_likely and phi_a > 1 and phi_b > 1
        turn = _turning_point(pair, valley)
        heights = _log_split(pair, where(lane_numbers() == 0, a, turn))
        own, top = lane(heights, 0), largest(heights)
        lean = a - turn if less_likely else a * mean_b - b * mean_a
        if not less_likely and abs(lean) <= 1e-12 * a * mean_b:
            out[row] = 1.0
            continue
        if (
            lean == 0
        ):  # a neighbour may tie with the turning point, so face the one that is nearer to it
            beside = _log_split(pair, minimum(maximum(a + lane_numbers() - 1, low), high))
            up = a == low or (a < high and (lane(beside, 2) > lane(beside, 0)) != valley)
            lean = -1.0 if up else 1.0
        way, near, far = (1.0, high, low) if lean > 0 else (-1.0, low, high)
        if not less_likely:
            tail = _log_sum(pair, a, near, way, own, rules)
            rest = _log_sum(pair, a - way, far, -way, top, rules)
            out[row] = min(1.0, 2 / (1 + math.exp(min(rest - tail, 709.0))))
        elif valley:
            edge = _mirror(pair, turn - way, far, -way, -own - _TIE, -1.0)
            tail = _log_sum(pair, a, edge + way, -way, own, rules)
            rest = math.exp(_log_sum(pair, a + way, near, way, own, rules) - tail)
            rest += math.exp(_log_sum(pair, edge, far, -way, own, rules) - tail)
            out[row] = 1 / (1 + rest)
        else:
            edge = _mirror(pair, turn if a != turn else a - way, far, -way, own + _TIE, 1.0)
            tail = _log_sum(pair, a, near, way, own, rules)
            tail += math.log1p(math.exp(_log_sum(pair, edge, far, -way, own, rules) - tail))
            rest = _log_sum(pair, a - way, edge + way, -way, top, rules)
            out[row] = 1 / (1 + math.exp(min(rest - tail, 709.0)))
