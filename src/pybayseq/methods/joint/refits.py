"""Fit the likely patterns of three or more groups one by one, with their effects as covariates.

The one fit that scores all patterns takes the groups' rates as independent, which covariates belie.
A part is a pattern at as many scales as a vector holds `copies` of the dispersions.
"""

import numpy as np

from pybayseq.arrays import Bools, Floats, Ints, row_sums
from pybayseq.kernels.joint.grids import SCALES
from pybayseq.kernels.lanes import WIDTH
from pybayseq.methods.joint.model import Model

_WORTH_A_FIT = 0.005  # posterior probability
_BUDGET, _FEWEST = 2e5, 24  # a row's fits are limited by `Data.cost`, but never to fewer than this


def refitted(
    model: Model,
    rows: Ints,
    scores: Floats,
    trust: Floats,
    patterns: Ints,
    components: Floats,
    priors: Floats,
    copies: int,
) -> Floats:
    """`scores @ components`, with the likelier parts' probability shared out anew."""
    plain, dipped = components.reshape(2, -1)
    rungs = np.flatnonzero(plain + dipped)
    pairs = np.split(rungs, range(copies, len(rungs), copies))
    inside = np.array([np.isin(range(len(SCALES)), pair) for pair in pairs])
    parts = scores @ (np.tile(inside, 2) * components).T
    parts[:, 0] = scores[:, 0, :1] * (np.arange(len(pairs)) == 0)  # no difference has no scale
    likely = _likely(parts * priors[:, None], trust, max(int(_BUDGET / model.data.cost), _FEWEST))

    data, nodes, weights = model.nodes(rows, copies)
    weights -= data.reduce(nodes, tilts=weights).values
    row, pattern, pair = np.nonzero(likely)
    lanes = np.array([np.resize(x, copies).repeat(WIDTH // copies) for x in pairs])[pair]
    values, dips = data[row].patterned(nodes[row], patterns[pattern], SCALES[lanes])
    shares = (plain[lanes] + dipped[lanes] * dips) * inside.sum(axis=1)[pair, None]
    shares[pattern == 0] = 1
    values += weights[row]
    peaks, logs = values.max(axis=1), np.full(parts.shape, -1e300)
    logs[likely] = peaks + np.log(row_sums(np.exp(values - peaks[:, None]) * shares))

    new = np.exp(logs - logs.max(axis=(1, 2), keepdims=True))
    new *= ((parts * likely).sum(axis=2) @ priors / (new.sum(axis=2) @ priors))[:, None, None]
    return np.asarray(np.where(likely, new, parts).sum(axis=2))


def _likely(masses: Floats, trust: Floats, most: int) -> Bools:
    """Of rows x patterns x pairs, the parts worth a fit if the log odds were times `trust`."""
    flat = masses.reshape(len(masses), masses.shape[1] * masses.shape[2])
    top = flat.max(axis=1)
    least = (_WORTH_A_FIT * row_sums(flat) / top) ** (1 / trust) * top
    if most < flat.shape[1]:
        least = np.maximum(least, np.partition(flat, -most - 1)[:, -most - 1])
    likely: Bools = masses > least[:, None, None]
    likely[likely.any(axis=2).sum(axis=1) < 2] = False  # one pattern has nothing to share with
    return likely
