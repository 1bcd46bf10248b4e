"""Method `bayseq`: Hardcastle and Kelly (2010), with the conventions of baySeq 2.41."""

import numpy as np

from pybayseq.arrays import Floats, Ints
from pybayseq.errors import InputError
from pybayseq.kernels.bayseq.estimates import POISSON
from pybayseq.kernels.pool import Pool, block_size
from pybayseq.methods import pattern_columns as shared
from pybayseq.methods.base import BAYSEQ_PAPER, Method, require_features, require_replicates
from pybayseq.methods.bayseq.likelihood import log_marginals, quasi_dispersions
from pybayseq.methods.mixture import Mixture, maximize
from pybayseq.methods.rows import Rows
from pybayseq.model.experiment import Experiment
from pybayseq.model.families import family_notes, fixed_priors, list_patterns
from pybayseq.model.outcome import Columns, Outcome
from pybayseq.model.patterns import pattern_names
from pybayseq.model.posteriors import Posteriors
from pybayseq.options import Options, choose

_MOST_PATTERNS = 5000  # all 4,140 of 8 groups
_PSEUDO_COUNT = 0.125  # added to both means, so that a group of zeros has a finite fold change


def fit(experiment: Experiment, options: Options, pool: Pool) -> Outcome:
    design, counts = experiment.design, experiment.counts
    per_set = choose("dispersion", options.dispersion, ("shared", "per-set")) == "per-set"
    patterns = list_patterns(design, options, _MOST_PATTERNS)
    if patterns is None:
        raise InputError(
            f"{len(design.groups)} groups have over {_MOST_PATTERNS:,} such patterns, too many for "
            "method bayseq. Use method joint; or set patterns to one-vs-rest, vs-reference, "
            "ordered (to 13 groups) or a list of your own."
        )
    rule = options.pattern_priors or ["bic"]
    fixed = (
        None if rule in (["bic"], ["iterate"]) else fixed_priors(options, patterns, design.groups)
    )
    require_replicates(experiment)
    require_features(experiment)

    sizes = experiment.size_factors[None] * (1 if counts.lengths is None else counts.lengths)
    rows = Rows.of(counts.values, sizes, pool)
    dispersions = quasi_dispersions(rows, design.bounds, range(len(design.groups)), pool)
    sets, parts = shared.index_sets(patterns)
    marginals = log_marginals(rows, design.bounds, sets, None if per_set else dispersions, pool)
    likelihoods = _pattern_likelihoods(marginals, parts, pool)
    if fixed is not None:
        priors = fixed
    elif rule == ["bic"]:
        priors = _votes(likelihoods, patterns, rows)
    else:
        priors = _iterated(likelihoods, rows, pool)
    likelihoods *= priors[:, None]
    likelihoods /= likelihoods.sum(axis=0)
    posteriors = Posteriors(patterns, likelihoods.T[rows.kind])

    dispersions = np.where(dispersions > POISSON, dispersions, 0)[rows.kind]
    means, alike = experiment.group_means, posteriors.sum_over(patterns.max(axis=1) == 0)
    ranks = _ranks(experiment, patterns[posteriors.best()[0]])
    columns = {
        **{name: _log2fc(means, j, design.reference) for name, j in design.comparisons.items()},
        **shared.pattern_columns(alike, posteriors, ranks, design.groups),
        "dispersion": dispersions,
    }
    learned = {
        "pattern_priors": dict(
            zip(pattern_names(patterns, design.groups), priors.tolist(), strict=True)
        ),
        "dispersion_prior": _dispersion_band(
            means @ (design.replicates / design.bounds[-1]), dispersions
        ),
    }
    notes = tuple(family_notes(design, options, patterns))
    return Outcome(columns, learned=learned, notes=notes, posteriors=posteriors)


def contrast(
    experiment: Experiment, options: Options, outcome: Outcome, first: int, second: int, pool: Pool
) -> Columns:
    means, pair = experiment.group_means, sorted([first, second])
    alike = outcome.probability_alike(first, second)
    ranks = ((means[:, pair] < means[:, pair[::-1]]) & (alike[:, None] < 0.5)).astype(np.int64)
    labels = tuple(experiment.design.groups[j] for j in pair)
    return {"log2fc": _log2fc(means, first, second), **shared.pair_columns(alike, ranks, labels)}


