"""Smooth curves through points that carry weights."""

from collections.abc import Callable
from itertools import count

import numpy as np

from pybayseq.arrays import Array, Floats, Ints
from pybayseq.kernels.classic.smoothing import local_moments
from pybayseq.kernels.lanes import WIDTH

Curve = Callable[[Floats], Floats]
_MOST_HALVINGS = 9


def moving_average(x: Floats, values: Floats, repeats: Ints, width: int) -> Floats:
    """The mean of each column over the `width` points nearest in rank; fewer towards the ends.

    A row counts `repeats` times, and stands at the middle of its run.
    """
    order = np.argsort(x, kind="stable")
    ends = np.concatenate([[0], repeats[order].cumsum()])
    ordered = values[order]
    sums = np.zeros((len(ends), values.shape[1]))
    np.cumsum(ordered * repeats[order, None], axis=0, out=sums[1:])
    middle = np.empty(len(x), np.int64)
    middle[order] = (ends[:-1] + ends[1:]) // 2
    stop = np.minimum(middle + width // 2 + 1, ends[-1])
    start = np.maximum(middle + width // 2 + 1 - width, 0)
    owner = np.repeat(np.arange(len(x)), repeats[order])

    def sum_before(rank: Ints) -> Floats:
        row = owner[np.minimum(rank, ends[-1] - 1)]
        part = (rank - ends[row])[:, None] * ordered.take(row, axis=0)
        return np.asarray(sums.take(row, axis=0) + part)

    return np.asarray((sum_before(stop) - sum_before(start)) / (stop - start)[:, None])


def span_for(points: float, few: int, least: float) -> float:
    """A span that is 1 for `few` points, and falls towards `least` as their cube root grows."""
    return float(min(1, least + (1 - least) * np.cbrt(few / points)))


def _radii(x: Floats, weights: Floats, centres: Floats, wanted: float) -> Floats:
    """How far to reach from each centre, along sorted x, to take in the wanted weight."""
    before = np.concatenate([[0], weights.cumsum()])
    low, high = np.zeros(len(centres)), np.full(len(centres), x[-1] - x[0])
    for _ in range(30):
        radius = (low + high) / 2
        inside = before[x.searchsorted(centres + radius)] - before[x.searchsorted(centres - radius)]
        low, high = np.where(inside < wanted, radius, low), np.where(inside < wanted, high, radius)
    return np.asarray(np.maximum(high, 1e-9))


def lowess(
    x: Floats, y: Floats, weights: Array, span: float, *, gap: float, robust: bool = False
) -> Floats:
    """Cleveland's (1979) local lines, fitted at anchors about `gap` of the range apart.

    Each takes in `span` of the total weight. If `robust`, it is refitted three times with Tukey's
    biweights, and the weights must be whole numbers of points. An anchor with no weight in reach
    keeps its own value.
    """
    order = np.argsort(x, kind="stable")
    xs, ys, ws = x[order], y[order], weights[order]
    anchors = [0]
    while anchors[-1] < len(xs) - 1:
        here = xs[anchors[-1]]
        reach = xs.searchsorted([here + gap * (xs[-1] - xs[0]), here], "right")
        anchors.append(min(max(reach[0] - 1, reach[1]), len(xs) - 1))
    centres = np.unique(xs[anchors])
    wanted = max(2, int(span * ws.sum() + 1e-7)) if robust else span * ws.sum()
    radii = _radii(xs, ws, centres, wanted)

    padded = np.zeros((3, len(xs) + -len(xs) % WIDTH))
    padded[0] = xs[-1]
    padded[:, : len(xs)] = xs, ys, ws
    sums, alone = np.empty((len(centres), 5)), ys[xs.searchsorted(centres)]
    for refits_left in range(3 if robust else 0, -1, -1):
        local_moments(padded[0], padded[1], padded[2], centres, radii, sums)
        u, square, mean, product = (sums[:, 1:] / np.maximum(sums[:, :1], 1e-300)).T
        spread = square - u * u
        slope = np.where(spread > 1e-9, (product - u * mean) / np.maximum(spread, 1e-9), 0)
        heights = np.where(sums[:, 0] > 0, mean - slope * u, alone)
        if refits_left:
            errors = np.abs(ys - np.interp(xs, centres, heights))
            scale = 6 * np.median(np.repeat(errors, ws.astype(np.int64)))
            if scale <= 1e-7 * np.abs(ys).mean():
                break
            padded[2, : len(xs)] = ws * (1 - np.minimum(errors / scale, 1) ** 2) ** 2
    return np.asarray(np.interp(x, centres, heights))


def local_quadratic(
    x: Floats,
    y: Floats,
    repeats: Ints,
    weights: Floats,
    span: float,
    *,
    gamma: bool = False,
    cell: float = 0.8,
) -> Curve:
    """Loader's (1999) local regression; with `gamma`, local likelihood for the log of y's mean.

    Quadratics are fitted to the nearest `span` of the points at knots that halve the range until
    no gap is over `cell` bandwidths. Cubics join their values and slopes. Past the ends the curve
    bends as one quadratic through all the points does.
    """
    order = np.argsort(x, kind="stable")
    x, y, repeats, weights = x[order], y[order], repeats[order], (weights * repeats)[order]
    knots = np.array([x[0], max(x[-1], x[0] + 1e-9)])
    for halvings in count():
        radii = _radii(x, repeats.astype(float), knots, max(3, int(span * repeats.sum())))
        wide = np.diff(knots) > cell * np.minimum(radii[:-1], radii[1:])
        if not wide.any() or halvings == _MOST_HALVINGS:
            break
        knots = np.sort(np.concatenate([knots, (knots[:-1] + knots[1:])[wide] / 2]))
    fits = np.empty((len(knots), 2))
    for index, (knot, radius) in enumerate(zip(knots, radii * (1 + 1e-6), strict=True)):
        near = slice(*x.searchsorted([knot - radius, knot + radius]))
        u = (x[near] - knot) / radius
        w = weights[near] * (1 - np.abs(u) * u * u) ** 3
        fits[index] = _quadratic(u, y[near], w / w.sum(), gamma)[:2] / [1, radius]
    reach = knots[-1] - knots[0]
    bend = _quadratic((x - knots[0]) / reach, y, weights / weights.sum(), gamma)[2] / reach**2

    def curve(at: Floats) -> Floats:
        left = (knots.searchsorted(at) - 1).clip(0, len(knots) - 2)
        width = knots[left + 1] - knots[left]
        t = (at - knots[left]) / width
        (y0, d0), (y1, d1) = fits[left].T, fits[left + 1].T
        s = t.clip(0, 1)
        bulge = s * (1 - s) * ((1 - s) * d0 - s * d1) * width
        past = (t - s) * width
        beyond = past * (np.where(t < 0, d0, d1) + bend * past)
        return np.asarray(y0 + (y1 - y0) * s * s * (3 - 2 * s) + bulge + beyond)

    return curve


def _quadratic(u: Floats, y: Floats, weights: Floats, gamma: bool) -> Floats:
    """Coefficients of 1, u and u^2. A slight ridge settles them where u takes few values."""
    powers = np.array([np.ones(len(u)), u, u * u])

    def solve(w: Floats, score: Floats) -> Floats:
        matrix = np.einsum("in,jn->ij", powers * w, powers)
        ridge = np.diag([1e-30, 1e-11, 1e-9]) * (matrix[0, 0] + 1e-30)
        return np.linalg.solve(matrix + ridge, np.einsum("in,n->i", powers, score))

    if not gamma:
        return solve(weights, weights * y)
    y = y + 1e-10 * (weights * y).sum() + 1e-30
    logs = np.log(y)
    beta = solve(weights, weights * np.maximum(logs, np.median(logs) - 5))
    for _ in range(100):
        ratio = np.exp(np.minimum(logs - np.einsum("i,in->n", beta, powers), 200))
        step = solve(weights * ratio, weights * (ratio - 1))
        move = np.abs(step).sum() + 1e-300
        beta += step * min(1, (0.5 + np.log1p(move)) / move)  # as in `fit_glm`
        if move < 1e-5:
            break
    return beta
