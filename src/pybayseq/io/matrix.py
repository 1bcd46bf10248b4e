"""Read counts from a table that has features in rows, or samples in rows."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pybayseq.arrays import Floats
from pybayseq.errors import InputError, listing
from pybayseq.io.columns import find_ids, is_sample
from pybayseq.io.intake import Intake
from pybayseq.io.limits import check_shape
from pybayseq.io.names import letters, stem
from pybayseq.io.sheet import Sheet, best_match, join, name_column, note_left_out
from pybayseq.io.table import Table, as_text, complete
from pybayseq.model.counts import Counts

_HTSEQ = ("no_feature", "ambiguous", "too_low_aQual", "not_aligned", "alignment_not_unique")
STAR_SUMMARY = ("N_unmapped", "N_multimapping", "N_noFeature", "N_ambiguous")


def read_matrix(table: Table, sheet: Sheet | None, intake: Intake) -> Counts:
    """The counts of the samples that the sheet lists or, without one, of all."""
    if not len(table):
        raise InputError(f"{table.name} has no rows of counts.")
    stated = {table.find(name) for name in intake.reading.annotations or ()}
    with suppress(InputError):  # it may be a file instead
        stated.update(table.find(x) for x in [intake.options.lengths] if x not in (None, "none"))
    if not table.has_header:
        table = _with_names(table, intake)
    if sheet is None:
        return _assemble(table, None, stated, intake)
    key, match = best_match(sheet, table.names, name_column(intake))
    if len(match.positions) < 2 and (turned := _samples_in_rows(table, sheet, intake)):
        return turned
    targets = table.names
    if len(match.positions) < len(set(sheet.columns[key])):  # list only samples in the message
        named = set(match.positions.values())
        targets = [x if j in named or is_sample(table, j) else "" for j, x in enumerate(targets)]
        if not any(targets):
            raise _no_counts(table)
    columns, samples = join(sheet, key, match, targets, table.name, intake)
    return replace(_assemble(table, columns, stated, intake), samples=samples)


def summary_rows(ids: pd.Index[Any]) -> Any:
    """Which rows are the tallies of htseq-count or STAR. Old htseq-count gave them plain names."""
    if pd.api.types.is_numeric_dtype(ids):
        return np.zeros(len(ids), dtype=bool)
    found = ids.isin([*_HTSEQ, *(f"__{x}" for x in _HTSEQ), *STAR_SUMMARY])
    return found & (set(ids[found]) != {"ambiguous"})


def _assemble(table: Table, chosen: list[int] | None, stated: set[int], intake: Intake) -> Counts:
    id_column, ids = find_ids(table, chosen or (), intake)
    others = [j for j, name in enumerate(table.names) if j != id_column and (j or name)]
    listed = set(chosen or ())
    numeric = [j for j in others if j in listed or (j not in stated and is_sample(table, j))]
    names = {table.names[j] for j in numeric}
    copies = {j for j in numeric if _is_normalized_copy(table.names[j], names)} - listed
    if copies:
        intake.note(f"Left out the normalised columns {listing(table.names[j] for j in copies)}.")
    columns = [j for j in numeric if j not in copies and (chosen is None or j in listed)]
    note_left_out([table.names[j] for j in sorted(set(numeric) - copies - set(columns))], intake)
    samples = pd.Index([table.names[j] for j in columns])
    _check_samples(table, samples)

    values = table.numbers(columns)
    described = sorted(set(others).difference(numeric))
    keep = ~summary_rows(ids)
    keep[-1] &= not _is_total(str(ids[-1]), values)
    zero = _totals_count_blanks(table, numeric, copies)
    values = complete(table, columns, values, ids, intake, rows=keep, zero=zero)
    features = _features(table, described, ids)
    if not keep.all():
        intake.note(f"Left out the summary rows {listing(ids[~keep])}, which are not features.")
        values, features = values[keep], features[keep]
    return Counts(values, features, pd.DataFrame(index=samples))


def _with_names(table: Table, intake: Intake) -> Table:
    """Name the columns of a file with no header. htseq-count's tallies have no attributes."""
    tallies = summary_rows(table.labels(0))
    counted = [
        j
        for j in range(1, len(table.names))
        if table.holds_numbers(j) and not (tallies.any() and table.is_blank(j)[tallies].all())
    ]
    names = ["id", *(f"description {j}" for j in range(1, len(table.names)))]
    for number, j in enumerate(counted, 1):
        names[j] = stem(table.name) + f"_{number}" * (len(counted) > 1)
    if len(counted) > 1:
        intake.note(f"{table.name} has no header, so its samples are numbered in column order.")
    return replace(table, names=names)


