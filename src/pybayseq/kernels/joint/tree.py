"""Where covariates tie the groups: patterns as the leaves of a tree that places them in turn.

The likelihood of the groups' effects is taken as Normal, about their fit with a set for each. Its
precision is factored so that observation j has unit variance and involves only groups 0 to j. A
pattern's likelihood is then that of a sequential regression on its sets' effects (a Kalman filter),
and patterns that begin alike share the work. Likelihoods are relative to all groups apart.
"""

import math
from typing import NamedTuple

import numpy as np

from pybayseq.arrays import Array, Bools, Floats, Ints
from pybayseq.kernels.elementary import rough_exp, rough_log
from pybayseq.kernels.jit import allocating, inline, kernel, routine
from pybayseq.kernels.joint.grids import MOST_DIPPED, SCALES, dip_factor
from pybayseq.kernels.lanes import (
    WIDTH,
    Lanes,
    Vectors,
    double,
    halves,
    largest,
    maximum,
    rounded,
    short_loops,
    single,
    single_vectors,
    sqrt,
    vectors_of,
    view,
)

RUNGS = np.minimum(np.arange(len(SCALES) + 1), len(SCALES) - 1).reshape(-1, 2)
"""A row takes a fit for each of these pairs of scales, with 8 dispersions for each scale."""
LANE_SCALES = SCALES[RUNGS].repeat(WIDTH // 2, axis=1)
_FLATTEST = 1e-3  # of the prior's precision; less would only magnify the rounding error
_NEGLIGIBLE = 14.0  # a pattern this far below another in log likelihood is given no dips


class Fits(NamedTuple):
    """Rows x `RUNGS` fits with a set for each group."""

    posteriors: Array
    """From `latent_likelihoods`. The tree takes their precision."""
    weights: Floats
    """The lanes' log likelihoods, times the dispersions' weights."""


class Tree(NamedTuple):
    """One path from the root. At depth j, the groups before j have been placed."""

    pattern: Ints
    sets: Ints
    """How many there are at each depth."""
    regressors: Vectors
    """k x k, lower triangular: each observation's weights on the groups."""
    observed: Vectors
    means: Vectors
    """Depths x k: of the sets' effects."""
    covariances: Vectors
    """Depths x k x k."""
    gains: Vectors
    """Depths x k: each set's covariance with the next observation, less its own group's part."""
    residuals: Vectors
    variances: Vectors
    """Of that observation, likewise."""
    logs: Vectors
    """The log likelihood at each depth, in singles."""
    apart: Vectors
    """What each step adds to that for all groups apart."""
    weight: Vectors
    """From `Fits.weights`."""
    prior: Vectors
    """The variance of a set's effect."""
    scratch: Vectors


@allocating
def tree_space(k: int, fits: Fits) -> Tree:
    depths, kind = k + 1, fits.posteriors.dtype

    def vectors(count: int) -> Vectors:
        return vectors_of(kind, count)

    moments = vectors(depths * k), vectors(depths * k * k), vectors(k * k), vectors(k), vectors(k)
    path = np.zeros(k, np.int64), np.zeros(depths, np.int64), vectors(k * k), vectors(k)
    logs = single_vectors(depths), single_vectors(k), vectors_of(np.float64, 1)
    return Tree(*path, *moments, *logs, vectors(1), vectors(k))


@inline
def _predict(tree: Tree, j: int) -> None:
    """Get ready to place group j, in one of the m sets or a new one."""
    short_loops()
    k, m, x, covariances = len(tree.pattern), tree.sets[j], tree.scratch, tree.covariances
    for a in range(m):
        x[a] = covariances[(j * k + a) * k + m] = covariances[(j * k + m) * k + a] = 0
    covariances[(j * k + m) * k + m] = tree.prior[0]
    tree.means[j * k + m] = tree.gains[j * k + m] = 0
    for i in range(j):
        x[tree.pattern[i]] += tree.regressors[j * k + i]
    residual, variance = tree.observed[j], 1.0
    for a in range(m):
        gain = 0.0
        for b in range(m):
            gain += covariances[(j * k + a) * k + b] * x[b]
        tree.gains[j * k + a], variance = gain, variance + gain * x[a]
        residual -= x[a] * tree.means[j * k + a]
    tree.residuals[j], tree.variances[j] = residual, variance


@inline
def _surprise(tree: Tree, j: int, s: int) -> tuple[Lanes, Lanes]:
    """The residual of observation j and its variance, if group j is in set s."""
    k = len(tree.pattern)
    own, at = tree.regressors[j * k + j], j * k + s
    variance = tree.variances[j] + own * (2 * tree.gains[at] + own * tree.covariances[at * k + s])
    return tree.residuals[j] - own * tree.means[at], maximum(variance, 1)


@inline
def weigh(tree: Tree, j: int, s: int) -> Lanes:
    """Put group j in set s, and return the log likelihood so far."""
    residual, variance = _surprise(tree, j, s)
    residual, variance = single(residual), single(variance)
    step = -0.5 * (residual * residual / variance + rough_log(variance))
    tree.pattern[j], tree.sets[j + 1] = s, max(tree.sets[j], s + 1)
    tree.logs[j + 1] = logs = tree.logs[j] - tree.apart[j] + step
    return logs


@routine
def descend(tree: Tree, j: int) -> None:
    """After `weigh`: go on to depth j + 1."""
    short_loops()
    k, s, gains, covariances = len(tree.pattern), tree.pattern[j], tree.scratch, tree.covariances
    residual, variance = _surprise(tree, j, s)
    own, inverse = tree.regressors[j * k + j], 1 / variance
    for a in range(tree.sets[j + 1]):
        gains[a] = tree.gains[j * k + a] + own * covariances[(j * k + s) * k + a]
        old, new, share = j * k + a, (j + 1) * k + a, gains[a] * inverse
        tree.means[new] = tree.means[old] + share * residual
        for b in range(a + 1):
            value = covariances[old * k + b] - share * gains[b]
            covariances[new * k + b] = covariances[(new - a + b) * k + a] = value
    if j + 1 < k:
        _predict(tree, j + 1)


@routine
def plant(tree: Tree, fits: Fits, row: int, number: int) -> None:
    """Take up one of a row's fits, and go to the leaf with all groups apart."""
    short_loops()
    k, x, y = len(tree.pattern), tree.regressors, tree.observed
    fit, scale = view(fits.posteriors[row, number]), view(LANE_SCALES)[number]
    tree.weight[0] = view(fits.weights[row])[number]
    tree.prior[0] = rounded(scale * scale / 2, y[0])
    for i in range(k):
        y[i] = 0
    for i in range(k):
        for j in range(i + 1):
            value = 0.0
            for c in range(j + 1):
                value += fit[i * k + c] * fit[j * k + c]
            x[i * k + j] = value
            y[i] += value * fit[k * k + j]
            if j < i:
                y[j] += value * fit[k * k + i]
        x[i * k + i] -= 1 / tree.prior[0]
    for j in range(k - 1, 0, -1):
        inverse = 1 / sqrt(maximum(x[j * k + j], _FLATTEST / tree.prior[0]))
        y[j] *= inverse
        for i in range(j + 1):
            x[j * k + i] *= inverse
        for i in range(j):
            y[i] -= x[j * k + i] * y[j]
            for c in range(i + 1):
                x[i * k + c] -= x[j * k + i] * x[j * k + c]
    x[0] = y[0] = 0  # the common level is free
    _predict(tree, 0)
    for j in range(k):
        tree.apart[j] = 0
        weigh(tree, j, j)
        descend(tree, j)
        tree.apart[j], tree.logs[j + 1] = tree.logs[j + 1], 0


@routine
def follow(tree: Tree, pattern: Ints) -> Lanes:
    """Move to this leaf from the one before, and return its log likelihood plus the weight."""
    k, first = len(pattern), 0
    while first < k - 1 and pattern[first] == tree.pattern[first]:
        first += 1
    for j in range(first, k - 1):
        weigh(tree, j, pattern[j])
        descend(tree, j)
    return tree.weight[0] + double(weigh(tree, k - 1, pattern[k - 1]))


@routine
def _dips(tree: Tree) -> Lanes:
    short_loops()
    k, result, covariances = len(tree.pattern), single(1), tree.covariances
    if tree.sets[k] > MOST_DIPPED:
        return result
    square = single(2 * tree.prior[0])
    descend(tree, k - 1)
    for a in range(k * k, k * k + tree.sets[k]):
        for b in range(k * k, a):
            own = covariances[a * k + a - k * k] + covariances[b * k + b - k * k]
            variance = maximum(single(own - 2 * covariances[a * k + b - k * k]), 0)
            result *= dip_factor(single(tree.means[a] - tree.means[b]), variance, square)
    return result


@kernel
def tied_likelihoods(fits: Fits, patterns: Ints, order: Ints, needed: Bools, out: Floats) -> None:
    """Fill rows x patterns x components. Dips that are not `needed` may be left out.

    Pattern 0 is no difference, which takes the narrowest scale's fit. `order` sorts the patterns,
    which puts it first.
    """
    tree, dipped = tree_space(patterns.shape[1], fits), needed[len(SCALES) :]
    peaks, rungs = np.full((len(patterns), len(SCALES)), -np.inf), len(SCALES)
    for row in range(len(out)):
        best = -np.inf
        for number in range(len(RUNGS)):
            first, second = RUNGS[number, 0], RUNGS[number, 1]
            plant(tree, fits, row, number)
            for i in order[min(number, 1) :]:
                logs = follow(tree, patterns[i])
                peaks[i, first] = peaks[i, second] = peak = largest(logs)
                values, best = rough_exp(logs - peak), max(best, peak)
                out[row, i, first], out[row, i, second] = halves(values)
                if (dipped[first] or dipped[second]) and peak > best - _NEGLIGIBLE:
                    values *= double(_dips(tree))
                out[row, i, rungs + first], out[row, i, rungs + second] = halves(values)
        for i in range(len(patterns)):
            for rung in range(rungs):
                factor = math.exp(peaks[i, rung] - best)
                out[row, i, rung] *= factor
                out[row, i, rungs + rung] *= factor
        out[row, 0, 1:] = out[row, 0, 0]
