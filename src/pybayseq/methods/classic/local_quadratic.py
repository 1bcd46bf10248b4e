"""The local regression of the two DESeq methods, which gives a curve that can be read anywhere."""

from collections.abc import Callable
from itertools import count

import numpy as np

from pybayseq.arrays import Floats, Ints
from pybayseq.methods.classic.smoothing import radii_for

Curve = Callable[[Floats], Floats]
_MOST_HALVINGS = 9


def local_quadratic(
    x: Floats,
    y: Floats,
    span: float,
    *,
    repeats: Ints | int = 1,
    weights: Floats | float = 1.0,
    gamma: bool = False,
    cell: float = 0.8,
) -> Curve:
    """Loader's (1999) local regression; with `gamma`, local likelihood for the log of y's mean.

    Quadratics are fitted to the nearest `span` of the points at knots that halve the range until
    no gap is over `cell` bandwidths. Cubics join their values and slopes. Past the ends the curve
    bends as one quadratic through all the points does.
    """
    order = np.argsort(x, kind="stable")
    repeats = np.broadcast_to(repeats, len(x))
    x, y, repeats, masses = x[order], y[order], repeats[order], (weights * repeats)[order]
    knots = np.array([x[0], max(x[-1], x[0] + 1e-9)])
    for halvings in count():
        radii = radii_for(x, repeats, knots, max(3, int(span * repeats.sum())))
        wide = np.diff(knots) > cell * np.minimum(radii[:-1], radii[1:])
        if not wide.any() or halvings == _MOST_HALVINGS:
            break
        knots = np.sort(np.concatenate([knots, (knots[:-1] + knots[1:])[wide] / 2]))
    fits = np.empty((len(knots), 2))
    for index, (knot, radius) in enumerate(zip(knots, radii * (1 + 1e-6), strict=True)):
        near = slice(*x.searchsorted([knot - radius, knot + radius]))
        u = (x[near] - knot) / radius
        w = masses[near] * (1 - np.abs(u) * u * u) ** 3
        fits[index] = _quadratic(u, y[near], w / w.sum(), gamma)[:2] / [1, radius]
    reach = knots[-1] - knots[0]
    bend = _quadratic((x - knots[0]) / reach, y, masses / masses.sum(), gamma)[2] / reach**2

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
