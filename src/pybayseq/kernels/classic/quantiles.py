"""Carry counts from one negative binomial to the same quantile of another."""

from pybayseq.arrays import Floats
from pybayseq.kernels.classic.negbin import shape_error
from pybayseq.kernels.classic.tiles import load, store
from pybayseq.kernels.elementary import exp, log
from pybayseq.kernels.gamma import HALF_LOG_2PI
from pybayseq.kernels.jit import inline, kernel, routine
from pybayseq.kernels.lanes import (
    WIDTH,
    Lanes,
    Mask,
    anywhere,
    maximum,
    minimum,
    sqrt,
    vectors,
    where,
)

_LARGEST_SHAPE = 1e5  # beyond it the cube root of a gamma variable is as good as normal
_TOLERANCE = 1e-11
_LEAST_MEAN = 1e-14


@routine
def _tail_ratio(a: Lanes, x: Lanes, lower: Mask, upper: Mask) -> Lanes:
    """A tail of the gamma distribution over x^a e^-x / Gamma(a) (DLMF 8.7.1 and 8.9.2)."""
    term = where(lower, 1 / a, 0.0)
    series, shifted = term, a
    while anywhere(term > 0):
        for _ in range(2):  # two terms for each division
            first, second = shifted + 1, shifted + 2
            term *= x / (first * second)
            series += term * (second + x)
            term *= x
            shifted = second
        term = where(term > _TOLERANCE * series, term, 0.0)

    # Steed's method sums the differences between the fraction's convergents.
    b = x + 1 - a
    ratio = 1 / b
    change = where(upper, ratio, 0.0)
    fraction, j = change, 0.0
    while anywhere(abs(change) > 0):
        for _ in range(2):
            j += 1
            b += 2
            part = j * (j - a) * ratio
            ratio = 1 / (b - part)
            change = where(abs(change) > 0, change * part * ratio, 0.0)
            fraction += change
        change = where(abs(change) > _TOLERANCE * fraction, change, 0.0)
    return where(lower, series, fraction)


@inline
def _log_peak(a: Lanes) -> Lanes:
    """log(a^a e^-a / Gamma(a))."""
    return 0.5 * log(a) - HALF_LOG_2PI - shape_error(a)


@routine
def _logit(a: Lanes, peak: Lanes, t: Lanes, wanted: Mask) -> tuple[Lanes, Lanes, Lanes]:
    """g = log(P / Q) of the gamma distribution with shape a at x = a e^t; g'; and g'' / g'."""
    x = a * exp(t)
    lower = x < maximum(a + 1, 6.0)
    ratio = _tail_ratio(a, x, wanted & lower, wanted & ~lower)
    log_tail = peak + a * t + (a - x) + log(ratio)
    tail = minimum(exp(log_tail), 1 - 1e-16)
    sign = where(lower, 1.0, -1.0)
    slope = 1 / (ratio * (1 - tail))
    return sign * (log_tail - log(1 - tail)), slope, a - x - sign * slope * (1 - 2 * tail)


@routine
def _match_gamma(ratio: Lanes, a: Lanes, b: Lanes) -> Lanes:
    """The quantile, over its mean, of shape b that matches `ratio` times the mean of shape a.

    Halley's method on the logit, from Wilson and Hilferty's cube root where that is sound.
    """
    t = log(ratio)
    root = 1 - 1 / (9 * b) + (exp(t / 3) - 1 + 1 / (9 * a)) * sqrt(a / b)
    guess = where(t < 0, t * a / b, log(1 + (ratio - 1) * a / b))
    guess = where((root > 0.3) & (minimum(a, b) > 0.3), 3 * log(root), guess)
    active = (ratio > 0) & (maximum(a, b) < _LARGEST_SHAPE)
    target = _logit(a, _log_peak(a), t, active)[0]
    peak = _log_peak(b)
    for _ in range(50):
        if not anywhere(active):
            break
        value, slope, bend = _logit(b, peak, guess, active)
        step = (target - value) / slope
        bend *= step
        step = minimum(step / maximum(1 + 0.5 * bend, 0.5), maximum(1 - guess, 1.0))
        guess += where(active, step, 0.0)
        active = active & (maximum(abs(bend), abs(step)) > 2e-3)  # the error left is its cube
    return where(ratio > 0, exp(guess), 0.0)


@kernel
def match_quantiles(
    counts: Floats, means: Floats, scales: Floats, dispersion: Floats, out: Floats
) -> None:
    """What each count would be if its mean were `scales` (samples) times as large.

    This is the mean of the matching quantiles under a normal and under a gamma distribution, each
    with the negative binomial's mean and variance, so it can be negative. `dispersion` is rows x 1.
    """
    n = counts.shape[1]
    y, mu, phi = vectors(n), vectors(n), vectors(1)
    for start in range(0, len(counts), WIDTH):
        load(counts, start, y)
        load(means, start, mu)
        load(dispersion, start, phi)
        for i in range(n):
            before = maximum(mu[i], _LEAST_MEAN)
            after = before * scales[i]
            a, b = before / (1 + phi[0] * before), after / (1 + phi[0] * after)
            normal = 1 + (y[i] / before - 1) * sqrt(a / b)
            matched = 0.5 * after * (normal + _match_gamma(y[i] / before, a, b))
            y[i] = where(mu[i] > _LEAST_MEAN, matched, 0.0)
        store(y, start, out)
