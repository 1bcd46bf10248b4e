"""Put two rows in each vector, where eight dispersions are enough for one."""

import numpy as np

from pybayseq.arrays import Array, Floats, Ints
from pybayseq.kernels.joint.listed import Scorable
from pybayseq.kernels.lanes import WIDTH


def shared(rows: Scorable, variances: Floats) -> Scorable:
    """From a row to each vector, with two copies of its dispersions.

    Partners take the same branches, so they have the same groups of zeros and like `variances`.
    """
    first, second = _partners(rows.curves[:, :, 0].any(axis=2), variances)

    def joined(values: Array) -> Array:
        if len(values):
            values, others = values[first], values[second]
            values[..., WIDTH // 2 :] = others[..., WIDTH // 2 :]
        return values

    both = Scorable._make([*map(joined, rows[:-1]), np.column_stack([first, second])])
    both.weights[first != second] += np.log(2)
    return both


def _partners(kinds: Array, keys: Floats) -> tuple[Ints, Ints]:
    """Neighbours by `keys` among equal rows of `kinds`. One left over is its own partner."""
    order, places = np.lexsort((keys, *kinds.T)), np.arange(len(keys))
    like_next = np.append((kinds[order[1:]] == kinds[order[:-1]]).all(axis=1), False)
    starts = np.maximum.accumulate(places * ~np.roll(like_next, 1))
    first = places[(places - starts) % 2 == 0]
    return order[first], order[first + like_next[first]]
