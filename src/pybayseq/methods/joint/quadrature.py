"""Integrate over the user's covariates point by point, in rows where Laplace's method errs.

Each of a row's 16 dispersions gets coefficients of its own, so that the lanes of a few vectors form
a lattice rule over both. All patterns share the points.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np

from pybayseq.arrays import Floats, Ints
from pybayseq.kernels.joint.newton import Covariates
from pybayseq.kernels.lanes import WIDTH
from pybayseq.methods.joint.data import Data

MOST_COVARIATES = 3  # with more, a rule that can be afforded is no better than Laplace's method
_VAGUE = 0.06  # a variance of the covariates' effect on a log mean; Laplace may then err by 0.01
_WIDE, _NARROW = 1.5, 0.01  # standard deviations of groups' effects, which span those of the prior
_SLOPE, _TAILS = 0.7, 0.3  # logistic quantiles x become 0.7 sinh(0.3 x) / 0.3
_FURTHEST = 8.0  # on a log mean. Little changes beyond, and curves of such unequal sizes break down
_PARTS, _SETTLED = 4, 0.03  # a rule is fine enough if its parts' posteriors span no more than this
_BUDGET = 3e6  # nanoseconds for one rule in one row

Score = Callable[[Data, Floats, Floats, Floats], tuple[Floats, Floats]]
"""From rows, nodes, their log priors and offsets, to likelihoods and each row's log scale."""


def integrate_vague_rows(
    data: Data, nodes: Floats, log_priors: Floats, score: Score, components: Floats, cost: float
) -> dict[int, Floats]:
    """Patterns x components of likelihood, for each row that says little of its coefficients.

    A row gets more vectors, each at this `cost`, until its posteriors settle under these weights of
    the `components`. One that is sure to need more than can be afforded is left out.
    """
    x, wide = _centred(data), _covariances(data, nodes, _WIDE)
    rows = np.flatnonzero(np.tensordot(wide, x.T @ x / len(x)) > _VAGUE)
    found: dict[int, Floats] = {}
    if not len(rows):
        return found
    rule = _Rule(data[rows], nodes[rows], log_priors[rows], wide[rows])
    # The points must cover what wide effects allow, and resolve what no difference does.
    narrow = _covariances(data[rows], nodes[rows], _NARROW)
    volumes = np.sqrt(np.linalg.det(wide[rows]) / np.linalg.det(narrow))
    powers, most = np.maximum(np.round(np.log2(3 * volumes)), 2), int(np.log2(_BUDGET / cost))
    for power in range(2, most + 1):
        due, step = np.flatnonzero(powers == power), max(1, 4 * len(data) >> power)
        for some in (due[start : start + step] for start in range(0, len(due), step)):
            parts = rule.parts(some, 2**power, score)
            found.update(zip(rows[some], parts.sum(axis=1), strict=True))
            odds = parts @ components + 1e-300
            odds[:, :, 0] *= odds.shape[2] - 1  # as if half the features differed
            doubts = np.ptp(odds / odds.sum(axis=2, keepdims=True), axis=1).max(axis=1)
            powers[some[doubts > _SETTLED]] = min(power + 2, most)
    return found


