"""Find equal rows, in an order that depends only on their contents."""

import numpy as np

from pybayseq.arrays import Array, Floats, Ints
from pybayseq.kernels.jit import kernel
from pybayseq.kernels.pool import Pool, block_size


@kernel
def _hash_rows(bits: Array, seed: int, out: Array) -> None:
    """Chain each row's bits through the SplitMix64 finaliser, a bijection that mixes well."""
    for row in range(len(bits)):
        state = np.uint64(seed)
        for column in range(bits.shape[1]):
            state += bits[row, column] + np.uint64(0x9E3779B97F4A7C15)
            state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
            state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
            state ^= state >> np.uint64(31)
        out[row] = state


def distinct_rows(matrix: Floats, pool: Pool) -> tuple[Ints, Ints]:
    """One row of each kind, and the position among those of each row's kind.

    The kinds come in the order of their hashes: a shuffle that the order of the rows does not
    affect, so any leading part is a fair, repeatable sample.
    """
    bits, hashes = np.ascontiguousarray(matrix).view(np.uint64), np.empty(len(matrix), np.uint64)
    block = block_size(3 * matrix.shape[1])
    for seed in range(64):  # a second seed is needed once in 400,000 tables of 10 million rows
        pool.map(
            "equal rows", lambda r, s=seed: _hash_rows(bits[r], s, hashes[r]), len(bits), block
        )  # type: ignore[misc]
        order = hashes.argsort()
        ordered = hashes[order]
        new = np.concatenate([[True], ordered[1:] != ordered[:-1]])
        repeats = np.flatnonzero(~new)
        if np.array_equal(bits[order[repeats]], bits[order[repeats - 1]]):
            break
    kind = np.empty(len(order), np.int64)
    kind[order] = new.cumsum() - 1
    return order[new], kind
