"""Leave out a row's one wild count, where that explains the row better than any dispersion."""

import math

import numpy as np

from pybayseq.arrays import Floats, Ints
from pybayseq.kernels.joint.reduce import Data
from pybayseq.kernels.pool import Pool, block_size
from pybayseq.methods.joint import dispersions
from pybayseq.methods.joint.dispersions import DispersionPrior, abundance, take

_CHANCE = 1e-4  # prior probability that a count is wild
_RANGE = 10.0  # a wild count is uniform over this many natural logs
_SUSPECT = 12.0  # squared residual, in typical variances, below which no count is worth trying


def drop_outliers(
    data: Data, logs: Floats, prior: DispersionPrior, design: Floats, pool: Pool
) -> None:
    """Set `data.dropped`, and update the dispersion likelihoods `logs` to match."""
    basis = np.linalg.qr(design)[0]
    freedom = 1 - (basis**2).sum(axis=1)
    weights = np.where(freedom > 1e-6, 1 / np.maximum(freedom, 1e-6), 0)
    typical = np.log(prior.quantiles([0.5])[:, 0])

    def work(block: slice) -> None:
        part = take(data, block)
        levels = abundance(part)
        variances = np.exp(np.interp(levels, prior.knots, typical))
        rows, samples = _suspects(part, basis, weights, variances)
        trial = take(part, rows)._replace(dropped=samples)
        without = dispersions.likelihoods(trial, Pool())
        counts = trial.counts[np.arange(len(rows)), samples]
        ordinary = prior.evidence(logs[block][rows], levels[rows])
        ordinary -= [math.lgamma(count + 1) for count in counts]
        wild = prior.evidence(without, levels[rows]) + np.log(_CHANCE / (_RANGE * (counts + 0.5)))
        chosen = wild > ordinary
        part.dropped[rows[chosen]], logs[block][rows[chosen]] = samples[chosen], without[chosen]

    pool.map("outliers", work, len(logs), block_size(200 + 15 * len(design)))


def _suspects(data: Data, basis: Floats, weights: Floats, dispersions: Floats) -> tuple[Ints, Ints]:
    """Rows with a large studentised residual in logs, and the sample that has it.

    The two samples of a group or pair have equal residuals; the one further from the rest is blamed.
    """
    logs = np.log((data.counts + 0.5) / data.sizes)
    fitted = logs @ basis @ basis.T
    scores = (logs - fitted) ** 2 * weights
    rows = np.flatnonzero(scores.max(axis=1) > _SUSPECT * dispersions)
    logs, scores = logs[rows], scores[rows]
    distances = np.abs(logs - np.median(logs, axis=1, keepdims=True))
    samples = (scores * (1 + 1e-6 * distances)).argmax(axis=1)
    expected = (
        np.exp(fitted[rows, samples]) * np.broadcast_to(data.sizes, fitted.shape)[rows, samples]
    )
    others = data.counts[rows].sum(axis=1) > data.counts[rows, samples]
    kept = others & (scores.max(axis=1) > _SUSPECT * (dispersions[rows] + 1 / (expected + 2)))
    return rows[kept], samples[kept]