class _Rule:
    """Where some rows' points lie: about a fit in which the groups have wide effects."""

    def __init__(self, data: Data, nodes: Floats, log_priors: Floats, covariances: Floats) -> None:
        self._data, self._nodes, self._log_priors = data, nodes, log_priors
        p, x, covariates = data.given, _centred(data), _with_groups(data, _WIDE)
        starts = np.zeros((len(data), len(covariates.values)))
        loose = replace(data, drifting=covariates).with_cells(starts=starts)
        fit = loose.reduce(nodes, sets=np.zeros_like(data.membership), tilts=log_priors)
        self._means = fit.starts[:, :p, None]
        # Axes that the samples' sizes define, so that how the covariates are coded does not matter.
        ranks = data.cells.sizes[:1].argsort(kind="stable").argsort()
        axes = np.cos(np.arange(1, p + 1)[:, None] * ranks**2) @ x
        self._roots = np.linalg.solve(axes, np.linalg.cholesky(axes @ covariances @ axes.T))
        # A lane's points spread as the root of its variance, less a little for the prior's share.
        sums = _precisions(data, np.column_stack([nodes, np.median(nodes, axis=1)])).sum(axis=2)
        self._widths = (sums[:, -1:] / sums[:, :-1]) ** 0.4

    def parts(self, rows: Ints, vectors: int, score: Score) -> Floats:
        """Rows x parts x patterns x components: the likelihood, summed over interleaved vectors."""
        p, x, repeated = self._data.given, _centred(self._data), rows.repeat(vectors)
        (points, logs), widths = _lattice(vectors * WIDTH, p), np.tile(self._widths[rows], vectors)
        steps = self._roots[rows] @ points * widths[:, None]
        betas, precision = self._means[rows] + steps, self._data.covariates.precision[:p, :p]
        logs = logs + p * np.log(widths) - np.einsum("rpi,rpi->ri", betas, precision @ betas) / 2
        offsets = x @ self._means[rows] + (x @ steps).clip(-_FURTHEST, _FURTHEST)
        offsets = offsets.reshape(len(rows), len(x), vectors, WIDTH).swapaxes(1, 2)
        terms, scales = score(
            self._data[repeated].unadjusted(),
            self._nodes[repeated],
            self._log_priors[repeated] + logs.reshape(-1, WIDTH),
            np.ascontiguousarray(offsets).reshape(-1, len(x), WIDTH),
        )
        scales = scales.reshape(len(rows), -1, _PARTS)
        factors = np.exp(scales - scales.max(axis=(1, 2), keepdims=True))
        terms = terms.reshape(*factors.shape, *terms.shape[1:])
        return np.asarray(np.einsum("rvh,rvhpc->rhpc", factors, terms))


def _centred(data: Data) -> Floats:
    x = data.covariates.values[: data.given, : len(data.membership)].T
    return np.asarray(x - x.mean(axis=0))


def _with_groups(data: Data, effect: float) -> Covariates:
    """The user's covariates, and then the groups as further ones, with effects of this size."""
    p, n, k = data.given, len(data.membership), data.membership.max() + 1
    values = np.zeros((p + k, n + -n % WIDTH))
    values[:p], values[p + data.membership, np.arange(n)] = data.covariates.values[:p], 1
    precision = np.eye(p + k) / effect**2
    precision[:p, :p] = data.covariates.precision[:p, :p]
    return Covariates(values, precision, np.zeros(p + k))


def _precisions(data: Data, nodes: Floats) -> Floats:
    """Rows x nodes x samples: that of each log mean, with its count standing in for the mean."""
    counts = data.cells.counts[:, None] + 1 / len(data.membership)
    return np.asarray(1 / (np.exp(nodes)[:, :, None] + 1 / counts))


def _covariances(data: Data, nodes: Floats, effect: float) -> Floats:
    """Of the user's coefficients, at each row's middle dispersion."""
    n, (values, precision, _) = len(data.membership), _with_groups(data, effect)
    weights, z = _precisions(data, np.median(nodes, axis=1, keepdims=True))[:, 0], values[:, :n]
    sums = weights @ z.T
    information = np.tensordot(weights, z[:, None] * z, (1, 2)) + precision
    information -= sums[:, :, None] * (sums / weights.sum(axis=1, keepdims=True))[:, None]
    return np.asarray(np.linalg.inv(information)[:, : data.given, : data.given])


@cache
def _lattice(size: int, dimensions: int) -> tuple[Floats, Floats]:
    """Dimensions x size points about 0, and their log weights. Point i goes in lane i mod 16.

    Each generator in turn minimises the rule's worst error on smooth periodic functions.
    """
    index, candidates = np.arange(size), np.arange(1, min(size, 512), 2)

    def roughness(x: Floats) -> Floats:
        return np.asarray(1 + np.pi**2 * (x * x - x + 1 / 6))

    table = np.outer(candidates, index) % size / size
    product, terms, chosen = roughness(index % WIDTH / WIDTH), roughness(table), []
    for _ in range(dimensions):
        chosen.append((terms @ product).round(6).argmin())
        product = product * terms[chosen[-1]]
    shares = table[chosen] + 0.5 / size
    x = _TAILS * np.log(shares / (1 - shares))
    return _SLOPE / _TAILS * np.sinh(x), np.log(np.cosh(x) / (shares * (1 - shares))).sum(axis=0)
