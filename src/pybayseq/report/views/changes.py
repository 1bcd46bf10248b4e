"""Views of one comparison's fold changes: against abundance, and against the evidence."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from pybayseq.arrays import Floats
from pybayseq.errors import UsageError, listing
from pybayseq.model.summary import percent
from pybayseq.model.tables import results_table
from pybayseq.report.chart import BLUE, GREY, RED, Axis, Chart, Cloud, Rule, shorten_all
from pybayseq.result import Fit


@dataclass(frozen=True, eq=False)
class Change:
    """A results table that has one fold change, and the evidence for that change alone."""

    table: pd.DataFrame
    level: float
    ratio: str
    """Such as `treated / control`."""

    def column(self, name: str) -> Floats:
        return self.table[name].to_numpy(float)

    @property
    def values(self) -> Floats:
        """An infinite change is drawn at the largest finite one."""
        values = self.column("log2fc")
        edge = np.abs(values[np.isfinite(values)]).max(initial=1)
        return np.asarray(values.clip(-edge, edge))

    @property
    def axis(self) -> Axis:
        return Axis(f"log2({self.ratio})" if self.ratio else "log2 fold change")

    @property
    def key(self) -> str:
        return f"Coloured features differ in this comparison at an FDR of {percent(self.level)}."

    def clouds(self, x: Floats, y: Floats) -> list[Cloud]:
        called, up = self.column("fdr") <= self.level, self.values > 0
        drawn = np.isfinite(x) & np.isfinite(y) & (self.column("mean") > 0)
        layers = []
        for mask, shade, name in (
            (~called, GREY, "not called"),
            (called & up, RED, f"{np.count_nonzero(called & up):,} up"),
            (called & ~up, BLUE, f"{np.count_nonzero(called & ~up):,} down"),
        ):
            if len(rows := np.flatnonzero(mask & drawn)):
                layers.append(Cloud(x[rows], y[rows], shade, name, rows=rows))
        return layers


def comparisons(fit: Fit) -> list[tuple[str, str] | None]:
    """Each group against the reference; or None alone, where the table has one fold change."""
    if "log2fc" in fit.outcome.columns:
        return [None]
    return [(group, fit.reference) for group in fit.groups if group != fit.reference]


def change(fit: Fit, contrast: tuple[str, str] | None = None) -> Change:
    if contrast is not None:
        if isinstance(contrast, str) or len(contrast) != 2:
            raise UsageError(f"contrast must be a pair of groups, such as {fit.groups[1::-1]}.")
        table, pair = _pair(fit, *contrast), list(contrast)
    elif "log2fc" in fit.outcome.columns:
        named = len(fit.groups) == 2 and not fit.options.contrast
        table, pair = fit.table, sorted(fit.groups, key=fit.reference.__eq__) if named else []
    else:
        raise UsageError(
            f"Name two groups to compare, such as contrast={fit.groups[1::-1]}. "
            f"The groups are {listing(fit.groups, 20)}."
        )
    results = table.iloc[:, fit.experiment.counts.features.shape[1] :]  # an annotation is no result
    return Change(results, fit.options.fdr, " / ".join(shorten_all(pair)))


def _pair(fit: Fit, first: str, second: str) -> pd.DataFrame:
    """`fit.contrast`, or the columns of it that are drawn.

    Against the reference, a pattern method has them already, and need not integrate again.
    """
    design, posteriors = fit.experiment.design, fit.outcome.posteriors
    pair = a, b = design.index(first), design.index(second)
    column = next((name for name, j in design.comparisons.items() if j == a), None)
    if posteriors is None or column is None or b != design.reference or fit.options.patterns:
        return fit.contrast(first, second)
    columns = {
        "log2fc": fit.outcome.columns[column],
        "prob_de": 1 - fit.outcome.probability_alike(a, b),
    }
    return results_table(fit.experiment, columns, sorted(pair))


def ma(change: Change) -> Chart:
    return Chart(
        "MA plot",
        f"Fold change against abundance; the cloud should centre on zero. {change.key}",
        Axis("Mean normalised count", log=True),
        change.axis,
        [*change.clouds(change.column("mean"), change.values), Rule(y=0)],
    )


def volcano(change: Change) -> Chart:
    column, name = ("pvalue", "p-value") if "pvalue" in change.table else ("fdr", "FDR")
    error = change.column(column)
    least = error[error > 0].min(initial=0.01)
    ceiling = " Values that round to zero lie along the top." if (error == 0).any() else ""
    cut = [Rule(y=-np.log10(change.level))] if column == "fdr" else []
    return Chart(
        "Volcano plot",
        f"Evidence against fold change. {change.key}{ceiling}",
        change.axis,
        Axis(f"\N{MINUS SIGN}log10 {name}"),
        [*change.clouds(change.values, -np.log10(error.clip(least))), Rule(x=0), *cut],
    )


def posterior(change: Change) -> Chart:
    if "prob_de" not in change.table:
        raise UsageError("This method gives p-values, not posteriors. Draw a volcano plot instead.")
    return Chart(
        "Posterior against fold change",
        f"A large change with a low probability rests on few or erratic counts. {change.key}",
        change.axis,
        Axis("Probability of a difference", limits=(-0.03, 1.03)),
        [*change.clouds(change.values, change.column("prob_de")), Rule(x=0)],
    )
