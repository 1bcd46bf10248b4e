"""The overdispersed logistic and log-linear models, which take each feature alone.

A feature's dispersion makes Pearson's statistic equal its degrees of freedom (Williams 1982,
Breslow 1984), or is zero if the statistic is already smaller.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from pybayseq.arrays import Floats, row_sums
from pybayseq.methods.classic.comparison import Comparison
from pybayseq.methods.classic.features import Features
from pybayseq.methods.classic.glm import Fitted, Model, deviance, unit_deviances, with_prior_count
from pybayseq.methods.classic.procedure import Learned
from pybayseq.methods.classic.refusals import check_wald, require_residuals
from pybayseq.methods.classic.technical import as_trials
from pybayseq.model.experiment import Experiment
from pybayseq.model.outcome import Columns
from pybayseq.options import Options

_UNBOUNDED = 1e4  # a variance of a log fold change that only a mean of zero gives


@dataclass(frozen=True)
class Overdispersed:
    logistic: bool

    def learn(
        self, experiment: Experiment, features: Features, comparison: Comparison, options: Options
    ) -> Learned:
        check_wald(options, "deviance", comparison)
        require_residuals(experiment, comparison)

        def work(block: Features) -> Columns:
            fitted = comparison.model.fit(block, 0.0, logistic=self.logistic, moments=True)
            return {"dispersion": fitted.dispersion}

        found = (as_trials(features) if self.logistic else features).map("dispersions", work)
        return Learned(features.knowing(df=comparison.model.residual_df, **found))

    def test(self, features: Features, comparison: Comparison, options: Options) -> Columns:
        """A t test of two groups; an F test of the deviance for more, or where a mean is zero."""
        model, tested, df = comparison.model, len(comparison.changes), float(features["df"][0])

        def work(block: Features) -> Columns:
            fitted = self._fit(model, block)
            changes = comparison.differences(fitted.coefficients)
            variances = model.variances(self._weights(block, fitted), comparison.contrasts)
            statistic = changes[:, 0] ** 2 / variances[:, 0]
            empty = model.group_sums(block.counts) == 0
            unbounded = empty[:, comparison.compared].any(axis=1)
            unbounded |= variances.max(axis=1) > _UNBOUNDED * (1 + block["dispersion"])
            if (rows := unbounded | (tested > 1 or options.test == "deviance")).any():
                part = block.take(rows)
                full = Fitted(fitted.coefficients[rows], fitted.means[rows], part["dispersion"])
                null = self._deviance(part, self._fit(comparison.reduced, part))
                statistic[rows] = (null - self._deviance(part, full)).clip(0) / tested
            if unbounded.any():  # a fraction of a read makes the fold change finite
                part = with_prior_count(block.take(unbounded))
                finite = self._fit(model, part)
                changes[unbounded] = comparison.differences(finite.coefficients)
                weights = self._weights(part, finite)
                variances[unbounded] = model.variances(weights, comparison.contrasts)
            changes[empty[:, comparison.compared[1:]] & empty[:, [comparison.base]]] = 0
            margins = np.sqrt(variances) * float(special.stdtrit(df, 0.975))
            pvalue = special.fdtrc(tested, df, statistic)
            return comparison.columns(changes, margins) | {"pvalue": pvalue, "statistic": statistic}

        return (as_trials(features) if self.logistic else features).map("tests", work)

    def _fit(self, model: Model, block: Features) -> Fitted:
        return model.fit(block, block["dispersion"], logistic=self.logistic)

    def _weights(self, block: Features, fitted: Fitted) -> Floats:
        if not self.logistic:
            return fitted.weights()
        return fitted.means * (1 - fitted.means / block.exposure) / _inflation(block)

    def _deviance(self, block: Features, fitted: Fitted) -> Floats:
        if not self.logistic:
            return deviance(block, fitted)
        binomial = unit_deviances(block.counts, fitted.means, -1 / block.exposure)
        return row_sums(binomial / _inflation(block))


def _inflation(block: Features) -> Floats:
    return np.asarray(1 + block["dispersion"][:, None] * (block.exposure - 1))
