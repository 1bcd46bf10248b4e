"""The negative binomial with mean mu and variance mu + phi mu^2, precise at any size of count.

A tiny phi gives the Poisson, and phi = -1 / n the binomial with n trials.
"""

from pybayseq.kernels.elementary import log, log1p
from pybayseq.kernels.gamma import HALF_LOG_2PI, stirling_error
from pybayseq.kernels.jit import inline, routine
from pybayseq.kernels.lanes import Lanes, maximum, where

POISSON = 1e-100
"""Stands in for a dispersion of zero."""
_ABOVE_MINUS_ONE = -1 + 2.0**-53


@inline
def half_deviance(y: Lanes, mu: Lanes, phi: Lanes) -> Lanes:
    """y log(y / mu) - (y + 1 / phi) log((1 + phi y) / (1 + phi mu)), without its cancellation."""
    excess = y - mu
    spread = 1 + phi * y
    own = y * log1p(maximum(excess / (mu * spread), _ABOVE_MINUS_ONE))
    shared = log1p(maximum(phi * excess / (1 + phi * mu), _ABOVE_MINUS_ONE)) / phi
    # The two logs diverge together where every trial of a binomial succeeds.
    full = spread < 1e-15
    return where(full, y * log(y / mu), own - shared)


@routine
def shape_error(x: Lanes) -> Lanes:
    """`stirling_error`, compiled once."""
    return stirling_error(x)


@routine
def log_pmf(y: Lanes, mu: Lanes, phi: Lanes, size_error: Lanes) -> Lanes:
    """log P(y), in the saddle-point form of Loader (2000).

    `size_error` is `shape_error(1 / abs(phi))`, which callers compute once for many counts.
    """
    spread = 1 + phi * y
    inside = (y > 0) & (spread > 1e-15)
    count, spread = where(inside, y, 8.0), where(inside, spread, 1.0)
    gammas = shape_error(spread / abs(phi)) - size_error
    peak = where(phi > 0, gammas, -gammas) - shape_error(count) - 0.5 * log(count * spread)
    return where(inside, peak - HALF_LOG_2PI, 0.0) - half_deviance(y, mu, phi)
