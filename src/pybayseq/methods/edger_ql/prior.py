"""Empirical Bayes for variances on unequal degrees of freedom (Smyth 2004; Phipson et al. 2016)."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from pybayseq.arrays import Floats, Ints
from pybayseq.methods.classic.maximize import maximize_one
from pybayseq.methods.classic.smoothing import lowess, span_for
from pybayseq.model.fdr import benjamini_hochberg

# limma's defaults.
_LEAST_DF = 0.01  # a variance on fewer says nothing
_PRIOR_DF_RANGE = (2.0, 9998.0)
_SUSPECT = 0.3  # variances that are outliers at this FDR count for less in the second fit


@dataclass(frozen=True, eq=False)
class Moderated:
    df: Floats
    """The prior's degrees of freedom, which are fewer for a row that looks like an outlier."""
    trend: Floats
    posterior: Floats


def moderate(variances: Floats, df: Floats, abundance: Floats, repeats: Ints) -> Moderated:
    """Squeeze variances towards a trend, taking them to be the trend times an F variable."""
    informative = df >= _LEAST_DF
    positive = np.repeat(variances, repeats * (informative & (variances > 1e-12)))
    if len(positive) < 3:  # replicates are identical or absent: only the model's variance is left
        ones = np.ones(len(df))
        return Moderated(ones * _PRIOR_DF_RANGE[1], ones, ones)
    floored = np.maximum(variances, 1e-12 * np.median(positive))
    own_df = np.where(informative, df, 1.0)
    trend, prior_df = _fit(floored, own_df, abundance, repeats, informative.astype(float))

    upper = np.asarray(special.fdtrc(own_df, prior_df, variances / trend), dtype=float)
    both = np.repeat(2 * np.minimum(upper, 1 - upper), repeats)
    suspicion = benjamini_hochberg(both)[repeats.cumsum() - 1]
    dfs = np.full(len(df), prior_df)
    if (suspicion <= _SUSPECT).any():
        trust = np.where(suspicion > _SUSPECT, 1, suspicion) * informative
        if np.count_nonzero(trust > 1e-8) >= 3:
            ratios = variances / trend
            trend, prior_df = _fit(floored, own_df, abundance, repeats, trust)
            dfs = _outlier_df(ratios, upper, own_df, prior_df, repeats)
    return Moderated(dfs, trend, (df * variances + dfs * trend) / (df + dfs))


def _fit(
    variances: Floats, df: Floats, abundance: Floats, repeats: Ints, trust: Floats
) -> tuple[Floats, float]:
    """The trend, from the mean of the log variances; and the prior's df, by maximum likelihood."""
    half = df / 2
    logs = np.log(variances) + np.log(half) - special.digamma(half)
    precision = trust / special.zeta(2, half)
    typical = np.quantile(np.repeat(precision, repeats), 0.75) or precision.max()
    weights = (precision / typical).clip(1e-8, 100) * repeats
    level = np.exp(lowess(abundance, logs, weights, span_for(repeats.sum(), 500, 0.3), gap=0.005))
    sums = half * variances / level

    def likelihood(prior_dfs: Floats) -> Floats:
        shape = prior_dfs[:, None] / 2
        rate = np.exp(special.digamma(shape))
        terms = special.gammaln(half + shape) - special.gammaln(shape) - half * np.log(rate)
        terms -= (half + shape) * np.log1p(sums / rate)
        return np.asarray((terms * (trust * repeats)).sum(axis=1))

    prior_df = maximize_one(likelihood, 10.0, *_PRIOR_DF_RANGE)
    return level * np.exp(special.digamma(prior_df / 2)) / (prior_df / 2), prior_df


def _outlier_df(
    ratios: Floats, upper: Floats, df: Floats, prior_df: float, repeats: Ints
) -> Floats:
    """Mix the prior's df with those that would make the worst outlier typical.

    The share of the first is a row's tail probability over that which its rank would give it.
    """
    order = np.argsort(-ratios, kind="stable")
    ranks = np.empty(len(order))
    ranks[order] = repeats[order].cumsum() - repeats[order] / 2
    ordinary = np.minimum(upper / (ranks / repeats.sum()), 1)
    worst, outlier_df = upper.argmin(), prior_df
    tail = upper[worst]
    for _ in range(2):  # the log of a far tail is about proportional to the df
        outlier_df *= np.log(0.5) / np.log(np.clip(tail, 1e-300, 0.5))
        tail = special.fdtrc(df[worst], outlier_df, ratios[worst])
    order = np.argsort(upper, kind="stable")
    mixed = (ordinary * prior_df + (1 - ordinary) * outlier_df)[order]
    # Make them rise with the tail probability, from the least of their running means.
    means = (mixed * repeats[order]).cumsum() / repeats[order].cumsum()
    mixed[: means.argmin() + 1] = means.min()
    result = np.empty(len(order))
    result[order] = np.maximum.accumulate(mixed)
    return result
