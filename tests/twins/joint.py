"""The marginal likelihoods of method `joint`, by brute force on even grids."""

from itertools import product

import numpy as np
from scipy import special, stats

from pybayseq.kernels.joint.grids import DEPTH, DIP, HUMPS, SCALES
from pybayseq.methods.joint.dispersions import GRID


def group_curves(y, sizes, groups, log_dispersion, levels):
    """Groups x levels of log likelihood."""
    r, mean = np.exp(-log_dispersion), np.exp(levels)[:, None] * sizes
    logs = (
        -np.log(y + r) - special.betaln(r, y + 1) - r * np.log1p(mean / r) - y * np.log1p(r / mean)
    )
    return np.array([logs[:, groups == j].sum(axis=1) for j in range(groups.max() + 1)])


def normal(x, scale):
    return np.exp(-0.5 * (x / scale) ** 2) / (scale * np.sqrt(2 * np.pi))


def two_groups(y, sizes, groups, weights, levels, covariate=None, precision=0.0, slopes=(0.0,)):
    """The likelihood of no difference, and (down, up) x components, to one scale.

    `weights` is the prior on `GRID`, and `levels` an even grid of log rates.
    """
    tops, sums = [], []
    for log_dispersion, weight in zip(GRID[weights > 0], weights[weights > 0], strict=True):
        for slope in slopes:
            scaled = sizes if covariate is None else sizes * np.exp(covariate * slope)
            logs = group_curves(y, scaled, groups, log_dispersion, levels)
            first, second = np.exp(logs - logs.max(axis=1, keepdims=True))
            tops.append(logs.max(axis=1).sum() + np.log(weight) - precision * slope**2 / 2)
            sums.append(np.convolve(second, first[::-1]))
    profile = special.softmax(tops) @ np.array(sums)
    step = levels[1] - levels[0]
    d = step * np.arange(1 - len(levels), len(levels))
    plain = [normal(d, scale) for scale in SCALES]
    dipped = [(normal(d, s) - DEPTH * DIP * normal(d, DIP * s)) / (1 - DEPTH * DIP) for s in SCALES]
    humped = [stats.chi.pdf(np.abs(d), 13, scale=peak / np.sqrt(12)) / 2 for peak in HUMPS]
    halves = [
        np.array(plain + dipped + humped) @ (profile * (1 + way * np.sign(d))) * step
        for way in (-1, 1)
    ]
    return profile[len(levels) - 1], np.array(halves)


def many_groups(
    y, sizes, groups, weights, levels, patterns, covariate=0, precision=0.0, slopes=(0.0,)
):
    """Patterns x scales of likelihood under the components without a dip, to one scale."""
    step = levels[1] - levels[0]
    blurs = normal(np.subtract.outer(levels, levels), SCALES[:, None, None] / np.sqrt(2)) * step
    out = np.zeros((len(patterns), len(SCALES)))
    for (log_dispersion, weight), slope in product(zip(GRID, weights, strict=True), slopes):
        if weight == 0:
            continue
        logs = group_curves(y, sizes * np.exp(covariate * slope), groups, log_dispersion, levels)
        weight *= np.exp(-precision * slope**2 / 2)
        for i, pattern in enumerate(patterns):
            curves = np.exp([logs[pattern == number].sum(axis=0) for number in set(pattern)])
            sums = (curves @ blurs if pattern.any() else curves).prod(axis=-2).sum(axis=-1)
            out[i] += weight * sums
    return out / out.max()
