"""The sample sheet: read it, select from it, and join it to the samples by name."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pybayseq.arrays import Bools
from pybayseq.errors import InputError, UsageError, listing
from pybayseq.io.intake import Intake
from pybayseq.io.names import (
    Match,
    find_name,
    is_id_heading,
    letters,
    match_names,
    refuse_near_misses,
)
from pybayseq.io.table import as_path, as_text, is_path, read_table

_UNNAMED = "(row names)"
_PER_RUN = re.compile(r"fastq\d?|fq\d|r[12]|lane|run(accession)?|unit(name)?")


@dataclass(frozen=True, eq=False)
class Sheet:
    name: str
    columns: dict[str, list[str]]
    """All text. The likeliest to hold the sample names comes first."""
    folder: Path = Path()
    """What the paths in it are relative to."""

    def find(self, column: str) -> str:
        """A column that the user named, as the sheet spells it."""
        names = list(self.columns)
        return names[find_name(column, names, f"{self.name} has no column")]

    def is_unique(self, column: str) -> bool:
        return len(set(self.columns[column])) == len(self.columns[column])

    def take(self, rows: Sequence[int]) -> Sheet:
        return replace(self, columns={k: [x[i] for i in rows] for k, x in self.columns.items()})

    def frame(self, key: str) -> pd.DataFrame:
        """The other columns, indexed by this one."""
        others = {k: x for k, x in self.columns.items() if k not in (key, _UNNAMED)}
        return pd.DataFrame(others, index=self.columns[key])


def read_sheet(source: Any, intake: Intake) -> Sheet:
    if isinstance(source, dict) and not any(map(pd.api.types.is_list_like, source.values())):
        source = pd.Series(source)
    if isinstance(source, pd.Series):
        source = source.to_frame("group" if source.name is None else source.name)
    table = read_table(source, intake, "The sheet", hint="sample|meta|design|pheno|coldata")
    if not table.has_header or not len(table):
        raise InputError(
            f"{table.name} needs a header, such as `sample` and `group`, and then a row for each "
            "sample."
        )
    named = [(x.strip(), table.text(j).to_pylist()) for j, x in enumerate(table.names)]
    if table.index is not None:
        label = "" if table.index.name in (None, *table.names) else str(table.index.name)
        named.insert(0, (label, [x.strip() for x in as_text(table.index)]))
    columns: dict[str, list[str]] = {}
    for j, (name, values) in enumerate(named):
        if columns.setdefault(name or (f"column_{j + 1}" if j else _UNNAMED), values) != values:
            raise InputError(f"{table.name} has two columns named {name!r}. Rename one.")
    if all(map(str.isdigit, columns.get(_UNNAMED, "-"))):  # row numbers are the last resort
        columns[_UNNAMED] = columns.pop(_UNNAMED)
    return Sheet(table.name, columns, as_path(source).parent if is_path(source) else Path())


def select(sheet: Sheet, intake: Intake) -> Sheet:
    """The rows that `where` picks."""
    if not intake.reading.where:
        return sheet
    keep = meets_conditions(pd.DataFrame(sheet.columns), intake, "rows of the sheet")
    return sheet.take(np.flatnonzero(keep).tolist())


def meets_conditions(frame: pd.DataFrame, intake: Intake, rows: str) -> Bools:
    """Which rows of a frame of text `where` picks: any value of a column, and every column."""
    wanted: dict[tuple[str, bool], list[str]] = defaultdict(list)
    names, last = list(frame.columns), None
    for item in intake.reading.where or ():
        column, equals, value = item.partition("=")
        if equals:
            column, negated = column.removesuffix("!"), column.endswith("!")
            last = names[find_name(column.strip(), names, "The sheet has no column")], negated
        if last is None:
            raise UsageError(f"where needs COLUMN=VALUE or COLUMN!=VALUE, not {item!r}.")
        wanted[last].append((value if equals else item).strip())
    keep = np.ones(len(frame), dtype=bool)
    for (column, negated), values in wanted.items():
        present = list(frame[column].unique())
        if not intake.reading.exact_labels:
            refuse_near_misses(present, f"Column {column!r}")
        if absent := set(values).difference(present):
            raise InputError(
                f"Column {column!r} has no value {listing(absent)}. It has {listing(present, 20)}."
            )
        keep &= frame[column].isin(values).to_numpy() != negated
    if wanted:
        conditions = listing(intake.reading.where or ())
        if not keep.any():
            raise InputError(f"None of the {rows} meets all of {conditions}.")
        intake.note(f"Kept the {keep.sum():,} of {len(keep):,} {rows} with {conditions}.")
    return keep


def best_match(
    sheet: Sheet, targets: Sequence[str], column: str | None, *, files: bool = False
) -> tuple[str, Match]:
    """The sheet's column that names the most targets, most closely; or the one that is stated."""
    found: dict[str, Match] = {}
    for key in [sheet.find(column)] if column else sheet.columns:
        names = list(dict.fromkeys(sheet.columns[key]))
        if key == _UNNAMED and any(x.positions and sheet.is_unique(k) for k, x in found.items()):
            break  # row numbers must not hide a mistake in the real names
        found[key] = match = match_names(names, targets, files=files)
        if len(match.positions) == len(sheet.columns[key]) and not match.effort:
            break
    key = max(found, key=lambda x: (len(found[x].positions), -found[x].effort))
    if not found[key].positions:
        key = next((x for x in found if found[x].rivals or is_id_heading(x)), key)
    return key, found[key]


