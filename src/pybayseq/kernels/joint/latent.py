"""The likelihood of one pattern at given scales, with its sets' effects among the covariates.

That takes a fit for each pattern and scale, but holds however the covariates tie the groups.
"""

from typing import NamedTuple

import numpy as np

from pybayseq.arrays import Array, Floats, Ints
from pybayseq.kernels.elementary import exp
from pybayseq.kernels.jit import inline, kernel
from pybayseq.kernels.joint.algebra import solve_lower
from pybayseq.kernels.joint.fitting import Cells, fit_row, fit_space
from pybayseq.kernels.joint.grids import MOST_DIPPED, dip_factor
from pybayseq.kernels.joint.newton import Covariates, State
from pybayseq.kernels.joint.reduce import laplace, matched
from pybayseq.kernels.joint.sampling import sampled_error
from pybayseq.kernels.joint.skew import Whitened, laplace_error, whiten, whitened_space
from pybayseq.kernels.lanes import Lanes, Vectors, double, rounded, short_loops, single, splat, view

_TOLERANCE = 1e-4  # a batch of zeros gains little from a long step


class Latent(NamedTuple):
    """Each is rows x 16."""

    values: Floats
    """`Reduced.values` with what Laplace's method misses."""
    dips: Floats
    """The factor of the dips."""
    variances: Floats
    """The largest of any sample's log mean."""


@inline
def _dips(first: int, p: int, scale: Lanes, state: State, fit: Whitened) -> Lanes:
    """The product of the dips' mean factors, between each two coefficients from `first` to p."""
    short_loops()
    result, gap = single(1), fit.sums
    if p - first > MOST_DIPPED:
        return result
    for a in range(first, p):
        for b in range(first, a):
            for c in range(p):
                gap[c] = (c == a) - (c == b)
            solve_lower(fit.factor, b, p, p, gap, 0)
            mean, variance = single(state.coefficients[a] - state.coefficients[b]), single(0)
            for c in range(b, p):
                mean, variance = mean + gap[c] * fit.means[c], variance + gap[c] * gap[c]
            result *= dip_factor(mean, variance, single(scale * scale))
    return result


@inline
def _posterior(first: int, p: int, state: State, out: Vectors) -> None:
    """Of the coefficients from `first` on: their precision's Cholesky factor, then their peak."""
    short_loops()
    for a in range(first, p):
        at = (a - first) * (p - first) - first
        for b in range(first, a):
            out[at + b] = double(state.factor[a * p + b])
        out[at + a] = 1 / double(state.factor[a * p + a])
        out[(p - first) * (p - first) + a - first] = double(state.coefficients[a])


@kernel
def latent_likelihoods(
    cells: Cells,
    covariates: Covariates,
    sets: Ints,
    scales: Floats,
    nodes: Floats,
    offsets: Floats,
    posteriors: Floats,
    points: Array,
    rows: Ints,
    out: Latent,
) -> None:
    """Fill these `rows` of `out`, by fits in the precision of the covariates' values.

    `sets` is rows x samples, and `scales` rows x 16; both are empty for no difference. If
    `posteriors` has rows, it gets each `_posterior` of the sets, and the values are Laplace's own.
    With `points`, what his method misses is sampled.
    """
    short_loops()
    (first, padded), n = covariates.values.shape, cells.counts.shape[1]
    most = first + (max(sets.ravel()) + 1 if len(sets) else 0)
    x = np.zeros((most, padded), covariates.values.dtype)
    precision, relative = np.zeros((most, most)), np.zeros(most)
    for c in range(first):
        relative[c] = covariates.relative_precision[c]
        for i in range(n):
            x[c, i] = covariates.values[c, i]
        for d in range(first):
            precision[c, d] = covariates.precision[c, d]
    fit = fit_space(Covariates(x, precision, relative), 1)
    one, state, whitened = np.zeros(n, np.int64), fit.state, whitened_space(n, most)
    for row in rows:
        p, scale = first, splat(1)
        if len(sets) and max(sets[row]) > 0:
            p, scale = first + max(sets[row]) + 1, view(scales)[row]
        for c in range(first, p):
            fit.least[c] = rounded(2 / (scale * scale), state.rate[0])
            for i in range(n):
                x[c, i] = sets[row, i] == c - first
        own, dispersion = Covariates(x[:p], precision, relative), exp(view(nodes)[row])
        fit_row(cells, row, own, one, dispersion, offsets, _TOLERANCE, fit)
        y, r = cells.counts[row], 1 / dispersion
        level, value = matched(y, state.sets, 0, r, double(state.rate[0]), state.scale, True)
        value += laplace(own, state)
        if len(posteriors):
            _posterior(first, p, state, view(posteriors[row]))
        else:
            error, widest = laplace_error(own.values, n, state, level, whitened)
            if len(points):
                whiten(own.values, n, state, whitened)
                error = single(sampled_error(y, r, p, state, level, whitened, points))
            value, view(out.variances)[row] = value + double(error), double(widest)
            view(out.dips)[row] = double(_dips(first, p, scale, state, whitened))
        view(out.values)[row] = value
