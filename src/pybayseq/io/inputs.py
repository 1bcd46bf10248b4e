"""Send each kind of input to its reader, and join the counts to their sheet."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pybayseq.errors import InputError, UsageError, listing
from pybayseq.io import annotated, per_sample
from pybayseq.io.intake import Intake
from pybayseq.io.matrix import read_matrix
from pybayseq.io.paths import as_paths, count_file, file_in, files_in_sheet, is_tenx, name_files
from pybayseq.io.per_sample import TABLE, Part
from pybayseq.io.sheet import (
    Sheet,
    best_match,
    join,
    meets_conditions,
    name_column,
    note_left_out,
    read_sheet,
    select,
)
from pybayseq.io.table import Table, as_path, is_path, read_table, storable
from pybayseq.model.counts import Counts

_OF_TABLES = "id_column", "annotations", "decimal", "missing_as_zero"


def read_inputs(counts: Any, samples: Any, intake: Intake) -> Counts:
    """Counts with their sheet. What was done is in `intake`, until `recorded` adds it to them."""
    sheet = None if samples is None else read_sheet(samples, intake)
    paths = [] if counts is None else as_paths(counts)
    if paths and is_path(samples) and len(paths) > 2:  # a wildcard may have caught the sheet
        paths = [x for x in paths if x.resolve() != as_path(samples).resolve()]
    if paths and len(paths) > 1 and sheet is None and intake.options.group:
        raise UsageError(
            f"group needs a sample sheet, and all of {listing(paths, 3)} were given as counts. "
            "Give the sheet as samples (--samples), or list the labels as groups (--groups)."
        )
    found = _dispatch(counts, paths, sheet, intake)
    arguments = {k: v for k, v in asdict(intake.reading).items() if k in intake.reading.given()}
    if not isinstance(counts, Counts):
        arguments["counts"] = paths and list(map(str, paths))
    if samples is not None:
        arguments["samples"] = str(samples) if is_path(samples) else None
    return replace(found, features=storable(found.features), arguments=found.arguments | arguments)


def recorded(counts: Counts, intake: Intake) -> Counts:
    """The counts with the notes and checksums of this reading."""
    notes = tuple(dict.fromkeys([*counts.notes, *intake.notes]))
    return replace(counts, notes=notes, sources={**counts.sources, **intake.sources})


def _dispatch(counts: Any, paths: list[Path] | None, sheet: Sheet | None, intake: Intake) -> Counts:
    if annotated.is_anndata(counts):
        return _from_anndata(counts, sheet, intake)
    if paths and len(paths) == 1 and not intake.reading.file_column:
        path = file_in(paths[0])
        if path and path.suffix.lower() == ".h5ad":
            return _from_anndata(path, sheet, intake)
        if path and is_tenx(path):
            return _from_one_tenx(path, sheet, intake)
    chosen = sheet and select(sheet, intake)
    if isinstance(counts, Counts):
        intake.reading.allow("counts that are read already")
        found = _joined(counts, chosen, "the counts", intake)
    elif paths is None:
        found = _from_table(_table(counts, chosen, intake), chosen, intake)
    else:
        found = _from_paths(paths, chosen, intake)
    if sheet is None:
        keep = meets_conditions(found.samples, intake, "samples")
        found = found.take_samples(np.flatnonzero(keep))
        if intake.reading.sample_column:
            raise UsageError("sample_column names a column of the sheet, and there is no sheet.")
    return found


def _table(source: Any, sheet: Sheet | None, intake: Intake) -> Table:
    names = set(next(iter(sheet.columns.values()))) if sheet else set()
    return read_table(source, intake, "The count table", hint="count|raw", samples=names)


def _from_table(table: Table, sheet: Sheet | None, intake: Intake) -> Counts:
    intake.reading.allow(TABLE, *_OF_TABLES)
    return read_matrix(table, sheet, intake)


def _from_paths(paths: list[Path], sheet: Sheet | None, intake: Intake) -> Counts:
    folder = paths[0] if len(paths) == 1 and sheet and file_in(paths[0]) != paths[0] else None
    if not paths or folder:
        return _from_files(*files_in_sheet(sheet, folder, intake), None, intake)
    if intake.reading.file_column:
        raise UsageError("Give the files of counts or file_column, not both.")
    paths = [count_file(path) for path in paths]
    if is_tenx(paths[0]):
        return _from_files(*name_files(paths, sheet, intake), None, intake)
    table = _table(paths[0], sheet, intake)
    if len(paths) == 1 and per_sample.kind_of(table) == TABLE:
        return _from_table(table, sheet, intake)
    first = per_sample.read_part(table, intake)
    if len(first.samples) == 1:
        return _from_files(*name_files(paths, sheet, intake), first, intake)
    parts = [first, *(_part(path, intake) for path in paths[1:])]
    names = pd.Index(chain.from_iterable(part.samples for part in parts))
    if not names.is_unique:
        raise InputError(
            f"Several of the files have a column named {listing(names[names.duplicated()])}. "
            "Give one table, or files with samples of their own."
        )
    counts = per_sample.combine(parts, pd.DataFrame(index=names), intake)
    return _joined(counts, sheet, "the files given", intake)


def _from_files(
    paths: Sequence[Path], samples: pd.DataFrame, known: Part | None, intake: Intake
) -> Counts:
    """Each file is one sample. One of them may have been read already."""
    parts: list[Part] = []
    for path in paths:
        part = known if known and known.name == str(path) else _part(path, intake)
        if len(part.samples) > 1:
            raise InputError(
                f"{path} has several columns of numbers, {listing(part.samples)}, where one was "
                "expected. Name those that are not counts as annotations (--annotations)."
            )
        if parts and part.features.index.equals(parts[0].features.index):
            part = replace(part, features=parts[0].features)  # hold the ids once
        parts.append(part)
    return per_sample.combine(parts, samples, intake)


def _part(path: Path, intake: Intake) -> Part:
    if path.suffix.lower() == ".h5ad":
        raise InputError(f"{path} is one of several files. Join them first, with anndata.concat.")
    if not is_tenx(path):
        return per_sample.read_part(_table(path, None, intake), intake)
    from pybayseq.io.cells import sum_rows
    from pybayseq.io.tenx import read_tenx

    cells = read_tenx(path, intake)
    intake.note("Summed all the cells of each 10x matrix into one sample.")
    check = not intake.options.as_counts
    totals = sum_rows(cells, np.zeros(len(cells.obs), np.int64), 1, check=check)
    return Part(str(path), TABLE, cells.features, totals)


def _from_anndata(source: Any, sheet: Sheet | None, intake: Intake) -> Counts:
    from pybayseq.io.pseudobulk import sum_cells

    intake.reading.allow("AnnData", "layer")
    with annotated.open_cells(source, intake) as cells:
        return sum_cells(cells, sheet, intake)


def _from_one_tenx(path: Path, sheet: Sheet | None, intake: Intake) -> Counts:
    from pybayseq.io.pseudobulk import sum_cells
    from pybayseq.io.tenx import read_tenx

    intake.reading.allow("a 10x matrix")
    return sum_cells(read_tenx(path, intake), sheet, intake, each=sheet is None)


def _joined(counts: Counts, sheet: Sheet | None, place: str, intake: Intake) -> Counts:
    if sheet is None:
        return counts
    names = list(counts.samples.index)
    key, match = best_match(sheet, names, name_column(intake))
    positions, samples = join(sheet, key, match, names, place, intake)
    note_left_out(list(counts.samples.index.delete(positions)), intake)
    counts = counts.take_samples(np.array(positions))
    earlier = {str(k): x.to_numpy() for k, x in counts.samples.items() if k not in samples}
    return replace(counts, samples=samples.assign(**earlier))
