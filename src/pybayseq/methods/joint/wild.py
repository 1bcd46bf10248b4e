"""Two groups' profiles made afresh, with a fit at every point and dispersion.

That is for the few rows that `adjusted` cannot mend.
"""

import numpy as np

from pybayseq.arrays import Floats, Ints, row_sums
from pybayseq.kernels.joint.difference import AT_ZERO, CENTRE, COARSE, SPREAD
from pybayseq.kernels.lanes import WIDTH
from pybayseq.methods.joint.model import Model

_VAGUE = 18.0  # the profile's fall to 0 x a variance there; under it, Laplace errs by up to 0.007
_SAMPLES = 96  # few, since a profile's points share them and so most of their error


def remade(model: Model, rows: Ints, profiles: Floats) -> Floats:
    """These rows' `profiles`, at the same points."""
    data, nodes, log_priors = model.wide_nodes(rows)
    points = np.zeros((len(rows), WIDTH + 1))
    points[:, :WIDTH] = profiles[:, CENTRE, None] + profiles[:, SPREAD, None] * COARSE

    def fit(chosen: Ints, samples: int) -> Floats:
        """Fill in their heights, and return the variances at 0."""
        each = chosen.repeat(WIDTH + 1)
        fits = data[each].moved(points[chosen].ravel()).shifted(nodes[each], samples=samples)
        logs = fits.values + log_priors[each]
        peaks = logs.max(axis=1)
        sums = row_sums(terms := np.exp(logs - peaks[:, None]))
        profiles[chosen, : WIDTH + 1] = (peaks + np.log(sums)).reshape(-1, WIDTH + 1)
        return np.asarray(row_sums(terms * fits.variances) / sums)[AT_ZERO :: WIDTH + 1]

    variances = fit(np.arange(len(rows)), 0)
    falls = profiles[:, :WIDTH].max(axis=1) - profiles[:, AT_ZERO]
    if len(vague := np.flatnonzero(falls * variances > _VAGUE)):
        fit(vague, _SAMPLES)
    return profiles
