"""The gamma function on lanes, in forms that keep their precision at huge arguments."""

import math

from pybayseq.kernels.elementary import log, log1p
from pybayseq.kernels.jit import inline
from pybayseq.kernels.lanes import Lanes, anywhere, where

HALF_LOG_2PI = 0.5 * math.log(2 * math.pi)


@inline
def _series(x: Lanes) -> Lanes:
    """Stirling's series, good to 2e-13 from x = 8."""
    u = 1 / x
    v = u * u
    tail = 1 / 1680 - v * (1 / 1188 - v * (691 / 360360))
    return u * (1 / 12 - v * (1 / 360 - v * (1 / 1260 - v * tail)))


@inline
def stirling_error(x: Lanes) -> Lanes:
    """lgamma(x) - ((x - 1/2) log x - x + log(2 pi) / 2), for x > 0."""
    small = x < 8
    if not anywhere(small):
        return _series(x)
    z = where(small, x, 1.0)
    pair = z * (z + 7)  # (z + j)(z + 7 - j) = pair + j (7 - j)
    product = pair * (pair + 6) * (pair + 10) * (pair + 12)
    shift = (z + 7.5) * log(z + 8) - (z - 0.5) * log(z) - 8 - log(product)
    return _series(where(small, x + 8, x)) + where(small, shift, 0.0)


@inline
def lgamma(x: Lanes) -> Lanes:
    """log Gamma(x), for x > 0."""
    return (x - 0.5) * log(x) - x + HALF_LOG_2PI + stirling_error(x)


@inline
def log_rising(y: Lanes, r: Lanes, error_at_r: Lanes) -> Lanes:
    """log(Gamma(y + r) / (Gamma(r) r^y)), which tends to 0 as the dispersion 1 / r does.

    `error_at_r` is `stirling_error(r)`, which callers compute once for many counts y.
    """
    return (y + r - 0.5) * log1p(y / r) - y + stirling_error(y + r) - error_at_r
