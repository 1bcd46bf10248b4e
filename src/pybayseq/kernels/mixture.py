"""Sums over the rows of a mixture's likelihoods. Sixteen rows to a vector."""

import numpy as np

from pybayseq.arrays import Array, Floats
from pybayseq.kernels.elementary import log
from pybayseq.kernels.jit import kernel
from pybayseq.kernels.lanes import WIDTH, double, rounded, total, vectors, vectors_of, view

_RUN = 16  # tiles that are summed in their own precision, before that goes into doubles


def tiled(matrix: Array, fill: float) -> Array:
    """Rows x columns as tiles x columns x 16, with `fill` in the rows that complete the last."""
    whole, rest = divmod(len(matrix), WIDTH)
    out = np.empty((whole + 1, matrix.shape[1], WIDTH), matrix.dtype)
    out[:whole] = matrix[: whole * WIDTH].reshape(whole, WIDTH, matrix.shape[1]).swapaxes(1, 2)
    out[whole] = fill
    out[whole, :, :rest] = matrix[whole * WIDTH :].T
    return out


@kernel
def mixture_gradient(
    likelihoods: Array, repeats: Floats, weights: Floats, curvature: Floats
) -> Floats:
    """The gradient in the weights of sum(repeats log(likelihoods . weights)), then that sum.

    Both arrays are `tiled`. Unless `curvature` is empty, it gets minus the second derivatives.
    """
    columns, size = len(weights), len(curvature)
    table, sums, out = view(likelihoods), vectors(columns + 1), np.empty(columns + 1)
    products, parts = vectors(size * size), vectors_of(likelihoods.dtype, columns)
    factors = weights.astype(likelihoods.dtype)
    for tile in range(len(likelihoods)):
        at, a, b = tile * columns, 0.0, 0.0
        for pair in range(columns // 2):
            j = 2 * pair
            a, b = a + factors[j] * table[at + j], b + factors[j + 1] * table[at + j + 1]
        if columns % 2:
            a += factors[-1] * table[at + columns - 1]
        marginal = double(a + b) + 1e-300
        inverse = 1 / marginal
        scale = view(repeats)[tile] * inverse
        for j in range(columns):
            parts[j] += rounded(scale, a) * table[at + j]
        if tile % _RUN == _RUN - 1 or tile == len(likelihoods) - 1:
            for j in range(columns):
                sums[j], parts[j] = sums[j] + double(parts[j]), 0
        sums[columns] += view(repeats)[tile] * log(marginal)
        for j in range(size):
            share = scale * double(table[at + j]) * inverse
            for i in range(j + 1):
                products[j * size + i] += share * double(table[at + i])
    for j in range(columns + 1):
        out[j] = total(sums[j])
    for j in range(size):
        for i in range(j + 1):
            curvature[i, j] = curvature[j, i] = total(products[j * size + i])
    return out
