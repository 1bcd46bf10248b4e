"""edgeR's exact test, on counts adjusted to one library size (Robinson and Smyth 2007, 2008)."""

from dataclasses import replace

import numpy as np
from scipy import special

from pybayseq.arrays import Floats, row_sums
from pybayseq.kernels.classic.likelihood import conditional_likelihood
from pybayseq.kernels.classic.quantiles import match_quantiles
from pybayseq.methods.classic.abundance import log_abundance
from pybayseq.methods.classic.comparison import Comparison
from pybayseq.methods.classic.features import Features
from pybayseq.methods.classic.glm import Model, with_prior_count
from pybayseq.methods.classic.maximize import maximize_one, spline_peaks
from pybayseq.methods.classic.procedure import Learned, Procedure, as_stated
from pybayseq.methods.classic.refusals import require_sharing, stated_dispersion
from pybayseq.methods.classic.smoothing import moving_average
from pybayseq.methods.classic.splits import split_pvalues
from pybayseq.model.experiment import Experiment
from pybayseq.model.normalize import geometric_mean
from pybayseq.model.outcome import Columns
from pybayseq.options import Options, choose

# edgeR's defaults.
_LEAST_TOTAL = 5  # rows must exceed it to inform the common dispersion, unless none does
_COMMON_RANGE = (1e-4 / (1 - 1e-4), 100.0)
_PRIOR_DF = 10
_SPAN = 0.3  # the share of the rows in the moving average
_GRID = np.linspace(-6, 6, 11)  # log2 of the tagwise dispersion over the common one
_BIG_COUNT = 900  # above it on both sides, a split is taken to be beta distributed

_ABUNDANCE_DIGITS = 9  # so that rounding error does not decide between equal abundances
_TESTS = ("double-tail", "less-likely")


def _learn(
    experiment: Experiment, features: Features, comparison: Comparison, options: Options
) -> Learned:
    choose("test", options.test, _TESTS)
    if (stated := stated_dispersion(options, ("tagwise", "common"))) is not None:
        return as_stated(features, stated, options)
    require_sharing(experiment, comparison)
    common = _common_dispersion(features, comparison.model)
    if _is_tagwise(options):
        found = features.knowing(**_tagwise_dispersions(features, comparison.model, common))
    else:
        found = features.knowing(dispersion=common)
    return Learned(found, {"common_dispersion": common})


def _is_tagwise(options: Options) -> bool:
    return options.dispersion in (None, "tagwise")


def _equalize(features: Features, model: Model, dispersion: Floats | float) -> Floats:
    """Pseudo-counts: the same quantiles in libraries that all have the geometric mean size."""
    fitted = model.fit(features, dispersion)
    scales = geometric_mean(features.library_sizes) / features.library_sizes
    out = np.empty(features.counts.shape)
    match_quantiles(features.counts, fitted.means, scales, fitted.dispersion.reshape(-1, 1), out)
    return out


def _likelihood(pseudo: Floats, model: Model, dispersions: Floats) -> Floats:
    out = np.empty((len(pseudo), len(dispersions)))
    conditional_likelihood(np.maximum(pseudo, 0), model.groups, model.replicates, dispersions, out)
    return out


def _common_dispersion(features: Features, model: Model) -> float:
    """Two rounds of equalising the libraries and maximising the summed conditional likelihood."""
    if (informative := row_sums(features.counts) > _LEAST_TOTAL).any():
        # Rows are sorted by total, so a slice leaves out most of the others without a copy.
        features = replace(features, repeats=features.repeats * informative)
        features = features.take(slice(informative.argmax(), None))

    def improve(common: float) -> float:
        pseudo = features.map("equal libraries", lambda x: {"pseudo": _equalize(x, model, common)})
        equalized = features.knowing(**pseudo)

        def summed(trials: Floats) -> Floats:
            return equalized.total(
                "common dispersion", lambda block: _likelihood(block["pseudo"], model, trials)
            )

        return maximize_one(summed, common, *_COMMON_RANGE)

    return improve(improve(0.01))


