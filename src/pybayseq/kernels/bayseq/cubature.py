"""Replace the prior's points in each small cell by four with the same moments."""

import math

import numpy as np

from pybayseq.arrays import Floats, Ints
from pybayseq.kernels.jit import kernel, routine


@routine
def _two_points(variance: float, third: float) -> tuple[float, float, float]:
    """Gauss's rule for a centred distribution: the two points, and the lower one's share."""
    if variance < 1e-24:
        return 0.0, 0.0, 0.5
    middle = third / (2 * variance)
    half = math.sqrt(variance + middle * middle)
    return middle - half, middle + half, (middle + half) / (2 * half)


@kernel
def condense(points: Floats, starts: Ints, out: Floats, cells: Ints) -> int:
    """Write the nodes and their cells; return how many there are.

    Rows of `points` and `out` are log dispersion, log rate and weight. Cell c is the rows from
    starts[c] to starts[c + 1]. Its nodes match three moments of the log dispersion, the covariance,
    and three moments of the log rate given the dispersion. Weights stay positive, and a cell of
    four points or fewer is kept as it is, so the prior's sparse tails are exact.
    """
    used = 0
    for cell in range(len(starts) - 1):
        first, last = starts[cell], starts[cell + 1]
        if last - first <= 4:
            for i in range(first, last):
                for column in range(3):
                    out[used, column] = points[i, column]
                cells[used] = cell
                used += 1
            continue
        weight = x0 = y0 = xx = xxx = xy = ee = eee = 0.0
        for i in range(first, last):
            weight += points[i, 2]
            x0 += points[i, 2] * points[i, 0]
            y0 += points[i, 2] * points[i, 1]
        x0, y0 = x0 / weight, y0 / weight
        for i in range(first, last):
            share, x = points[i, 2] / weight, points[i, 0] - x0
            xx, xxx, xy = (
                xx + share * x * x,
                xxx + share * x**3,
                xy + share * x * (points[i, 1] - y0),
            )
        slope = xy / xx if xx > 1e-24 else 0.0
        for i in range(first, last):
            share, e = points[i, 2] / weight, points[i, 1] - y0 - slope * (points[i, 0] - x0)
            ee, eee = ee + share * e * e, eee + share * e**3
        across, along = _two_points(xx, xxx), _two_points(ee, eee)
        for i in range(2):
            for j in range(2):
                out[used, 0] = x0 + across[i]
                out[used, 1] = y0 + slope * across[i] + along[j]
                out[used, 2] = weight * np.abs((i - across[2]) * (j - along[2]))
                cells[used] = cell
                used += 1
    return used
