"""Do replicates vary more than Poisson counts would? Two tests of each feature, and a verdict."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from pybayseq.arrays import Floats, row_sums
from pybayseq.kernels.pool import Pool
from pybayseq.methods.base import require_replicates
from pybayseq.methods.classic.features import Features, features_of
from pybayseq.methods.classic.glm import Model
from pybayseq.methods.classic.maximize import maximize
from pybayseq.model.experiment import Experiment
from pybayseq.model.outcome import Columns

_LEAST_MEAN = 5.0  # of a group's counts, for Pearson's statistic to be about chi-square
_RANGE = (1e-12, 1e4)  # of the dispersions tried
_LEVEL = 0.01


def likelihood_ratio_test(experiment: Experiment, pool: Pool) -> Columns:
    """Poisson against negative binomial, each with the design's groups and covariates.

    The columns are `pvalue`, `statistic` and the maximum likelihood `dispersion`. Zero dispersion
    is on the boundary, so the statistic is zero half the time and otherwise chi-square on 1 df.
    """
    return _for_each_feature(experiment, pool, _likelihood_ratio_columns)


def chi_square_test(experiment: Experiment, pool: Pool) -> Columns:
    """Pearson's test that the samples of each group are technical replicates.

    The columns are `pvalue`, `statistic`, `df` and `status`. Groups with a mean count under 5 are
    left out, and a feature with no other has the status `low_count`.
    """
    return _for_each_feature(experiment, pool, pearson_columns)


@dataclass(frozen=True)
class Verdict:
    """How many features a test of overdispersion rejects at the 1% level."""

    tested: int
    rejected: int

    @property
    def share(self) -> float:
        return self.rejected / max(self.tested, 1)

    @property
    def overdispersed(self) -> bool:
        """Whether that is over twice what chance gives, and too many to be luck."""
        luck = special.bdtrc(self.rejected - 1, max(self.tested, 1), _LEVEL)
        return bool(self.share > 2 * _LEVEL and luck < _LEVEL)

    def __str__(self) -> str:
        finding = "more than" if self.overdispersed else "about as much as"
        return (
            f"The replicates vary {finding} technical replicates would: {self.share:.1%} of "
            f"{self.tested:,} features fail a Poisson test that {_LEVEL:.0%} fail by chance."
        )


def poisson_verdict(pvalues: Floats) -> Verdict:
    """Sum up the p-values of either test."""
    return Verdict(int(np.sum(~np.isnan(pvalues))), int(np.sum(pvalues < _LEVEL)))


def pearson_columns(block: Features, model: Model) -> Columns:
    """The columns of `chi_square_test`, for a block of rows."""
    sums = model.group_sums(block.counts)
    usable = (sums >= _LEAST_MEAN * model.replicates) & (model.replicates > 1)
    if model.covariates.size:
        means = model.fit(block, 0.0).means
    else:
        means = (sums / model.group_sums(block.exposure)).take(
            model.groups, axis=1
        ) * block.exposure
    terms = model.group_sums((block.counts - means) ** 2 / np.maximum(means, 1e-300))
    df = row_sums(usable * (model.replicates - 1.0)) - model.covariates.shape[1]
    statistic = np.where(df > 0, row_sums(terms * usable), np.nan)
    return {
        "pvalue": special.chdtrc(df, statistic),
        "statistic": statistic,
        "df": df.clip(0),
        "status": np.array(["low_count", "ok"], dtype=object)[(df > 0).astype(np.intp)],
    }


def _likelihood_ratio_columns(block: Features, model: Model) -> Columns:
    def likelihood(means: Floats, phi: Floats) -> Floats:
        return model.likelihood(block.counts, means, phi.reshape(-1, 1), adjusted=False)[:, 0]

    def best_dispersion(means: Floats, start: Floats) -> Floats:
        return maximize(
            lambda rows, x: model.likelihood(block.counts[rows], means[rows], x, adjusted=False),
            start,
            *_RANGE,
        )

    poisson = model.fit(block, 0.0)
    fitted = model.fit(block, 0.0, moments=True)
    # Start where the dispersion adds a tenth to the variance, or higher: below, it is all but flat.
    phi = np.maximum(fitted.dispersion, 0.1 / fitted.means.max(axis=1))
    for _ in range(3):  # means and dispersion are orthogonal, so few turns are needed
        phi = best_dispersion(fitted.means, phi)
        fitted = model.fit(block, phi)
    gain = likelihood(fitted.means, phi) - likelihood(poisson.means, poisson.dispersion)
    better = (gain > 1e-8) & (phi > _RANGE[0])
    return {
        "pvalue": np.where(better, special.erfc(np.sqrt(np.abs(gain))) / 2, 1.0),
        "statistic": 2 * gain * better + 0.0,
        "dispersion": phi * better,
    }


def _for_each_feature(
    experiment: Experiment, pool: Pool, test: Callable[[Features, Model], Columns]
) -> Columns:
    require_replicates(experiment)
    features, placement = features_of(experiment, pool)
    model = Model(experiment.design.membership, np.ascontiguousarray(experiment.design.covariates))
    return placement.spread(features.map("overdispersion", lambda block: test(block, model)))
