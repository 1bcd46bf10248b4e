"""Sixteen numbers as one numba value, so that scalar-looking code is SIMD code.

`Lanes` has arithmetic and comparisons, and mixes freely with scalars. LLVM maps it to whatever the
processor has (two AVX-512 registers, four AVX2, eight NEON), so nothing depends on a loop
vectoriser. `Vectors` is a flat array of them. Both exist only inside compiled code.

Lanes are doubles unless made by `single`, which is twice as fast where seven digits are enough. The
two precisions do not mix, and a scalar takes that of the lanes it meets.
"""

import operator
from collections.abc import Callable
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typeconv import Conversion
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin, lower_cast, models, register_model

from pybayseq.arrays import Array, Floats
from pybayseq.kernels.jit import allocating, inline

WIDTH = 16

# For annotations. Numba infers the real types.
type Lanes = Any
type Mask = Any
type Vectors = Any

_BITS = ir.VectorType(ir.IntType(1), WIDTH)
_INDEX = ir.IntType(32)
_NONE = ir.Constant(ir.IntType(8).as_pointer(), None)
FUSE = ("contract",)


class _LanesType(types.Type):  # type: ignore[misc]
    def __init__(self, number: Any, element: Any) -> None:
        super().__init__(f"Lanes({number})")
        self.number, self.ir = number, ir.VectorType(element, WIDTH)

    def unify(self, context: Any, other: Any) -> Any:
        return self if isinstance(other, types.Float) else None

    def can_convert_from(self, context: Any, other: Any) -> Any:
        return Conversion.unsafe if isinstance(other, types.Number) else None


class _MaskType(types.Type):  # type: ignore[misc]
    pass


class _VectorsType(types.Type):  # type: ignore[misc]
    def __init__(self, number: Any) -> None:
        super().__init__(f"Vectors({number})")
        self.number = number


register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, kind.ir))
register_model(_MaskType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _BITS))
register_model(_VectorsType)(
    lambda manager, kind: models.StructModel(
        manager,
        kind,
        [("owner", types.MemInfoPointer(kind.number)), ("data", types.CPointer(kind.number))],
    )
)

DOUBLE = _LanesType(types.float64, ir.DoubleType())
SINGLE = _LanesType(types.float32, ir.FloatType())
MASK = _MaskType("Mask")
LANES, VECTORS = "lanes", "vectors"  # in a signature, these stand for either precision
_PRECISIONS = [{LANES: kind, VECTORS: _VectorsType(kind.number)} for kind in (DOUBLE, SINGLE)]


def constant(value: float, like: Any) -> Any:
    """An LLVM vector of the same type as `like`, with `value` in every lane."""
    return ir.Constant(like.type, [value] * WIDTH)


@lower_cast(types.Number, _LanesType)  # type: ignore[untyped-decorator]
def _broadcast(context: Any, builder: Any, source: Any, target: Any, value: Any) -> Any:
    scalar = context.cast(builder, value, source, target.number)
    first = builder.insert_element(ir.Constant(target.ir, ir.Undefined), scalar, _INDEX(0))
    return builder.shuffle_vector(first, first, ir.Constant(ir.VectorType(_INDEX, WIDTH), None))


def _call(builder: Any, name: str, result: Any, *args: Any, flags: tuple[str, ...] = ()) -> Any:
    """Call LLVM's intrinsic `name`, whose last argument is a vector."""
    kind = ir.FunctionType(result, [arg.type for arg in args])
    name = f"llvm.{name}.v{WIDTH}{args[-1].type.element.intrinsic_name}"
    function = cgutils.get_or_insert_function(builder.module, kind, name)
    return builder.call(function, args, fastmath=flags)


def _define(function: Any, result: Any, kinds: tuple[Any, ...], emit: Callable[..., Any]) -> None:
    """Teach numba `function` for these argument types; a number may stand in for `Lanes`.

    The IR goes straight into the caller, so a use costs almost nothing to compile.
    """

    signatures: dict[tuple[Any, ...], Any] = {}
    for each in _PRECISIONS:
        signatures.setdefault(tuple(each.get(x, x) for x in kinds), each.get(result, result))

    def accepts(given: Any, kind: Any) -> bool:
        if kind == types.intp:
            return isinstance(given, types.Integer)
        return given == kind or (isinstance(kind, _LanesType) and isinstance(given, types.Number))

    def generic(self: Any, args: tuple[Any, ...], keywords: Any) -> Any:
        ours = any(isinstance(x, _LanesType | _MaskType | _VectorsType) for x in args)
        if (ours or function.__module__.startswith("pybayseq")) and len(args) == len(kinds):
            for taken, returned in signatures.items():
                if all(map(accepts, args, taken, strict=True)):
                    return returned(*taken)
        return None

    template = type("Template", (AbstractTemplate,), {"key": function, "generic": generic})
    infer_global(function, types.Function(template))
    for taken in signatures:
        lower_builtin(function, *taken)(lambda context, builder, _, args: emit(builder, *args))


