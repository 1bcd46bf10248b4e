"""The fixed grids of method `joint`, and interpolation between them."""

import numpy as np

from pybayseq.arrays import Array, Floats
from pybayseq.kernels.elementary import rough_exp
from pybayseq.kernels.jit import inline
from pybayseq.kernels.lanes import WIDTH, Lanes, Vectors, single, sqrt

FINE = 4 * WIDTH


def lagrange(positions: Floats, points: int = 6) -> Array:
    """16 x positions: weights that interpolate values at 0 ... 15 from the nearest few."""
    first = (np.floor(positions).astype(int) - (points - 1) // 2).clip(0, WIDTH - points)
    weights = np.zeros((WIDTH, len(positions)), np.float32)
    for i in range(points):
        others = [(positions - first - j) / (i - j) for j in range(points) if j != i]
        weights[first + i, np.arange(len(positions))] = np.prod(others, axis=0)
    return weights


@inline
def interpolate(values: Array, weights: Vectors, chunks: int, chunk: int) -> Lanes:
    """One vector of `values @ weights` in singles; each row of weights is `chunks` vectors."""
    even, odd = single(0), single(0)
    for i in range(0, WIDTH, 2):
        even += values[i] * weights[i * chunks + chunk]
        odd += values[i + 1] * weights[(i + 1) * chunks + chunk]
    return even + odd


# Dispersions: from a coefficient of variation of 1%, to counts that are nearly all zero.
LOG_DISPERSIONS = np.linspace(np.log(1e-4), np.log(50), WIDTH)

# The standard deviation of a difference between sets, in natural logs. Smaller ones could not be
# told from no difference, and would soak up whatever the model leaves out.
SCALES = 0.275 * 2.0 ** np.arange(5)
# Each scale also comes with a dip at zero, so that the learned prior may peak elsewhere: it
# loses DEPTH of a Normal with DIP times its standard deviation and the same height. The dip is not
# complete because tiny differences always exist, and denying them would overstate "alike".
DIP, DEPTH = 0.25, 0.75
# A pattern's dips are taken as independent, one for each two sets. That error compounds, so a
# pattern with more sets than this has none; its spread is easily told from no difference anyway.
MOST_DIPPED = 7
COMPONENTS = 2 * len(SCALES)


@inline
def dip_factor(mean: Lanes, variance: Lanes, square: Lanes) -> Lanes:
    """The mean of a dip's factor for a Normal difference, at a scale with this square."""
    notch = square * (DIP**2 / (1 - DIP**2))
    inverse = 1 / (notch + variance)
    inside = sqrt(notch * inverse) * rough_exp(-0.5 * mean * mean * inverse)
    return (1 - DEPTH * inside) * (1 / (1 - DEPTH * DIP))


# So every component is a signed mixture of these Normals: plain ones first, then those with a dip.
NORMALS = np.concatenate([DIP * SCALES[:2], SCALES])
_PLAIN, _NARROW = np.eye(len(SCALES), len(NORMALS), 2), np.eye(len(SCALES), len(NORMALS))
_DIPPED = (_PLAIN - DEPTH * DIP * _NARROW) / (1 - DEPTH * DIP)
# Two groups may also have humps, for effects all of a size: (u e^(1 - u))^6 with u = (d / peak)^2.
# Each is a fifth of its peak wide, so that neighbours overlap.
HUMPS = 0.275 * 2 ** np.arange(0.5, 4, 0.5)
SHAPES = len(NORMALS) + len(HUMPS)
MIXING = np.zeros((COMPONENTS + len(HUMPS), SHAPES))
"""Components and then humps x the Normals and then humps."""
MIXING[:COMPONENTS, : len(NORMALS)] = np.vstack([_PLAIN, _DIPPED])
MIXING[COMPONENTS:, len(NORMALS) :] = np.eye(len(HUMPS))
