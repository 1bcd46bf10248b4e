"""Log ratios between two samples, for the trimmed mean of M values."""

import math

import numpy as np

from pybayseq.arrays import Floats
from pybayseq.kernels.jit import kernel


@kernel
def log_ratios(sample: Floats, size: float, base: Floats, base_size: float, out: Floats) -> int:
    """Write M, A and the weight of M for each feature counted in both; return how many there are.

    With shares p = sample / size and q = base / base_size: M = log2(p / q), A = log2(p q) / 2, and
    the weight is the inverse of M's binomial variance. Trimming is by rank, so ties matter to the
    last bit: this takes the C library's log2, as R does, and not NumPy's.
    """
    used = 0
    for i in range(len(sample)):
        if sample[i] > 0 and base[i] > 0:
            p, q = sample[i] / size, base[i] / base_size
            out[0, used] = math.log2(p / q)
            out[1, used] = (math.log2(p) + math.log2(q)) / 2
            out[2, used] = 1 / np.float64((1 - p) / sample[i] + (1 - q) / base[i])
            used += 1
    return used