def name_column(intake: Intake) -> str | None:
    """The sheet's column of names, if the user stated one."""
    names = intake.reading.sample_column or []
    if len(names) > 1:
        raise UsageError("sample_column takes several columns only for single cells.")
    return names[0] if names else None


def join(
    sheet: Sheet, key: str, match: Match, targets: Sequence[str], place: str, intake: Intake
) -> tuple[list[int], pd.DataFrame]:
    """The positions of the targets that the sheet lists, in their order, and a row for each."""
    place = re.sub("^The ", "the ", place)
    if match.rivals:
        name, rivals = next(iter(match.rivals.items()))
        raise InputError(
            f"Sample {name!r} of the sheet could be any of {listing(targets[i] for i in rivals)} "
            f"in {place}. Give each its own name, and use that in the sheet."
        )
    if absent := [x for x in dict.fromkeys(sheet.columns[key]) if x and x not in match.positions]:
        taken = set(match.positions.values())
        spare = [x for i, x in enumerate(targets) if x and i not in taken]
        near = get_close_matches(absent[0], spare[:1000], 1)
        raise InputError(
            f"These samples of the sheet (column {key!r}) are not in {place}: {listing(absent)}. "
            + (f"Its samples that the sheet lacks: {listing(spare)}. " if spare else "")
            + (f"Is {absent[0]!r} meant to be {near[0]!r}? " if near else "")
            + "Make the names agree, or leave those rows out (--where)."
        )
    sheet = one_row_each(sheet, key)
    names = sheet.columns[key]
    if key not in (next(iter(sheet.columns)), *(intake.reading.sample_column or ())):
        intake.note(f"The sheet's column {key!r} names the samples.")
    if respelled := [x for x in names if targets[match.positions[x]] != x]:
        intake.note(
            f"Matched {len(respelled)} of the sheet's names to other spellings, such as "
            f"{respelled[0]!r} to {targets[match.positions[respelled[0]]]!r}."
        )
    order = sorted(range(len(names)), key=lambda i: match.positions[names[i]])
    return [match.positions[names[i]] for i in order], sheet.take(order).frame(key)


def note_left_out(names: Sequence[str], intake: Intake) -> None:
    if names:
        intake.note(f"Left out {len(names):,} that the sheet does not select: {listing(names)}.")


def one_row_each(sheet: Sheet, key: str) -> Sheet:
    """A sample may have several rows only if they differ in nothing but the sequencing run."""
    first: dict[str, int] = {}
    for row, name in enumerate(sheet.columns[key]):
        if not name:
            cells = listing(x[row] for k, x in sheet.columns.items() if x[row] and k != _UNNAMED)
            raise InputError(f"In {sheet.name}, the row with {cells} has no name under {key!r}.")
        if (other := first.setdefault(name, row)) != row:
            for column, x in sheet.columns.items():
                per_run = column == _UNNAMED or _PER_RUN.fullmatch(letters(column))
                if x[row] != x[other] and not per_run:
                    raise InputError(
                        f"{sheet.name} lists sample {name!r} twice, with {x[other]!r} and "
                        f"{x[row]!r} under {column!r}. Keep one row for each sample."
                    )
    return sheet.take(list(first.values()))
