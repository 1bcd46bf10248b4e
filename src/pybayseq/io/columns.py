"""Tell a count table's column of ids, and its columns of samples, from its annotations."""

import re
from collections.abc import Collection
from typing import Any

import pandas as pd

from pybayseq.io.intake import Intake
from pybayseq.io.names import is_id_heading, letters
from pybayseq.io.table import Table

_ANNOTATION = re.compile(
    r"(gene|exon|tx|transcript|feature|eff|effective|merged)?(length|len|width|start|end|stop)(bp)?"
    r"|(start|end)position|chr|chrom|chromosome(name)?|seqnames?|strand|position|entrez(gene)?"
    r"|(percent(age)?)?(gene)?gc(content|percent)?|taxid|description|total(reads|counts?)?|sum"
    r"|(base)?mean(norm)?|average"
)
_LEAST_DISTINCT = 0.9  # of a column of ids; counts repeat far more
Ids = tuple[int | None, "pd.Index[Any]"]
"""The column of ids, if they are in one, and the ids."""


def is_sample(table: Table, column: int) -> bool:
    """Whether a column holds numbers, under a heading that no annotation has."""
    name = table.names[column]
    described = _ANNOTATION.fullmatch(letters(name)) or name.startswith("description ")
    return not described and not is_id_heading(name) and table.holds_numbers(column)


def find_ids(table: Table, samples: Collection[int], intake: Intake) -> Ids:
    """`samples` are the columns that the sheet names, which cannot be the ids."""
    index = table.index
    if intake.reading.id_column is not None:
        return _column(table, table.find(intake.reading.id_column))
    if not table.names or (index is not None and (index.name or index.dtype.kind != "i")):
        return None, table.cells.index
    first, last = table.names[0], len(table.names) - 1
    if index is not None and not isinstance(index, pd.RangeIndex) and not _names_ids(first):
        return None, index  # such as Entrez ids beside a column of symbols
    if 0 not in samples and (is_id_heading(first) or not table.holds_numbers(0)):
        ids_last = not is_id_heading(first) and is_id_heading(table.names[last])
        return _column(table, last if ids_last and not table.labels(0).is_unique else 0)
    return _after_numbers(table, samples, intake) if index is None else (None, index)


def _after_numbers(table: Table, samples: Collection[int], intake: Intake) -> Ids:
    """The ids of a file whose first column is numbers: counts, row numbers, or the ids."""
    heading, labels, last = table.names[0], table.labels(0), len(table.names) - 1
    counted = 0 in samples or (heading and labels.nunique() < _LEAST_DISTINCT * len(labels))
    ends = (labels[0], labels[-1])
    numbered = not heading and ends in (("0", str(len(table) - 1)), ("1", str(len(table))))
    headed = [j for j in range(1, last + 1) if j not in samples and is_id_heading(table.names[j])]
    if last in headed and not numbered:
        return _column(table, last)
    if headed and (counted or numbered):
        return _column(table, headed[0])
    if counted:
        intake.note(f"{table.name} has no column of ids, so its rows are numbered from 1.")
        return None, pd.RangeIndex(1, len(table) + 1).astype(str)
    return 0, labels


def _column(table: Table, column: int) -> Ids:
    return column, table.labels(column)


def _names_ids(heading: str) -> bool:
    return is_id_heading(heading) and not letters(heading).endswith(("name", "symbol"))
