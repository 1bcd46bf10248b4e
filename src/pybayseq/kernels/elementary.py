"""exp and log on lanes, to within a few units in the last place.

Numba's own are scalar library calls. These emit their IR in place, so they cost little to compile.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir

from pybayseq.kernels.lanes import DOUBLE, FUSE, LANES, WIDTH, constant, primitive

# log 2 in two parts; the first has few enough bits that its product with an exponent is exact.
_LOG2_HIGH = 0.693147180369123816490
_LOG2_LOW = 1.90821492927058770002e-10


class _Format(NamedTuple):
    integers: Any
    """The LLVM vector that holds its bits."""
    digits: int
    """The bits of its fraction."""
    bias: int
    root_half: int
    """The bits of sqrt(1 / 2)."""
    lowest: float
    highest: float
    floor: float
    """What exp gives below `lowest`."""


_DOUBLES = _Format(
    ir.VectorType(ir.IntType(64), WIDTH), 52, 1023, 0x3FE6A09E667F3BCD, -708.0, 709.0, 0.0
)
# A density in singles must not vanish, nor come near the subnormals, which are very slow.
_SINGLES = _Format(
    ir.VectorType(ir.IntType(32), WIDTH), 23, 127, 0x3F3504F3, -70.0, 88.0, math.exp(-70)
)


def _format(x: Any) -> _Format:
    return _DOUBLES if x.type == DOUBLE.ir else _SINGLES


def _fma(builder: Any, x: Any, y: Any, z: Any) -> Any:
    return builder.fadd(builder.fmul(x, y, flags=FUSE), z, flags=FUSE)


def _polynomial(builder: Any, x: Any, coefficients: Sequence[float]) -> Any:
    """Horner's rule on the even and the odd terms apart, which halves the chain of dependence."""
    square = builder.fmul(x, x)
    halves = []
    for terms in (coefficients[1::2], coefficients[0::2]):
        value = constant(terms[-1], x)
        for term in reversed(terms[:-1]):
            value = _fma(builder, value, square, constant(term, x))
        halves.append(value)
    return _fma(builder, halves[0], x, halves[1])


def _exp(builder: Any, x: Any, series: Sequence[float], log2: Sequence[float]) -> Any:
    """2^k exp(r), with |r| at most log(2) / 2. `log2` is the parts that log 2 is taken in."""
    form = _format(x)
    # Adding this rounds to a whole number and leaves it, plus the exponent's bias, in the low bits.
    rounder, highest = constant(1.5 * 2.0**form.digits + form.bias, x), constant(form.highest, x)
    x = builder.select(builder.fcmp_ordered("<", highest, x), highest, x)
    rounded = _fma(builder, x, constant(1 / math.log(2), x), rounder)
    k, r = builder.fsub(rounded, rounder), x
    for part in log2:
        r = _fma(builder, k, constant(-part, x), r)
    bits = builder.bitcast(rounded, form.integers)
    power = builder.bitcast(builder.shl(bits, constant(form.digits, bits)), x.type)
    value = builder.fmul(_polynomial(builder, r, series), power)
    low = builder.fcmp_ordered("<", x, constant(form.lowest, x))
    return builder.select(low, constant(form.floor, x), value)


@primitive(DOUBLE, DOUBLE)
def exp(builder: Any, x: Any) -> Any:
    """e^x, by Taylor's series; 0 below -708 and e^709 above 709."""
    return _exp(builder, x, [1 / math.factorial(n) for n in range(13)], (_LOG2_HIGH, _LOG2_LOW))


@primitive(LANES, LANES)
def rough_exp(builder: Any, x: Any) -> Any:
    """As `exp`, to a relative 2e-7: for terms of a sum that no large factor multiplies.

    The series is a quintic, fitted by least squares at Chebyshev's nodes. Singles stop at e^-70
    and e^88.
    """
    r = math.log(2) / 2 * np.cos(np.pi * (np.arange(64) + 0.5) / 64)
    series = np.linalg.lstsq(r[:, None] ** np.arange(1, 6) / np.exp(r)[:, None], -np.expm1(-r))[0]
    return _exp(builder, x, [1.0, *series.tolist()], [math.log(2)])


def _log(builder: Any, x: Any, terms: int, less_one: Any = None) -> Any:
    """k log 2 + 2 atanh((m - 1) / (m + 1)), where x = 2^k m and m is within sqrt(2) of 1."""
    integers, digits, bias, root_half, *_ = form = _format(x)
    bits = builder.bitcast(x, integers)
    # The exponent keeps its bias, because AVX2 has no shift that extends the sign.
    lifted = builder.add(bits, constant((bias << digits) - root_half, bits))
    fraction = builder.and_(lifted, constant((1 << digits) - 1, bits))
    m = builder.bitcast(builder.add(fraction, constant(root_half, bits)), x.type)
    exponent = builder.or_(
        builder.lshr(lifted, constant(digits, bits)), constant((bias + digits) << digits, bits)
    )
    k = builder.fsub(builder.bitcast(exponent, x.type), constant(2.0**digits + bias, x))
    excess = builder.fsub(m, constant(1.0, x))
    if less_one is not None:
        excess = builder.select(builder.fcmp_ordered("==", k, constant(0.0, x)), less_one, excess)
    s = builder.fdiv(excess, builder.fadd(excess, constant(2.0, x)))
    series = [2 / (2 * n + 1) for n in range(terms if form is _DOUBLES else 4)]
    rest = builder.fmul(s, _polynomial(builder, builder.fmul(s, s), series))
    return _fma(builder, k, constant(math.log(2), x), rest)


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
    return _log(builder, builder.fadd(x, constant(1.0, x)), 10, x)


@primitive(LANES, LANES, LANES)
def log_given(builder: Any, x: Any, less_one: Any) -> Any:
    """log x, precise near both 0 and 1, given x - 1 as well."""
    return _log(builder, x, 10, less_one)
