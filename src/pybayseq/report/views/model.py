"""Views of what the method learned."""

import numpy as np

from pybayseq.errors import UsageError
from pybayseq.model.analysis import Analysis
from pybayseq.report.chart import BLUE, GREY, RED, Axis, Band, Bars, Chart, Cloud, Layer, Line, Rule

_LEAST_DISPERSION = 1e-4  # a coefficient of variation of 1%: Poisson, for any usual count
_BINS = 20
_LINE_POINTS = 200


def dispersion(fit: Analysis) -> Chart:
    columns, mean = fit.outcome.columns, fit.table["mean"].to_numpy()
    if "dispersion" not in columns:
        raise UsageError(f"Method {fit.options.method} estimates no dispersions.")
    raw = "dispersion_raw" in columns
    layers: list[Layer] = []
    floored = False
    for column, shade, name in (
        ("dispersion_raw", GREY, "feature alone"),
        ("dispersion", BLUE if raw else GREY, "as used" if raw else "features"),
    ):
        if column in columns:
            rows = np.flatnonzero((mean > 0) & np.isfinite(columns[column]))
            values = columns[column][rows]
            floored |= bool((values < _LEAST_DISPERSION).any())
            layers.append(Cloud(mean[rows], values.clip(_LEAST_DISPERSION), shade, name, rows=rows))
    if (trend := columns.get("dispersion_trend")) is not None:
        rows = np.flatnonzero((mean > 0) & (trend > 0))
        rows = rows[np.argsort(mean[rows])]
        rows = np.append(rows[:: 1 + len(rows) // _LINE_POINTS], rows[-1:])
        layers.append(Line(mean[rows], trend[rows], RED, "trend"))
    if prior := fit.outcome.learned.get("dispersion_prior"):
        at = np.array(prior["mean"], dtype=float)
        low, median, high = np.clip(
            [prior["low"], prior["median"], prior["high"]], _LEAST_DISPERSION, None
        )
        layers.append(Band(at, low, RED, "prior, 10% to 90%", top=high))
        layers.append(Line(at, median, RED, "prior median"))
    caption = (
        "How much replicates vary beyond counting noise: 0.01 is a typical difference of 10%, and "
        "0.16 of 40%. It usually falls as counts rise."
    )
    if floored:
        caption += f" Values below {_LEAST_DISPERSION:g} are drawn there."
    x, y = Axis("Mean normalised count", log=True), Axis("Dispersion", log=True)
    return Chart("Dispersion", caption, x, y, layers)


def histogram(fit: Analysis) -> Chart:
    """Of p-values for a test, and otherwise of the probabilities of a difference."""
    is_test = "pvalue" in fit.outcome.columns
    values = fit.outcome.columns["pvalue" if is_test else "prob_de"]
    heights, edges = np.histogram(values[~np.isnan(values)], _BINS, (0, 1))
    labels = [f"{low:.2f} to {low + 1 / _BINS:.2f}" for low in edges[:-1]]
    bars = Bars(edges[:-1] + 0.5 / _BINS, heights, labels=labels, width=0.92 / _BINS)
    if is_test:
        return Chart(
            "P-values",
            "Real differences pile up near 0, above a flat floor of features that do not differ. "
            "Low counts add a spike near 1; a hump in the middle suggests a missing covariate.",
            Axis("p-value"),
            Axis("Features"),
            [bars, Rule(y=float(heights.mean()))],
        )
    return Chart(
        "Probabilities of a difference",
        "Features near 0 or 1 are decided. Those between have too few counts or replicates to "
        "tell, and stay near the share of all features that differ.",
        Axis("Probability of a difference"),
        Axis("Features"),
        [bars],
    )
