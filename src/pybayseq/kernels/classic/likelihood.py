"""Log likelihoods of dispersions, a feature a lane, less terms that they do not affect."""

from pybayseq.arrays import Floats, Ints
from pybayseq.kernels.classic.linear import factorize
from pybayseq.kernels.classic.negbin import POISSON, half_deviance, shape_error
from pybayseq.kernels.classic.tiles import load, store
from pybayseq.kernels.elementary import log, log1p
from pybayseq.kernels.jit import kernel
from pybayseq.kernels.lanes import WIDTH, maximum, splat, vectors


@kernel
def profile_likelihood(
    counts: Floats,
    means: Floats,
    groups: Ints,
    covariates: Floats,
    k: int,
    dispersions: Floats,
    out: Floats,
) -> None:
    """The log likelihood of each of a row's `dispersions` (rows x m) at the given means.

    If k, the number of groups, is positive, Cox and Reid's log det(X'WX) / 2 is subtracted.
    """
    n, q = covariates.shape
    y, mu, weights, trial = vectors(n), vectors(n), vectors(n), vectors(out.shape[1])
    pivots, lower = vectors(k + q), vectors(q * (k + q))
    for start in range(0, len(counts), WIDTH):
        load(counts, start, y)
        load(means, start, mu)
        load(dispersions, start, trial)
        for index in range(out.shape[1]):
            phi = maximum(trial[index], POISSON)
            size = 1 / phi
            value = -n * shape_error(size)
            for i in range(n):
                value += shape_error(y[i] + size) - 0.5 * log1p(y[i] * phi)
                value -= half_deviance(y[i], mu[i], phi)
            if k > 0:
                for i in range(n):
                    weights[i] = mu[i] / (1 + phi * mu[i])
                factorize(groups, covariates, k, weights, pivots, lower)
                for j in range(k + q):
                    value -= 0.5 * log(pivots[j])
            trial[index] = value
        store(trial, start, out)


@kernel
def conditional_likelihood(
    counts: Floats, groups: Ints, replicates: Ints, dispersions: Floats, out: Floats
) -> None:
    """The log likelihood of each of `dispersions` (m) given each group's total, into rows x m.

    Libraries must be of one size. With r = 1 / phi, a group of n counts y that sum to z gives
    sum(lgamma(y + r)) - n lgamma(r) + lgamma(n r) - lgamma(z + n r).
    """
    n, k = len(groups), len(replicates)
    y, totals, found = vectors(n), vectors(k), vectors(len(dispersions))
    for start in range(0, len(counts), WIDTH):
        load(counts, start, y)
        for j in range(k):
            totals[j] = 0.0
        for i in range(n):
            totals[groups[i]] += y[i]
        for index in range(len(dispersions)):
            size = splat(1 / dispersions[index])
            value = -n * shape_error(size)
            for i in range(n):
                # The deviance about the group's mean holds the terms that would cancel.
                mean = maximum(totals[groups[i]] / replicates[groups[i]], 1e-300)
                value += shape_error(y[i] + size) - 0.5 * log1p(y[i] / size)
                value -= half_deviance(y[i], mean, 1 / size)
            for j in range(k):
                pooled = size * replicates[j]
                value += shape_error(pooled) - shape_error(totals[j] + pooled)
                value += 0.5 * log1p(totals[j] / pooled)
            found[index] = value
        store(found, start, out)
