"""edgeR 4's quasi-likelihood F test (Lund et al. 2012; Chen et al. 2025), with a robust prior.

One negative binomial dispersion holds for all features, and each has a quasi-dispersion: its
deviance over its degrees of freedom, both adjusted for small counts, and moderated.
"""

import numpy as np
from scipy import special

from pybayseq.arrays import Floats, row_sums
from pybayseq.methods.classic.abundance import log_abundance
from pybayseq.methods.classic.comparison import Comparison
from pybayseq.methods.classic.features import Features
from pybayseq.methods.classic.glm import Model, deviance, with_prior_count
from pybayseq.methods.classic.maximize import maximize_one
from pybayseq.methods.classic.procedure import LINEAR_MODEL, Learned, Procedure
from pybayseq.methods.classic.refusals import require_sharing, stated_dispersion
from pybayseq.methods.classic.smoothing import robust_lowess, span_for
from pybayseq.methods.edger_ql.deviances import DevianceMoments
from pybayseq.methods.edger_ql.prior import moderate
from pybayseq.model.experiment import Experiment
from pybayseq.model.outcome import Columns
from pybayseq.options import Options

# edgeR's defaults.
_ABUNDANCE_DISPERSION = 0.05
_DISPERSION_RANGE = (1e-10, 4.0)
_LEAST_TOTAL = 5  # for a row to inform the common dispersion, unless none has as many
_LEAST_DF = 1e-4  # on fewer, a row's quasi-dispersion is zero
_NO_DF = 1e-8  # on fewer, a row is left out of the average quasi-dispersion

_UNCONVERGED = 1e-7  # about where edgeR's fit leaves a mean that tends to zero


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
        scale = _average_scale(_adjusted(features, model, moments, phi, scale))
    found = _adjusted(features, model, moments, phi / scale, scale)
    prior = moderate(found.without_counts())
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
    if (informative := row_sums(top.counts) >= _LEAST_TOTAL).any():
        top = top.take(informative)

    def likelihood(block: Features, phi: float) -> Floats:
        # A mean that tends to zero stops wherever the fit does, which would jolt the determinant.
        means = np.maximum(model.fit(block, phi).means, _UNCONVERGED)
        return model.likelihood(block.counts, means, np.full((len(block), 1), phi))

    def summed(trials: Floats) -> Floats:
        return top.total(
            "common dispersion", lambda block: np.hstack([likelihood(block, phi) for phi in trials])
        )

    return maximize_one(summed, 0.05, *_DISPERSION_RANGE)


def _adjusted(
    features: Features, model: Model, moments: DevianceMoments, phi: float, scale: float
) -> Features:
    """Adds `df` and `variance` (deviance / df), for means fitted at the dispersion phi.

    With covariates, a row with few counts can be fitted exactly, and has no df. edgeR stops short
    of that, and what df are left decide whether the row enters the average quasi-dispersion, as a
    zero. Enough do in an unfiltered paired design to move it, so such rows are refitted likewise.
    """

    def adjust(block: Features) -> Floats:
        return moments.adjust(block.counts, model.fit(block, phi), model, scale)

    def work(block: Features) -> Columns:
        total, df = adjust(block)
        if model.covariates.size and (exact := df < _LEAST_DF).any():
            df[exact] = adjust(with_prior_count(block.take(exact), _UNCONVERGED))[1]
        variance = np.where(df < _LEAST_DF, 0, total / np.maximum(df, _LEAST_DF))
        return {"df": df, "variance": variance}

    return features.knowing(**features.map("deviances", work))


def _average_scale(features: Features) -> float:
    """The 90% point of the trend of the quasi-dispersions, smoothed as fourth roots; at least 1."""
    usable = features.without_counts().take(features["df"] > _NO_DF)
    if len(usable) == 0:
        return 1.0
    roots = np.sqrt(np.sqrt(usable["variance"]))
    trend = robust_lowess(usable["abundance"], roots, usable.repeats, 0.5, usable.pool)
    return max(1.0, float(np.quantile(usable.each(trend), 0.9))) ** 4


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
