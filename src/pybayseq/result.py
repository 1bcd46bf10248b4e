"""What `fit` and `load` return."""

import os
from html import escape
from pathlib import Path
from typing import Any

import pandas as pd

from pybayseq.errors import UsageError
from pybayseq.io import annotated, results
from pybayseq.kernels.pool import Pool, thread_count
from pybayseq.methods import find_method
from pybayseq.model.analysis import Analysis
from pybayseq.model.stabilize import find_knee, stabilize
from pybayseq.model.summary import name_column, summarize
from pybayseq.model.tables import results_table


class Fit(Analysis):
    """An analysis that can answer for any two groups, and save itself."""

    @property
    def stabilized(self) -> pd.DataFrame:
        """Variance-stabilised counts, like log2 for large counts: for clustering and plots."""
        values = stabilize(self.experiment.normalized, find_knee(self.experiment))
        return pd.DataFrame(values, self.table.index, self.samples.index)

    def contrast(self, first: str, second: str, *, threshold: float | None = None) -> pd.DataFrame:
        """A results table for log2(first / second), without learning anything again.

        With `threshold` (method joint), `prob_beyond` is the probability that the absolute log2
        fold change exceeds it.
        """
        a, b = self.experiment.design.index(first), self.experiment.design.index(second)
        if a == b:
            raise UsageError(f"A contrast needs two groups, and both are {first!r}.")
        pool = Pool(thread_count(self.options.threads))
        method = find_method(self.options.method)
        if threshold is None:
            columns = method.contrast(self.experiment, self.options, self.outcome, a, b, pool)
        elif method.contrast_beyond is None or not threshold >= 0:
            raise UsageError("A threshold needs method joint, and cannot be negative.")
        else:
            columns = method.contrast_beyond(
                self.experiment, self.options, self.outcome, a, b, threshold, pool
            )
        return results_table(self.experiment, columns, sorted([a, b]))

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the results to a folder that `load` reads back whole."""
        results.save(self, Path(folder))

    def annotate(self, adata: Any, key: str = "pybayseq") -> None:
        """Write the results into an AnnData's var, varm and uns."""
        annotated.write_back(self, adata, key)

    def __repr__(self) -> str:
        return f"{summarize(self)}\n\n{self._leaders().to_string(float_format=brief)}"

    def _repr_html_(self) -> str:
        lines = "<br>".join(map(escape, str(summarize(self)).splitlines()))
        table = self._leaders().to_html(float_format=brief, border=0)
        # The classes keep notebooks from reading a label between two $ as mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore"><p>{lines}</p>{table}</div>'

    def _leaders(self) -> pd.DataFrame:
        """The strongest few features, in the columns that matter most."""
        wanted = [name_column(self), "mean", "log2fc", "prob_de", "pvalue", "fdr", "order"]
        return self.top(n=5).filter(wanted)


def brief(number: float) -> str:
    """Three significant digits, and no exponent for a large number."""
    return f"{number:,.0f}" if abs(number) >= 999.5 else f"{number:.3g}"
