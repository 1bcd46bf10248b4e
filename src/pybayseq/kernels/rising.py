"""The part of the negative binomial likelihood that depends on the dispersion but not the mean.

With size r = 1 / dispersion, and leaving out log(y!), the log likelihood of a count y is

    log_rising(y, r) + y log(mean) - (y + r) log(1 + mean / r).
"""

import numpy as np

from pybayseq.arrays import Floats
from pybayseq.kernels.gamma import log_rising, stirling_error
from pybayseq.kernels.jit import kernel, routine
from pybayseq.kernels.lanes import WIDTH, Lanes, Vectors, aligned, splat, view

TABULATED = 512  # whole counts below this are looked up: 64 kB for each 16 sizes


@kernel
def rising_tables(sizes: Floats) -> Floats:
    """For each row of 16 sizes: `log_rising` of 0, 1, 2 ..., then the sizes and their errors."""
    tables = aligned(len(sizes) * (TABULATED + 2) * WIDTH)
    table = view(tables)
    for row in range(len(sizes)):
        first, r = row * (TABULATED + 2), view(sizes)[row]
        table[first + TABULATED], table[first + TABULATED + 1] = r, stirling_error(r)
        for y in range(TABULATED):
            table[first + y] = log_rising(splat(y), r, table[first + TABULATED + 1])
    return tables


@routine
def sum_rising(counts: Floats, table: Vectors, row: int) -> Lanes:
    """`log_rising` summed over the counts, for one row of sizes."""
    first, result = row * (TABULATED + 2), splat(0)
    for y in counts:
        if y < TABULATED and y == np.int64(y):
            result += table[first + np.int64(y)]
        else:
            result += log_rising(splat(y), table[first + TABULATED], table[first + TABULATED + 1])
    return result
