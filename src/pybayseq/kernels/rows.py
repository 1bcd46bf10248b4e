"""Find equal rows, in an order that depends only on their contents."""

from functools import partial

import numpy as np

from pybayseq.arrays import Array, Floats, Ints
from pybayseq.kernels.jit import kernel
from pybayseq.kernels.pool import Pool, block_size


@kernel
def _hash_rows(bits: Array, columns: Ints, seed: int, out: Array) -> None:
    """Chain each row's bits through the SplitMix64 finaliser, a bijection that mixes well."""
    for row in range(len(bits)):
        state = np.uint64(seed)
        for column in columns:
            state += bits[row, column] + np.uint64(0x9E3779B97F4A7C15)
            state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
            state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
            state ^= state >> np.uint64(31)
        out[row] = state


def distinct_rows(matrix: Floats, pool: Pool) -> tuple[Ints, Ints]:
    """One row of each kind, and the position among those of each row's kind.

    The kinds come in the order of their hashes: a shuffle that the order of neither rows nor
    columns affects, so any leading part is a fair, repeatable sample.
    """
    bits, hashes = np.ascontiguousarray(matrix).view(np.uint64), np.empty(len(matrix), np.uint64)
    columns = np.lexsort((np.einsum("ij,ij->j", matrix, matrix), np.einsum("ij->j", matrix)))

    def work(seed: int, block: slice) -> None:
        _hash_rows(bits[block], columns, seed, hashes[block])

    for seed in range(64):  # a second seed is needed once in 400,000 tables of 10 million rows
        pool.map("equal rows", partial(work, seed), len(bits), block_size(3 * len(columns)))
        order = hashes.argsort()
        ordered = hashes[order]
        new = np.concatenate([[True], ordered[1:] != ordered[:-1]])
        repeats = np.flatnonzero(~new)
        if np.array_equal(bits[order[repeats]], bits[order[repeats - 1]]):
            break
    kind = np.empty(len(order), np.int64)
    kind[order] = new.cumsum() - 1
    return order[new], kind


def take_rows(matrix: Array, rows: Ints, pool: Pool) -> Array:
    """`matrix[rows]`, on all threads: for large tables it is mostly waiting for memory."""
    out = np.empty((len(rows), *matrix.shape[1:]), matrix.dtype)

    def work(block: slice) -> None:
        matrix.take(rows[block], axis=0, out=out[block], mode="wrap")

    Pool(pool.threads).map("", work, len(rows), block_size(20 + 4 * matrix[:1].size))
    return out
