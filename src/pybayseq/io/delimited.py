"""Split a text file into columns of text."""

import csv
import io
import json
from collections.abc import Collection, Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from pybayseq.errors import InputError
from pybayseq.io.intake import unreadable
from pybayseq.io.layout import COMMENT, Layout, find_layout
from pybayseq.io.limits import MOST_BYTES, MOST_COLUMNS, MOST_FEATURES, check_limit, check_shape

COMPRESSIONS = {".gz": "gzip", ".bgz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
_PIECE = 2**22
_LINES_INSPECTED = 60
_MOST_ANNOTATIONS = 100
_MOST_COMMENTS = 10_000


def decode(content: bytes, path: Path) -> bytes:
    """The file as UTF-8 with plain line ends. It may be compressed, or have a byte-order mark."""
    pieces, size, lines = [], 0, 0
    with unreadable(path, "a table", OSError, pa.ArrowException):
        stream = pa.input_stream(pa.py_buffer(content), COMPRESSIONS.get(path.suffix.lower()))
        binary = io.BufferedReader(stream)
        text = io.TextIOWrapper(binary, json.detect_encoding(binary.peek(4)[:4]))
        try:
            while piece := text.read(_PIECE).encode():
                pieces.append(piece)
                size, lines = size + len(piece), lines + piece.count(b"\n")
                check_limit(path, size, MOST_BYTES, "bytes", "Analyse part of it.")
                most = lines - _MOST_COMMENTS
                check_limit(path, most, MOST_FEATURES, "rows", "Leave out the rarest features.")
        except UnicodeDecodeError as error:
            near = error.object[max(0, error.start - 15) : error.end + 10]
            raise InputError(
                f"{path} is not text in the UTF-8 encoding (near {near!r}). Save it as UTF-8 "
                "(in Excel: CSV UTF-8, or .xlsx). Unpack an archive, unless it is a .gz, .bz2 or "
                ".zst file with that ending."
            ) from error
    return b"".join(pieces)


def parse(text: bytes, name: str, samples: Collection[str] = ()) -> tuple[Layout, pa.Table]:
    """The layout, and every cell below the header as text. Blank rows are left out."""
    with unreadable(name, "a table", csv.Error, pa.ArrowInvalid):
        head = list(_head(text, name))
        layout = find_layout(head, samples)
        if not layout.width:
            raise InputError(f"{name} is empty, or holds only comments.")
        if not samples:  # only a sheet could pick from more columns, or show them to be features
            check_shape(name, 0, layout.width - _MOST_ANNOTATIONS)
        body = text[sum(len(line.encode()) for line in head[: layout.start]) :]
        width = max(layout.width, len(layout.header or ()))
        padded = any(f'{layout.separator} "' in line for line in head)
        if layout.separator == " ":
            padded = body.startswith(b" ") or any(x in body for x in (b"  ", b" \n", b"\n "))
        cells = None if padded else _read_regular(body, layout.separator, width)
        if cells is None:
            cells = _read(_regularized(body, layout, width, name), "\t", width, None)
    return layout, _without_blank_rows(cells)


def _head(text: bytes, name: str) -> Iterator[str]:
    wanted = _LINES_INSPECTED
    for _, raw in zip(range(_MOST_COMMENTS), io.BytesIO(text), strict=False):
        fields = max(map(raw.count, b"\t,"))
        check_limit(name, fields, MOST_COLUMNS, "columns", "Put the features in rows.")
        yield (line := raw.decode())
        wanted -= bool(line.strip()) and not COMMENT.match(line)
        if not wanted:
            return


def _read_regular(body: bytes, separator: str, width: int) -> pa.Table | None:
    """The fast way, for a file with one row of `width` fields on each line."""
    skipped: list[str] = []
    try:
        cells = _read(body, separator, width, skipped)
    except pa.ArrowInvalid:
        return None
    if b'"' in body and len(cells) + len(skipped) < body.count(b"\n") + (body[-1:] != b"\n"):
        return None
    return cells


def _read(body: bytes, separator: str, width: int, skipped: list[str] | None) -> pa.Table:
    def irregular(row: arrow_csv.InvalidRow) -> str:
        if skipped is None or (row.text.strip() and not COMMENT.match(row.text)):
            return "error"
        skipped.append(row.text)
        return "skip"

    names = list(map(str, range(width)))
    return arrow_csv.read_csv(
        pa.py_buffer(body or b"\n"),
        # Blocks of many rows keep the cost of each column's chunks small.
        arrow_csv.ReadOptions(
            column_names=names, use_threads=False, block_size=min(_PIECE + 8192 * width, 2**30)
        ),
        arrow_csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=skipped is None,
            ignore_empty_lines=False,
            invalid_row_handler=irregular,
        ),
        arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
    )


def _regularized(body: bytes, layout: Layout, width: int, name: str) -> bytes:
    """The rows, separated by tabs and all of one width."""
    lines = (raw.decode() for raw in io.BytesIO(body))
    if layout.separator == " ":
        lines = (line.strip() + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=layout.separator, skipinitialspace=True)
    writer = csv.writer(out := io.StringIO(), delimiter="\t", lineterminator="\n")
    line = layout.start + 1
    for row in reader:
        place, line = f"Line {line:,} of {name}", layout.start + reader.line_num + 1
        if not row or (len(row) != width and COMMENT.match(row[0])):
            continue
        if any("\n" in x and x.count(layout.separator) >= max(1, width - 1) for x in row):
            raise InputError(f'{place} opens a quotation mark (") that it does not close.')
        if any(map(str.strip, row[width:])):
            raise InputError(
                f"{place} has {len(row)} fields where the others have {width}. Remove the extra "
                f"ones, or put quotes around text that holds {layout.separator!r}."
            )
        writer.writerow(row[:width] + [""] * (width - len(row)))
    return out.getvalue().encode()


def _without_blank_rows(cells: pa.Table) -> pa.Table:
    blank = pa.scalar(True)
    for column in cells.itercolumns():
        blank = pc.and_(blank, pc.equal(pc.utf8_trim_whitespace(column), ""))
        if not pc.any(blank).as_py():
            return cells
    return cells.filter(pc.invert(blank))
