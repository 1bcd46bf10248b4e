"""A matrix of cells, and sums of its rows: a piece at a time, and without densifying."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from pybayseq.arrays import Array, Floats, Ints
from pybayseq.errors import InputError

_VALUES_AT_ONCE = 2**18  # stays in the processor's cache
_MORE_FROM_DISK = 8  # times as many: anndata spends a millisecond or two on each slice


@dataclass(frozen=True, eq=False)
class Cells:
    """Observations, which may be single cells or whole samples."""

    name: str
    matrix: Any
    """Observations x features: dense, CSR or CSC, in memory or on disk."""
    obs: pd.DataFrame
    features: pd.DataFrame
    advice: str = ""
    """Where else raw counts may be."""

    def __post_init__(self) -> None:
        shape, dtype = self.matrix.shape, self.matrix.dtype
        if shape != (len(self.obs), len(self.features)) or dtype.kind not in "biuf":
            raise InputError(
                f"{self.name} names {len(self.obs):,} observations and {len(self.features):,} "
                f"features, but its counts are {dtype} in the shape {shape}. Write it again."
            )


def sum_rows(cells: Cells, sample_of: Ints, samples: int, *, check: bool) -> Floats:
    """Features x samples. A cell whose sample is -1 is left out."""
    width = cells.matrix.shape[1]
    totals = np.zeros((samples + 1) * width)  # sample -1 falls in the spare row at the end
    starts = sample_of * width
    for cell, feature, values in _entries(cells.matrix):
        if check:
            _check_raw(values, cells)
        np.add.at(totals, starts.take(cell) + feature, values.astype(float))
    return np.ascontiguousarray(totals.reshape(-1, width)[:-1].T)


def _entries(matrix: Any) -> Iterator[tuple[Array, Array, Array]]:
    """The rows, columns and values of the entries that are not zero, a piece at a time."""
    by_column = getattr(matrix, "format", "") == "csc"
    lines, across = matrix.shape[::-1] if by_column else matrix.shape
    if hasattr(matrix, "group"):  # sparse, in an .h5ad file
        values = len(matrix.group["data"]) // _MORE_FROM_DISK
    else:
        values = getattr(matrix, "nnz", lines * across)
    step = max(1, _VALUES_AT_ONCE * lines // max(values, 1))
    for start in range(0, lines, step):
        piece = matrix[:, start : start + step] if by_column else matrix[start : start + step]
        piece = piece.compute() if hasattr(piece, "compute") else piece  # Dask
        if hasattr(piece, "check_format"):
            piece.check_format()  # a damaged file's offsets would be followed out of bounds
        found = piece.tocoo() if hasattr(piece, "tocoo") else sparse.coo_array(piece.astype(float))
        yield found.row + start * (not by_column), found.col + start * by_column, found.data


def _check_raw(values: Array, cells: Cells) -> None:
    """Sums hide that their terms were normalised, so the cells themselves are checked."""
    wrong = (values < 0) | (values != np.rint(values)) if values.dtype.kind == "f" else values < 0
    if len(bad := values[wrong]):
        raise InputError(
            f"{cells.name} holds values such as {bad[0]:.4g}, so it looks normalised or logged, "
            f"and cells must be summed as raw counts. {cells.advice}If these are estimated "
            "counts, set as_counts (--as-counts)."
        )
