"""`fit` and `read`."""

from dataclasses import fields, replace
from typing import Any

import numpy as np
import pandas as pd

from pybayseq.analyze import analyze
from pybayseq.model.counts import Counts
from pybayseq.options import Options
from pybayseq.result import Fit


def read(counts: Any) -> Counts:
    """A count table from a DataFrame or a tab-separated file."""
    if isinstance(counts, Counts):
        return counts
    table = _frame(counts)
    values = np.ascontiguousarray(table.to_numpy(float))
    return Counts(values, pd.DataFrame(index=table.index), pd.DataFrame(index=table.columns))


def fit(counts: Any, samples: Any = None, **keywords: Any) -> Fit:
    """Find the features that differ between groups."""
    table = read(counts)
    if samples is not None:
        sheet = _frame(samples).astype(str)
        table = replace(
            table.take_samples(table.samples.index.get_indexer(sheet.index)), samples=sheet
        )
    for field in fields(Options):
        if isinstance(keywords.get(field.name), str) and "list" in str(field.type):
            keywords[field.name] = [keywords[field.name]]
    return analyze(table, Options(**keywords))


def _frame(source: Any) -> pd.DataFrame:
    return (
        source if isinstance(source, pd.DataFrame) else pd.read_csv(source, sep="\t", index_col=0)
    )
