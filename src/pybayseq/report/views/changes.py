"""Views of one comparison's fold changes: against abundance, and against the evidence."""

from dataclasses import dataclass

import numpy as np

from pybayseq.arrays import Floats
from pybayseq.errors import UsageError, listing
from pybayseq.model.analysis import Analysis
from pybayseq.model.summary import percent
from pybayseq.report.chart import BLUE, GREY, RED, Axis, Chart, Cloud, Rule, shorten


@dataclass(frozen=True, eq=False)
class Change:
    """One fold-change column of the results table."""

    fit: Analysis
    column: str
    ratio: str
    """Such as `treated / control`."""

    @property
    def values(self) -> Floats:
        """An infinite change is drawn at the largest finite one."""
        values = self.fit.outcome.columns[self.column]
        edge = np.abs(values[np.isfinite(values)]).max(initial=1)
        return np.asarray(values.clip(-edge, edge))

    @property
    def axis(self) -> Axis:
        return Axis(f"log2({self.ratio})" if self.ratio else "log2 fold change")

    @property
    def key(self) -> str:
        """What the colours mean."""
        where = "" if self.column == "log2fc" else " between any of the groups, not only these two,"
        return f"Coloured features differ{where} at an FDR of {percent(self.fit.options.fdr)}."

    def clouds(self, x: Floats, y: Floats) -> list[Cloud]:
        called = self.fit.table["fdr"].to_numpy() <= self.fit.options.fdr
        drawn, up = np.isfinite(x) & np.isfinite(y), self.values > 0
        drawn &= self.fit.table["fdr"].notna().to_numpy()
        layers = []
        for mask, shade, name in (
            (~called, GREY, "not called"),
            (called & up, RED, "up"),
            (called & ~up, BLUE, "down"),
        ):
            if len(rows := np.flatnonzero(mask & drawn)):
                layers.append(Cloud(x[rows], y[rows], shade, f"{name} ({len(rows):,})", rows=rows))
        return layers


def changes(fit: Analysis) -> dict[str, Change]:
    """Each comparison, by the group that is compared with the reference."""
    comparisons, columns = fit.experiment.design.comparisons, fit.outcome.columns
    if "log2fc" in columns and (len(fit.groups) > 2 or fit.options.contrast):
        return {str(fit.options.contrast): Change(fit, "log2fc", "")}
    return {
        fit.groups[j]: Change(fit, column, f"{shorten(fit.groups[j])} / {shorten(fit.reference)}")
        for column, j in comparisons.items()
        if column in columns
    }


def find_change(fit: Analysis, group: str | None) -> Change:
    found = changes(fit)
    if group is None and len(found) == 1:
        return next(iter(found.values()))
    if str(group) not in found:
        raise UsageError(
            f"Name the group to compare with {fit.reference!r}: one of {listing(found, 20)}."
        )
    return found[str(group)]


def ma(change: Change) -> Chart:
    mean = change.fit.table["mean"].to_numpy()
    return Chart(
        "MA plot",
        f"Fold change against abundance; the cloud should centre on zero. {change.key}",
        Axis("Mean normalised count", log=True),
        change.axis,
        [*change.clouds(np.where(mean > 0, mean, np.nan), change.values), Rule(y=0)],
    )


def volcano(change: Change) -> Chart:
    column, name = (
        ("pvalue", "p-value") if "pvalue" in change.fit.outcome.columns else ("fdr", "FDR")
    )
    error = change.fit.table[column].to_numpy()
    least = error[error > 0].min(initial=0.01)
    ceiling = " Values too small to hold lie along the top." if (error == 0).any() else ""
    return Chart(
        "Volcano plot",
        f"Evidence against fold change. {change.key}{ceiling}",
        change.axis,
        Axis(f"\N{MINUS SIGN}log10 {name}"),
        [*change.clouds(change.values, -np.log10(error.clip(least))), Rule(x=0)],
    )


def posterior(change: Change) -> Chart:
    if (probability := change.fit.outcome.columns.get("prob_de")) is None:
        raise UsageError(f"Method {change.fit.options.method} gives p-values, not posteriors.")
    return Chart(
        "Posterior against fold change",
        f"A large change with a low probability rests on few or erratic counts. {change.key}",
        change.axis,
        Axis("Probability of a difference", limits=(-0.03, 1.03)),
        [*change.clouds(change.values, probability), Rule(x=0)],
    )
