"""Numbers as people and spreadsheets write them: either decimal mark, and grouped thousands."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pybayseq.arrays import Floats
from pybayseq.errors import InputError

BLANK = ("", "NA", "NaN", "nan", "N/A", "n/a")
_GROUPING = {".": "[,' \xa0\u202f]", ",": "[.' \xa0\u202f]"}
_CELLS_INSPECTED = 20_000
_number = re.compile("[+-]?[.,]?[0-9][0-9.,' \xa0\u202f]*([eE][+-]?[0-9]+)?")


def looks_numeric(cell: str) -> bool:
    return _number.fullmatch(cell) is not None


def holds_numbers(text: pa.ChunkedArray) -> bool:
    """Whether a column is one of numbers, though a few cells may be wrong."""
    if _cast(text.slice(0, 50)) is not None:
        return True
    cells = pc.utf8_trim_whitespace(_spread(text))
    numbers = pc.sum(pc.match_substring_regex(cells, f"^{_number.pattern}$")).as_py()
    blanks = pc.sum(pc.is_in(cells, pa.array(BLANK))).as_py()
    return bool(2 * numbers > len(cells) - blanks)


def to_numbers(text: pa.ChunkedArray, decimal: str) -> Floats:
    """The column's values, with NaN for each cell that is no number."""
    if decimal == "," and not pc.any(pc.match_substring(text, ".")).as_py():
        plain = _cast(pc.replace_substring(text, ",", "."))
    else:
        plain = _cast(text) if decimal == "." else None
    if plain is not None:
        return plain
    text, group = pc.utf8_trim_whitespace(text), _GROUPING[decimal]
    whole = rf"(\d+|[1-9]\d{{0,2}}({group}\d{{3}})+)"
    number = rf"^[+-]?({whole}([{decimal}]\d*)?|[{decimal}]\d+)([eE][+-]?\d+)?$"
    text = pc.if_else(pc.match_substring_regex(text, number), text, "nan")
    text = pc.replace_substring(pc.replace_substring_regex(text, group, ""), decimal, ".")
    return np.asarray(text.cast(pa.float64()))


def decimal_mark(columns: Sequence[pa.ChunkedArray], separator: str, name: str) -> str:
    """The decimal mark that the numbers prove. 1,234 and 1.234 alone prove nothing."""
    chosen = columns[:: 1 + len(columns) // 8]
    text = pa.chunked_array([chunk for x in chosen for chunk in _spread(x).chunks], pa.string())
    marked = _matching(text, "[.,]")
    if not len(marked := _matching(pc.utf8_trim_whitespace(marked), f"^{_number.pattern}$")):
        return "."
    doubtful = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"
    clear = marked.filter(pc.invert(pc.match_substring_regex(marked, doubtful)))
    if len(clear):
        commas = _matching(clear, r"^[^,]*,[^.,]*$|\.\d{3}\.\d{3}$")
        return "," if 2 * len(commas) > len(clear) else "."
    example = marked[0].as_py()
    mark, other = ",." if "," in example else ".,"
    if len(_matching(text, r"^\d{4,}$")):  # thousands are not grouped
        return mark
    # A writer of decimals pads every number with zeros or none; so 1,230 beside 7 is a thousand.
    has_whole = len(_matching(text, r"^\d+$")) > 0
    grouped = has_whole and len(_matching(marked, "0$")) > 0
    if mark == "," and (grouped or separator == ","):
        return other
    if mark == "." and not grouped and not (has_whole and separator == ";"):
        return mark
    raise InputError(
        f"In {name}, a number such as {example} could be whole or have three decimals. "
        "Set decimal (--decimal) to point or comma."
    )


def _cast(text: pa.ChunkedArray) -> Floats | None:
    try:
        return np.asarray(text.cast(pa.float64()))
    except pa.ArrowInvalid:
        return None


def _spread(text: pa.ChunkedArray) -> pa.ChunkedArray:
    step = 1 + len(text) // _CELLS_INSPECTED
    return text if step == 1 else text.take(np.arange(0, len(text), step))


def _matching(text: pa.ChunkedArray, pattern: str) -> pa.ChunkedArray:
    return text.filter(pc.match_substring_regex(text, pattern))