def primitive(result: Any, *kinds: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Turn a function that emits IR, given a builder and arguments, into one that kernels call."""

    def define(emit: Callable[..., Any]) -> Callable[..., Any]:
        _define(emit, result, kinds, emit)
        return emit

    return define


def _arithmetic(instruction: str) -> Callable[..., Any]:
    return lambda builder, x, y: getattr(builder, instruction)(x, y, flags=FUSE)


def _comparison(sign: str) -> Callable[..., Any]:
    return lambda builder, x, y: builder.fcmp_ordered(sign, x, y)


for _name, _code in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    for _prefix in ("", "i"):
        _define(getattr(operator, _prefix + _name), LANES, (LANES, LANES), _arithmetic(_code))
for _name, _code in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "=="}.items():
    _define(getattr(operator, _name), MASK, (LANES, LANES), _comparison(_code))
_define(operator.neg, LANES, (LANES,), lambda builder, x: builder.fneg(x))
_define(abs, LANES, (LANES,), lambda builder, x: _call(builder, "fabs", x.type, x))
_define(operator.and_, MASK, (MASK, MASK), lambda builder, x, y: builder.and_(x, y))
_define(operator.or_, MASK, (MASK, MASK), lambda builder, x, y: builder.or_(x, y))
_define(operator.invert, MASK, (MASK,), lambda builder, x: builder.not_(x))


@primitive(LANES, LANES)
def splat(builder: Any, x: Any) -> Any:
    """A number in every lane."""
    return x


@primitive(SINGLE, LANES)
def single(builder: Any, x: Any) -> Any:
    """Lanes or a number, to seven digits and from 1e-38 to 1e38."""
    return builder.fptrunc(x, SINGLE.ir)


@primitive(DOUBLE, LANES)
def double(builder: Any, x: Any) -> Any:
    return builder.fpext(x, DOUBLE.ir)


@primitive(LANES, SINGLE, LANES)
@primitive(LANES, DOUBLE, LANES)
def rounded(builder: Any, x: Any, like: Any) -> Any:
    """`x` in the precision of `like`."""
    return builder.fptrunc(builder.fpext(x, DOUBLE.ir), like.type)


@primitive(DOUBLE)
def lane_numbers(builder: Any) -> Any:
    """0, 1, ... 15."""
    return ir.Constant(DOUBLE.ir, [float(lane) for lane in range(WIDTH)])


@primitive(LANES, MASK, LANES, LANES)
def where(builder: Any, mask: Any, x: Any, y: Any) -> Any:
    """`x` where the mask holds and `y` elsewhere."""
    return builder.select(mask, x, y)


@primitive(LANES, LANES, LANES)
def minimum(builder: Any, x: Any, y: Any) -> Any:
    """The smaller in each lane; `y` where either is NaN."""
    return builder.select(builder.fcmp_ordered("<", x, y), x, y)


@primitive(LANES, LANES, LANES)
def maximum(builder: Any, x: Any, y: Any) -> Any:
    """The larger in each lane; `y` where either is NaN."""
    return builder.select(builder.fcmp_ordered(">", x, y), x, y)


@primitive(LANES, LANES)
def sqrt(builder: Any, x: Any) -> Any:
    return _call(builder, "sqrt", x.type, x)


@primitive(types.float64, LANES)
def total(builder: Any, x: Any) -> Any:
    """The sum of the lanes."""
    zero = x.type.element(-0.0)
    value = _call(builder, "vector.reduce.fadd", zero.type, zero, x, flags=("reassoc",))
    return builder.fpext(value, ir.DoubleType())


@primitive(LANES, LANES)
def sums_by_half(builder: Any, x: Any) -> Any:
    """In each of the first eight lanes their sum, and likewise in the last eight."""
    for bit in 4, 2, 1:
        order = ir.Constant(ir.VectorType(_INDEX, WIDTH), [lane ^ bit for lane in range(WIDTH)])
        x = builder.fadd(x, builder.shuffle_vector(x, x, order))
    return x


@primitive(types.UniTuple(types.float64, 2), LANES)
def halves(builder: Any, x: Any) -> Any:
    """Those two sums."""
    x = sums_by_half(builder, x)
    sums = (builder.extract_element(x, _INDEX(lane)) for lane in (0, WIDTH // 2))
    return cgutils.pack_array(builder, [builder.fpext(each, ir.DoubleType()) for each in sums])


@primitive(types.float64, LANES)
def largest(builder: Any, x: Any) -> Any:
    """The largest of the lanes, none of which may be NaN."""
    value = _call(builder, "vector.reduce.fmax", x.type.element, x, flags=("nnan",))
    return builder.fpext(value, ir.DoubleType())


@primitive(types.float64, DOUBLE, types.intp)
def lane(builder: Any, x: Any, index: Any) -> Any:
    """One lane's value."""
    return builder.extract_element(x, index)


@primitive(types.boolean, MASK)
def anywhere(builder: Any, mask: Any) -> Any:
    """Whether the mask holds in any lane."""
    packed = builder.bitcast(mask, ir.IntType(WIDTH))
    return builder.icmp_unsigned("!=", packed, packed.type(0))


@primitive(types.none)
def short_loops(builder: Any) -> Any:
    """Tell LLVM not to unroll the calling function's loops: set-up would cost more than they do."""
    builder.function.attributes.add("optsize")
    return _NONE


def _address(builder: Any, vectors: Any, index: Any) -> Any:
    data = builder.extract_value(vectors, 1)
    kind = ir.VectorType(data.type.pointee, WIDTH)
    return builder.gep(builder.bitcast(data, kind.as_pointer()), [index])


def _get(builder: Any, vectors: Any, index: Any) -> Any:
    return builder.load(_address(builder, vectors, index), align=4)


def _set(builder: Any, vectors: Any, index: Any, value: Any) -> Any:
    builder.store(value, _address(builder, vectors, index), align=4)
    return _NONE


_define(operator.getitem, LANES, (VECTORS, types.intp), _get)
_define(operator.setitem, types.none, (VECTORS, types.intp, LANES), _set)


def _view(typing_context: Any, array: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        source = context.make_array(array)(context, builder, args[0])
        result = cgutils.create_struct_proxy(signature.return_type)(context, builder)
        result.owner, result.data = source.meminfo, source.data
        if context.enable_nrt:
            context.nrt.incref(builder, signature.return_type, result._getvalue())
        return result._getvalue()

    usable = isinstance(array, types.Array) and array.layout == "C"
    usable = usable and isinstance(array.dtype, types.Float)
    return (_VectorsType(array.dtype)(array), emit) if usable else None


view = cast("Callable[[Array], Vectors]", intrinsic(_view))
"""A C-contiguous array of floats as `Vectors`: item i is elements 16 i to 16 i + 15. Unchecked."""


@allocating
def aligned(size: int) -> Floats:
    """`size` zeros that start on a cache line, since a load that straddles two costs double."""
    raw = np.zeros(size + 8)
    start = (-np.int64(raw.ctypes.data) % 64) // 8
    return raw[start : start + size]


@allocating
def vectors(count: int) -> Vectors:
    """Scratch space for `count` vectors, all zero."""
    return view(aligned(count * WIDTH))


@allocating
def vectors_of(kind: Any, count: int) -> Vectors:
    """As `vectors`, of `np.float32` or `np.float64`."""
    return view(aligned(count * WIDTH).view(kind))


@allocating
def single_vectors(count: int) -> Vectors:
    return vectors_of(np.float32, count)


@inline
def gather(matrix: Floats, start: int, tile: Floats) -> None:
    """Transpose 16 rows from `start` into `tile`, so that `view(tile)[j]` is their column j.

    Past the last row, that row repeats; a matrix of one row therefore serves for every feature.
    """
    for index in range(WIDTH):
        row = min(start + index, matrix.shape[0] - 1)
        for column in range(matrix.shape[1]):
            tile[column * WIDTH + index] = matrix[row, column]


@inline
def scatter(value: Lanes, start: int, out: Floats) -> None:
    """Write the lanes to `out[start:]`, as far as it reaches."""
    for index in range(min(WIDTH, len(out) - start)):
        out[start + index] = lane(value, index)
