"""Leave out a row's one wild count, where that explains the row better than any dispersion."""

import math

import numpy as np

from pybayseq.arrays import Bools, Floats, Ints, row_sums
from pybayseq.kernels.joint.fitting import Cells
from pybayseq.kernels.pool import Pool, block_size
from pybayseq.methods.joint import dispersions
from pybayseq.methods.joint.data import Data
from pybayseq.methods.joint.dispersions import DispersionPrior

_CHANCE = 1e-4  # prior probability that a count is wild
_RANGE = 10.0  # a wild count is uniform over this many natural logs
_SUSPECT = 16.0  # squared residual, in its row's and in typical variances, that is worth trying


def drop_outliers(
    data: Data, logs: Floats, prior: DispersionPrior, design: Floats, pool: Pool
) -> None:
    """Try each row without its most suspect count, and drop that if it is more likely wild.

    It must be so whether or not the groups differ. Otherwise a feature that is on in some samples
    and off in others would be called once the count that gives it away was dropped.
    """
    basis = np.linalg.qr(design)[0]
    freedom = 1 - (basis**2).sum(axis=1)
    weights = np.where(freedom > 1e-6, 1 / np.maximum(freedom, 1e-6), 0)
    typical = np.log(prior.quantiles([0.5])[:, 0])

    def work(block: slice) -> None:
        part = data[block]
        levels = part.abundance
        variances = np.exp(np.interp(levels, prior.knots, typical))
        rows, samples = _suspects(part.cells, basis, weights, variances)
        trial, without = _without(part, rows, samples)
        wild = _is_wild(trial, without, logs[block][rows], prior, levels[rows])
        rows, trial, without = rows[wild], trial[wild], without[wild]
        rest, whole = map(dispersions.likelihoods_alike, (trial, part[rows]))
        wild = _is_wild(trial, rest, whole, prior, levels[rows])
        _adopt(part, logs[block], rows[wild], trial[wild], without[wild])

    pool.map("outliers", work, len(logs), block_size(500 + 120 * len(design)))


def drop(data: Data, logs: Floats, rows: Ints, samples: Ints) -> None:
    """Leave these cells out of `data` and of the dispersion likelihoods `logs`."""
    _adopt(data, logs, rows, *_without(data, rows, samples))


def _is_wild(
    trial: Data, rest: Floats, whole: Floats, prior: DispersionPrior, levels: Floats
) -> Bools:
    """From the dispersion likelihoods without and with the counts that `trial` drops."""
    counts = trial.cells.counts[np.arange(len(trial)), trial.cells.dropped]
    ordinary = prior.evidence(whole, levels) - list(map(math.lgamma, (counts + 1).tolist()))
    wild = prior.evidence(rest, levels) + np.log(_CHANCE / (_RANGE * (counts + 0.5)))
    return np.asarray(wild > ordinary)


def _without(data: Data, rows: Ints, samples: Ints) -> tuple[Data, Floats]:
    trial = data[rows].with_cells(dropped=samples)
    return trial, dispersions.likelihoods(trial, Pool())


def _adopt(data: Data, logs: Floats, rows: Ints, trial: Data, without: Floats) -> None:
    data.cells.dropped[rows], data.cells.starts[rows] = trial.cells.dropped, trial.cells.starts
    logs[rows] = without


def _suspects(
    cells: Cells, basis: Floats, weights: Floats, dispersions: Floats
) -> tuple[Ints, Ints]:
    """Rows with a large studentised residual in logs, and the sample that has it.

    The two samples of a group or pair have equal residuals, so the one further from the rest of the
    row is blamed.
    """
    logs = np.log((cells.counts + 0.5) / cells.sizes)
    fitted = logs @ basis @ basis.T
    squares = (logs - fitted) ** 2
    scores, every, df = squares * weights, np.arange(len(logs)), len(basis) - basis.shape[1]
    worst = scores.argmax(axis=1)
    expected = np.exp(fitted[every, worst]) * np.broadcast_to(cells.sizes, logs.shape)[every, worst]
    score = scores[every, worst]
    own = (row_sums(squares) - score) / max(df - 1, 1)
    rows = np.flatnonzero(score > _SUSPECT * np.maximum(dispersions + 1 / (expected + 2), own))
    distances = np.abs(logs[rows] - logs[rows].mean(axis=1, keepdims=True))
    samples = (scores[rows] * (1 + 1e-6 * distances)).argmax(axis=1)
    kept = row_sums(cells.counts[rows]) > cells.counts[rows, samples]  # some other count is left
    return rows[kept], samples[kept]
