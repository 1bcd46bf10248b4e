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
        allowed = _SMOOTH + 2 * max(top - most, 0.0)  # a fainter run needs less precision
        if level > 0 and not faint and (span > allowed or run > 8 * room):
            level -= 1
            continue
        if most > top:
            found *= math.exp(top - most)
            top = most
        found += total(where(table[2 * level] < left, table[2 * level + 1] * exp(values - top), 0))
        # A log-concave tail falls at least as fast as it has across this run.
        fall = lane(values, 0) - lane(values, WIDTH - 1)
        if concave and fall > 1 and lane(values, WIDTH - 1) < top - _NEGLIGIBLE:
            break
        first, left = end + way, left - run
        if faint or span < 0.5 * allowed:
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


@routine
def _log_total(pair: Pair) -> float:
    """The log probability of the sum if the counts share a variance-to-mean ratio; else NaN."""
    s, mean_a, phi_a, _, mean_b, phi_b, _ = pair
    if abs(mean_a * phi_a - mean_b * phi_b) > 1e-14 * abs(mean_a * phi_a):
        return math.nan
    size = splat(1 / phi_a + 1 / phi_b)
    return float(
        lane(log_pmf(splat(s), splat(mean_a + mean_b), 1 / size, shape_error(abs(size))), 0)
    )


@routine
def _log_add(x: float, y: float) -> float:
    return max(x, y) + math.log1p(math.exp(-abs(x - y)))


@routine
def _pvalue(pair: Pair, a: float, less_likely: bool, rules: Floats) -> float:
    low, high = _limits(pair)
    valley = less_likely and pair[2] > 1 and pair[5] > 1
    turn = _turning_point(pair, valley)
    trials = where(lane_numbers() < 3, a + lane_numbers() - 1, turn)
    heights = _log_split(pair, minimum(maximum(trials, low), high))
    own, top = lane(heights, 1), largest(heights)
    if not less_likely:
        lean = a * pair[4] - (pair[0] - a) * pair[1]
        if abs(lean) <= 1e-12 * a * pair[4]:
            return 1.0
    elif a != turn:
        lean = a - turn
    else:  # a neighbour may tie with the turning point, so turn the back on the nearer of the two
        after = a == low or (a < high and (lane(heights, 2) > lane(heights, 0)) != valley)
        lean = -1.0 if after else 1.0
    # The splits from `a` to `near` lie beyond the one observed; those from `edge` to `far` lie
    # beyond its like on the other side of the turning point.
    way, near, far = (1.0, high, low) if lean > 0 else (-1.0, low, high)
    edge = far - way
    if less_likely:
        sign = -1.0 if valley else 1.0
        edge = _mirror(
            pair, turn - way * (a == turn or valley), far, -way, sign * (own + _TIE), sign
        )

    if valley:
        tail = _log_sum(pair, a, edge + way, -way, own, rules)
        rest = _log_sum(pair, a + way, near, way, own, rules)
        whole = _log_add(tail, _log_add(rest, _log_sum(pair, edge, far, -way, own, rules)))
    else:
        tail = _log_sum(pair, a, near, way, own, rules)
        tail = _log_add(tail, _log_sum(pair, edge, far, -way, own, rules))
        whole = _log_total(pair)
        if math.isnan(whole):
            whole = _log_add(tail, _log_sum(pair, a - way, edge + way, -way, top, rules))
    return min(1.0, math.exp(tail - whole) * (1 if less_likely else 2))


@kernel
def split_test(table: Floats, less_likely: bool, rules: Floats, out: Floats) -> None:
    """Two-sided p-values. A row of `table` is two of: a whole count, its mean, its dispersion.

    The p-value is twice the tail on the side of the split that the means expect; or, if
    `less_likely`, the probability of all splits that are no likelier than the one observed.
    """
    for row in range(len(table)):
        a, mean_a, phi_a = table[row, 0], table[row, 1], table[row, 2] or POISSON
        b, mean_b, phi_b = table[row, 3], table[row, 4], table[row, 5] or POISSON
        out[row] = 1.0
        if a + b > 0:
            errors = shape_error(1 / abs(where(lane_numbers() == 0, phi_a, phi_b)))
            pair = (a + b, mean_a, phi_a, lane(errors, 0), mean_b, phi_b, lane(errors, 1))
            out[row] = _pvalue(pair, a, less_likely, rules)
