"""The likelihood of one pattern whose sets are tied together by covariates.

A fit gives each set's curve at the best coefficients, and the covariance K that their uncertainty
adds to the sets' log rates. That is integrated out by Laplace's method: at each scale, the curves
move to where K and the prior of effects would together have them.
"""

import math

import numpy as np

from pybayseq.arrays import Floats
from pybayseq.kernels.elementary import rough_exp
from pybayseq.kernels.jit import allocating, inline, kernel
from pybayseq.kernels.joint import curves
from pybayseq.kernels.joint.grids import SCALES
from pybayseq.kernels.joint.sets import (
    Pooled,
    Sets,
    convolve,
    dip,
    place_levels,
    pool_sets,
    pooled_space,
)
from pybayseq.kernels.lanes import WIDTH, Lanes, Vectors, largest, splat, sqrt, total, vectors, view

_VAGUE = 1e6  # the variance of a set of zeros, which moves with the others but does not pull


@inline
def _eliminate(m: int, matrix: Vectors, x: Vectors) -> Lanes:
    """Solve a system whose pivots are positive, in place, and return its determinant."""
    determinant = splat(1)
    for a in range(m):
        determinant, inverse = determinant * matrix[a * m + a], 1 / matrix[a * m + a]
        x[a] *= inverse
        for c in range(a + 1, m):
            matrix[a * m + c] *= inverse
        for b in range(m):
            if b != a:
                x[b] -= matrix[b * m + a] * x[a]
                for c in range(a + 1, m):
                    matrix[b * m + c] -= matrix[b * m + a] * matrix[a * m + c]
    return determinant


@allocating
def _shifts(m: int, pooled: Pooled, ties: Vectors, scale: float, out: Vectors) -> Lanes:
    """Write how far each curve moves, and return the factor that the move costs.

    K is centred on the sets' weighted mean, so that the move does not depend on their common level.
    """
    weight, towards, x, matrix = vectors(m), vectors(m), vectors(m), vectors(m * m)
    whole, mean, middle = splat(0), splat(0), splat(0)
    for a in range(m):
        seen = curves.is_seen(curves.load(pooled.curves, a))
        weight[a] = 1 / (pooled.moments[2 * a + 1] + scale * scale) if seen else splat(1 / _VAGUE)
        x[a] = pooled.moments[2 * a]
        whole, mean = whole + weight[a], mean + weight[a] * x[a]
    for a in range(m):
        for b in range(m):
            towards[a] += ties[a * m + b] * weight[b] / whole
        middle += towards[a] * weight[a] / whole
    for a in range(m):
        x[a] = (x[a] - mean / whole) * weight[a]
        for b in range(m):
            matrix[a * m + b] = weight[a] * (ties[a * m + b] - towards[a] - towards[b] + middle)
        matrix[a * m + a] += 1
    determinant, square = _eliminate(m, matrix, x), splat(0)
    for a in range(m):
        out[a] = 0
        for b in range(m):
            out[a] += (ties[a * m + b] - towards[a] - towards[b] + middle) * x[b]
        square += out[a] * x[a]
    return rough_exp(-0.5 * square) / sqrt(determinant)


@kernel
def tied_likelihoods(
    groups: Floats, ties: Floats, log_masses: Floats, sets: Sets, components: Floats, out: Floats
) -> None:
    """Each row's log likelihood with all `sets.groups` apart, under these components' weights.

    `groups` and `ties` are from `reduce_rows`; `log_masses` includes the dispersions' weights.
    """
    pooled, m, depth = pooled_space(sets), sets.groups, len(sets.levels)
    whole, levels, shifts = np.ones((m, WIDTH)), np.empty((m, 2)), vectors(m)
    for row in range(len(out)):
        top, tie, terms = largest(view(log_masses)[row]), view(ties[row]), splat(0)
        mass = rough_exp(view(log_masses)[row] - top)
        pool_sets(sets, groups[row], whole, mass, pooled, levels)
        for rung in range(len(SCALES)):
            scale, dipped = SCALES[rung] / math.sqrt(2), splat(components[len(SCALES) + rung])
            centre, reach, cell = place_levels(sets, pooled, scale)
            factor, value = _shifts(m, pooled, tie, scale, shifts), splat(0)
            for a in range(m):
                convolve(sets, pooled, a, scale, centre + shifts[a], reach)
                for b in range(a):
                    error = tie[a * m + a] + tie[b * m + b] - 2 * tie[a * m + b]
                    dipped *= dip(pooled, a, b, error, rung)
            for node in range(depth):
                product = splat(1)
                for a in range(m):
                    product *= pooled.density[a * depth + node]
                value += product
            terms += value * factor * cell * (components[rung] + dipped)
        out[row] = top + math.log(total(mass * terms) + 1e-300)
