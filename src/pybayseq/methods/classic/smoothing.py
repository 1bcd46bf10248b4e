"""Moving averages and local lines, through points that carry weights."""

from collections.abc import Callable

import numpy as np

from pybayseq.arrays import Array, Floats, Ints
from pybayseq.kernels.classic.smoothing import local_moments
from pybayseq.kernels.lanes import WIDTH
from pybayseq.kernels.pool import Pool, block_size

_ANCHORS = 200


def moving_average(values: Floats, at: Ints, width: int) -> Floats:
    """The mean of each column over the `width` rows around each of `at`; fewer towards the ends."""
    sums = np.zeros((len(values) + 1, values.shape[1]))
    np.cumsum(values, axis=0, out=sums[1:])
    stop = at + width // 2 + 1
    start, stop = np.maximum(stop - width, 0), np.minimum(stop, len(values))
    inside = sums.take(stop, axis=0) - sums.take(start, axis=0)
    return np.asarray(inside / (stop - start)[:, None])


def span_for(points: float, few: int, least: float) -> float:
    """A span that is 1 for `few` points, and falls towards `least` as their cube root grows."""
    return float(min(1, least + (1 - least) * np.cbrt(few / points)))


def radii_for(x: Floats, weights: Array, centres: Floats, wanted: float) -> Floats:
    """How far to reach from each centre, along sorted x, to take in the wanted weight."""
    before = np.concatenate([[0], weights.cumsum()])
    low, high = np.zeros(len(centres)), np.maximum(centres - x[0], x[-1] - centres)
    for _ in range(30):
        radius = (low + high) / 2
        inside = before[x.searchsorted(centres + radius)] - before[x.searchsorted(centres - radius)]
        low, high = np.where(inside < wanted, radius, low), np.where(inside < wanted, high, radius)
    return np.asarray(np.maximum(high, 1e-9))


def lowess(x: Floats, y: Floats, weights: Array, span: float, pool: Pool) -> Floats:
    """Cleveland's (1979) local lines at each x, with weights.

    Each takes in `span` of the total weight. They are fitted at anchors a 200th of the range apart,
    or at every x if those are fewer.
    """
    order = np.argsort(x)
    xs, ys, ws = x[order], y[order], weights[order]
    gap = (xs[-1] - xs[0]) / _ANCHORS if len(xs) > _ANCHORS else 0.0
    anchors = _anchors(xs, lambda here: int(xs.searchsorted(here + gap, "right")))
    heights = _local_lines(xs, ys, ws, anchors, radii_for(xs, ws, anchors, span * ws.sum()), pool)
    return np.asarray(np.interp(x, anchors, heights))


def robust_lowess(x: Floats, y: Floats, repeats: Ints, span: float, pool: Pool) -> Floats:
    """Local lines at each x that are refitted three times with Tukey's biweights, as R's `lowess`.

    Each takes in `span` of the points. They are fitted at anchors up to 1% of the range apart.
    """
    order = np.argsort(x)
    xs, ys, repeats = x[order], y[order], repeats[order]
    gap = 0.01 * (xs[-1] - xs[0])
    anchors = _anchors(xs, lambda here: int(xs.searchsorted(here + gap, "right")) - 1)
    radii = radii_for(xs, repeats, anchors, max(2, int(span * repeats.sum() + 1e-7)))
    heights = _local_lines(xs, ys, repeats, anchors, radii, pool)
    for _ in range(3):
        errors = np.abs(ys - np.interp(xs, anchors, heights))
        scale = 6 * np.median(np.repeat(errors, repeats), overwrite_input=True)
        if scale <= 1e-7 * np.abs(ys).mean():
            break
        weights = repeats * (1 - np.minimum(errors / scale, 1) ** 2) ** 2
        heights = _local_lines(xs, ys, weights, anchors, radii, pool)
    return np.asarray(np.interp(x, anchors, heights))


def _anchors(x: Floats, following: Callable[[float], int]) -> Floats:
    """Distinct values of sorted x, from first to last. `following` gives the next one's index."""
    anchors = [x[0]]
    while (here := anchors[-1]) < x[-1]:
        anchors.append(x[min(max(following(here), x.searchsorted(here, "right")), len(x) - 1)])
    return np.array(anchors)


def _local_lines(
    x: Floats, y: Floats, weights: Array, anchors: Floats, radii: Floats, pool: Pool
) -> Floats:
    """The height of a weighted line at each anchor; its own y if no weight is in reach."""
    padded = np.empty((3, len(x) + -len(x) % WIDTH))
    padded[:, len(x) :] = [[x[-1]], [0], [0]]
    padded[0, : len(x)], padded[1, : len(x)], padded[2, : len(x)] = x, y, weights
    sums = np.empty((len(anchors), 5))

    def work(part: slice) -> None:
        local_moments(padded[0], padded[1], padded[2], anchors[part], radii[part], sums[part])

    pool.map("trend", work, len(anchors), block_size(len(x)))
    u, square, mean, product = (sums[:, 1:] / np.maximum(sums[:, :1], 1e-300)).T
    spread = square - u * u
    slope = np.where(spread > 1e-9, (product - u * mean) / np.maximum(spread, 1e-9), 0)
    return np.where(sums[:, 0] > 0, mean - slope * u, y[x.searchsorted(anchors)])
