"""Pseudobulk: sum a matrix of cells by sample, a piece at a time and without densifying."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from pybayseq.arrays import Array, Floats, Ints
from pybayseq.errors import InputError, listing
from pybayseq.io.intake import Intake
from pybayseq.io.limits import check_shape
from pybayseq.io.names import find_name, letters, refuse_near_misses
from pybayseq.io.sheet import Sheet, best_match, join, meets_conditions, note_left_out
from pybayseq.io.table import as_text
from pybayseq.model.counts import Counts

EACH = "obs_names"
"""As `sample_column`: each observation is a sample."""
_SAMPLE_HEADINGS = ("sample", "sampleid", "samplename")
_VALUES_AT_ONCE = 2**20
_MANY_CELLS = 200  # observations: with so many, and so few counts in each, they are not bulk
_CELL_DEPTH = 50_000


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


def sum_cells(cells: Cells, sheet: Sheet | None, intake: Intake, *, each: bool = False) -> Counts:
    """A column for each sample, or for each sample and value of `by`. `each` sums nothing."""
    if not min(cells.matrix.shape):
        raise InputError(f"{cells.name} is empty.")
    obs = pd.DataFrame({str(k): _text(x) for k, x in cells.obs.items()}, range(len(cells.obs)))
    obs.index = pd.Index(as_text(cells.obs.index))
    rows = np.arange(len(obs))
    if sheet and len(best_match(sheet, list(obs.index), None)[1].positions) >= _least(sheet):
        obs, rows = _with_sheet(obs, rows, obs.index, sheet, cells.name, intake)
        sheet = None
    keys = [] if each and not intake.reading.sample_column else _keys(cells, obs, intake)
    if sheet:
        obs, rows = _with_sheet(obs, rows, _names(obs, keys), sheet, cells.name, intake)
    keep = meets_conditions(obs, intake, "cells" if keys else "samples")
    obs, rows = obs[keep], rows[keep]
    if keys:
        keys = _split_further(obs, keys, intake)
        if (unlabelled := (obs[keys] == "").any(axis=1).to_numpy()).any():
            intake.note(f"Left out {unlabelled.sum():,} cells with no value in {listing(keys)}.")
            obs, rows = obs[~unlabelled], rows[~unlabelled]
    codes, samples = _samples(obs, keys, intake)
    check_shape(cells.name, len(cells.features), len(samples))
    sample_of = np.full(cells.matrix.shape[0], -1)
    sample_of[rows] = codes
    summed = len(samples) < len(obs)
    if summed:
        intake.note(f"Summed {len(obs):,} cells into {len(samples):,} samples by {listing(keys)}.")
        samples = samples.assign(n_cells=np.bincount(codes).astype(str))
    check = summed and not intake.options.as_counts
    return Counts(sum_rows(cells, sample_of, len(samples), check=check), cells.features, samples)


def sum_rows(cells: Cells, sample_of: Ints, samples: int, *, check: bool) -> Floats:
    """Features x samples. A cell whose sample is -1 is left out."""
    totals = np.zeros((cells.matrix.shape[1], samples))
    kept = np.flatnonzero(sample_of >= 0)
    shape = samples, len(sample_of)
    members = sparse.csc_array((np.ones(len(kept)), (sample_of[kept], kept)), shape)
    for rows, columns, piece in _pieces(cells.matrix):
        dense = isinstance(piece, np.ndarray)
        if check:
            _check_raw(piece if dense else piece.data, cells)
        part = members[:, rows]
        if dense:
            present = np.unique(part.indices)
            totals[columns, present] += (part.tocsr()[present] @ piece).T
            continue
        piece.check_format()  # a damaged file's indices would be followed out of bounds
        sums = (part.asformat(piece.format) @ piece).tocoo()
        totals[columns][sums.col, sums.row] += sums.data
    return totals


def _pieces(matrix: Any) -> Iterator[tuple[slice, slice, Any]]:
    """Runs of rows or, for a matrix stored by column, of columns."""
    by_column = getattr(matrix, "format", "") == "csc"
    lines, across = matrix.shape[::-1] if by_column else matrix.shape
    if hasattr(matrix, "format"):
        across = getattr(matrix, "nnz", lines * across / 10) / lines  # on disk, a guess
    step, every = max(1, int(_VALUES_AT_ONCE / max(across, 1))), slice(None)
    for start in range(0, lines, step):
        run = slice(start, min(start + step, lines))
        piece = matrix[:, run] if by_column else matrix[run]
        piece = piece.compute() if hasattr(piece, "compute") else piece  # Dask
        piece = piece if sparse.issparse(piece) else np.asarray(piece, float)
        yield (every, run, piece) if by_column else (run, every, piece)


def _check_raw(values: Array, cells: Cells) -> None:
    """Sums hide that their terms were normalised, so the cells themselves are checked."""
    if len(bad := values[(values < 0) | (values.dtype.kind == "f" and values != np.rint(values))]):
        raise InputError(
            f"{cells.name} holds values such as {bad[0]:.4g}, so it looks normalised or logged, "
            f"and cells must be summed as raw counts. {cells.advice}If these are estimated "
            "counts, set as_counts (--as-counts)."
        )


def _text(column: "pd.Series[Any]") -> Any:
    """A column as categories of text, which is small for a million cells."""
    codes, distinct = column.factorize()
    labels = pd.Categorical([str(x).strip() for x in [*distinct.tolist(), ""]])
    return labels.take(np.where(codes < 0, len(distinct), codes))


def _least(sheet: Sheet) -> float:
    """How many observations a sheet must name for it to be a sheet of observations."""
    return max(1, len(next(iter(sheet.columns.values()))) / 2)


def _with_sheet(
    obs: pd.DataFrame, rows: Ints, names: "pd.Index[str]", sheet: Sheet, place: str, intake: Intake
) -> tuple[pd.DataFrame, Ints]:
    """The observations that the sheet lists under these names, with its columns."""
    codes, distinct = names.factorize()
    targets = list(distinct)
    key, match = best_match(sheet, targets, None)
    positions, listed = join(sheet, key, match, targets, place, intake)
    note_left_out(list(pd.Index(targets).delete(positions)), intake)
    row_of = pd.Index(positions).get_indexer(pd.Index(codes))
    keep = row_of >= 0
    return obs[keep].assign(**{str(k): _text(x)[row_of[keep]] for k, x in listed.items()}), rows[
        keep
    ]


def _find(obs: pd.DataFrame, name: str) -> str:
    return str(obs.columns[find_name(name, list(obs.columns), "The cells have no column")])


def _keys(cells: Cells, obs: pd.DataFrame, intake: Intake) -> list[str]:
    """The columns that say which sample a cell is from; none if observations are samples."""
    if (stated := intake.reading.sample_column) is not None:
        return [] if stated == [EACH] else list(dict.fromkeys(_find(obs, x) for x in stated))
    if not _are_single_cells(cells):
        return []
    if found := [name for name in obs.columns if letters(name) in _SAMPLE_HEADINGS]:
        return found[:1]
    raise InputError(
        f"{cells.name} seems to hold single cells, and cells of one sample are not replicates. "
        "Name the column that says which sample or donor each is from as sample_column "
        f"(--sample-column); there are {listing(obs.columns, 20) or 'none'}. If each is a whole "
        f"sample, give {EACH}."
    )


def _are_single_cells(cells: Cells) -> bool:
    if cells.obs.index[:20].astype(str).str.contains("[ACGT]{12}").all():
        return True
    if len(cells.obs) < _MANY_CELLS:
        return False
    first = cells.matrix[:_MANY_CELLS]
    return len(cells.obs) > 10 * _MANY_CELLS or float(first.sum()) < _CELL_DEPTH * _MANY_CELLS


def _split_further(obs: pd.DataFrame, keys: list[str], intake: Intake) -> list[str]:
    """Cells of different types or groups are never added together."""
    by = [_find(obs, intake.reading.by)] if intake.reading.by else []
    keys = list(dict.fromkeys([*by, *keys]))
    for name in intake.options.group or ():
        if not _is_constant(obs[column := _find(obs, name)], _codes(obs, keys)):
            keys.append(column)
    for key in keys if not intake.reading.exact_labels else ():
        refuse_near_misses(obs[key].unique(), f"Column {key!r}")
    return keys


def _codes(obs: pd.DataFrame, keys: list[str]) -> Ints:
    return np.asarray(obs.groupby(keys, observed=True).ngroup(), np.int64)


def _is_constant(column: "pd.Series[str]", codes: Ints) -> bool:
    values = column.cat.codes.to_numpy()
    one = np.zeros(codes.max(initial=0) + 1, values.dtype)
    one[codes] = values
    return bool((one[codes] == values).all())


def _names(obs: pd.DataFrame, keys: list[str]) -> "pd.Index[str]":
    if not keys:
        return obs.index
    return pd.Index([".".join(x) for x in zip(*(obs[key] for key in keys), strict=True)])


def _samples(obs: pd.DataFrame, keys: list[str], intake: Intake) -> tuple[Ints, pd.DataFrame]:
    """Each cell's sample, and a sheet of the columns that have one value in each sample."""
    if obs.index.empty:
        raise InputError(f"No cell has a value in each of {listing(keys)}.")
    codes = _codes(obs, keys) if keys else np.arange(len(obs))
    constant = [name for name in obs.columns if _is_constant(obs[name], codes)]
    for request in intake.options.adjust or ():
        name = request.removesuffix(":slope").removesuffix(":category")
        if name in obs.columns and name not in constant:
            raise InputError(
                f"Column {name!r} varies among the cells of one sample, so it cannot be "
                "adjusted for. If it tells samples apart, add it to sample_column."
            )
    first = obs.iloc[np.unique(codes, return_index=True)[1]]
    samples = pd.DataFrame({x: first[x].tolist() for x in constant}, _names(first, keys))
    if len(repeated := samples.index[samples.index.duplicated()]):
        raise InputError(f"Several samples are named {listing(repeated)}. Give each its own name.")
    return codes, samples
