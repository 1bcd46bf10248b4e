"""Each row's dispersion and rates: the points of the empirical prior. One row to a lane."""

import math

import numpy as np

from pybayseq.arrays import Floats, Ints
from pybayseq.kernels.elementary import log, log1p
from pybayseq.kernels.jit import kernel, routine
from pybayseq.kernels.lanes import (
    WIDTH,
    Lanes,
    Vectors,
    aligned,
    anywhere,
    gather,
    maximum,
    minimum,
    scatter,
    splat,
    vectors,
    view,
    where,
)

POISSON = 1e-30  # stands for dispersion 0: no count is large enough to tell them apart
LARGEST_DISPERSION = 100.0
_STEPS = 100


@routine
def _rate(y: Vectors, size: Vectors, samples: Ints, dispersion: Lanes, rate: Lanes) -> Lanes:
    """The rate of most likelihood, by Newton steps in its log. A start of 0 stays 0."""
    for _ in range(_STEPS):
        score, information = splat(0), splat(1e-300)
        for i in samples:
            mean = rate * size[i]
            weight = 1 / (1 + dispersion * mean)
            score += (y[i] - mean) * weight
            information += mean * (1 + dispersion * y[i]) * weight * weight
        step = minimum(maximum(score / information, -1), 1)
        rate *= (2 + step) / (2 - step)
        if not anywhere(abs(step) > 1e-4):  # the error left is about the square of the step
            break
    return rate


@routine
def _poisson_rate(y: Vectors, size: Vectors, samples: Ints) -> Lanes:
    count, exposure = splat(0), splat(0)
    for i in samples:
        count, exposure = count + y[i], exposure + size[i]
    return count / exposure


@kernel
def dispersions(counts: Floats, sizes: Floats, bounds: Ints, groups: Ints, out: Floats) -> None:
    """Equation 4: the dispersion at which the deviance about the groups' rates is n - 1.

    `sizes` is 1 x samples or like `counts`; group j is columns bounds[j] to bounds[j + 1]. The
    deviance D falls as the dispersion grows and 1 / D is nearly linear in it, so Newton's method
    on 1 / D climbs from 0 to the root. It stays at 0 where there is none.
    """
    samples = np.arange(counts.shape[1])
    y_tile, size_tile = aligned(len(samples) * WIDTH), aligned(len(samples) * WIDTH)
    y, size, rates = view(y_tile), view(size_tile), vectors(len(bounds))
    target = -1
    for j in groups:
        target += bounds[j + 1] - bounds[j]
    for start in range(0, len(counts), WIDTH):
        gather(counts, start, y_tile)
        gather(sizes, start, size_tile)
        for j in groups:
            rates[j] = _poisson_rate(y, size, samples[bounds[j] : bounds[j + 1]])
        dispersion = splat(POISSON)
        for _ in range(_STEPS):
            r, deviance, slope = 1 / dispersion, splat(0), splat(1e-300)
            for j in groups:
                members = samples[bounds[j] : bounds[j + 1]]
                rates[j] = _rate(y, size, members, dispersion, rates[j])
                for i in members:
                    mean = rates[j] * size[i] + 1e-300
                    t = (y[i] - mean) / (mean + r)
                    logged = log1p(maximum(t, -1 + 1e-16))
                    deviance += 2 * (y[i] * log(y[i] / mean) - (y[i] + r) * logged)
                    slope += 2 * where(abs(t) < 1e-4, t * t / 2, t - logged)
            step = deviance * (deviance / max(target, 1) - 1) / (slope * r * r)
            moved = where(deviance > 1e-6 * target, dispersion + step, POISSON)
            moved = minimum(maximum(moved, maximum(dispersion / 4, POISSON)), LARGEST_DISPERSION)
            done = not anywhere(abs(moved - dispersion) > 1e-4 * moved)
            dispersion = moved
            if done:
                break
        scatter(dispersion if target > 0 else splat(POISSON), start, out)


@kernel
def set_rates(
    counts: Floats, sizes: Floats, samples: Ints, dispersion: Floats, out: Floats
) -> None:
    """Each row's rate in a set; where it has no count, the m with sum(log(1 + m size)) = log 2."""
    y_tile, size_tile = aligned(counts.shape[1] * WIDTH), aligned(counts.shape[1] * WIDTH)
    y, size, tile = view(y_tile), view(size_tile), aligned(WIDTH)
    unseen = splat(0)
    for start in range(0, len(counts), WIDTH):
        gather(counts, start, y_tile)
        gather(dispersion.reshape(-1, 1), start, tile)
        if start == 0 or len(sizes) > 1:
            gather(sizes, start, size_tile)
            unseen = splat(0)
            for _ in range(7):  # Newton's method on a concave function, from below
                value, slope = splat(0), splat(0)
                for i in samples:
                    value += log1p(unseen * size[i])
                    slope += size[i] / (1 + unseen * size[i])
                unseen += (math.log(2) - value) / slope
        rate = _rate(y, size, samples, view(tile)[0], _poisson_rate(y, size, samples))
        scatter(where(rate > 0, rate, unseen), start, out)
