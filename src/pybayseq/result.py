"""What `fit` and `load` return."""

import os
from pathlib import Path

import pandas as pd

from pybayseq.errors import UsageError
from pybayseq.io import results
from pybayseq.kernels.pool import Pool, available_cores
from pybayseq.methods import find_method
from pybayseq.model.analysis import Analysis
from pybayseq.model.tables import results_table


class Fit(Analysis):
    """An analysis that can answer for any two groups, and save itself."""

    def contrast(self, first: str, second: str, *, threshold: float | None = None) -> pd.DataFrame:
        """A results table for log2(first / second), without learning anything again.

        With `threshold` (method joint), `prob_beyond` is the probability that the absolute log2
        fold change exceeds it.
        """
        a, b = self.experiment.design.index(first), self.experiment.design.index(second)
        if a == b:
            raise UsageError(f"A contrast needs two groups, and both are {first!r}.")
        pool = Pool(self.options.threads or available_cores())
        method = find_method(self.options.method)
        if threshold is None:
            columns = method.contrast(self.experiment, self.options, self.outcome, a, b, pool)
        elif method.contrast_beyond is None or not threshold >= 0:
            raise UsageError("A threshold needs method joint, and cannot be negative.")
        else:
            columns = method.contrast_beyond(self.experiment, self.outcome, a, b, threshold, pool)
        return results_table(self.experiment, columns, sorted([a, b]))

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the results to a folder that `load` reads back whole."""
        results.save(self, Path(folder))