def _tagwise_dispersions(features: Features, model: Model, common: float) -> Columns:
    """Maximise each row's likelihood plus a multiple of the mean one at its abundance."""
    grid = common * 2**_GRID

    def work(block: Features) -> Columns:
        return {"own": _likelihood(_equalize(block, model, common), model, grid)}

    own = features.map("tagwise dispersions", work)["own"]
    features = features.knowing(own=own, shared=_neighbours_mean(features, own, common))

    def peaks(block: Features) -> Columns:
        curves = {
            "dispersion": block["own"] + _PRIOR_DF / model.residual_df * block["shared"],
            "dispersion_raw": block["own"],
            "dispersion_trend": block["shared"],
        }
        spacing = _GRID[1] - _GRID[0]
        return {name: grid[0] * np.exp2(spacing * spline_peaks(x)) for name, x in curves.items()}

    return features.without_counts().map("moderating dispersions", peaks)


def _neighbours_mean(features: Features, values: Floats, common: float) -> Floats:
    """The moving average of each row's values, with the features ranked by abundance.

    edgeR leaves ties in the input's order; here they go by id, so that order cannot matter.
    Features that are equal in both id and counts all stand at the middle of their run.
    """
    abundance = log_abundance(features, common).round(_ABUNDANCE_DIGITS)
    order = np.lexsort((features["id_rank"], abundance))
    repeats = features.repeats[order]
    places = np.empty(len(order), np.int64)
    places[order] = features.zeros + repeats.cumsum() - (repeats + 1) // 2
    # Rows of zeros say nothing, but they hold the lowest places.
    ranked = np.zeros((features.zeros + repeats.sum(), values.shape[1]))
    values.take(np.repeat(order, repeats), axis=0, out=ranked[features.zeros :], mode="wrap")
    return moving_average(ranked, places, int(len(ranked) * _SPAN))


def _test(features: Features, comparison: Comparison, options: Options) -> Columns:
    base, other = comparison.sides
    model = Model.of_groups(other[base | other])
    n1, n2 = model.replicates
    less_likely = options.test == "less-likely"

    def work(block: Features) -> Columns:
        block = block.of_samples(base | other)
        phi = block["dispersion"]
        logs = model.fit(with_prior_count(block), phi).coefficients
        pseudo = _equalize(block, Model.of_one_group(n1 + n2), phi)
        sums = model.group_sums(pseudo)
        a, b = np.rint(sums).clip(0).T
        mean = (a + b) / (n1 + n2)
        big = (a > _BIG_COUNT) & (b > _BIG_COUNT) & (phi > 0) & (not less_likely)
        pvalue = split_pvalues(
            (a * ~big, n1 * mean, phi / n1),
            (b * ~big, n2 * mean, phi / n2),
            less_likely=less_likely,
        )
        a, b = sums[big].T
        shape = 1 / ((n1 + n2) / (a + b) + phi[big])
        pvalue[big] = _beta_pvalues(a, b, n1 * shape, n2 * shape)
        return {"log2fc": (logs[:, 1] - logs[:, 0]) / np.log(2), "pvalue": pvalue}

    return features.map("exact tests", work)


def _beta_pvalues(a: Floats, b: Floats, shape_a: Floats, shape_b: Floats) -> Floats:
    """Twice the smaller tail of a / (a + b), with a correction for continuity."""
    # Of the two tails only the one on this side of the beta's median can be under a half.
    lower = a / (a + b) < (shape_a - 1 / 3) / np.maximum(shape_a + shape_b - 2 / 3, 1e-9)
    shapes = np.where(lower, shape_a, shape_b), np.where(lower, shape_b, shape_a)
    tail = special.betainc(*shapes, (np.where(lower, a, b) + 0.5) / (a + b))
    wrong = tail > 0.5
    share = (np.where(lower, b, a) + 0.5) / (a + b)
    tail[wrong] = special.betainc(shapes[1][wrong], shapes[0][wrong], share[wrong])
    return np.asarray(np.minimum(2 * tail, 1))


METHOD = Procedure(_learn, _test, two_groups=True, by_id=_is_tagwise).method(
    honours=frozenset(["contrast", "dispersion", "test"]),
    description=(
        "Two groups were compared by edgeR's exact test for negative binomial counts, on counts "
        "adjusted by quantile to a common library size."
    ),
    citations=(
        "Robinson MD, Smyth GK (2007). Moderated statistical tests for assessing differences in "
        "tag abundance. Bioinformatics 23:2881-2887.",
        "Robinson MD, Smyth GK (2008). Small-sample estimation of negative binomial dispersion, "
        "with applications to SAGE data. Biostatistics 9:321-332.",
    ),
)
