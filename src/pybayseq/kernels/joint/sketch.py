"""The E step of a regression where some rows have an effect of their own. 16 rows to a vector."""

import numpy as np

from pybayseq.arrays import Floats
from pybayseq.kernels.elementary import rough_exp
from pybayseq.kernels.jit import kernel
from pybayseq.kernels.lanes import WIDTH, double, maximum, single, single_vectors, sqrt, total, view

# A row's effect is none, or a small or a large one either way (natural logs).
_MEANS = np.array([0, -0.4, 0.4, -1, 1])
_SPREADS = np.array([0, 0.25, 0.25, 1, 1])


@kernel
def weigh_rows(
    residuals: Floats, variances: Floats, shares: Floats, weights: Floats, pulls: Floats
) -> None:
    """Write each row's expected precision and weighted error; update the five classes' `shares`.

    The number of rows is a multiple of 16.
    """
    density, counts = single_vectors(len(shares)), single_vectors(len(shares))
    for chunk in range(len(residuals) // WIDTH):
        mass, weight, pull = single(0), single(0), single(0)
        residual, variance = single(view(residuals)[chunk]), single(view(variances)[chunk])
        for c in range(len(shares)):
            precision = 1 / (variance + _SPREADS[c] ** 2)
            error = residual - _MEANS[c]
            height = rough_exp(maximum(-0.5 * error * error * precision, -50))
            density[c] = shares[c] * sqrt(precision) * height
            mass += density[c]
            weight, pull = weight + density[c] * precision, pull + density[c] * precision * error
        view(weights)[chunk], view(pulls)[chunk] = double(weight / mass), double(pull / mass)
        for c in range(len(shares)):
            counts[c] += density[c] * (1 / mass)
    for c in range(len(shares)):
        shares[c] = total(counts[c])
