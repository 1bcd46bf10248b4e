"""Library sizes: the normalisations."""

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
    if method == "counted-tmm":
        counted = row_sums(values) * np.quantile(totals, 0.25) / totals.sum() >= _WELL_COUNTED
        rows = values[counted] if counted.sum() >= _FEWEST_COUNTED else _pooled(values)
        rows = rows if row_sums(rows.T).all() else _pooled(values)
        return rescale(library_sizes(rows, "tmm", pool)[0], totals), []
    columns = np.ascontiguousarray(values[row_sums(values) > 0].T)
    if method == "quantile-sum":
        positives = (column[column > 0] for column in columns)
        return np.array([x[x <= np.quantile(x, 0.75)].sum() for x in positives]), []
    quartiles = np.array([_upper_quartile(column) for column in columns])
    if method == "upper-quartile":
        return (rescale(quartiles, totals) if quartiles.all() else quartiles), []
    return rescale(totals * _tmm(columns, totals, quartiles / totals, pool), totals), []


def geometric_mean(x: Floats) -> float:
    return float(np.exp(np.log(x).mean()))


def rescale(sizes: Floats, totals: Floats) -> Floats:
    """Sizes in the same ratios, with the geometric mean of the totals."""
    return sizes * (geometric_mean(totals) / geometric_mean(sizes))


def _upper_quartile(x: Floats) -> float:
    """`np.quantile(x, 0.75)`; a vectorised sort beats its selection among many equal counts."""
    return float(np.interp(0.75 * (len(x) - 1), np.arange(len(x)), np.sort(x)))


def _tmm(columns: Floats, totals: Floats, quartiles: Floats, pool: Pool) -> Floats:
    """Robinson and Oshlack (2010), against the sample whose upper quartile is most typical."""
    if np.median(quartiles) > 0:
        base = np.abs(quartiles - quartiles.mean()).argmin()
    else:
        base = np.sqrt(columns).sum(axis=1).argmax()

    def factors(block: slice) -> list[float]:
        scratch, found = np.empty((3, columns.shape[1])), []
        for column, total in zip(columns[block], totals[block], strict=True):
            used = log_ratios(column, total, columns[base], totals[base], scratch)
            ratio, level, weight = scratch[:, :used]
            if used == 0 or np.abs(ratio).max() < 1e-6:
                found.append(1.0)
                continue
            weight = weight * (_middle(ratio, 0.3) & _middle(level, 0.05))
            found.append(2 ** ((ratio * weight).sum() / weight.sum()) if weight.any() else 1.0)
        return found

    samples = max(1, block_size(20 * columns.shape[1]) // 16)
    return np.concatenate(pool.map("library sizes", factors, len(columns), samples))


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
