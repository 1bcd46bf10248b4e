"""Find the separator and the header in the first lines of a table."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from pybayseq.io.names import is_id_heading
from pybayseq.io.numbers import looks_numeric

COMMENT = re.compile(r'\s*"?#|```|sep=.\s*$')
_COLUMNS_INSPECTED = 50
Row = list[str]


@dataclass(frozen=True)
class Layout:
    separator: str
    header: Row | None
    start: int
    """The number of lines above the data."""
    width: int
    """The usual number of fields in a line of data."""


def split(lines: Sequence[str], separator: str) -> list[tuple[int, Row]]:
    """Each row that is not blank, with the number of lines up to its end."""
    if separator == " ":
        lines = [line.strip() + "\n" for line in lines]
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows = ((reader.line_num, [cell.strip() for cell in row]) for row in reader)
    return [(end, row) for end, row in rows if any(row)]


def find_layout(lines: Sequence[str], samples: Collection[str] = ()) -> Layout:
    """`samples` are names that mark a row as the header even though they are numbers."""
    plain = ["\n" if COMMENT.match(line) else line for line in lines]
    separator = _separator([line for line in plain if line.strip()])
    if not (found := split(plain, separator)):
        return Layout(separator, None, len(lines), 0)
    rows = [row for _, row in found]
    width = _usual([len(row) for row in rows])
    at, is_header = _first_row(rows, width, samples)
    start = found[at - 1][0] if at else 0
    while not plain[start].strip():
        start += 1
    if start and COMMENT.match(lines[start - 1]):  # such as "#gene  s1  s2"
        above = split([lines[start - 1].replace("#", "", 1)], separator)
        names = above[0][1] if above else []
        headed = any(map(is_id_heading, names[:1])) and not any(map(is_id_heading, rows[at]))
        outranks = not is_header or (headed and bool(rows[at][0]))
        if len(names) == width and sum(map(bool, names)) > max(1, width - 2) and outranks:
            return Layout(separator, names, start, width)
    if not is_header:
        return Layout(separator, None, start, width)
    if not any(len(row) > len(rows[at]) for row in rows[at:]):
        width = len(rows[at])
    return Layout(separator, _aligned(rows[at], rows[at + 1 :], width), found[at][0], width)


def _usual(numbers: Sequence[int]) -> int:
    """The commonest of the later values, where titles are rare; the larger in a tie."""
    return max(Counter(numbers[len(numbers) // 3 :]).items(), key=lambda x: x[::-1])[0]


def _separator(lines: Sequence[str]) -> str:
    """Tabs are never there by chance. Of the rest, the one that splits most lines alike."""
    later = [re.sub('"[^"]*"', "", line) for line in lines[len(lines) // 2 :]]
    if 2 * sum("\t" in line for line in later) >= len(later):
        return "\t"

    def regularity(separator: str) -> float:
        try:
            widths = [len(row) for _, row in split(lines, separator)]
        except csv.Error:
            return 0
        if not widths or (usual := _usual(widths)) == 1:
            return 0
        alike = widths.count(usual) + (widths[0] == usual - 1 > 1)
        return alike / len(widths) - (separator == " ") * 0.01

    return max("\t;, ", key=regularity)


def _first_row(rows: list[Row], width: int, samples: Collection[str]) -> tuple[int, bool]:
    """The position of the header, or else of the first row of data; and which it is."""
    filled = [sum(map(bool, row)) for row in rows]
    usual = _usual(filled)
    wide = [
        i
        for i, row in enumerate(rows)
        if filled[i] > usual / 2 or filled[i] == usual - 1 or (len(row) == width and row[-1])
    ]
    above: list[int] = []
    for i in wide:
        row = rows[i]
        full = len(row) >= width and filled[i] >= usual
        if full and is_id_heading(row[0]) and len(set(row)) >= filled[i]:
            return i, True
        if filled[i] > 1 and sum(cell in samples for cell in row[1:]) >= max(2, len(samples)):
            return i, True
        if _is_data(rows, i):
            if not above:
                numbered = len(row) > 3 and row[1:] == list(map(str, range(1, len(row))))
                return i, numbered or not row[0] or len(row) == width - 1 or is_id_heading(row[0])
            break
        above.append(i)
    for i in above[:-1]:
        first, *rest = rows[i]
        names = ([first, *rest] if first else rest)[: filled[i]]
        is_title = filled[i] == 1 and first and (rest or " " in first)
        if len(set(names) - {""}) == filled[i] and not is_title:  # nor a row of group names
            return i, True
    return above[-1] if len(above) < len(wide) else above[0], True


def _is_data(rows: list[Row], at: int) -> bool:
    """Whether a row is like those below: numbers over numbers, or labels that recur."""
    row, below = rows[at], rows[at + 1 :][:20]
    alike = not below and any(map(looks_numeric, row[1:]))
    for j in sorted({*range(1, len(row))[:_COLUMNS_INSPECTED], len(row) - 1} - {0}):
        column = [other[j] for other in below if j < len(other) and other[j]]
        if row[j] and 2 * sum(map(looks_numeric, column)) > len(column):
            if not looks_numeric(row[j]):
                return False
            alike = True
        alike = alike or row[j] in column
    return alike


def _aligned(header: Row, rows: list[Row], width: int) -> Row:
    """R leaves out the heading of the ids; a trailing separator adds a field but no heading."""
    last = [row[-1] for row in rows if len(row) == width]
    if len(header) == width - 1:
        has_notes = is_id_heading(header[0]) and not all(last)
        return ["", *header] if any(last) and not has_notes else header
    padded = len(header) == width and header[0] and not header[-1]  # R's, saved by a spreadsheet
    if padded and last and all(last) and not is_id_heading(header[0]):
        return ["", *header[:-1]]
    return header