def _pattern_likelihoods(marginals: Floats, parts: list[list[int]], pool: Pool) -> Floats:
    """Patterns x rows: the product over each pattern's sets, relative to the row's best pattern."""
    out = np.empty((len(parts), marginals.shape[1]))

    def work(block: slice) -> None:
        logs = np.array([marginals[part, block].sum(axis=0) for part in parts])
        out[:, block] = np.exp(np.maximum(logs - logs.max(axis=0), -600))

    pool.map("patterns", work, out.shape[1], max(1024, block_size(15 * len(parts))))
    return out


def _votes(likelihoods: Floats, patterns: Ints, rows: Rows) -> Floats:
    """Each row votes for its pattern of least -2 log L + (sets) log(samples).

    Patterns with no vote share one, so that none is impossible.
    """
    penalty = rows.counts.shape[1] ** (-0.5 * patterns.max(axis=1))
    choice = (likelihoods * penalty[:, None]).argmax(axis=0)
    votes = np.bincount(choice, rows.repeats, len(patterns)).astype(float)
    votes[votes == 0] = 1 / max(1, int(np.sum(votes == 0)))
    return np.asarray(votes / votes.sum())


def _iterated(likelihoods: Floats, rows: Rows, pool: Pool) -> Floats:
    """The paper's fixed point: each prior is the mean of its posteriors."""
    mixture = Mixture(likelihoods.T, rows.repeats, pool)

    def step(weights: Floats) -> tuple[Floats, float]:
        expected, objective = mixture.expect(weights / weights.sum())
        return expected / expected.sum(), objective

    return np.maximum(maximize(step, np.full(len(likelihoods), 1 / len(likelihoods)), 1e-8), 1e-30)


def _log2fc(means: Floats, first: int, second: int) -> Floats:
    return np.log2(means[:, first] + _PSEUDO_COUNT) - np.log2(means[:, second] + _PSEUDO_COUNT)


def _ranks(experiment: Experiment, chosen: Ints) -> Ints:
    """Features x groups: how many of the chosen pattern's sets have a mean above the group's."""
    sizes, k = experiment.design.replicates, chosen.shape[1]
    cells = (chosen + k * np.arange(len(chosen))[:, None]).ravel()
    sums = np.bincount(cells, (experiment.group_means * sizes).ravel(), chosen.size)
    samples = np.bincount(cells, np.tile(sizes, len(chosen)), chosen.size)
    levels = np.where(samples > 0, sums / np.maximum(samples, 1), -1).reshape(-1, k)
    own = np.take_along_axis(levels, chosen, axis=1)
    ranks = np.zeros_like(chosen)
    for number in range(k):
        level = levels[:, [number]]
        ranks += (level > own) | ((level == own) & (number < chosen))
    return ranks


def _dispersion_band(means: Floats, dispersions: Floats) -> dict[str, list[float]]:
    """Quantiles in up to 20 slices of abundance."""
    counted = np.flatnonzero(means > 0)
    edges = np.unique(
        np.quantile(means[counted], np.linspace(0, 1, 2 + min(19, len(counted) // 50))[:-1])
    )
    slices = np.searchsorted(edges, means[counted], "right").astype(np.int8)
    order = counted[slices.argsort(kind="stable")]
    parts = [part for part in np.split(order, np.bincount(slices).cumsum()) if len(part)]
    ordered = [np.sort(dispersions[part]) for part in parts]
    quantiles = np.array([x[(np.array([0.1, 0.5, 0.9]) * len(x)).astype(int)] for x in ordered])
    return shared.dispersion_band(np.array([means[part].mean() for part in parts]), quantiles)


METHOD = Method(
    fit=fit,
    contrast=contrast,
    honours=frozenset({"patterns", "group_order", "pattern_priors", "dispersion", "lengths"}),
    normalize="counted-tmm",
    description=(
        "Posterior probabilities of each pattern of difference were computed by the empirical "
        "Bayes method baySeq, with negative binomial counts and a prior made of all features' "
        "estimates."
    ),
    citations=(BAYSEQ_PAPER,),
)
