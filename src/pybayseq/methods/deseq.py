"""DESeq (Anders and Huber 2010): dispersions by moments along a trend, and a conditioned test."""

import numpy as np

from pybayseq.arrays import Bools, Floats, row_sums
from pybayseq.errors import UsageError
from pybayseq.methods.base import require_features
from pybayseq.methods.classic.comparison import Comparison
from pybayseq.methods.classic.features import Features
from pybayseq.methods.classic.glm import Model
from pybayseq.methods.classic.local_quadratic import Curve, local_quadratic
from pybayseq.methods.classic.procedure import Learned, Procedure, as_stated
from pybayseq.methods.classic.refusals import require_sharing, stated_dispersion
from pybayseq.methods.classic.splits import log_ratio, split_pvalues
from pybayseq.methods.classic.trend import LEAST_DISPERSION, Trend, fit_trend
from pybayseq.model.experiment import Experiment
from pybayseq.model.outcome import Columns
from pybayseq.options import Options, choose

_SHARING = ("maximum", "fit-only", "gene-est-only")
_BLIND = (
    "Dispersions were estimated as if all samples were replicates, so the result is exploratory: "
    "it rests on most features being unchanged, and finds only the largest changes."
)


def _learn(
    experiment: Experiment, features: Features, comparison: Comparison, options: Options
) -> Learned:
    if (stated := stated_dispersion(options, ("pooled", "per-condition", "blind"))) is not None:
        return as_stated(features, stated, options)
    model, blind = comparison.model, options.dispersion == "blind"
    # Without replicates, a feature's own variance is the very difference that is to be tested.
    default = "fit-only" if blind and model.residual_df == 0 else None
    sharing = choose("sharing", options.sharing or default, _SHARING)
    if blind:
        require_features(experiment)
        model = Model.of_one_group(len(model.groups))
    else:
        require_sharing(experiment, comparison)
    if sharing == "gene-est-only" and options.trend is not None:
        raise UsageError("With sharing gene-est-only no trend is used. Leave trend out.")
    mean = features.map("means", lambda block: {"mean": block.means})["mean"]

    def estimate(samples: Bools) -> tuple[Columns, Trend]:
        within = Model.of_groups(model.groups[samples])
        raw, trend = _dispersions(features.of_samples(samples), within, options)
        fitted = trend.at(mean)
        used = {"maximum": np.fmax(raw, fitted), "fit-only": fitted, "gene-est-only": raw}[sharing]
        floored = np.fmax([used, raw], LEAST_DISPERSION)
        columns = {"dispersion": floored[0], "dispersion_raw": floored[1]}
        return columns | {"dispersion_trend": fitted}, trend

    if options.dispersion != "per-condition":
        columns, trend = estimate(np.ones(len(model.groups), dtype=bool))
        warnings = (_BLIND,) if blind else ()
        return Learned(features.knowing(**columns), trend.described, trend.notes, warnings)

    found = {int(j): estimate(model.groups == j) for j in np.flatnonzero(model.replicates > 1)}
    largest = np.max([columns["dispersion"] for columns, _ in found.values()], axis=0)
    by_group = [found[j][0]["dispersion"] if j in found else largest for j in comparison.sets]
    return Learned(
        features.knowing(dispersion=largest, by_group=np.column_stack(by_group)),
        {"trends": {comparison.label(j): trend.described for j, (_, trend) in found.items()}},
        tuple(dict.fromkeys(note for _, trend in found.values() for note in trend.notes)),
    )


def _dispersions(features: Features, model: Model, options: Options) -> tuple[Floats, Trend]:
    """Each row's (variance within groups - shot noise) / mean^2, and the trend through them."""
    n, noise = len(model.groups), float(np.mean(1 / features.exposure))

    def moments(block: Features) -> Columns:
        sums = model.group_sums(block.normalized)
        errors = block.normalized - (sums / model.replicates).take(model.groups, axis=1)
        return {"mean": row_sums(sums) / n, "variance": row_sums(errors**2) / model.residual_df}

    found = features.map("variances", moments)
    seen = found["mean"] > 0
    mean, variance, repeats = found["mean"][seen], found["variance"][seen], features.repeats[seen]
    raw = np.zeros(len(features))
    raw[seen] = (variance / mean - noise) / mean

    def local() -> Curve:
        curve = local_quadratic(np.log(mean), variance, 0.7, repeats=repeats, gamma=True)

        def at(x: Floats) -> Floats:
            excess = (np.exp(curve(np.log(x)).clip(max=200)) / x - noise) / x
            return unbiased(excess.clip(LEAST_DISPERSION, 1e6), n)

        return at

    return raw, fit_trend(mean, unbiased(raw[seen], n), repeats, local, options)


def unbiased(estimate: Floats, n: int) -> Floats:
    """The dispersion phi whose estimate from n large counts has this expectation.

    For gamma variables E[s^2 / mean^2] = phi / (1 + phi / n). DESeq simulates that curve up to
    phi = 10 and extrapolates a local regression; it leaves estimates alone below 0.02, and
    from more than 15 samples.
    """
    if n > 15:
        return estimate
    phi = np.concatenate([np.linspace(0, 2, 100)[1:], np.linspace(2, 10, 20)[1:]])
    curve = local_quadratic(phi / (1 + phi / n), phi, 0.2)
    return np.where(estimate > 0.02, curve(estimate), estimate)


def _test(features: Features, comparison: Comparison, options: Options) -> Columns:
    sides = comparison.sides

    def work(block: Features) -> Columns:
        parts = [block.of_samples(side) for side in sides]
        sums = [row_sums(part.normalized) for part in parts]
        mean = (sums[0] + sums[1]) / (sides[0].sum() + sides[1].sum())
        totals = []
        for part, side in zip(parts, sides, strict=True):
            phi = block["dispersion"]
            if "by_group" in block.known:
                phi = block["by_group"][:, comparison.design.membership[side.argmax()]]
            sizes = part.exposure[0]
            spread = phi * (sizes**2).sum() / sizes.sum() ** 2
            totals.append((np.rint(row_sums(part.counts)), mean * sizes.sum(), spread))
        log2fc = log_ratio(sums[0], sums[1], (int(sides[0].sum()), int(sides[1].sum())))
        return {"log2fc": log2fc, "pvalue": split_pvalues(*totals)}

    return features.map("exact tests", work)


METHOD = Procedure(_learn, _test, two_groups=True).method(
    honours=frozenset(["contrast", "dispersion", "trend", "sharing"]),
    normalize="median-ratio",
    description=(
        "Two groups were compared by DESeq's negative binomial test, which conditions on each "
        "feature's total count."
    ),
    citations=(
        "Anders S, Huber W (2010). Differential expression analysis for sequence count data. "
        "Genome Biology 11:R106.",
    ),
)
