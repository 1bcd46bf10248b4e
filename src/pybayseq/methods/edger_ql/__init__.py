"""edgeR 4's quasi-likelihood F test (Lund et al. 2012; Chen et al. 2025), with a robust prior.

One negative binomial dispersion holds for all features, and each has a quasi-dispersion: its
deviance over its degrees of freedom, both adjusted for small counts, and moderated.
"""

import numpy as np
from scipy import special

from pybayseq.arrays import Floats
from pybayseq.methods.classic.abundance import log_abundance
from pybayseq.methods.classic.comparison import Comparison
from pybayseq.methods.classic.features import Features, row_sums
from pybayseq.methods.classic.glm import Model, deviance, unit_deviances, with_prior_count
from pybayseq.methods.classic.maximize import maximize_one
from pybayseq.methods.classic.procedure import (
    LINEAR_MODEL,
    Learned,
    Procedure,
    require_sharing,
    stated_dispersion,
)
from pybayseq.methods.classic.smoothing import lowess, span_for
from pybayseq.methods.edger_ql.deviances import DevianceMoments
from pybayseq.methods.edger_ql.prior import moderate
from pybayseq.model.experiment import Experiment
from pybayseq.model.outcome import Columns
from pybayseq.options import Options

# edgeR's defaults.
_ABUNDANCE_DISPERSION = 0.05
_DISPERSION_RANGE = (1e-10, 4.0)
_LEAST_RESIDUAL = 1e-4  # a sample whose leverage is closer to 1 has no residual


def _learn(
    experiment: Experiment, features: Features, comparison: Comparison, options: Options
) -> Learned:
    stated = stated_dispersion(options, ())
    require_sharing(experiment, comparison)
    model = comparison.model
    features = features.knowing(abundance=log_abundance(features, _ABUNDANCE_DISPERSION))
    phi = _common_dispersion(features, model) if stated is None else stated
    moments = DevianceMoments.at(phi)

    scale = 1.0
    for _ in range(2):
        scale = _average_scale(features, _adjusted(features, model, moments, phi, scale))
    found = _adjusted(features, model, moments, phi / scale, scale)
    prior = moderate(found["variance"], found["df"], features["abundance"], features.repeats)
    most_df = model.residual_df * features.repeats.sum()
    known = features.knowing(
        dispersion=phi,
        working_dispersion=phi / scale,
        quasi_dispersion=prior.posterior,
        df=np.minimum(prior.df + found["df"], most_df),
    )
    overall = {"common_dispersion": phi, "average_quasi_dispersion": scale}
    return Learned(known, overall | {"prior_df": float(prior.df.max())})


def _common_dispersion(features: Features, model: Model) -> float:
    """The maximum of Cox and Reid's likelihood, summed over the most abundant features."""
    count = features.repeats.sum()
    wanted = np.ceil(count * span_for(count * np.sqrt(model.residual_df), 20, 0.02))
    least = np.sort(features.each(features["abundance"]))[-int(wanted)]
    top = features.take(features["abundance"] >= least)

    def summed(trials: Floats) -> Floats:
        def work(block: Features) -> Columns:
            values = [
                model.likelihood(
                    block.counts, model.fit(block, x).means, np.full((len(block), 1), x)
                )
                for x in trials
            ]
            return {"sum": (np.hstack(values) * block.repeats[:, None]).sum(axis=0)[None]}

        return np.asarray(top.map("common dispersion", work)["sum"].sum(axis=0))

    return maximize_one(summed, 0.05, *_DISPERSION_RANGE)


def _adjusted(
    features: Features, model: Model, moments: DevianceMoments, phi: float, scale: float
) -> Columns:
    """Each row's `df` and `variance` (deviance / df), for means fitted at the dispersion phi.

    A count is taken to be `scale` times a negative binomial one.
    """

    def work(block: Features) -> Columns:
        fitted = model.fit(block, phi)
        residual = 1 - model.leverages(fitted.weights())
        residual[residual < _LEAST_RESIDUAL] = 0
        weight, df = moments.of(fitted.means / scale)
        units = unit_deviances(block.counts, fitted.means, np.array([[moments.dispersion / scale]]))
        df = row_sums(df * residual)
        total = row_sums(units * weight * (residual > 0))
        return {"df": df, "variance": np.where(df < 1e-4, 0, total / np.maximum(df, 1e-4))}

    return features.map("deviances", work)


def _average_scale(features: Features, adjusted: Columns) -> float:
    """The 90% point of the trend of the quasi-dispersions, smoothed as fourth roots; at least 1."""
    usable = adjusted["df"] > 1e-8
    if not usable.any():
        return 1.0
    roots, repeats = np.sqrt(np.sqrt(adjusted["variance"][usable])), features.repeats[usable]
    trend = lowess(features["abundance"][usable], roots, repeats, 0.5, gap=0.01, robust=True)
    return max(1.0, float(np.quantile(np.repeat(trend, repeats), 0.9))) ** 4


def _test(features: Features, comparison: Comparison, options: Options) -> Columns:
    model, tested = comparison.model, len(comparison.changes)

    def work(block: Features) -> Columns:
        phi = block["working_dispersion"]
        full, null = (deviance(block, x.fit(block, phi)) for x in (model, comparison.reduced))
        statistic = (null - full).clip(0) / tested / block["quasi_dispersion"]
        shrunk = model.fit(with_prior_count(block), phi).coefficients
        return comparison.columns(comparison.differences(shrunk)) | {
            "pvalue": special.fdtrc(tested, block["df"], statistic),
            "statistic": statistic,
            "df": block["df"],
            "quasi_dispersion": block["quasi_dispersion"],
        }

    return features.map("tests", work)


METHOD = Procedure(_learn, _test).method(
    honours=LINEAR_MODEL | {"dispersion"},
    description=(
        "Each feature was tested by edgeR's quasi-likelihood F test, with deviances adjusted for "
        "small counts and quasi-dispersions moderated robustly along a trend."
    ),
    citations=(
        "Chen Y, Chen L, Lun ATL, Baldoni PL, Smyth GK (2025). edgeR v4: powerful differential "
        "analysis of sequencing data with expanded functionality and improved support for small "
        "counts and larger datasets. Nucleic Acids Research 53:gkaf018.",
    ),
)