def _is_normalized_copy(name: str, names: set[str]) -> bool:
    raw = re.sub(r"(?i)[ ._-](norm(ali[sz]ed)?|[ct]pm|[fr]pkm)$", "", name)
    return raw != name and raw in names


def _no_counts(table: Table) -> InputError:
    return InputError(
        f"{table.name} has no column of counts; its columns are {listing(table.names)}. Give a "
        "table with feature ids and a column for each sample."
    )


def _check_samples(table: Table, samples: pd.Index[str]) -> None:
    if samples.empty:
        raise _no_counts(table)
    check_shape(table.name, len(table), len(samples))
    if repeated := [name for name, times in Counter(samples).items() if times > 1]:
        raise InputError(
            f"{table.name} has several columns named {listing(repeated)}. Give each sample its "
            "own name, or add up columns that are one sample."
        )


def _features(table: Table, columns: Sequence[int], ids: pd.Index[Any]) -> pd.DataFrame:
    annotations: dict[str, Any] = {}
    for j in columns:
        name = table.names[j] or f"column_{j + 1}"
        annotations[f"{name}_{j + 1}" if name in annotations else name] = table.annotation(j)
    return pd.DataFrame(annotations, index=ids)


def _is_total(label: str, values: Floats) -> bool:
    """Whether the last row is the sum that a spreadsheet's user put under the others."""
    named = re.fullmatch(r"|(grand|col|column)?(total|sum)s?(reads|counts)?", letters(label))
    if not named or len(values) < 3:
        return False
    return bool(np.allclose(values[-1], np.nansum(values[:-1], axis=0), rtol=1e-4))


def _totals_count_blanks(table: Table, numeric: list[int], copies: set[int]) -> bool:
    """Whether this is smallrnaseq's table, in which a read that was never seen is left blank."""
    if not (copies and "total_reads" in table.names):
        return False
    values = table.numbers([table.find("total_reads"), *(j for j in numeric if j not in copies)])
    return bool(np.allclose(values[:, 0], np.nansum(values[:, 1:], axis=1)))


def _samples_in_rows(table: Table, sheet: Sheet, intake: Intake) -> Counts | None:
    """The table turned, if the sheet's names are those of its rows."""
    if len(table) > 10 * len(table.names) + 1000 or len(table.names) < 2:
        return None
    id_column, ids = find_ids(table, (), intake)
    names = as_text(ids)
    key, match = best_match(sheet, names, name_column(intake))
    if len(match.positions) < 2 or (match.effort and len(match.positions) < len(names) / 2):
        return None
    rows, samples = join(sheet, key, match, names, table.name, intake)
    keep = np.isin(np.arange(len(table)), rows)
    note_left_out([name for name, kept in zip(names, keep, strict=True) if not kept], intake)
    intake.note("The sheet names the table's rows, so those are the samples.")
    described = {id_column, *map(table.find, intake.reading.annotations or ())}
    columns = [
        j
        for j, name in enumerate(table.names)
        if j not in described and name not in sheet.columns and table.holds_numbers(j)
    ]
    check_shape(table.name, len(columns), len(rows))
    table = table.take_rows(keep)
    values = complete(table, columns, table.numbers(columns), ids[keep], intake)
    features = pd.DataFrame(index=pd.Index([table.names[j] for j in columns]))
    return Counts(np.ascontiguousarray(values.T), features, samples)
