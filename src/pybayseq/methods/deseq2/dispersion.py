"""Each feature's own dispersion, a log-normal prior around their trend, and the posterior modes."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from pybayseq.arrays import Bools, Floats, Ints, row_sums
from pybayseq.methods.classic.features import Features
from pybayseq.methods.classic.glm import Model
from pybayseq.methods.classic.local_quadratic import Curve, local_quadratic
from pybayseq.methods.classic.maximize import maximize
from pybayseq.methods.classic.trend import LEAST_DISPERSION, Trend, fit_trend
from pybayseq.model.outcome import Columns
from pybayseq.options import Options

LEAST_MEAN = 0.5
"""Fitted counts are raised to this wherever they give a weight (DESeq2's `minmu`)."""
_LEAST_PRIOR_VARIANCE = 0.25
_FEWEST_RATIOS = 10
_OUTLIER_SD = 2  # a dispersion this far above the trend is not shrunk
_LEAST_GAIN = 1e-6  # as a share of the log likelihood, to prefer its maximum to the moments


@dataclass(frozen=True)
class Prior:
    trend: Trend
    spread: float
    """The robust standard deviation of the log dispersions about the trend."""
    variance: float
    """What is left of its square without sampling error."""


def natural_scale(features: Features, options: Options) -> float:
    """The geometric mean of the median ratios, which DESeq2 leaves near 1 and we set to 1."""
    rescaled = options.given() & {"library_sizes", "controls"} or len(features.exposure) > 1
    complete = features.counts.all(axis=1)
    if (
        rescaled
        or options.normalize not in (None, "median-ratio")
        or complete.sum() < _FEWEST_RATIOS
    ):
        return 1.0

    def first_ratios(block: Features) -> Columns:
        logs = np.log(np.where(block.counts > 0, block.counts, 1))
        return {"ratio": logs[:, 0] - row_sums(logs) / len(logs.T)}

    ratios = np.repeat(
        features.map("size factors", first_ratios)["ratio"], features.repeats * complete
    )
    return float(np.exp(np.median(ratios)) / features.exposure[0, 0])


def own_dispersions(features: Features, model: Model) -> Features:
    """Adds `dispersion_raw`, the maximum of Cox and Reid's likelihood, and `start` and `mean`."""

    def work(block: Features) -> Columns:
        block = block.knowing(**_moments(block, model))
        start, means = block["start"], _means(block, model)
        rows = np.flatnonzero(start > LEAST_DISPERSION)  # at its floor the likelihood is flat
        counts, means, raw = block.counts[rows], means[rows], start.copy()
        best = maximize(
            lambda i, x: model.likelihood(counts[i], means[i], x), start[rows], *_range(model)
        )
        raw[rows] = np.where(_stalls(model, counts, means, start[rows], best), start[rows], best)
        return {"dispersion_raw": raw, "start": start, "mean": block["mean"]}

    return features.knowing(**features.map("dispersions", work))


def _stalls(model: Model, counts: Floats, means: Floats, start: Floats, best: Floats) -> Bools:
    """Whether DESeq2 would stay at the start, as enough rows do to move its trend and its prior.

    It does if the maximum gains too little, or is far away along a gentle slope. Its gradient
    steps shrink from 1 to about 0.01 times the slope, and it stops at one that gains under 1e-6;
    on the way the slope grows if the dispersion rises, and fades if it falls. If the step that
    gains so little is the very first, it turns to a grid, which finds the maximum.
    """
    trials = np.column_stack([start, start * np.exp(0.01), best])
    before, beside, after = model.likelihood(counts, means, trials).T
    slope = (beside - before) / 0.01
    gentle = (slope > -0.014) & (slope < 0.008) & (np.abs(np.log(best / start)) > 0.3)
    # Its likelihood keeps other constant terms than ours, and they set the threshold.
    size = np.abs(before + row_sums(counts * (np.log(counts / means + 1e-300) - 1)))
    return np.asarray((gentle | (after - before < _LEAST_GAIN * size)) & (np.abs(slope) > 1e-3))


def learn_prior(features: Features, model: Model, options: Options) -> Prior:
    usable = features["dispersion_raw"] > 100 * LEAST_DISPERSION
    raw, mean = features["dispersion_raw"][usable], features["mean"][usable]
    repeats = features.repeats[usable]

    def local() -> Curve:
        curve = local_quadratic(np.log(mean), np.log(raw), 0.7, repeats=repeats, weights=mean)
        return lambda x: np.exp(curve(np.log(x)).clip(-30, 30))

    trend = fit_trend(mean, raw, repeats, local, options)
    if len(raw) == 0:
        return Prior(trend, 0.0, _LEAST_PRIOR_VARIANCE)
    errors = np.repeat(np.log(raw / trend.at(mean)), repeats)
    spread = float(np.median(np.abs(errors - np.median(errors))) / special.ndtri(0.75))
    if (df := model.residual_df) > 3:
        variance = spread**2 - float(special.polygamma(1, df / 2))
    else:
        variance = _matching_variance(errors, df)
    return Prior(trend, spread, max(variance, _LEAST_PRIOR_VARIANCE))


def shrink(features: Features, model: Model, prior: Prior) -> Features:
    """Adds `dispersion`, the posterior mode, and `dispersion_trend`."""

    def work(block: Features) -> Columns:
        raw, trend, means = block["dispersion_raw"], block["dispersion_trend"], _means(block, model)

        def posterior(rows: Ints, x: Floats) -> Floats:
            penalty = np.log(x / trend[rows, None]) ** 2 / (2 * prior.variance)
            return np.asarray(model.likelihood(block.counts[rows], means[rows], x) - penalty)

        # The mean of the two logs, each weighted by its precision, is already close.
        share = 1 / (
            1 + prior.variance * model.residual_df / 2 / (1 + 1 / (raw * block["mean"])) ** 2
        )
        mode = maximize(posterior, raw * (trend / raw) ** share, *_range(model))
        return {"dispersion": np.where(np.log(raw / trend) > _OUTLIER_SD * prior.spread, raw, mode)}

    features = features.knowing(dispersion_trend=prior.trend.at(features["mean"]))
    return features.knowing(**features.map("shrinking dispersions", work))


def _range(model: Model) -> tuple[float, float]:
    return LEAST_DISPERSION, max(10, len(model.groups))


def _least_squares(block: Features, model: Model) -> Floats:
    """Normalised counts as a linear model fits them."""
    if model.covariates.size == 0:
        return (model.group_sums(block.normalized) / model.replicates).take(model.groups, axis=1)
    basis = np.linalg.qr(model.matrix)[0]
    return np.asarray(
        np.einsum("ik,jk->ij", np.einsum("ij,jk->ik", block.normalized, basis), basis)
    )


def _moments(block: Features, model: Model) -> Columns:
    """The smaller of two estimates by moments: about a linear model, and about the overall mean."""
    x, n, unit = block.normalized, len(model.groups), block["scale"][:, None]
    mean = np.maximum(block.means, 1e-8)  # replacing outliers can leave only zeros
    fitted = np.maximum(_least_squares(block, model), unit)
    within = row_sums(((x - fitted) ** 2 - unit * fitted) / fitted**2) / model.residual_df
    noise = np.mean(1 / block.exposure, axis=1)
    overall = (row_sums((x - mean[:, None]) ** 2) / (n - 1) / mean - noise) / mean
    return {"start": np.minimum(within, overall).clip(*_range(model)), "mean": mean}


def _means(block: Features, model: Model) -> Floats:
    """The means that stay fixed while a dispersion is sought."""
    if model.cells.max() + 1 == len(model.matrix.T):
        means = _least_squares(block, model) * block.exposure
    else:
        means = model.fit(block, block["start"], floor=LEAST_MEAN).means
    return np.maximum(means, LEAST_MEAN)


def _matching_variance(errors: Floats, df: int) -> float:
    """The variance v for which log(chi-square / df) + Normal(0, v) is most like the errors.

    On up to 3 df the log of a chi-square is too skewed for its variance simply to be subtracted.
    Likeness is the Kullback-Leibler divergence of histograms. DESeq2 simulates those of the model
    and smooths the divergences; here they are integrated, and then smoothed alike.
    """
    edges = np.linspace(-10, 10, 41)
    seen = np.histogram(errors, edges)[0]
    variances = np.linspace(0, 8, 200)
    nodes, weights = np.polynomial.hermite_e.hermegauss(24)
    grid = np.linspace(-40, 40, 2001)
    below = special.gammainc(df / 2, np.exp(grid) * df / 2)
    shifted = edges[:, None] - np.sqrt(variances)[:, None, None] * nodes
    expected = np.diff(np.einsum("ijk,k->ij", np.interp(shifted, grid, below), weights), axis=1)
    expected /= expected.sum(axis=1, keepdims=True)
    shares = seen / max(int(seen.sum()), 1)
    least = min(1e-4, shares[shares > 0].min(initial=1))  # one of DESeq2's 10,000 draws
    divergence = -(shares * np.log(expected + least)).sum(axis=1)
    curve = local_quadratic(variances, divergence, 0.2, cell=0.35)
    fine = np.linspace(0, 8, 1000)
    return float(fine[curve(fine).argmin()])
