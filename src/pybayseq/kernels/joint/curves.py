"""A set's likelihood as a function of its rate u, in three numbers and a height.

With odds o = scale u, a curve is (o / (1 + o))^rise (1 / (1 + o))^fall. That is exactly the
negative binomial likelihood of samples of equal size (rise is their total count, fall their number
over the dispersion), and of any samples in the Poisson and the large-count limits. In between, the
curve that matches three derivatives at the peak stands in. Its integral over log u is a beta
function, so low counts need no Gaussian approximation. A set of zeros has rise 0 in every lane.

Curves are in single precision, so heights are measured from the peak, where nothing cancels.
"""

import math
from typing import NamedTuple

from pybayseq.kernels.elementary import log, log1p, log_given, rough_exp, rough_log
from pybayseq.kernels.jit import inline, routine
from pybayseq.kernels.lanes import Lanes, Vectors, anywhere, maximum, minimum, single, sqrt, where

SLOTS = 4
MOST_RISE = 1e10  # past this, more reads change nothing but the rounding error
FAR_SIDE = 2.0  # a set of zeros is matched where it would have this expected count
_GAUSSIAN = 1e5  # past this, an exponent changes a curve's width but not its shape
_TINY = 1e-20


class Curve(NamedTuple):
    rise: Lanes
    fall: Lanes
    scale: Lanes
    peak: Lanes
    """The log of its greatest height, which for a set of zeros is that of its flat side."""


@inline
def load(curves: Vectors, index: int) -> Curve:
    at = index * SLOTS
    return Curve(curves[at], curves[at + 1], curves[at + 2], curves[at + 3])


@inline
def store(curves: Vectors, index: int, curve: Curve) -> None:
    at = index * SLOTS
    curves[at], curves[at + 1], curves[at + 2], curves[at + 3] = curve


@inline
def is_seen(curve: Curve) -> bool:
    """Whether the set has any count."""
    return bool(anywhere(curve.rise > 0))


@inline
def _ramanujan(x: Lanes) -> Lanes:
    """Gamma(x + 1) is sqrt(pi) (x / e)^x times the sixth root of this, to 0.15% for x >= 0."""
    return ((8 * x + 4) * x + 1) * x + 1 / math.pi**3


@inline
def log_width(rise: Lanes, fall: Lanes) -> Lanes:
    """A curve's integral over its peak's height, in logs. It has a count."""
    a, b = minimum(rise, _GAUSSIAN), minimum(fall, _GAUSSIAN)
    shape = math.pi**3 * _ramanujan(a) * _ramanujan(b) / _ramanujan(a + b)
    square = (a + b) * (rise + fall) / ((a * b) * (rise * fall))
    return rough_log(shape * square * square * square) * (1 / 6)


@inline
def log_mass(curve: Curve) -> Lanes:
    """The log of the integral over log u; for a set of zeros, of the height of its flat side."""
    return curve.peak + log_width(curve.rise, curve.fall) if is_seen(curve) else curve.peak


@routine
def widened(curve: Curve, kept: Lanes) -> Curve:
    """The curve blurred by a Normal, so that it has this share of its precision, and a mass of 1.

    Its variance is about 1 / rise + 1 / fall, and its third cumulant the difference of their
    squares. That and the mean stay as they were. For zeros it is a gamma blur of the edge, whose
    mean log stays in place.
    """
    if is_seen(curve):
        left, right = 1 / curve.rise, 1 / curve.fall
        variance, lean = (left + right) / kept, (right - left) * minimum(kept, 1 / kept)
        rise = 2 / maximum(variance - lean, left / kept)
        fall = 2 / maximum(variance + lean, right / kept)
        shift = rise * left / (fall * right) * rough_exp(0.5 * (lean - (right - left)))
    else:
        rise, fall = curve.rise, curve.fall * kept
        shift = rough_exp(minimum(0.5 * (1 / kept - 1) / curve.fall, 5)) / kept
    bare = Curve(rise, fall, curve.scale * shift, single(0))
    return Curve(bare.rise, bare.fall, bare.scale, -log_mass(bare))


