"""Any table, from a file or a DataFrame, before its columns are given a meaning."""

import io
import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pybayseq.arrays import Bools, Floats
from pybayseq.errors import InputError
from pybayseq.io import delimited
from pybayseq.io.intake import Intake, unreadable
from pybayseq.io.names import find_name
from pybayseq.io.numbers import BLANK, decimal_mark, holds_numbers, to_numbers
from pybayseq.io.reading import DECIMAL_MARKS
from pybayseq.io.workbook import WORKBOOKS, worksheet_text

_COLUMNS_AT_ONCE = 32  # turned into rows together, so that each cache line is written once


@dataclass(frozen=True, eq=False)
class Table:
    """Columns are taken by position, as their names may be blank or repeat."""

    name: str
    names: list[str]
    cells: Any
    """An Arrow table of text from a file, or a DataFrame with types of its own."""
    has_header: bool = True
    separator: str = ""
    decimal: str | None = None

    def __len__(self) -> int:
        return len(self.cells)

    @property
    def is_frame(self) -> bool:
        return isinstance(self.cells, pd.DataFrame)

    @property
    def index(self) -> pd.Index[Any] | None:
        """A DataFrame's row labels."""
        return self.cells.index if self.is_frame else None

    def find(self, name: str) -> int:
        """The position of a column that the user named."""
        return find_name(name, self.names, f"{self.name} has no column")

    def text(self, column: int) -> pa.ChunkedArray:
        """A column as text without outer spaces, empty where it has no value."""
        return pc.utf8_trim_whitespace(self._raw(column))

    def labels(self, column: int) -> pd.Index[Any]:
        """A column as ids: a file's are text, and a DataFrame's keep their type."""
        values = self.cells.iloc[:, column] if self.is_frame else self.text(column).to_pandas()
        return pd.Index(pd.Series(values)).rename(self.names[column] or None)

    def annotation(self, column: int) -> Any:
        """A column as given. A file's becomes numbers only if that changes no spelling."""
        if self.is_frame:
            return self.cells.iloc[:, column].array
        text = self.text(column)
        for kind in (pa.int64(), pa.float64()) if len(text) and holds_numbers(text) else ():
            try:
                numbers = text.cast(kind)
            except pa.ArrowInvalid:
                continue
            if numbers.cast(pa.string()).equals(text):
                return numbers.to_numpy()
        return text.to_pandas().array

    def holds_numbers(self, column: int) -> bool:
        return self._typed[column] or holds_numbers(self._raw(column))

    def is_blank(self, column: int) -> Any:
        """Which cells of a column hold no value."""
        return np.asarray(pc.is_in(self.text(column), pa.array(BLANK)))

    def numbers(self, columns: Sequence[int]) -> Floats:
        """Rows x columns, with NaN for each cell that is no number."""
        if all(self._typed[j] for j in columns) and self.is_frame:
            every = list(columns) == list(range(len(self.names)))
            part = self.cells if every else self.cells.iloc[:, list(columns)]
            plain = all(isinstance(kind, np.dtype) for kind in part.dtypes)
            values = part.to_numpy() if plain else part.to_numpy(float, na_value=np.nan)
            return np.ascontiguousarray(values, float)
        text = [self._raw(j) for j in columns]
        untyped = [x for x, j in zip(text, columns, strict=True) if not self._typed[j]]
        decimal = self.decimal or decimal_mark(untyped, self.separator, self.name)
        marks = ["." if self._typed[j] else decimal for j in columns]
        values = np.empty((len(self), len(columns)))
        for start in range(0, len(columns), _COLUMNS_AT_ONCE):
            block = slice(start, start + _COLUMNS_AT_ONCE)
            numbers = map(to_numbers, text[block], marks[block], strict=True)
            values[:, block] = np.array(list(numbers)).T
        return values

    def take_rows(self, keep: Any) -> Table:
        """The rows that a mask picks."""
        return replace(self, cells=self.cells[keep] if self.is_frame else self.cells.filter(keep))

    @cached_property
    def _typed(self) -> list[bool]:
        if self.is_frame:
            return [kind.kind in "iuf" for kind in self.cells.dtypes]
        return [False] * len(self.names)

    def _raw(self, column: int) -> pa.ChunkedArray:
        if not self.is_frame:
            return self.cells.column(column)
        return pa.chunked_array([as_text(self.cells.iloc[:, column])], pa.string())


