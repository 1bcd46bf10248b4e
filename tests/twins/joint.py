"""The marginal likelihoods of method `joint`, by brute force on even grids."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import special, stats

from pybayseq.kernels.joint.grids import DEPTH, DIP, HUMPS, SCALES
from pybayseq.methods.joint.dispersions import GRID


def group_curves(y, sizes, groups, log_dispersion, levels):
    """Groups x levels of log likelihood."""
    r, members = np.exp(-log_dispersion), np.eye(groups.max() + 1)[:, groups]
    constants = members @ (y * np.log(sizes / r) - np.log(y + r) - special.betaln(r, y + 1))
    falls = members * (y + r) @ np.log(1 + np.outer(sizes / r, np.exp(levels)))
    return constants[:, None] + np.outer(members @ y, levels) - falls


def normal(x, scale):
    return np.exp(-0.5 * (x / scale) ** 2) / (scale * np.sqrt(2 * np.pi))


def _flushed(x):
    """Without the values whose products would underflow, which is slow."""
    return np.where(x < 1e-150, 0, x)


def two_groups(y, sizes, groups, weights, levels, offsets=(0.0,), log_priors=(0.0,)):
    """The likelihood of no difference, and (down, up) x components, to one scale.

    `weights` is the prior on `GRID`, and `levels` an even grid of log rates. Covariates are a grid
    of `offsets` to the log sizes, with their `log_priors`.
    """
    tops, sums = [], []
    for log_dispersion, weight in zip(GRID[weights > 0], weights[weights > 0], strict=True):
        for offset, log_prior in zip(offsets, log_priors, strict=True):
            logs = group_curves(y, sizes * np.exp(offset), groups, log_dispersion, levels)
            first, second = _flushed(np.exp(logs - logs.max(axis=1, keepdims=True)))
            tops.append(logs.max(axis=1).sum() + np.log(weight) + log_prior)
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


def many_groups(y, sizes, groups, weights, levels, patterns, offsets=(0.0,), log_priors=(0.0,)):
    """Patterns x scales of likelihood under the components without a dip."""
    step = levels[1] - levels[0]
    blurs = normal(np.subtract.outer(levels, levels), SCALES[:, None, None] / np.sqrt(2)) * step
    blurs, out = _flushed(blurs), np.zeros((len(patterns), len(SCALES)))
    members = [pattern == number for pattern in patterns for number in set(pattern)]
    sets, numbers = np.unique(members, axis=0, return_inverse=True)
    for log_dispersion, weight in zip(GRID[weights > 0], weights[weights > 0], strict=True):
        scaled = sizes * np.exp(np.vstack(offsets))
        logs = np.stack([group_curves(y, x, groups, log_dispersion, levels) for x in scaled], 1)
        curves = _flushed(np.exp(np.tensordot(sets, logs, 1)))
        blurred = (curves.reshape(-1, len(levels)) @ blurs).reshape(-1, *curves.shape)
        for i, held in enumerate(np.split(numbers, np.cumsum(patterns.max(axis=1) + 1)[:-1])):
            terms = blurred[:, held].prod(axis=1) if len(held) > 1 else curves[held]
            out[i] += weight * terms.sum(axis=-1) @ np.exp(log_priors)
    return out


def three_groups_dipped(y, sizes, groups, weights, levels, patterns):
    """As `many_groups`, where each difference between sets has a dip, on a grid of differences."""
    step, count = levels[1] - levels[0], len(levels)
    d = step * np.arange(1 - count, count)
    joint = np.zeros((len(d), len(d)))  # of B - A and C - A
    for log_dispersion, weight in zip(GRID[weights > 0], weights[weights > 0], strict=True):
        a, b, c = _flushed(np.exp(group_curves(y, sizes, groups, log_dispersion, levels)))
        used = a > 1e-30 * a.max()
        b, c = (sliding_window_view(np.pad(x, count - 1), count)[:, used] for x in (b, c))
        joint += _flushed(weight * a[used] * b) @ c.T

    def dip(x, scale):
        return (1 - DEPTH * DIP * normal(x, DIP * scale) / normal(x, scale).clip(1e-300)) / (
            1 - DEPTH * DIP
        )

    b, c, zero = d[:, None], d[None], count - 1
    lines = {(0, 0, 1): joint[zero], (0, 1, 0): joint[:, zero], (0, 1, 1): joint.diagonal()}
    out = {(0, 0, 0): [joint[zero, zero]] * len(SCALES), (0, 1, 2): []}
    for pattern, line in lines.items():
        out[pattern] = [line @ (normal(d, s) * dip(d, s)) * step for s in SCALES]
    for s in SCALES:
        prior = normal(b, s) * normal(c - b / 2, s * np.sqrt(0.75))
        out[0, 1, 2].append((joint * prior * dip(b, s) * dip(c, s) * dip(b - c, s)).sum() * step**2)
    return np.array([out[tuple(pattern)] for pattern in patterns])
