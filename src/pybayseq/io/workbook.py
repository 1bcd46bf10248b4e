"""A worksheet as tab-separated text, so that it is read like any other table."""

import csv
import io
import re
import zipfile
import zlib
from functools import reduce
from typing import Any

from pybayseq.errors import InputError, listing
from pybayseq.io.intake import unreadable
from pybayseq.io.limits import MOST_BYTES, check_limit
from pybayseq.io.names import find_name

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_SIGNATURES = (b"PK", b"\xd0\xcf")  # of a zip archive, and of the older compound file
_MOST_CELLS = 100_000_000
_ERRORS = OSError, EOFError, ValueError, OverflowError, RuntimeError, zipfile.BadZipFile, zlib.error
_DOMINANT = 3  # times the cells of any other worksheet: the rest are notes


def worksheet_text(content: bytes, name: str, title: str | None, hint: str) -> tuple[str, bytes]:
    """The title and text of the worksheet named, or else of the one that `hint` or size picks."""
    from python_calamine import CalamineError, CalamineWorkbook

    if not content.startswith(_SIGNATURES):
        raise InputError(
            f"{name} is named like a workbook but is none. If it is text, name it .txt."
        )
    with unreadable(name, "a workbook", CalamineError, *_ERRORS):
        _check_extent(content, name)
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        titles = book.sheet_names
        if title is not None:
            titles = [titles[find_name(title, titles, f"{name} has no worksheet")]]
        sheets = {x: book.get_sheet_by_name(x, load_merged_cells=False) for x in titles}
        sizes = {x: sheet.height * sheet.width for x, sheet in sheets.items()}
        tables = [x for x, sheet in sheets.items() if min(sheet.height, sheet.width) > 1]
        chosen = _choose(tables or titles[:1], sizes, hint, name)
        rows = sheets[chosen].to_python()
    out = io.StringIO()
    csv.writer(out, delimiter="\t", lineterminator="\n").writerows(map(_text, x) for x in rows)
    return chosen if len(book.sheet_names) > 1 else "", out.getvalue().encode()


def _check_extent(content: bytes, name: str) -> None:
    """A worksheet is held as a full rectangle, so one stray far cell could take all memory."""
    if not zipfile.is_zipfile(io.BytesIO(content)):
        return
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        size = sum(member.file_size for member in archive.infolist())
        check_limit(name, size, MOST_BYTES, "bytes", "Save it as text.")
        for member in (x for x in archive.namelist() if x.startswith("xl/worksheets/")):
            with archive.open(member) as file:
                corner = re.search(rb'dimension ref="\w+:([A-Z]+)(\d+)"', file.read(4096))
            if corner:
                width = reduce(lambda total, letter: 26 * total + letter - 64, corner[1], 0)
                advice = "Delete the rows and columns beyond the table, or save it as text."
                check_limit(name, width * int(corner[2]), _MOST_CELLS, "cells", advice)


def _choose(titles: list[str], sizes: dict[str, int], hint: str, name: str) -> str:
    hinted = [x for x in titles if re.search(hint, x, re.I) and not re.search("norm", x, re.I)]
    ranked = sorted(hinted or titles, key=sizes.__getitem__, reverse=True)
    if len(ranked) == 1 or (ranked and sizes[ranked[0]] >= _DOMINANT * sizes[ranked[1]]):
        return ranked[0]
    raise InputError(
        f"{name} has the worksheets {listing(titles)}. Name one after its path: {name}#TITLE."
    )


def _text(cell: Any) -> str:
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return str(cell).upper() if isinstance(cell, bool) else str(cell).replace("\r", "")
