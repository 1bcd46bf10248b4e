"""Integrate over the user's covariates point by point, in rows where Laplace's method errs.

Each of a row's 16 dispersions gets coefficients of its own, so that the lanes of a few vectors form
a lattice rule (Sloan and Joe 1994) over both. All patterns share the points, so most of the rule's
error cancels in their posteriors.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np

from pybayseq.arrays import Floats, Ints
from pybayseq.kernels.joint.newton import Covariates
from pybayseq.kernels.lanes import WIDTH
from pybayseq.methods.joint.data import Data

_MOST_COVARIATES = 5  # with more, a rule that can be afforded is no better than Laplace's method
_VAGUE = 0.06  # a variance of the covariates' effect on a log mean; Laplace may then err by 0.01
_EFFECT = 1.5  # points are placed as if groups had effects of this standard deviation: a wide one
_SLOPE, _TAILS = 0.7, 0.3  # logistic quantiles x become 0.7 sinh(0.3 x) / 0.3
_FURTHEST = 8.0  # on a log mean. Little changes beyond, and curves of such unequal sizes break down
_VECTORS = (4, 16, 64, 256)
_SETTLED = 0.015  # the most that the posteriors from the two halves of a rule may differ

Score = Callable[[Data, Floats, Floats, Floats], tuple[Floats, Floats]]
"""From rows, nodes, their log priors and offsets, to likelihoods and each row's log scale."""


def vague_rows(data: Data, nodes: Floats) -> Ints:
    """Those that say too little of their coefficients for Laplace's method."""
    if not 0 < data.given <= _MOST_COVARIATES:
        return np.empty(0, np.int64)
    x = _centred(data)
    return np.flatnonzero(np.tensordot(_covariances(data, nodes), x.T @ x / len(x)) > _VAGUE)


def integrate(data: Data, nodes: Floats, log_priors: Floats, score: Score, sizes: Floats) -> Floats:
    """Rows x patterns x components of likelihood.

    Each row gets finer rules until its posteriors settle, with `sizes` as the components' weights.
    """

    def refine(rows: Ints, rules: tuple[int, ...]) -> Floats:
        halves = _halves(data[rows], nodes[rows], log_priors[rows], rules[0], score)
        found, patterns = halves.sum(axis=1), halves @ sizes + 1e-300
        patterns[:, :, 0] *= patterns.shape[2] - 1  # as if half the features differed
        doubts = np.ptp(patterns / patterns.sum(axis=2, keepdims=True), axis=1).max(axis=1)
        left = np.flatnonzero((doubts > _SETTLED) & (len(rules) > 1))
        step = len(rows) // 4 + 1  # a rule four times as large, in the same memory
        for some in (left[start : start + step] for start in range(0, len(left), step)):
            found[some] = refine(rows[some], rules[1:])
        return np.asarray(found)

    return refine(np.arange(len(data)), _VECTORS)


def _halves(data: Data, nodes: Floats, log_priors: Floats, vectors: int, score: Score) -> Floats:
    """Rows x 2 x patterns x components: sums over the even and over the odd vectors of a rule."""
    p, x = data.given, _centred(data)
    points, logs = _lattice(vectors * WIDTH, p)
    sums = _shares(data, np.column_stack([nodes, np.median(nodes, axis=1)])).sum(axis=2)
    widths = np.tile((sums[:, -1:] / sums[:, :-1]) ** 0.4, vectors)  # 0.5 but for the prior
    steps = np.linalg.cholesky(_covariances(data, nodes)) @ points * widths[:, None]
    means = _means(data, nodes, log_priors)[:, :, None]
    betas = means + steps
    logs = logs + p * np.log(widths)
    logs -= np.einsum("rpi,rpi->ri", betas, data.covariates.precision[:p, :p] @ betas) / 2
    offsets = x @ means + (x @ steps).clip(-_FURTHEST, _FURTHEST)
    offsets = offsets.reshape(len(data), len(x), vectors, WIDTH).swapaxes(1, 2)
    repeated = np.arange(len(data)).repeat(vectors)
    terms, scales = score(
        data.unadjusted()[repeated],
        nodes[repeated],
        log_priors[repeated] + logs.reshape(-1, WIDTH),
        np.ascontiguousarray(offsets).reshape(-1, len(x), WIDTH),
    )
    scales = scales.reshape(len(data), vectors // 2, 2)
    factors = np.exp(scales - scales.max(axis=(1, 2), keepdims=True))
    terms = terms.reshape(*factors.shape, *terms.shape[1:])
    return np.asarray(np.einsum("rvh,rvhpc->rhpc", factors, terms))


def _centred(data: Data) -> Floats:
    x = data.covariates.values[: data.given, : len(data.membership)].T
    return np.asarray(x - x.mean(axis=0))


def _with_groups(data: Data) -> Covariates:
    """The user's covariates, and then the groups' effects as further ones."""
    p, n, k = data.given, len(data.membership), data.membership.max() + 1
    values = np.zeros((p + k, n + -n % WIDTH))
    values[:p], values[p + data.membership, np.arange(n)] = data.covariates.values[:p], 1
    precision = np.eye(p + k) / _EFFECT**2
    precision[:p, :p] = data.covariates.precision[:p, :p]
    return Covariates(values, precision, np.zeros(p + k))


def _means(data: Data, nodes: Floats, log_priors: Floats) -> Floats:
    """Rows x covariates: roughly where the coefficients lie, whatever the pattern."""
    covariates = _with_groups(data)
    starts = np.zeros((len(data), len(covariates.values)))
    data = replace(data, drifting=covariates).with_cells(starts=starts)
    fit = data.reduce(nodes, sets=np.zeros_like(data.membership), tilts=log_priors)
    return fit.starts[:, : data.given]


def _shares(data: Data, nodes: Floats) -> Floats:
    """Rows x nodes x samples: the precision of each log mean, with its count standing in for it."""
    counts = data.cells.counts[:, None] + 1 / len(data.membership)
    return np.asarray(1 / (np.exp(nodes)[:, :, None] + 1 / counts))


def _covariances(data: Data, nodes: Floats) -> Floats:
    """About `_means`, at each row's middle dispersion."""
    n, (values, precision, _) = len(data.membership), _with_groups(data)
    shares, z = _shares(data, np.median(nodes, axis=1, keepdims=True))[:, 0], values[:, :n]
    sums = shares @ z.T
    information = np.tensordot(shares, z[:, None] * z, (1, 2)) + precision
    information -= sums[:, :, None] * (sums / shares.sum(axis=1, keepdims=True))[:, None]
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
