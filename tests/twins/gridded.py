"""The marginal likelihoods of method `joint` from a fit of every pattern, scale and dispersion.

It shares those fits with the product, and none of its short cuts. That is quick enough for more
groups and rows than `sampled`.
"""

import numpy as np

from pybayseq.kernels.joint.dispersion import size_terms_at
from pybayseq.kernels.joint.grids import SCALES
from pybayseq.kernels.lanes import WIDTH
from pybayseq.methods.joint.dispersions import GRID


def likelihoods(model, row, patterns):
    """Patterns x components, to one scale."""
    nodes, prior = GRID.reshape(-1, WIDTH), model.prior
    data = model.data[np.full(len(nodes), row)]
    weights = [np.interp(data.abundance[0], prior.knots, x) for x in np.log(prior.weights.T)]
    weights = np.reshape(weights, nodes.shape)
    weights += size_terms_at(data.cells.counts, data.cells.dropped, nodes)
    # Every pattern's dispersions lie between those for all groups apart and for all alike.
    ends = weights + np.array([data.reduce(nodes, tilts=nodes).values, data.alike(nodes)])
    used = np.flatnonzero((ends > ends.max(axis=(1, 2), keepdims=True) - 10).any(axis=(0, 2)))
    shape = len(patterns), len(SCALES), np.ptp(used) + 1
    pattern, scale, at = np.indices(shape).reshape(3, -1)
    at += used[0]
    scales = SCALES[scale, None].repeat(WIDTH, axis=1)
    fits = data[at].patterned(nodes[at], patterns[pattern], scales)
    logs = fits.values + weights[at]
    plain = np.exp(logs - logs.max())
    return np.hstack([x.reshape(*shape[:2], -1).sum(axis=2) for x in (plain, plain * fits.dips)])