@inline
def location(curve: Curve) -> tuple[Lanes, Lanes]:
    """A rough log rate and its variance, finite for zeros too: for placing quadrature nodes."""
    rise, fall = curve.rise + 0.5, curve.fall + 0.5
    return log(rise / (fall * curve.scale)), 1 / rise + 1 / fall


@inline
def common_odds(a: Curve, b: Curve, ratio: Lanes) -> tuple[Lanes, Lanes]:
    """Each one's odds where their product peaks, if b's are `ratio` times a's and one has a count.

    That is the root of a quadratic.
    """
    ratio = minimum(maximum(ratio, _TINY), 1 / _TINY)
    first = 1 / (1 + ratio)
    second = ratio * first
    h = first * (b.rise - a.fall) + second * (a.rise - b.fall)
    rise, both = a.rise + b.rise, 2 * (a.fall + b.fall) * first * second
    root = sqrt(h * h + 2 * both * rise)
    odds = where(h > 0, h + root, 2 * rise) / where(h > 0, both, root - h)
    return first * odds, second * odds


@inline
def log_height(curve: Curve, odds: Lanes) -> Lanes:
    rise, fall, q = curve.rise, curve.fall, 1 / (1 + odds)
    p, left, right = odds * q, 1 / (rise + _TINY), 1 / fall
    slope = q * rise - p * fall
    below = rise * log_given(p * ((rise + fall) * left), -slope * left)
    return curve.peak + below + fall * log_given(q * ((rise + fall) * right), slope * right)


@inline
def meet(a: Curve, b: Curve, odds_a: Lanes, odds_b: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """The rise and fall of a product that peaks at these odds, and what to add to its log height.

    A curve's second derivative is -w = -(rise + fall) p q, with p = o / (1 + o) = 1 - q, and its
    third is -w (q - p); so the match has the w-weighted p. The fourth derivatives differ by
    6 w var(p), and the height takes up what that does to the integral: Laplace's next term, damped
    where the curve is too wide for his series.
    """
    q_a, q_b = 1 / (1 + odds_a), 1 / (1 + odds_b)
    p_a, p_b = odds_a * q_a, odds_b * q_b
    w_a, w_b = (a.rise + a.fall) * p_a * q_a, (b.rise + b.fall) * p_b * q_b
    square = (w_a + w_b) * (w_a + w_b)
    return (
        square / (w_a * q_a + w_b * q_b),
        square / (w_a * p_a + w_b * p_b),
        -0.75 * w_a * w_b * (p_a - p_b) * (p_a - p_b) / (square * (w_a + w_b + 0.2)),
    )


@inline
def unseen_curve(fall: Lanes, rate: Lanes, height: Lanes) -> Curve:
    """The curve of a set of zeros that has this log height at this rate."""
    x = minimum(-height / fall, 20)
    odds = where(x < 0.03, x + x * x * (0.5 + x * (1 / 6)), rough_exp(x) - 1)
    return Curve(single(0), fall, maximum(odds / rate, _TINY), single(0))


@routine
def product(a: Curve, b: Curve) -> Curve:
    """The curve of two sets with one rate."""
    if is_seen(a) or is_seen(b):
        odds_a, odds_b = common_odds(a, b, b.scale / a.scale)
        rise, fall, peak = meet(a, b, odds_a, odds_b)
        peak += log_height(a, odds_a) + log_height(b, odds_b)
        return Curve(rise, fall, rise / fall * (a.scale / odds_a), peak)
    rate = FAR_SIDE / (a.fall * a.scale + b.fall * b.scale)
    height = -a.fall * log1p(a.scale * rate) - b.fall * log1p(b.scale * rate)
    return unseen_curve(a.fall + b.fall, rate, height)
