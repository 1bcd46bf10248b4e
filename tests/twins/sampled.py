"""The marginal likelihoods of method `joint` by importance sampling, for any design.

Given the dispersion, a pattern and a scale, everything else has a Normal prior. The samples come
from a t distribution, first about its posterior's peak and then with the moments which that gives.
"""

from functools import lru_cache
from itertools import combinations

import numpy as np
from scipy import special, stats

from pybayseq.kernels.joint.grids import DEPTH, DIP, SCALES
from pybayseq.methods.joint.dispersions import GRID

TAILS = 4  # degrees of freedom


def likelihoods(model, row, patterns, samples=1024):
    """Patterns x components, to one scale."""
    data, prior = model.data[row : row + 1], model.prior
    used = np.flatnonzero(np.arange(len(data.membership)) != data.cells.dropped[0])
    y, sizes = data.cells.counts[0, used], data.cells.sizes[0, used]
    values, precision, relative = data.drifting
    weights = [np.interp(data.abundance[0], prior.knots, x) for x in np.log(prior.weights.T)]
    grid = np.linspace(GRID[0], GRID[-1], max(len(GRID), int(10 * np.sqrt(len(y)))))
    weights = np.interp(grid, GRID, weights)
    weights[[0, -1]] += np.log(0.5 + 0.5 * (GRID[1] - GRID[0]) / (grid[1] - grid[0]))  # same range
    logs, dips = np.empty((2, len(patterns), len(SCALES), len(grid)))
    for i, pattern in enumerate(patterns):
        m, p = pattern.max() + 1, len(values)
        x = np.hstack([np.eye(m)[pattern[data.membership[used]]], values.T[used]])
        for c, scale in enumerate(SCALES if m > 1 else SCALES[:1]):
            # The sets' levels share a flat prior, so only their differences have a precision.
            whole = np.zeros((len(grid), m + p, m + p))
            whole[:, :m, :m] = (np.eye(m) - 1 / m) * 2 / scale**2
            whole[:, m:, m:] = precision + np.diag(relative) * (1 + np.exp(-grid))[:, None, None]
            norm = np.linalg.slogdet(whole[:, m:, m:])[1] / 2 + weights - np.log(m) / 2
            norm -= (m - 1) * np.log(scale * np.sqrt(np.pi))
            logs[i, c:], dips[i, c:] = _integrate(y, sizes, x, grid, whole, norm, m, scale, samples)
    plain = np.exp(logs - logs.max())
    return np.hstack([plain.sum(axis=2), (plain * dips).sum(axis=2)])


def _log1p_exp(x):
    """`np.logaddexp(0, x)`, which is several times as slow."""
    return np.log(1 + np.exp(x.clip(-100, 100))) + np.maximum(x - 100, 0)


@lru_cache(512)
def _draws(dimensions, count, seed):
    """Shifted Sobol points of a standard t distribution, and their log densities."""
    uniform = stats.qmc.Sobol(dimensions + 1, seed=0).random(count)
    uniform = (uniform + np.random.default_rng([count, seed]).random(dimensions + 1)) % 1
    z = special.ndtri(uniform[:, 1:]) / np.sqrt(special.chdtri(TAILS, uniform[:, :1]) / TAILS)
    return z, stats.multivariate_t(np.zeros(dimensions), df=TAILS).logpdf(z)


def _integrate(y, sizes, x, grid, precision, norm, m, scale, samples):
    """At each dispersion: the log likelihood, and the mean of the dips' factor."""
    r, dimensions = np.exp(-grid)[:, None, None], x.shape[1]

    def log_posterior(at, points):
        odds = points @ x.T + np.log(sizes / r[at])
        logs = odds @ y - np.matvec(_log1p_exp(odds), y + r[at, 0])
        constant = -np.log(y + r[at]) - special.betaln(r[at], y + 1)
        square = np.einsum("gsc,gsc->gs", points @ precision[at], points)
        return logs + constant.sum(axis=2) - square / 2 + norm[at, None]

    peak = np.zeros((len(grid), 1, dimensions))
    peak[..., :m] = np.log(y.sum() / sizes.sum())
    for _ in range(200):
        share = special.expit(peak @ x.T + np.log(sizes / r))
        information = (x.T * ((y + r) * share * (1 - share))) @ x + precision
        step = ((y - (y + r) * share) @ x - peak @ precision) @ np.linalg.inv(information)
        peak += step / np.maximum(np.abs(step @ x.T).max(axis=2, keepdims=True), 1)
        if np.abs(step).max() < 1e-3:
            break
    roots = np.linalg.inv(np.linalg.cholesky(information))
    rough = log_posterior(slice(None), peak)[:, 0] + np.linalg.slogdet(roots)[1]
    at = np.flatnonzero(rough > rough.max() - 9)

    peak, roots = peak[at], roots[at]
    for count in samples // 2, samples:
        draws = [_draws(dimensions, count, seed) for seed in range(len(at))]
        z, densities = map(np.array, zip(*draws, strict=True))
        points = peak + z @ roots
        weights = log_posterior(at, points) + np.linalg.slogdet(roots)[1][:, None]
        weights -= densities + np.log(count)
        shares = special.softmax(weights, axis=1)[:, None]
        peak = shares @ points
        covariance = ((points - peak).mT * shares) @ (points - peak)
        roots = np.linalg.cholesky(0.7 * covariance + 0.3 * roots.mT @ roots).mT
    factors = np.ones_like(weights)
    for a, b in combinations(range(m), 2):
        square = ((points[..., a] - points[..., b]) / scale) ** 2
        factors *= (1 - DEPTH * np.exp(-square * (DIP**-2 - 1) / 2)) / (1 - DEPTH * DIP)
    logs, dips = np.full(len(grid), -np.inf), np.zeros(len(grid))
    logs[at] = special.logsumexp(weights, axis=1)
    dips[at] = (shares[:, 0] * factors).sum(axis=1)
    return logs, dips
