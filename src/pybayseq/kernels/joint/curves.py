"""A set's likelihood as a function of its rate u, in three numbers.

With odds o = scale u, a curve is (o / (1 + o))^rise (1 / (1 + o))^fall. That is exactly the
negative binomial likelihood of samples of equal size (rise is their total count, fall their number
over the dispersion), and of any samples in the Poisson and the large-count limits. In between, the
curve that matches three derivatives at the peak stands in. Its integral over log u is a beta
function, so low counts need no Gaussian approximation. A set of zeros has rise 0 in every lane.
"""

import math
from typing import NamedTuple

from pybayseq.kernels.elementary import exp, log, log1p, rough_log
from pybayseq.kernels.jit import inline, routine
from pybayseq.kernels.lanes import Lanes, Vectors, anywhere, maximum, minimum, splat, sqrt, where

SLOTS = 4
MOST_RISE = 1e10  # past this, more reads change nothing but the rounding error
FAR_SIDE = 2.0  # a set of zeros is matched where it would have this expected count


class Curve(NamedTuple):
    rise: Lanes
    fall: Lanes
    scale: Lanes
    log_factor: Lanes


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
def _peak_height(rise: Lanes, fall: Lanes) -> Lanes:
    inverse = 1 / (rise + fall)
    return rise * rough_log(rise * inverse) + fall * rough_log(fall * inverse)


@inline
def _ramanujan(x: Lanes) -> Lanes:
    """Gamma(x + 1) is sqrt(pi) (x / e)^x times the sixth root of this, to 0.15% for x >= 0."""
    return ((8 * x + 4) * x + 1) * x + 1 / math.pi**3


@inline
def log_width(rise: Lanes, fall: Lanes) -> Lanes:
    """A curve's integral over its peak's height, in logs. It has a count."""
    both, apart = (rise + fall) * (rise + fall), (rise * fall) * (rise * fall)
    above = math.pi**3 * _ramanujan(rise) * _ramanujan(fall) * (both * both * both)
    return rough_log(above / (_ramanujan(rise + fall) * (apart * apart * apart))) * (1 / 6)


@routine
def log_mass(curve: Curve) -> Lanes:
    """The log of the integral over log u; for a set of zeros, of the height of its flat side."""
    if not is_seen(curve):
        return curve.log_factor
    rise, fall = curve.rise, curve.fall
    return curve.log_factor + _peak_height(rise, fall) + log_width(rise, fall)


@routine
def widened(curve: Curve, power: Lanes) -> Curve:
    """The curve to a power, which widens it, with a mass of 1.

    For zeros it is a gamma blur of the edge, whose mean log stays in place.
    """
    scale = curve.scale
    if not is_seen(curve):
        scale *= exp(minimum(0.5 * (1 / power - 1) / curve.fall, 5)) / power
    bare = Curve(curve.rise * power, curve.fall * power, scale, splat(0))
    return Curve(bare.rise, bare.fall, bare.scale, -log_mass(bare))


@inline
def location(curve: Curve) -> tuple[Lanes, Lanes]:
    """A rough log rate and its variance, finite for zeros too: for placing quadrature nodes."""
    rise, fall = curve.rise + 0.5, curve.fall + 0.5
    return log(rise / (fall * curve.scale)), 1 / rise + 1 / fall


@inline
def common_rate(a: Curve, b: Curve) -> Lanes:
    """The peak of a product that has a count, which is the root of a quadratic."""
    h = a.scale * (b.rise - a.fall) + b.scale * (a.rise - b.fall)
    rise, both = a.rise + b.rise, 2 * (a.fall + b.fall) * a.scale * b.scale
    root = sqrt(h * h + 2 * both * rise)
    return where(h > 0, h + root, 2 * rise) / where(h > 0, both, root - h)


@inline
def log_height(curve: Curve, rate: Lanes, log_odds: Lanes) -> Lanes:
    """At a rate whose log odds are known. The terms cancel, hence `MOST_RISE`."""
    bend = (curve.rise + curve.fall) * log(1 + curve.scale * rate)
    return curve.log_factor + curve.rise * log_odds - bend


@inline
def meet(a: Curve, b: Curve, rate: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """The rise and fall of a product that peaks at `rate`, and what to add to its log height.

    A curve's second derivative is -w = -(rise + fall) p q, with p = o / (1 + o) = 1 - q, and its
    third is -w (q - p); so the match has the w-weighted p. The fourth derivatives differ by
    6 w var(p), and the height takes up what that does to the integral: Laplace's next term, damped
    where the curve is too wide for his series.
    """
    odds_a, odds_b = a.scale * rate, b.scale * rate
    inverse = 1 / ((1 + odds_a) * (1 + odds_b))  # divisions are the dearest part, so share them
    q_a, q_b = (1 + odds_b) * inverse, (1 + odds_a) * inverse
    p_a, p_b = odds_a * q_a, odds_b * q_b
    w_a, w_b = (a.rise + a.fall) * p_a * q_a, (b.rise + b.fall) * p_b * q_b
    low, high, square = w_a * q_a + w_b * q_b, w_a * p_a + w_b * p_b, (w_a + w_b) * (w_a + w_b)
    damping = square * (w_a + w_b + 0.2)
    inverse = 1 / (low * high * damping)
    return (
        square * damping * high * inverse,
        square * damping * low * inverse,
        -0.75 * w_a * w_b * (p_a - p_b) * (p_a - p_b) * low * high * inverse,
    )


@inline
def unseen_curve(fall: Lanes, rate: Lanes, height: Lanes) -> Curve:
    """The curve of a set of zeros that has this log height at this rate."""
    x = minimum(-height / fall, 200)
    odds = where(x < 1e-4, x + x * x / 2, exp(x) - 1)
    return Curve(splat(0), fall, maximum(odds / rate, 1e-100), splat(0))


@routine
def product(a: Curve, b: Curve) -> Curve:
    """The curve of two sets with one rate."""
    if is_seen(a) or is_seen(b):
        rate = common_rate(a, b)
        rise, fall, height = meet(a, b, rate)
        height += log_height(a, rate, log(a.scale * rate))
        height += log_height(b, rate, log(b.scale * rate))
        return Curve(rise, fall, rise / (fall * rate), height - _peak_height(rise, fall))
    rate = FAR_SIDE / (a.fall * a.scale + b.fall * b.scale)
    height = -a.fall * log1p(a.scale * rate) - b.fall * log1p(b.scale * rate)
    return unseen_curve(a.fall + b.fall, rate, height)
