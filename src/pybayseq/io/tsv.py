"""Write a table as tab-separated text: fast, exact, and inert in a spreadsheet."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pybayseq.kernels.pool import Pool

_BLOCK, _BLOCKS_AT_ONCE = 250_000, 8  # the most cells, and how many blocks are held as text
_FORMULA = r"^\s*([=@]|[+-].*[\pL(])"
_NUMBER = r"^[+-]?[\d.]+[eE][+-]?\d+$"


def write_tsv(table: pd.DataFrame, path: Path, *, index: bool = True, threads: int = 1) -> None:
    """Floats keep every digit and missing values are empty.

    Text that a spreadsheet would take for a formula gets a leading apostrophe.
    """
    series = columns_of(table, index)
    names, columns = ["" if x.name is None else x.name for x in series], list(map(_column, series))
    block = min(1 + _BLOCK // len(columns), 4096)

    def as_text(first: int, rows: slice) -> pa.Buffer:
        cells = [x[first + rows.start : first + rows.stop].cast(pa.string()) for x in columns]
        lines = pc.binary_join_element_wise(*cells, "\t", null_handling="replace")
        return pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "\n")[0].as_buffer()

    with path.open("wb") as file:
        file.write("\t".join(_column(pd.Index(map(str, names))).to_pylist()).encode() + b"\n")
        for first in range(0, len(table), block * _BLOCKS_AT_ONCE):
            rows = min(block * _BLOCKS_AT_ONCE, len(table) - first)
            for text in Pool(threads).map("", partial(as_text, first), rows, block):
                file.writelines([text, b"\n"])


def columns_of(table: pd.DataFrame, index: bool) -> list[pd.Index[Any] | pd.Series[Any]]:
    """Each level of the index, if that is wanted, and then each column."""
    levels = range(table.index.nlevels * index)
    return [*map(table.index.get_level_values, levels), *(column for _, column in table.items())]


def _column(values: pd.Index[Any] | pd.Series[Any]) -> pa.Array:
    if isinstance(values.dtype, np.dtype) and values.dtype.kind in "iuf":
        return pa.array(values.to_numpy(), from_pandas=True)
    codes, distinct = values.factorize()
    text = pa.array(list(map(str, distinct.tolist())), pa.string())
    return _escaped(text).take(pa.array(codes, mask=codes < 0))


def _escaped(text: pa.Array) -> pa.Array:
    join, matches = pc.binary_join_element_wise, pc.match_substring_regex
    if matches(text, r"^\s*[=@+-]").true_count:  # much quicker to compile than _FORMULA
        formula = pc.and_not(matches(text, _FORMULA), matches(text, _NUMBER))
        text = pc.if_else(formula, join("'", text, ""), text)
    if (special := matches(text, '["\t\r\n]')).true_count:
        text = pc.if_else(special, join('"', pc.replace_substring(text, '"', '""'), '"', ""), text)
    return text
