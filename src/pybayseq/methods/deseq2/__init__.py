"""DESeq2 (Love et al. 2014): shrunken dispersions, and Wald or likelihood-ratio tests."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy import special

from pybayseq.kernels.pool import Pool
from pybayseq.methods.classic.comparison import Comparison
from pybayseq.methods.classic.features import Features
from pybayseq.methods.classic.glm import Model, deviance
from pybayseq.methods.classic.procedure import LINEAR_MODEL, Learned, Procedure, as_stated
from pybayseq.methods.classic.refusals import check_wald, require_sharing, stated_dispersion
from pybayseq.methods.deseq2 import outliers
from pybayseq.methods.deseq2.dispersion import (
    LEAST_MEAN,
    Prior,
    learn_prior,
    natural_scale,
    own_dispersions,
    shrink,
)
from pybayseq.methods.deseq2.filtering import filtered_fdr
from pybayseq.model.experiment import Experiment
from pybayseq.model.outcome import Columns
from pybayseq.options import Options

_STATUS = np.array(["ok", "low_count", "outlier"], dtype=object)


def _learn(
    experiment: Experiment, features: Features, comparison: Comparison, options: Options
) -> Learned:
    check_wald(options, "lrt", comparison)
    model, prior = comparison.model, None
    features = features.knowing(scale=natural_scale(features, options))
    if (stated := stated_dispersion(options, ())) is not None:
        learned = as_stated(features, stated, options)
    else:
        require_sharing(experiment, comparison)
        features = own_dispersions(features, model)
        prior = learn_prior(features, model, options)
        described = prior.trend.described | {"prior_variance": prior.variance}
        learned = Learned(shrink(features, model, prior), described, prior.trend.notes)
    if options.outliers is False:
        return learned

    features, notes = outliers.find(learned.features, model), learned.notes
    if "replaced" in features.known:
        count = features.repeats[features["replaced"].any(axis=1)].sum()
        notes += (f"Outlying counts of {count:,} features were replaced by a trimmed mean.",)
        if prior is not None:
            features = features.knowing(**features.map("refitting", partial(_refit, model, prior)))
    return Learned(features, learned.overall, notes, learned.warnings)


def _refit(model: Model, prior: Prior, block: Features) -> Columns:
    """The dispersions, estimated again for the rows in which a count was replaced."""
    found = {name: block[name].copy() for name in block.known if name.startswith("dispersion")}
    if len(rows := np.flatnonzero(block["replaced"].any(axis=1))):
        changed = replace(outliers.replace_counts(block.take(rows)), pool=Pool())
        changed = shrink(own_dispersions(changed, model), model, prior)
        for name, values in found.items():
            values[rows] = changed[name]
    return found


def _test(features: Features, comparison: Comparison, options: Options) -> Columns:
    model, tested = comparison.model, len(comparison.changes)

    def work(block: Features) -> Columns:
        block = outliers.replace_counts(block)
        phi = block["dispersion"]
        fitted = model.fit(block, phi, floor=LEAST_MEAN)
        changes = comparison.differences(fitted.coefficients)
        empty = model.group_sums(block.counts)[:, comparison.compared] == 0
        changes[empty[:, 1:] & empty[:, :1]] = 0
        errors = np.sqrt(model.variances(fitted.weights(LEAST_MEAN), comparison.contrasts))
        mean = block.means
        if tested > 1 or options.test == "lrt":
            if len(comparison.reduced.matrix.T) == 1:  # DESeq2 takes the mean, not the maximum
                null = replace(fitted, means=np.maximum(mean, 1e-8)[:, None] * block.exposure)
            else:
                null = comparison.reduced.fit(block, phi, floor=LEAST_MEAN)
            statistic = (deviance(block, null) - deviance(block, fitted)).clip(0)
            statistic[empty.all(axis=1)] = 0
            pvalue = special.chdtrc(tested, statistic)
        else:
            statistic = changes[:, 0] / errors[:, 0]
            pvalue = special.erfc(np.abs(statistic) / np.sqrt(2))
        columns = comparison.columns(changes, errors * float(special.ndtri(0.975)))
        return columns | {"pvalue": pvalue, "statistic": statistic, "mean": mean}

    found = features.map("tests", work)
    mean, outlier = found.pop("mean"), features.known.get("outlier", False)
    found["pvalue"] = np.where(outlier, np.nan, found["pvalue"])
    faint = np.zeros(len(features), dtype=bool)
    if options.independent_filtering is not False:
        found["fdr"] = filtered_fdr(features, found["pvalue"], mean, options.fdr)
        faint = np.isnan(found["fdr"])
    return found | {"status": _STATUS[np.where(outlier, 2, faint)]}


METHOD = Procedure(_learn, _test).method(
    honours=LINEAR_MODEL | {"dispersion", "independent_filtering", "outliers", "test", "trend"},
    normalize="median-ratio",
    description=(
        "Each feature was tested in DESeq2's negative binomial model, with its dispersion shrunk "
        "towards a trend in the mean."
    ),
    citations=(
        "Love MI, Huber W, Anders S (2014). Moderated estimation of fold change and dispersion for "
        "RNA-seq data with DESeq2. Genome Biology 15:550.",
    ),
)
