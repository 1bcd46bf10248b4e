"""Resolve the options that refer to data: columns of the sheet, lengths, sizes and controls."""

import os
import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pybayseq.arrays import Floats
from pybayseq.errors import InputError, listing
from pybayseq.io.delimited import decode
from pybayseq.io.intake import Intake
from pybayseq.io.names import find_name, letters, refuse_near_misses
from pybayseq.io.table import Table, as_path, as_text, read_table
from pybayseq.model.counts import Counts
from pybayseq.options import Options

GIVEN = "given"
"""What the options record for a value that was passed in memory."""
GIVEN_SIZES = "given_library_size"
"""The column of the sheet that takes library sizes passed in memory."""


def resolve(counts: Counts, intake: Intake) -> tuple[Counts, Options]:
    """Put what the options refer to into the counts, and spell columns as the sheet does."""
    options, sheet = intake.options, counts.samples
    if "library_sizes" in intake.tables:
        sizes = _for_each("library_sizes", intake.tables["library_sizes"], sheet.index)
        sheet = sheet.assign(**{GIVEN_SIZES: sizes})
        options = replace(options, library_sizes=GIVEN_SIZES)
    if options.groups:
        labels = intake.tables.get("groups", options.groups)
        options = replace(options, groups=_for_each("groups", labels, sheet.index))
    if options.group and sheet.columns.empty:
        raise InputError(
            f"group names the column {listing(options.group)}, but no sheet has it. "
            "Give one as samples (--samples), or list each sample's label as groups (--groups)."
        )
    if options.groups and not intake.reading.exact_labels:
        refuse_near_misses(options.groups, "groups")
    options = replace(
        options,
        group=options.group and [sheet_column(sheet, x, intake) for x in options.group],
        adjust=options.adjust and [_term(sheet, x, intake) for x in options.adjust],
        library_sizes=options.library_sizes and sheet_column(sheet, options.library_sizes, intake),
        controls=options.controls and _controls(options.controls, counts.features.index, intake),
    )
    return replace(counts, samples=sheet, lengths=_lengths(counts, intake)), options


def sheet_column(sheet: pd.DataFrame, name: str, intake: Intake) -> str:
    """A column that the user named, as the sheet spells it, once its labels are checked."""
    column = str(sheet.columns[find_name(name, list(sheet.columns), "The sheet has no column")])
    if not intake.reading.exact_labels:
        refuse_near_misses(as_text(sheet[column]), f"Column {column!r} of the sheet")
    return column


def _term(sheet: pd.DataFrame, request: str, intake: Intake) -> str:
    name, _, kind = request.rpartition(":")
    if request in sheet.columns or kind not in ("slope", "category"):
        return sheet_column(sheet, request, intake)
    return f"{sheet_column(sheet, name, intake)}:{kind}"


def _for_each(option: str, values: Any, samples: pd.Index[str]) -> list[str]:
    """An option's value for each sample, as text: by name if it has names, or else in order."""
    if _is_labelled(values, samples):
        by_name = {str(name).strip(): value for name, value in values.items()}
        values = [by_name.get(x) for x in samples]
    if len(text := as_text(pd.Series(list(values), dtype=object))) != len(samples):
        raise InputError(
            f"{option} has {len(text)} values for {len(samples)} samples: {listing(samples)}."
        )
    if absent := [name for name, value in zip(samples, text, strict=True) if not value.strip()]:
        raise InputError(f"{option} has no value for {listing(absent)}.")
    return [value.strip() for value in text]


def _is_labelled(values: Any, names: pd.Index[Any]) -> bool:
    """Whether values come by name. A Series with the default index comes in order."""
    if isinstance(values, pd.Series | pd.DataFrame):
        return not isinstance(values.index, pd.RangeIndex) or values.index.equals(names)
    return isinstance(values, Mapping)


def _controls(items: list[str], ids: pd.Index[Any], intake: Intake) -> list[str]:
    """The ids themselves, or those in a file."""
    known = set(as_text(ids))
    if len(items) > 1 or items[0] in known:
        return items
    if not os.path.lexists(path := as_path(items[0])):
        raise InputError(f"controls is {items[0]!r}, which is neither a feature's id nor a file.")
    if not (found := read_ids(path, known, intake)):
        raise InputError(f"{path} lists none of the features. Give one id on each line.")
    return found


def read_ids(path: Path, known: Collection[str], intake: Intake) -> list[str]:
    """The first field of each line of a file. The first line is a header unless it is `known`."""
    lines = map(str.strip, decode(intake.read_bytes(path), path).decode().splitlines())
    found = [x for x in lines if x and not x.startswith("#")]
    found = [x if x in known else re.split("[\t,;]", x)[0].strip('" ') for x in found]
    if found and found[0] not in known:
        intake.note(f"Took {found.pop(0)!r}, which is no feature's id, for the header of {path}.")
    return found


def _lengths(counts: Counts, intake: Intake) -> Floats | None:
    source, ids = intake.tables.get("lengths", intake.options.lengths), counts.features.index
    if source is None or (isinstance(source, str) and source == "none"):
        return counts.lengths if source is None else None
    if isinstance(source, str) and not os.path.lexists(as_path(source.partition("#")[0])):
        names = list(counts.features.columns)
        column = find_name(source, names, "lengths is no file, and the counts have no annotation")
        source = counts.features.iloc[:, column].reset_index(drop=True)
    if isinstance(source, Mapping):
        source = pd.Series(source)
    table = read_table(source, intake, "lengths")
    labels = table.index if _is_labelled(source, ids) else None
    if labels is None and table.names and (table.index is None or not table.holds_numbers(0)):
        labels = table.labels(0)
    values = table.numbers(_length_columns(table, counts, labels is not table.index))
    if labels is None:
        if len(values) != len(ids):
            raise InputError(f"There are {len(values):,} lengths for {len(ids):,} features.")
        return values
    return values if labels.equals(ids) else _by_id(values, labels, ids, table.name)


def _length_columns(table: Table, counts: Counts, may_hold_ids: bool) -> list[int]:
    """One column for all the samples, or one for each."""
    samples = list(counts.samples.index)
    if set(samples) <= set(table.names):
        return [table.names.index(x) for x in samples]
    every = range(may_hold_ids and not table.is_frame, len(table.names))
    numeric = [j for j in every if table.holds_numbers(j)]
    if len(named := [j for j in numeric if "length" in letters(table.names[j])] or numeric) == 1:
        return named
    if table.names == list(map(str, range(len(samples)))):  # an array
        return numeric
    raise InputError(
        f"{table.name} needs one column of lengths, or one for each of {listing(samples)}. "
        f"It has {listing(table.names)}."
    )


def _by_id(values: Floats, labels: pd.Index[Any], ids: pd.Index[Any], name: str) -> Floats:
    rows = pd.DataFrame(values).assign(id=as_text(labels)).drop_duplicates()
    if len(twice := rows["id"][rows["id"].duplicated()]):
        raise InputError(f"{name} gives several lengths for {listing(twice)}. Keep one each.")
    found = pd.Index(rows["id"]).get_indexer(pd.Index(as_text(ids)))
    if (found < 0).any():
        raise InputError(f"{name} has no length for {listing(ids[found < 0])}. Add them.")
    return np.asarray(values[rows.index[found]])