def complete(
    table: Table,
    columns: Sequence[int],
    values: Floats,
    ids: pd.Index[Any],
    intake: Intake,
    *,
    rows: Bools | None = None,
    zero: bool = False,
) -> Floats:
    """These columns' values, with zero for a blank if that is allowed. Other gaps are refused."""
    if not values.size or not np.isnan(values.min()):
        return values
    missing = np.isnan(values) & (True if rows is None else rows[:, None])
    for k in np.flatnonzero(missing.any(axis=0)).tolist():
        blank = table.is_blank(columns[k])
        if (bad := missing[:, k] & ~(blank & (zero or intake.reading.missing_as_zero))).any():
            row = int(bad.argmax())
            fault = (
                "is missing. Fill it in, or set missing_as_zero (--missing-as-zero) if it is zero"
                if blank[row]
                else f"is {table.text(columns[k])[row].as_py()[:40]!r}, not a number. Correct it"
            )
            raise InputError(
                f"{table.name}: the value for {str(ids[row])!r} (row {row + 1:,}) in column "
                f"{table.names[columns[k]]!r} {fault}."
            )
    if missing.any():
        intake.note(f"Counted {missing.sum():,} empty cells as zero.")
    return np.where(missing, 0, values)


def as_text(values: pd.Series[Any] | pd.Index[Any]) -> list[str]:
    """Each value as text, and a missing one as empty."""
    pairs = zip(values.tolist(), np.asarray(pd.isna(values)).tolist(), strict=True)
    return ["" if missing else str(value) for value, missing in pairs]


def is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def as_path(source: str | os.PathLike[str]) -> Path:
    """The path, with ~ expanded. `Path.expanduser` would raise on a name such as ~$book.xlsx."""
    return Path(os.path.expanduser(source))  # noqa: PTH111


def read_table(
    source: Any, intake: Intake, role: str, *, hint: str = "", samples: Collection[str] = ()
) -> Table:
    """`role` names a DataFrame in messages. `hint` matches the title of a likely worksheet."""
    decimal = DECIMAL_MARKS.get(intake.reading.decimal or "")
    if not is_path(source):
        return _from_frame(source, role, decimal)
    path, title = as_path(source), None
    book, _, after = str(path).partition("#")
    if after and Path(book).suffix.lower() in WORKBOOKS and not path.exists():
        path, title = Path(book), after
    content, name = intake.read_bytes(path), str(path)
    if path.suffix.lower() in (".parquet", ".pq"):
        with unreadable(path, "Parquet", Exception):
            return _from_frame(pd.read_parquet(io.BytesIO(content)), name, decimal)
    if path.suffix.lower() in WORKBOOKS:
        title, content = worksheet_text(content, name, title, hint)
        if title:
            intake.note(f"Read worksheet {title!r} of {path.name}.")
    else:
        content = delimited.decode(content, path)
    layout, cells = delimited.parse(content, name, samples)
    names = [*(layout.header or ()), *[""] * cells.num_columns][: cells.num_columns]
    table = Table(name, names, cells, layout.header is not None, layout.separator, decimal)
    used = [j for j, x in enumerate(names) if x or not j or not table.is_blank(j).all()]
    return replace(table, names=[names[j] for j in used], cells=cells.select(used))


def _from_frame(source: Any, name: str, decimal: str | None) -> Table:
    if pd.api.types.is_file_like(source):
        raise InputError(f"{name} must be a path or a DataFrame, not an open file.")
    if hasattr(source, "to_pandas"):  # Arrow, Polars
        source = source.to_pandas()
    try:
        frame = source if isinstance(source, pd.DataFrame) else pd.DataFrame(source)
    except (ValueError, TypeError) as error:
        raise InputError(
            f"{name} must be a path or a DataFrame, not this {type(source).__name__}."
        ) from error
    if frame.columns.nlevels > 1:
        raise InputError(f"{name} has several levels of column names. Keep one.")
    if frame.index.nlevels > 1:
        frame = frame.reset_index(list(range(1, frame.index.nlevels)), allow_duplicates=True)
    return Table(name, [str(x) for x in frame.columns], frame, decimal=decimal)


def storable(features: pd.DataFrame) -> pd.DataFrame:
    """The annotations in a form that is saved exactly: a column of objects is text, or NaN."""

    def uniform(values: pd.Series[Any] | pd.Index[Any]) -> Any:
        return np.where(pd.isna(values), np.nan, np.array(as_text(values), object))

    if _is_mixed(features.index):
        features = features.set_axis(pd.Index(uniform(features.index), name=features.index.name))
    features = features.rename(columns=str) if len(features.columns) else features
    mixed = {str(name): uniform(x) for name, x in features.items() if _is_mixed(x)}
    return features.assign(**mixed) if mixed else features


def _is_mixed(values: pd.Series[Any] | pd.Index[Any]) -> bool:
    return values.dtype == object and pd.api.types.infer_dtype(values, skipna=False) != "string"
