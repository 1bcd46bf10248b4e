"""Library sizes: the normalisations."""

from collections.abc import Callable

import numpy as np

from pybayseq.arrays import Bools, Floats, row_sums
from pybayseq.kernels.pool import Pool, block_size
from pybayseq.kernels.ratios import log_ratios

_FEWEST_RATIOS = 10  # a median of fewer ratios is not sound
_POOLED_COUNT = 30  # expected in the smallest sample: rarely zero, and little biased by the log
# TMM drops zeros and takes logs, which biases it towards equal sizes where counts are low.
_WELL_COUNTED, _FEWEST_COUNTED = 5, 200


def library_sizes(values: Floats, method: str, pool: Pool) -> tuple[Floats, list[str]]:
    """Each sample's effective size, on the scale of its total count, and notes on how."""
    totals = values.sum(axis=0)
    if method == "total":
        return totals, []
    if method == "median-ratio":
        relative, notes = _median_ratio(values)
        return rescale(relative, totals), notes
    sums = row_sums(values)
    if method == "counted-tmm":
        counted = sums * np.quantile(totals, 0.25) / totals.sum() >= _WELL_COUNTED
        columns = _columns(values, counted, pool)
        if counted.sum() < _FEWEST_COUNTED or not row_sums(columns).all():
            columns = np.ascontiguousarray(_pooled(values).T)
        return rescale(_tmm(columns, pool), totals), []
    columns = _columns(values, sums > 0, pool)
    if method == "quantile-sum":
        positives = (column[column > 0] for column in columns)
        return np.array([x[x <= np.quantile(x, 0.75)].sum() for x in positives]), []
    if method == "upper-quartile":
        quartiles = _upper_quartiles(columns, pool)
        return (rescale(quartiles, totals) if quartiles.all() else quartiles), []
    return rescale(_tmm(columns, pool), totals), []


def geometric_mean(x: Floats) -> float:
    return float(np.exp(np.log(x).mean()))


def rescale(sizes: Floats, totals: Floats) -> Floats:
    """Sizes in the same ratios, with the geometric mean of the totals."""
    return sizes * (geometric_mean(totals) / geometric_mean(sizes))


def _columns(values: Floats, kept: Bools, pool: Pool) -> Floats:
    """Samples x the kept rows."""
    rows = np.flatnonzero(kept)
    out = np.empty((values.shape[1], len(rows)))

    def work(block: slice) -> None:
        out[:, block] = values.take(rows[block], axis=0).T

    pool.map("library sizes", work, len(rows), block_size(40 * len(out)))
    return out


def _by_sample(function: Callable[[int], float], columns: Floats, pool: Pool) -> Floats:
    def work(block: slice) -> list[float]:
        return [function(j) for j in range(block.start, block.stop)]

    samples = max(1, block_size(20 * columns.shape[1]) // 16)
    return np.concatenate(pool.map("library sizes", work, len(columns), samples))


def _upper_quartiles(columns: Floats, pool: Pool) -> Floats:
    """As `np.quantile`; a vectorised sort beats its selection among many equal counts."""
    below, part = divmod(0.75 * (columns.shape[1] - 1), 1)

    def quartile(j: int) -> float:
        return float(np.interp(part, [0, 1], np.resize(np.sort(columns[j])[int(below) :][:2], 2)))

    return _by_sample(quartile, columns, pool)


def _tmm(columns: Floats, pool: Pool) -> Floats:
    """Robinson and Oshlack (2010), against the sample whose upper quartile is most typical."""
    totals = columns.sum(axis=1)
    quartiles = _upper_quartiles(columns, pool) / totals
    if np.median(quartiles) > 0:
        base = np.abs(quartiles - quartiles.mean()).argmin()
    else:
        base = np.sqrt(columns).sum(axis=1).argmax()

    def factor(j: int) -> float:
        scratch = np.empty((3, columns.shape[1]))
        used = log_ratios(columns[j], totals[j], columns[base], totals[base], scratch)
        ratio, level, weight = scratch[:, :used]
        if used == 0 or np.abs(ratio).max() < 1e-6:
            return 1.0
        weight = weight * (_middle(ratio, 0.3) & _middle(level, 0.05))
        return float(2 ** ((ratio * weight).sum() / weight.sum())) if weight.any() else 1.0

    return np.asarray(totals * _by_sample(factor, columns, pool))


def _middle(x: Floats, trim: float) -> Bools:
    """The values left after trimming each end by rank, where ties share their mean rank."""
    ordered, cut = np.sort(x), int(len(x) * trim)
    low, high = ordered[cut], ordered[-1 - cut]
    left, right = ordered.searchsorted([low, high]), ordered.searchsorted([low, high], "right")
    ranks = (left + right + 1) / 2
    above = x >= low if ranks[0] >= cut + 1 else x > low
    below = x <= high if ranks[1] <= len(x) - cut else x < high
    return np.asarray(above & below)


def _median_ratio(values: Floats) -> tuple[Floats, list[str]]:
    """Anders and Huber (2010): the median ratio to the rows' geometric means."""
    complete, notes = values[values.all(axis=1)], []
    if len(complete) < min(_FEWEST_RATIOS, len(values) / 2):
        notes.append(
            f"Only {len(complete)} features have a count in every sample, so the median ratio was "
            "taken over pools of features of similar abundance."
        )
        complete = _pooled(values)
    logs = np.log(complete)
    logs -= logs.mean(axis=1, keepdims=True)
    return np.exp(np.median(logs, axis=0)), notes


def _pooled(values: Floats) -> Floats:
    """Sums of rows with neighbouring totals, each large enough to be counted in every sample."""
    totals = values.sum(axis=0)
    sums, rank, repeats = np.unique(values.sum(axis=1), return_inverse=True, return_counts=True)
    pool = (np.cumsum(sums * repeats) * totals.min() / totals.sum() // _POOLED_COUNT)[rank]
    order = np.argsort(pool, kind="stable")
    starts = np.flatnonzero(np.diff(pool[order], prepend=-1))
    while True:
        pooled = np.add.reduceat(values[order], starts)
        if (complete := pooled.all(axis=1)).mean() >= 0.5:
            return np.asarray(pooled[complete])
        starts = starts[::2]
