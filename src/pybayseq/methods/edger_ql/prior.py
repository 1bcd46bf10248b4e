"""Empirical Bayes for variances on unequal degrees of freedom (Smyth 2004; Phipson et al. 2016)."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import special

from pybayseq.arrays import Floats
from pybayseq.methods.classic.features import Features
from pybayseq.methods.classic.maximize import maximize_one
from pybayseq.methods.classic.smoothing import lowess, span_for
from pybayseq.model.fdr import benjamini_hochberg
from pybayseq.model.outcome import Columns

# limma's defaults.
_LEAST_DF = 0.01  # a variance on fewer says nothing
_PRIOR_DF_RANGE = (2.0, 8134.8)  # the second is what it reports if variances are all alike
_SUSPECT = 0.3  # variances that are outliers at this FDR count for less in the second fit


@dataclass(frozen=True, eq=False)
class Moderated:
    df: Floats
    """The prior's degrees of freedom, which are fewer for a row that looks like an outlier."""
    trend: Floats
    posterior: Floats


def moderate(features: Features) -> Moderated:
    """Squeeze variances towards a trend, taking them to be the trend times an F variable.

    The features know their `variance`, its `df`, and the `abundance` along which the trend runs.
    """
    variances, df = features["variance"], features["df"]
    informative = df >= _LEAST_DF
    positive = np.repeat(variances, features.repeats * (informative & (variances > 1e-12)))
    if len(positive) < 3:  # replicates are identical or absent: only the model's variance is left
        ones = np.ones(len(df))
        return Moderated(ones * _PRIOR_DF_RANGE[1], ones, ones)
    # The others get a typical variance: their zeros would sink the trend where they are alone.
    median = np.median(positive)
    features = features.knowing(
        floored=np.where(informative, np.maximum(variances, 1e-12 * median), median),
        df=np.where(informative, df, 1.0),
    )
    features = features.knowing(**features.map("log variances", _log_moments))
    trend, prior_df = _fit(features, informative.astype(float))

    def tails(block: Features) -> Columns:
        return {"upper": special.fdtrc(block["df"], prior_df, block["ratio"])}

    features = features.knowing(ratio=variances / trend)
    features = features.knowing(**features.map("outlying variances", tails))
    both = 2 * np.minimum(features["upper"], 1 - features["upper"])
    suspicion = features.once(benjamini_hochberg(features.each(both)))
    trust = np.where(suspicion > _SUSPECT, 1, suspicion) * informative
    dfs = np.full(len(df), prior_df)
    if (suspicion <= _SUSPECT).any() and np.count_nonzero(trust > 1e-8) >= 3:
        trend, refitted_df = _fit(features, trust)
        dfs = _outlier_df(features, refitted_df)
    return Moderated(dfs, trend, (df * variances + dfs * trend) / (df + dfs))


def _log_moments(block: Features) -> Columns:
    """The log variance without the bias of a log chi-square, and the inverse of its variance."""
    half = block["df"] / 2
    logs = np.log(block["floored"] * half) - special.digamma(half)
    return {"log": logs, "precision": 1 / special.zeta(2, half)}


def _fit(features: Features, trust: Floats) -> tuple[Floats, float]:
    """The trend, from the mean of the log variances; and the prior's df, by maximum likelihood."""
    precision = trust * features["precision"]
    # Where under a quarter of the rows have any precision, the clip makes those count alike.
    typical = max(float(np.quantile(features.each(precision), 0.75)), 1e-100)
    weights = (precision / typical).clip(1e-8, 100) * features.repeats
    span = span_for(float(features.repeats.sum()), 500, 0.3)
    level = np.exp(lowess(features["abundance"], features["log"], weights, span, features.pool))
    features = features.knowing(trust=trust, scaled=features["floored"] / level)

    def likelihoods(prior_dfs: Floats, block: Features) -> Floats:
        shape, half = prior_dfs[:, None] / 2, block["df"] / 2
        rate = np.exp(special.digamma(shape))
        terms = special.gammaln(half + shape) - special.gammaln(shape) - half * np.log(rate)
        terms -= (half + shape) * np.log1p(half * block["scaled"] / rate)
        return np.asarray((terms * block["trust"]).T)

    def summed(prior_dfs: Floats) -> Floats:
        return features.total("prior", partial(likelihoods, prior_dfs))

    prior_df = maximize_one(summed, 10.0, *_PRIOR_DF_RANGE)
    return level * np.exp(special.digamma(prior_df / 2)) / (prior_df / 2), prior_df


def _outlier_df(features: Features, prior_df: float) -> Floats:
    """Mix the prior's df with those that would make the worst outlier typical.

    The share of the first is a row's tail probability over that which its rank would give it.
    """
    ratios, upper, repeats = features["ratio"], features["upper"], features.repeats
    order = np.argsort(-ratios)
    ranks = np.empty(len(order))
    ranks[order] = repeats[order].cumsum() - repeats[order] / 2
    ordinary = np.minimum(upper / (ranks / repeats.sum()), 1)
    worst, outlier_df = upper.argmin(), prior_df
    tail = upper[worst]
    for _ in range(2):  # the log of a far tail is about proportional to the df
        outlier_df *= np.log(0.5) / np.log(np.clip(tail, 1e-300, 0.5))
        tail = special.fdtrc(features["df"][worst], outlier_df, ratios[worst])
    order = np.argsort(upper)
    mixed = (ordinary * prior_df + (1 - ordinary) * outlier_df)[order]
    # Make them rise with the tail probability, from the least of their running means.
    means = (mixed * repeats[order]).cumsum() / repeats[order].cumsum()
    mixed[: means.argmin() + 1] = means.min()
    result = np.empty(len(order))
    result[order] = np.maximum.accumulate(mixed)
    return result
