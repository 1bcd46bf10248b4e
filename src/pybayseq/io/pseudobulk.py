"""Say which sample each cell belongs to, and sum the cells of each."""

import numpy as np
import pandas as pd

from pybayseq.arrays import Ints
from pybayseq.errors import InputError, listing
from pybayseq.io.cells import Cells, sum_rows
from pybayseq.io.intake import Intake
from pybayseq.io.limits import MOST_SAMPLES, check_shape
from pybayseq.io.names import find_name, letters, refuse_near_misses
from pybayseq.io.sheet import Sheet, best_match, join, meets_conditions, note_left_out
from pybayseq.model.counts import Counts

EACH = "obs_names"
"""As `sample_column`: each observation is a sample."""
_SAMPLE_HEADINGS = ("sample", "sampleid", "samplename")
_MANY_CELLS = 200  # observations: with so many, and so few counts in each, they are not bulk
_CELL_DEPTH = 50_000


def sum_cells(cells: Cells, sheet: Sheet | None, intake: Intake, *, each: bool = False) -> Counts:
    """A column for each sample, or for each sample and value of `by`. `each` sums nothing."""
    if not min(cells.matrix.shape):
        raise InputError(f"{cells.name} is empty.")
    obs, rows = _as_labels(cells.obs), np.arange(len(cells.obs))
    if sheet and _lists_observations(sheet, obs.index):
        obs, rows = _with_sheet(obs, rows, [], sheet, cells.name, intake)
        sheet = None
    keys = [] if each and not intake.reading.sample_column else _keys(cells, obs, intake)
    if sheet:
        obs, rows = _with_sheet(obs, rows, keys, sheet, cells.name, intake)
    keep = meets_conditions(obs, intake, "cells" if keys else "samples")
    if not keep.all():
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


def _as_labels(frame: pd.DataFrame) -> pd.DataFrame:
    """Columns as categories of text, less any with too many values to describe samples."""
    columns = {}
    for name, column in frame.items():
        codes, distinct = column.factorize()
        if len(distinct) <= MOST_SAMPLES:
            labels = pd.Categorical([str(x).strip() for x in [*distinct.tolist(), ""]])
            columns[str(name)] = labels.take(codes)  # a gap is -1, which takes the last
    return pd.DataFrame(columns, frame.index)


def _lists_observations(sheet: Sheet, names: pd.Index[str]) -> bool:
    """Whether the sheet's rows are observations, and not the samples that they belong to."""
    if len(names) > MOST_SAMPLES:  # too many to try other spellings
        found = max(int(names.isin(column).sum()) for column in sheet.columns.values())
    else:
        found = len(best_match(sheet, list(names), None)[1].positions)
    return 2 * found >= len(next(iter(sheet.columns.values())))


def _with_sheet(
    obs: pd.DataFrame, rows: Ints, keys: list[str], sheet: Sheet, place: str, intake: Intake
) -> tuple[pd.DataFrame, Ints]:
    """The observations that the sheet lists, by name or by sample, with its columns."""
    codes, first = _grouped(obs, keys)
    targets = list(first.index)
    key, match = best_match(sheet, targets, None)
    positions, listed = join(sheet, key, match, targets, place, intake)
    note_left_out(list(pd.Index(targets).delete(positions)), intake)
    row_of = pd.Index(positions).get_indexer(pd.Index(codes))
    keep = row_of >= 0
    added = _as_labels(listed).iloc[row_of[keep]]
    return obs[keep].assign(**{str(k): x.array for k, x in added.items()}), rows[keep]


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
    codes = np.zeros(len(obs), np.int64)
    for key in keys:
        labels = obs[key].cat
        codes = pd.factorize(codes * len(labels.categories) + labels.codes.to_numpy(), sort=True)[0]
    return codes


def _is_constant(column: pd.Series[str], codes: Ints) -> bool:
    values = column.cat.codes.to_numpy()
    one = np.zeros(codes.max(initial=0) + 1, values.dtype)
    one[codes] = values
    return bool((one[codes] == values).all())


def _grouped(obs: pd.DataFrame, keys: list[str]) -> tuple[Ints, pd.DataFrame]:
    """Each observation's sample, and a row from each sample under its name."""
    if not keys:
        return np.arange(len(obs)), obs
    codes = _codes(obs, keys)
    first = obs.iloc[np.unique(codes, return_index=True)[1]]
    return codes, first.set_axis([".".join(x) for x in first[keys].to_numpy()])


def _samples(obs: pd.DataFrame, keys: list[str], intake: Intake) -> tuple[Ints, pd.DataFrame]:
    """Each cell's sample, and a sheet of the columns that have one value in each sample."""
    if obs.index.empty:
        raise InputError(f"No cell has a value in each of {listing(keys)}.")
    codes, first = _grouped(obs, keys)
    constant = [name for name in obs.columns if _is_constant(obs[name], codes)]
    for request in intake.options.adjust or ():
        name = request.removesuffix(":slope").removesuffix(":category")
        if name in obs.columns and name not in constant:
            raise InputError(
                f"Column {name!r} varies among the cells of one sample, so it cannot be "
                "adjusted for. If it tells samples apart, add it to sample_column."
            )
    samples = pd.DataFrame({x: first[x].tolist() for x in constant}, list(first.index))
    if len(repeated := samples.index[samples.index.duplicated()]):
        raise InputError(f"Several samples are named {listing(repeated)}. Give each its own name.")
    return codes, samples
