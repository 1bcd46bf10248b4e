"""exp and log on lanes, to within a few units in the last place.

Numba's own are scalar library calls. These emit their IR in place, so they cost little to compile.
"""

import math
from collections.abc import Sequence
from typing import Any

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


def _exp(builder: Any, x: Any, degree: int) -> Any:
    """2^k exp(r), with |r| at most log(2) / 2 and a Taylor series for exp(r)."""
    too_small = builder.fcmp_ordered("<", x, constant(-708.0))
    x = builder.select(builder.fcmp_ordered(">", x, constant(709.0)), constant(709.0), x)
    x = builder.select(too_small, constant(0.0), x)
    rounded = _fma(builder, x, constant(1 / math.log(2)), constant(_ROUNDER))
    k = builder.fsub(rounded, constant(_ROUNDER))
    r = _fma(builder, k, constant(-_LOG2_LOW), _fma(builder, k, constant(-_LOG2_HIGH), x))
    series = _polynomial(builder, r, [1 / math.factorial(n) for n in range(degree + 1)])
    power = builder.shl(builder.bitcast(rounded, INTEGERS), constant(52, INTEGERS))
    value = builder.fmul(series, builder.bitcast(power, DOUBLES))
    return builder.select(too_small, constant(0.0), value)


@primitive(LANES, LANES)
def exp(builder: Any, x: Any) -> Any:
    """e^x; 0 below -708 and e^709 above 709."""
    return _exp(builder, x, 12)


@primitive(LANES, LANES)
def rough_exp(builder: Any, x: Any) -> Any:
    """As `exp`, to a relative 2e-7: for terms of a sum that no large factor multiplies."""
    return _exp(builder, x, 6)


def _log(builder: Any, x: Any, less_one: Any = None) -> Any:
    """k log 2 + 2 atanh((m - 1) / (m + 1)), where x = 2^k m and m is within sqrt(2) of 1."""
    bits = builder.bitcast(x, INTEGERS)
    exponent = builder.sub(bits, constant(_ROOT_HALF_BITS, INTEGERS))
    exponent = builder.ashr(exponent, constant(52, INTEGERS))
    m = builder.bitcast(builder.sub(bits, builder.shl(exponent, constant(52, INTEGERS))), DOUBLES)
    rounder = builder.bitcast(constant(_ROUNDER), INTEGERS)
    k = builder.fsub(builder.bitcast(builder.add(exponent, rounder), DOUBLES), constant(_ROUNDER))
    excess = builder.fsub(m, constant(1.0))
    if less_one is not None:
        excess = builder.select(builder.fcmp_ordered("==", k, constant(0.0)), less_one, excess)
    s = builder.fdiv(excess, builder.fadd(excess, constant(2.0)))
    series = _polynomial(builder, builder.fmul(s, s), [2 / (2 * n + 1) for n in range(10)])
    return _fma(builder, k, constant(math.log(2)), builder.fmul(s, series))


@primitive(LANES, LANES)
def log(builder: Any, x: Any) -> Any:
    """log x for finite x > 0. At 0 it is about -709, so that 0 log 0 is 0."""
    return _log(builder, x)


@primitive(LANES, LANES)
def log1p(builder: Any, x: Any) -> Any:
    """log(1 + x), precise for small x."""
    return _log(builder, builder.fadd(x, constant(1.0)), x)
