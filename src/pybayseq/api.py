"""`fit`, `read` and `load`."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pybayseq.analyze import analyze
from pybayseq.io import results
from pybayseq.io.keywords import build, refuse_unknown, takes
from pybayseq.io.progress import show_progress
from pybayseq.io.reading import Reading
from pybayseq.kernels.pool import Progress
from pybayseq.model.counts import Counts
from pybayseq.options import Options
from pybayseq.result import Fit


@takes(Reading)
def read(counts: Any = None, samples: Any = None, **keywords: Any) -> Counts:
    """Counts joined to their sample sheet."""
    refuse_unknown(keywords, Reading)
    if isinstance(counts, list):
        (counts,) = counts
    if not isinstance(counts, Counts):
        table = _frame(counts)
        values = np.ascontiguousarray(table.to_numpy(float))
        counts = Counts(values, pd.DataFrame(index=table.index), pd.DataFrame(index=table.columns))
    if samples is not None:
        sheet = _frame(samples).astype(str)
        chosen = counts.take_samples(counts.samples.index.get_indexer(sheet.index))
        counts = replace(chosen, samples=sheet)
    return counts  # type: ignore[no-any-return]


def prepare(counts: Any, samples: Any = None, **keywords: Any) -> tuple[Counts, Options]:
    """What `analyze` takes, from the arguments of `fit`."""
    refuse_unknown(keywords, Options, Reading)
    return read(counts, samples), build(Options, keywords)


@takes(Options, Reading)
def fit(
    counts: Any = None, samples: Any = None, *, progress: bool | Progress = False, **keywords: Any
) -> Fit:
    """Find the features that differ between groups."""
    with show_progress(progress) as report:
        return analyze(*prepare(counts, samples, **keywords), report)


def load(folder: str | os.PathLike[str]) -> Fit:
    """The fit that `save` or `pybayseq run` wrote to a folder."""
    return Fit(*results.read_files(Path(folder), results.read_record(Path(folder))))


def _frame(source: Any) -> pd.DataFrame:
    return (
        source if isinstance(source, pd.DataFrame) else pd.read_csv(source, sep="\t", index_col=0)
    )
