"""exp and log on lanes, to within a few units in the last place.

Numba's own are scalar library calls. These emit their IR in place, so they cost little to compile.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from pybayseq.kernels.lanes import DOUBLES, FUSE, INTEGERS, LANES, constant, primitive

# log 2 in two parts; the first has few enough bits that its product with an exponent is exact.
_LOG2_HIGH = 0.693147180369123816490
_LOG2_LOW = 1.90821492927058770002e-10
# Adding this rounds to a whole number and leaves it, plus the exponent's bias, in the low bits.
_ROUNDER = 1.5 * 2.0**52 + 1023
_ROOT_HALF_BITS = 0x3FE6A09E667F3BCD


def _fma(builder: Any, x: Any, y: Any, z: Any) -> Any:
    return builder.fadd(builder.fmul(x, y, flags=FUSE), z, flags=FUSE)


def _polynomial(builder: Any, x: Any, coefficients: Sequence[float]) -> Any:
    """Horner's rule on the even and the odd terms apart, which halves the chain of dependence."""
    square = builder.fmul(x, x)
    halves = []
    for terms in (coefficients[1::2], coefficients[0::2]):
        value = constant(terms[-1])
        for term in reversed(terms[:-1]):
            value = _fma(builder, value, square, constant(term))
        halves.append(value)
    return _fma(builder, halves[0], x, halves[1])


def _exp(builder: Any, x: Any, series: Sequence[float], log2: Sequence[float]) -> Any:
    """2^k exp(r), with |r| at most log(2) / 2. `log2` is the parts that log 2 is taken in."""
    x = builder.select(builder.fcmp_ordered("<", constant(709.0), x), constant(709.0), x)
    rounded = _fma(builder, x, constant(1 / math.log(2)), constant(_ROUNDER))
    k, r = builder.fsub(rounded, constant(_ROUNDER)), x
    for part in log2:
        r = _fma(builder, k, constant(-part), r)
    power = builder.shl(builder.bitcast(rounded, INTEGERS), constant(52, INTEGERS))
    value = builder.fmul(_polynomial(builder, r, series), builder.bitcast(power, DOUBLES))
    return builder.select(builder.fcmp_ordered("<", x, constant(-708.0)), constant(0.0), value)


@primitive(LANES, LANES)
def exp(builder: Any, x: Any) -> Any:
    """e^x, by Taylor's series; 0 below -708 and e^709 above 709."""
    return _exp(builder, x, [1 / math.factorial(n) for n in range(13)], (_LOG2_HIGH, _LOG2_LOW))


@primitive(LANES, LANES)
def rough_exp(builder: Any, x: Any) -> Any:
    """As `exp`, to a relative 2e-7: for terms of a sum that no large factor multiplies.

    The series is a quintic, fitted by least squares at Chebyshev's nodes.
    """
    r = math.log(2) / 2 * np.cos(np.pi * (np.arange(64) + 0.5) / 64)
    series = np.linalg.lstsq(r[:, None] ** np.arange(1, 6) / np.exp(r)[:, None], -np.expm1(-r))[0]
    return _exp(builder, x, [1.0, *series.tolist()], [math.log(2)])


def _log(builder: Any, x: Any, terms: int, less_one: Any = None) -> Any:
    """k log 2 + 2 atanh((m - 1) / (m + 1)), where x = 2^k m and m is within sqrt(2) of 1."""
    bits = builder.bitcast(x, INTEGERS)
    # The exponent keeps its bias, because AVX2 has no shift that extends the sign.
    lifted = builder.add(bits, constant((1023 << 52) - _ROOT_HALF_BITS, INTEGERS))
    fraction = builder.and_(lifted, constant((1 << 52) - 1, INTEGERS))
    m = builder.bitcast(builder.add(fraction, constant(_ROOT_HALF_BITS, INTEGERS)), DOUBLES)
    exponent = builder.or_(
        builder.lshr(lifted, constant(52, INTEGERS)), builder.bitcast(constant(2.0**52), INTEGERS)
    )
    k = builder.fsub(builder.bitcast(exponent, DOUBLES), constant(2.0**52 + 1023))
    excess = builder.fsub(m, constant(1.0))
    if less_one is not None:
        excess = builder.select(builder.fcmp_ordered("==", k, constant(0.0)), less_one, excess)
    s = builder.fdiv(excess, builder.fadd(excess, constant(2.0)))
    series = _polynomial(builder, builder.fmul(s, s), [2 / (2 * n + 1) for n in range(terms)])
    return _fma(builder, k, constant(math.log(2)), builder.fmul(s, series))


@primitive(LANES, LANES)
def log(builder: Any, x: Any) -> Any:
    """log x for finite x > 0. At 0 it is about -709, so that 0 log 0 is 0."""
    return _log(builder, x, 10)


@primitive(LANES, LANES)
def rough_log(builder: Any, x: Any) -> Any:
    """As `log`, to a relative 5e-11."""
    return _log(builder, x, 6)


@primitive(LANES, LANES)
def log1p(builder: Any, x: Any) -> Any:
    """log(1 + x), precise for small x."""
    return _log(builder, builder.fadd(x, constant(1.0)), 10, x)
