"""Maximise many smooth functions of one variable at once."""

from collections.abc import Callable

import numpy as np

from pybayseq.arrays import Floats, Ints

_OFFSETS = np.array([-1.0, 0.0, 1.0]) * 2e-3
_LONGEST_STEP = 3.0
_LAST_STEP = 1e-3  # what Newton's method leaves is about its square


def maximize(
    objective: Callable[[Ints, Floats], Floats], start: Floats, low: float, high: float
) -> Floats:
    """For each row, the local maximum in [low, high] that is uphill from its positive `start`.

    `objective` takes row numbers and rows x 3 arguments, and returns the values there. This is
    Newton's method on the argument's log, with central differences, kept within a bracket.
    """
    floor, ceiling = np.log(low), np.log(high)
    found = np.log(np.clip(start, low, high))
    rows = np.arange(len(found))
    left, right = np.full(len(rows), -np.inf), np.full(len(rows), np.inf)
    for _ in range(60):
        if len(rows) == 0:
            break
        here = found[rows]
        below, value, above = objective(rows, np.exp(here[:, None] + _OFFSETS)).T
        slope = (above - below) / (2 * _OFFSETS[2])
        bend = (2 * value - above - below) / _OFFSETS[2] ** 2
        # A function that is linear in the argument bends as much as it slopes: leap down it.
        bend = np.where((slope < 0) & (bend < -1.1 * slope) & (bend > -0.9 * slope), 0, bend)
        step = slope / np.maximum(bend, np.abs(slope) / _LONGEST_STEP + 1e-300)
        left, right = np.where(slope > 0, here, left), np.where(slope < 0, here, right)
        there = here + step
        astray = (there <= left) | (there >= right)
        np.divide(left + np.where(astray, right, 0), 2, out=there, where=astray & (step != 0))
        found[rows] = there = there.clip(floor, ceiling)
        moving = np.abs(there - here) > _LAST_STEP
        rows, left, right = rows[moving], left[moving], right[moving]
    return np.asarray(np.exp(found).clip(low, high))


def maximize_one(
    objective: Callable[[Floats], Floats], start: float, low: float, high: float
) -> float:
    """`maximize` for a single function, which takes several arguments at a time."""
    return float(maximize(lambda _, x: objective(x[0])[None], np.array([start]), low, high)[0])


def spline_peaks(values: Floats) -> Floats:
    """Where each row's cubic spline is highest next to its largest value, counted in columns.

    The ends are those of Forsythe, Malcolm and Moler: the third derivative there is that of the
    cubic through the four nearest points.
    """
    rows, m = values.shape
    unit = np.eye(m)
    system = 4 * unit + np.eye(m, k=1) + np.eye(m, k=-1)
    system[[0, -1]] = unit[[1, -1]] - unit[[0, -2]]
    third = np.diff(unit, 3, axis=0)
    bends = np.linalg.solve(system, np.vstack([third[0], 6 * np.diff(unit, 2, axis=0), third[-1]]))

    best = values.argmax(axis=1)
    index = np.arange(rows)
    peak, height = best.astype(float), values[index, best]
    for first in (np.maximum(best - 1, 0), np.minimum(best, m - 2)):
        y0, y1 = values[index, first], values[index, first + 1]
        m0, m1 = (np.einsum("ij,ij->i", values, bends[first + j]) for j in (0, 1))
        b, c, d = y1 - y0 - (2 * m0 + m1) / 6, m0 / 2, (m1 - m0) / 6
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            t = b / (np.sqrt(c * c - 3 * b * d) - c)
            top = y0 + t * (b + t * (c + t * d))
        higher = (t > 0) & (t < 1) & (top > height)
        peak, height = np.where(higher, first + t, peak), np.where(higher, top, height)
    return np.asarray(peak)
