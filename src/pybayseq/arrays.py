"""Names for the array types. Matrices are features x samples everywhere."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
Array = NDArray[Any]


def row_sums(matrix: Floats) -> Floats:
    """`matrix.sum(axis=1)`, several times faster where the rows are short."""
    return np.asarray(np.einsum("ij->i", matrix))
