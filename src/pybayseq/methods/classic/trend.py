"""The trend of dispersion with mean, as the two DESeq methods fit it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pybayseq.arrays import Floats, Ints
from pybayseq.errors import InputError
from pybayseq.methods.classic.local_quadratic import Curve
from pybayseq.options import Options, choose

LEAST_DISPERSION = 1e-8
_USABLE = (1e-4, 15)  # ratios to the curve; points outside are left out of the next round
_FEWEST_POINTS = 3


@dataclass(frozen=True)
class Trend:
    at: Curve
    """The dispersion at each normalised mean."""
    described: dict[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()


def fit_trend(
    means: Floats, dispersions: Floats, repeats: Ints, local: Callable[[], Curve], options: Options
) -> Trend:
    """The trend that the options ask for. By default a + b / mean, or `local()` if that fails."""
    kind = choose("trend", options.trend, ("parametric", "local", "mean"))
    usable = dispersions > 100 * LEAST_DISPERSION
    if usable.sum() < _FEWEST_POINTS:
        note = "The replicates vary no more than Poisson counts do, so no trend was fitted."
        return _constant(LEAST_DISPERSION, note)
    if kind == "mean":
        values = np.sort(np.repeat(dispersions, repeats * (dispersions > 10 * LEAST_DISPERSION)))
        cut = len(values) // 1000
        return _constant(float(values[cut : len(values) - cut].mean()))
    if kind == "local":
        return Trend(local(), {"trend": "local"})
    if found := _hyperbola(1 / means[usable], dispersions[usable], repeats[usable]):
        a, b = found
        described = {"trend": "parametric", "asymptotic_dispersion": a, "extra_poisson": b}
        return Trend(lambda mean: a + b / mean, described)
    fault = "The dispersions do not follow a curve a + b / mean"
    if options.trend is not None:
        raise InputError(f"{fault}. Set trend to local or mean, or leave it out.")
    return Trend(local(), {"trend": "local"}, (f"{fault}, so a local regression was fitted.",))


def _constant(value: float, *notes: str) -> Trend:
    return Trend(lambda x: np.full(len(x), value), {"trend": "mean", "dispersion": value}, notes)


def _hyperbola(x: Floats, y: Floats, repeats: Ints) -> tuple[float, float] | None:
    """Positive a and b of a gamma regression of y on a + b x, in rounds that drop outliers."""
    found = np.array([0.1, 1.0])
    for _ in range(11):
        ratio = y / (found[0] + found[1] * x)
        kept = (ratio > _USABLE[0]) & (ratio < _USABLE[1])
        before, found = found, _gamma_line(x[kept], y[kept], repeats[kept], found)
        if not (found > 0).all():
            return None
        if (np.log(found / before) ** 2).sum() < 1e-6:
            return float(found[0]), float(found[1])
    return None


def _gamma_line(x: Floats, y: Floats, repeats: Ints, line: Floats) -> Floats:
    """Fisher scoring with the identity link; NaN if the points do not determine a line."""
    if len(x) < _FEWEST_POINTS or np.ptp(x) == 0:
        return np.full(2, np.nan)
    ends = np.array([x.min(), x.max()])
    for _ in range(50):
        weights = repeats / (line[0] + line[1] * x) ** 2
        weights /= weights.sum()
        centre = (weights * x).sum()
        tilt = weights * (x - centre)
        slope = (tilt * y).sum() / max((tilt * (x - centre)).sum(), 1e-300)
        step = np.array([(weights * y).sum() - slope * centre, slope]) - line
        while (line[0] + step[0] + (line[1] + step[1]) * ends).min() <= 0:
            step /= 2
        line = line + step
        if (np.abs(step) <= 1e-5 * np.abs(line)).all():
            break
    return line
