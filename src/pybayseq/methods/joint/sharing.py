"""Put two rows in each vector, where eight dispersions are enough for one."""

import numpy as np

from pybayseq.arrays import Array, Floats, Ints
from pybayseq.kernels.joint.listed import Scorable
from pybayseq.kernels.lanes import WIDTH

_VARIANCES = 0.1, 0.2, 0.4


def shared(rows: Scorable, levels: Floats) -> Scorable:
    """From a row to each vector, with two copies of its dispersions.

    Partners take the same branches and integrate the same patterns. So they have the same groups of
    zeros, and `levels` (from `levels_of`) that are about as sure and as far apart.
    """
    faintness = np.digitize(levels[..., 1].max(axis=1), _VARIANCES)
    keys = levels[..., 0].std(axis=1), faintness
    first, second = _partners(rows.curves[:, :, 0].any(axis=2), keys)

    def joined(values: Array) -> Array:
        if len(values):
            values, others = values[first], values[second]
            values[..., WIDTH // 2 :] = others[..., WIDTH // 2 :]
        return values

    both = Scorable._make([*map(joined, rows[:-1]), np.column_stack([first, second])])
    both.weights[first != second] += np.log(2)
    return both


def _partners(kinds: Array, keys: tuple[Array, ...]) -> tuple[Ints, Ints]:
    """Neighbours by `keys` among equal rows of `kinds`. One left over is its own partner."""
    order, places = np.lexsort((*keys, *kinds.T)), np.arange(len(kinds))
    like_next = np.append((kinds[order[1:]] == kinds[order[:-1]]).all(axis=1), False)
    starts = np.maximum.accumulate(places * ~np.roll(like_next, 1))
    first = places[(places - starts) % 2 == 0]
    return order[first], order[first + like_next[first]]
