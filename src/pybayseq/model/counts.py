"""A count table with what is known of its rows and columns."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from pybayseq.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Counts:
    """What `read` returns."""

    values: Floats
    """Features x samples, C-contiguous. It may be the caller's memory: never write to it."""
    features: pd.DataFrame
    """Annotation columns, indexed by feature id. Ids may repeat."""
    samples: pd.DataFrame
    """The sample sheet's columns as text, if there is a sheet, indexed by sample name."""
    lengths: Floats | None = None
    """Lengths that scale the expected counts: features x 1, or features x samples."""
    notes: tuple[str, ...] = ()
    """What the reader decided on the user's behalf, as sentences."""
    sources: dict[str, str] = field(default_factory=dict)
    """The SHA-256 of each file read, by its path as given."""
    arguments: dict[str, Any] = field(default_factory=dict)
    """The paths and reading options that gave these counts, as JSON."""

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape

    @property
    def table(self) -> pd.DataFrame:
        """The counts as a DataFrame."""
        return pd.DataFrame(self.values, self.features.index, self.samples.index, copy=True)

    def take_samples(self, columns: Ints) -> Counts:
        """These samples, in this order."""
        if np.array_equal(columns, np.arange(self.shape[1])):
            return self
        lengths = self.lengths
        if lengths is not None and lengths.shape[1] > 1:
            lengths = lengths.take(columns, axis=1)
        values = self.values.take(columns, axis=1, mode="wrap")
        return replace(self, values=values, samples=self.samples.iloc[columns], lengths=lengths)

    def __repr__(self) -> str:
        return f"<Counts: {self.shape[0]:,} features x {self.shape[1]:,} samples>"
