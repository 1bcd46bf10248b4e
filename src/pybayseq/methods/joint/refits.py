"""Fit the likely patterns of three or more groups one by one, with their effects as covariates.

A part is a pattern at as many scales as a vector holds copies of the dispersions.
"""

import numpy as np

from pybayseq.arrays import Floats, Ints, row_sums
from pybayseq.kernels.joint.grids import SCALES
from pybayseq.kernels.lanes import WIDTH
from pybayseq.methods.joint.data import Data

_SPARSER = 6  # where the other parts hold all the probability, so many times fewer are sampled


def refitted(
    rows: tuple[Data, Floats, Floats],
    scores: Floats,
    patterns: Ints,
    components: Floats,
    priors: Floats,
    worth: Floats,
    copies: int,
) -> Floats:
    """`scores @ components` made exact for the parts whose probability is over the row's `worth`.

    The other parts are all scaled by as much as an even sample of them turns out to be off.
    `rows` is from `Model.nodes`.
    """
    plain, dipped = components.reshape(2, -1)
    rungs = np.flatnonzero(plain + dipped)
    bands = np.split(rungs, range(copies, len(rungs), copies))
    inside = np.array([np.isin(range(len(SCALES)), band) for band in bands])
    parts = scores @ (np.tile(inside, 2) * components).T
    parts[:, 0] = scores[:, 0, :1] * (np.arange(len(bands)) == 0)  # no difference has no scale
    masses = parts * priors[:, None]
    masses /= masses.sum(axis=(1, 2), keepdims=True)
    likely = masses > worth[:, None, None]
    likely[:, 0, 1:] = False
    sampled = _sample(masses * ~likely, worth)
    fitted = likely | (sampled > 0)

    data, nodes, weights = rows
    weights -= data.reduce(nodes, tilts=weights).values
    row, pattern, band = np.nonzero(fitted)
    lanes = np.array([np.resize(x, copies).repeat(WIDTH // copies) for x in bands])[band]
    values, dips = data[row].patterned(nodes[row], patterns[pattern], SCALES[lanes])
    shares = (plain[lanes] + dipped[lanes] * dips) * inside.sum(axis=1)[band, None]
    shares[pattern == 0] = 1
    values += weights[row]
    peaks, logs = values.max(axis=1), np.full(parts.shape, -1e300)
    logs[fitted] = peaks + np.log(row_sums(np.exp(values - peaks[:, None]) * shares))

    new = np.exp(logs - logs.max(axis=(1, 2), keepdims=True))
    # Where the other parts are too few to sample, they go by the likely ones.
    say = np.where(sampled.any(axis=(1, 2), keepdims=True), sampled, masses * likely)
    say /= parts + 1e-300
    ratios = (say * new).sum(axis=(1, 2)) / (say * parts + 1e-300).sum(axis=(1, 2))
    return np.asarray(np.where(fitted, new, parts * ratios[:, None, None]).sum(axis=2))


def _sample(masses: Floats, worth: Floats) -> Floats:
    """The mass that each part stands for, in a systematic sample by scale and then by pattern."""
    flat = masses.transpose(0, 2, 1).reshape(len(masses), -1)
    step = (np.maximum(row_sums(flat) * _SPARSER, 1) * worth)[:, None]
    hits = np.diff(np.rint(flat.cumsum(axis=1) / step), prepend=0)
    return np.asarray((hits * step).reshape(len(masses), -1, masses.shape[1]).transpose(0, 2, 1))
