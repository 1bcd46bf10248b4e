"""Arrange a set's empirical prior so that a row's marginal likelihood costs bounded work."""

import numpy as np

from pybayseq.arrays import Floats, Ints
from pybayseq.kernels.bayseq import marginals
from pybayseq.kernels.bayseq.cubature import condense
from pybayseq.kernels.bayseq.estimates import POISSON
from pybayseq.kernels.lanes import WIDTH
from pybayseq.kernels.rising import rising_tables

_CELL = 0.8  # a cell's side in standard errors; the cubature's error goes as its fourth power
_CROWDED = 100_000  # points; with more, errors average out in each cell, so cells may be wider
_UNSEEN = 1e-5  # dispersion x mean below which a point is as good as Poisson


def arrange_prior(
    rates: Floats, dispersions: Floats, weights: Floats, sizes: Floats
) -> tuple[marginals.Prior, Ints]:
    """The prior with these points, and each point's band. `sizes` is 1 or features x the set."""
    n = sizes.shape[1]
    means = rates * sizes.mean(axis=1).max()
    error = np.sqrt(2 / n)  # of a log dispersion, at its smallest
    cell = _CELL * np.clip(len(rates) / _CROWDED, 1, 10) ** 0.1
    width = min(1.4, 8 * error)
    poisson = dispersions * rates * sizes.max() < _UNSEEN
    logs = np.log(np.where(poisson, POISSON, dispersions))
    floors, bands = _renumber(np.floor(logs / width))

    # Along the rate, cells are even on the scale that makes the variance of its estimate constant.
    layers = int(np.ceil(width / (cell * error)))
    layer = np.floor((logs / width - floors[bands]) * layers)
    least = np.exp((floors[bands] + layer / layers) * width)
    stable = 2 * np.sqrt(n / least) * np.arcsinh(np.sqrt(least * means))
    keys = (stable / cell).astype(np.int64) + ((bands * layers + layer.astype(np.int64)) << 40)
    order = np.argsort(keys)
    starts = np.flatnonzero(np.diff(keys[order], prepend=-1, append=-1))
    points = np.column_stack([logs, np.log(rates), weights])[order]
    nodes, cells = np.empty_like(points), np.empty(len(points), np.int64)
    used = condense(points, starts, nodes, cells)

    chunks, first = _chunks(nodes[:used], bands[order[starts[:-1]]][cells[:used]], floors, width)
    shared = len(sizes) == 1
    prior = marginals.Prior(
        chunks,
        marginals.shared_terms(chunks, np.ascontiguousarray(sizes[0])) if shared else np.empty(0),
        chunks[:, marginals.RATE, -1].copy(),
        first,
        rising_tables(np.exp(-width * (floors[:, None] + (marginals.CHEBYSHEV_POINTS + 1) / 2))),
    )
    return prior, bands


def _renumber(whole: Floats) -> tuple[Floats, Ints]:
    """`np.unique` with its inverse, without a sort, for whole numbers in a short range."""
    offsets = (whole - whole.min()).astype(np.int64)
    present = np.bincount(offsets) > 0
    return np.flatnonzero(present) + whole.min(), (present.cumsum() - 1)[offsets]


def _chunks(nodes: Floats, bands: Ints, floors: Floats, width: float) -> tuple[Floats, Ints]:
    """Sort by band and rate, and fill each band's last chunk with nodes of no weight."""
    order = np.lexsort((nodes[:, 1], bands))
    sizes = np.bincount(bands)
    first = np.concatenate([[0], np.cumsum(-(-sizes // WIDTH))])
    band = np.repeat(np.arange(len(sizes)), np.diff(first) * WIDTH)
    place = np.arange(len(band)) - first[band] * WIDTH
    chosen = order[(sizes.cumsum() - sizes)[band] + np.minimum(place, sizes[band] - 1)]
    log_dispersion, log_rate, weight = nodes[chosen].T
    fields = np.empty((marginals.FIELDS, len(band)))
    fields[marginals.LOG_WEIGHT] = np.where(place < sizes[band], np.log(weight + 1e-300), -1e30)
    fields[marginals.POSITION] = 2 * (log_dispersion / width - floors[band]) - 1
    fields[marginals.RATE], fields[marginals.DISPERSION] = np.exp([log_rate, log_dispersion])
    return fields.reshape(marginals.FIELDS, -1, WIDTH).swapaxes(0, 1).copy(), first
