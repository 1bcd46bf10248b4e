"""Move sixteen rows between a matrix and `Vectors`, where each row is a lane."""

from typing import Any

from llvmlite import ir
from numba import types

from pybayseq.arrays import Floats
from pybayseq.kernels.jit import routine
from pybayseq.kernels.lanes import VECTORS, WIDTH, Vectors, primitive


def _element(builder: Any, vectors: Any, index: Any) -> Any:
    return builder.gep(builder.extract_value(vectors, 1), [index])


@primitive(types.float64, VECTORS, types.intp)
def _read(builder: Any, vectors: Any, index: Any) -> Any:
    return builder.load(_element(builder, vectors, index))


@primitive(types.none, VECTORS, types.intp, types.float64)
def _write(builder: Any, vectors: Any, index: Any, value: Any) -> Any:
    builder.store(value, _element(builder, vectors, index))
    return ir.Constant(ir.IntType(8).as_pointer(), None)


@routine
def load(matrix: Floats, start: int, tile: Vectors) -> None:
    """tile[j] = column j of the rows from `start`. Past the last row, that row repeats."""
    for index in range(WIDTH):
        row = min(start + index, matrix.shape[0] - 1)
        for column in range(matrix.shape[1]):
            _write(tile, column * WIDTH + index, matrix[row, column])


@routine
def store(tile: Vectors, start: int, matrix: Floats) -> None:
    """The inverse of `load`, as far as the matrix reaches."""
    for index in range(min(WIDTH, len(matrix) - start)):
        for column in range(matrix.shape[1]):
            matrix[start + index, column] = _read(tile, column * WIDTH + index)
