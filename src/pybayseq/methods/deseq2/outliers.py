"""Counts with a large Cook's distance: replaced among many replicates, and otherwise flagged."""

from dataclasses import replace

import numpy as np
from scipy import special

from pybayseq.arrays import Floats, row_sums
from pybayseq.methods.classic.features import Features
from pybayseq.methods.classic.glm import Model
from pybayseq.methods.deseq2.dispersion import LEAST_MEAN
from pybayseq.model.outcome import Columns

# DESeq2's defaults. Replicates here are samples that agree in group and in every covariate.
_REPLICATES_TO_FLAG = 3
_REPLICATES_TO_REPLACE = 7
_LEAST_DISPERSION = 0.04
_LARGER_COUNTS = 3  # in a plain design of two groups, a count below so many others is no outlier


def find(features: Features, model: Model) -> Features:
    """Adds `outlier`; and `replaced`, a bit for each sample, if any count is to be replaced."""
    replicates = np.bincount(model.cells)[model.cells]
    judged, replaceable = replicates >= _REPLICATES_TO_FLAG, replicates >= _REPLICATES_TO_REPLACE
    if not judged.any():
        return features
    p = len(model.matrix.T)
    cutoff = special.fdtri(p, model.residual_df, 0.99)

    def work(block: Features) -> Columns:
        distances = _cooks_distances(block, model)
        far = distances > cutoff
        outlier = np.asarray(far.compress(judged & ~replaceable, axis=1).any(axis=1))
        if p == 2:
            rows = np.flatnonzero(outlier)
            counts = block.counts[rows]
            worst = counts[np.arange(len(rows)), distances[rows].argmax(axis=1)]
            outlier[rows] = (counts > worst[:, None]).sum(axis=1) < _LARGER_COUNTS
        return {"outlier": outlier, "replaced": np.packbits(far & replaceable, axis=1)}

    found = features.map("outliers", work)
    return features.knowing(**(found if found["replaced"].any() else {"outlier": found["outlier"]}))


def replace_counts(features: Features) -> Features:
    """Outlying counts become what the 20% trimmed mean of all samples predicts, rounded down."""
    if "replaced" not in features.known:
        return features
    rows = np.flatnonzero(features["replaced"].any(axis=1))
    part, counts = features.take(rows), features.counts.copy()
    replaced = np.unpackbits(part["replaced"], axis=1, count=counts.shape[1])
    typical = np.floor(_trimmed_mean(part.normalized, 0.2)[:, None] * part.exposure)
    counts[rows] = np.where(replaced, typical, part.counts)
    return replace(features, counts=counts)


def _cooks_distances(block: Features, model: Model) -> Floats:
    """Squared Pearson residuals at a robust dispersion, times h / (1 - h)^2 / parameters."""
    fitted = model.fit(block, block["dispersion"], floor=LEAST_MEAN)
    leverage = model.leverages(fitted.weights(LEAST_MEAN))
    variance = fitted.means * (1 + _robust_dispersion(block, model)[:, None] * fitted.means)
    scale = len(model.matrix.T) * variance * np.maximum(1 - leverage, 1e-8) ** 2
    return np.asarray((block.counts - fitted.means) ** 2 * leverage / scale)


def _robust_dispersion(block: Features, model: Model) -> Floats:
    """By moments, from the largest trimmed variance among the sets of replicates."""
    variance = np.zeros(len(block))
    for cell, size in enumerate(np.bincount(model.cells)):
        if size >= _REPLICATES_TO_FLAG:
            # The scale undoes the trimming for normal data.
            trim, scale = (
                (1 / 3, 2.04) if size < 4 else (1 / 4, 1.86) if size < 24 else (1 / 8, 1.51)
            )
            x = block.normalized.compress(model.cells == cell, axis=1)
            squares = (x - _trimmed_mean(x, trim)[:, None]) ** 2
            variance = np.maximum(variance, scale * _trimmed_mean(squares, trim))
    mean = block.means
    return np.maximum((variance / mean - block["scale"]) / mean, _LEAST_DISPERSION)


def _trimmed_mean(x: Floats, trim: float) -> Floats:
    cut = int(x.shape[1] * trim)
    kept = np.sort(x, axis=1)[:, cut : x.shape[1] - cut]
    return row_sums(kept) / len(kept.T)
