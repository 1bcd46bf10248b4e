"""A set's likelihood as a function of its rate u, in three numbers.

With odds o = scale u, a curve is (o / (1 + o))^rise (1 / (1 + o))^fall. That is exactly the
negative binomial likelihood of samples of equal size (rise is their total count, fall their number
over the dispersion), and of any samples in the Poisson and the large-count limits. In between, the
curve that matches three derivatives at the peak stands in. Its integral over log u is a beta
function, so low counts need no Gaussian approximation. A set of zeros has rise 0 in every lane.
"""

import math
from typing import NamedTuple

from pybayseq.kernels.elementary import exp, log, log1p
from pybayseq.kernels.jit import inline, routine
from pybayseq.kernels.lanes import Lanes, Vectors, anywhere, maximum, minimum, splat, sqrt, where

SLOTS = 4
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
def log_shape(rise: Lanes, fall: Lanes, odds: Lanes) -> Lanes:
    return -rise * log1p(1 / odds) - fall * log1p(odds)


@inline
def _ramanujan(x: Lanes) -> Lanes:
    """Gamma(x + 1) is sqrt(pi) (x / e)^x times the sixth root of this, to 0.15% for x >= 0."""
    return ((8 * x + 4) * x + 1) * x + 1 / math.pi**3


@inline
def log_width(rise: Lanes, fall: Lanes) -> Lanes:
    """A curve's integral over its peak's height, in logs. It has a count."""
    inverse = (rise + fall) / (rise * fall)
    cube = inverse * inverse * inverse
    ratio = _ramanujan(rise) * _ramanujan(fall) / _ramanujan(rise + fall)
    return log(math.pi**3 * ratio * cube * cube) / 6


@routine
def log_mass(curve: Curve) -> Lanes:
    """The log of the integral over log u; for a set of zeros, of the height of its flat side."""
    if not is_seen(curve):
        return curve.log_factor
    peak = log_shape(curve.rise, curve.fall, curve.rise / curve.fall)
    return curve.log_factor + peak + log_width(curve.rise, curve.fall)


@routine
def widened(curve: Curve, power: Lanes) -> Curve:
    """The curve to a power, which widens it, with a mass of 1."""
    bare = Curve(curve.rise * power, curve.fall * power, curve.scale, splat(0))
    return Curve(bare.rise, bare.fall, bare.scale, -log_mass(bare))


@inline
def location(curve: Curve) -> tuple[Lanes, Lanes]:
    """A rough log rate and its variance, finite for zeros too: for placing quadrature nodes."""
    rise, fall = curve.rise + 0.5, curve.fall + 0.5
    return log(rise / (fall * curve.scale)), 1 / rise + 1 / fall


@inline
def meet(a: Curve, b: Curve) -> Curve:
    """Rise, fall, *rate at the peak* and *log height there* of a product that has a count.

    The peak is the root of a quadratic. A curve's second derivative is -w = -(rise + fall) p q,
    with p = o / (1 + o) = 1 - q, and its third is -w (q - p); so the match has the w-weighted p.
    The fourth derivatives differ by 6 w var(p), and the height takes up what that does to the
    integral: Laplace's next term, damped where the curve is too wide for his series.
    """
    rise, fall = a.rise + b.rise, a.fall + b.fall
    h = a.scale * (b.rise - a.fall) + b.scale * (a.rise - b.fall)
    both = 2 * fall * a.scale * b.scale
    root = sqrt(h * h + 2 * both * rise)
    rate = where(h > 0, h + root, 2 * rise) / where(h > 0, both, root - h)
    odds_a, odds_b = a.scale * rate, b.scale * rate
    q_a, q_b = 1 / (1 + odds_a), 1 / (1 + odds_b)
    p_a, p_b = odds_a * q_a, odds_b * q_b
    w_a, w_b = (a.rise + a.fall) * p_a * q_a, (b.rise + b.fall) * p_b * q_b
    height = log_shape(a.rise, a.fall, odds_a) + log_shape(b.rise, b.fall, odds_b)
    square = (w_a + w_b) * (w_a + w_b)
    height -= 0.75 * w_a * w_b * (p_a - p_b) * (p_a - p_b) / (square * (w_a + w_b + 0.2))
    return Curve(
        square / (w_a * q_a + w_b * q_b),
        square / (w_a * p_a + w_b * p_b),
        rate,
        height + a.log_factor + b.log_factor,
    )


@inline
def unseen_curve(fall: Lanes, rate: Lanes, log_height: Lanes) -> Curve:
    """The curve of a set of zeros that has this height at this rate."""
    x = minimum(-log_height / fall, 200)
    odds = where(x < 1e-4, x + x * x / 2, exp(x) - 1)
    return Curve(splat(0), fall, maximum(odds / rate, 1e-100), splat(0))


@routine
def product(a: Curve, b: Curve) -> Curve:
    """The curve of two sets with one rate."""
    if is_seen(a) or is_seen(b):
        rise, fall, rate, height = meet(a, b)
        return Curve(rise, fall, rise / (fall * rate), height - log_shape(rise, fall, rise / fall))
    rate = FAR_SIDE / (a.fall * a.scale + b.fall * b.scale)
    height = -a.fall * log1p(a.scale * rate) - b.fall * log1p(b.scale * rate)
    return unseen_curve(a.fall + b.fall, rate, height)
