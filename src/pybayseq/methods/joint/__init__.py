"""Method `joint`: one dispersion for each feature, and effects about the feature's own level.

docs/joint.md states the model.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from pybayseq.arrays import Floats, Ints
from pybayseq.errors import InputError
from pybayseq.kernels.joint import difference
from pybayseq.kernels.joint.grids import COMPONENTS, HUMPS, SCALES
from pybayseq.kernels.pool import Pool
from pybayseq.methods import pattern_columns as shared
from pybayseq.methods.base import BAYSEQ_PAPER, Method, require_features, require_replicates
from pybayseq.methods.joint import growth, pairs
from pybayseq.methods.joint.listed import fit_listed
from pybayseq.methods.joint.many import DOUBT, PatternFit
from pybayseq.methods.joint.model import Model
from pybayseq.methods.joint.structure import Structure, find_structure
from pybayseq.methods.joint.two import alike_alone, fit_two
from pybayseq.methods.joint.unlisted import fit_unlisted
from pybayseq.methods.rows import Rows
from pybayseq.model import families
from pybayseq.model.design import Design
from pybayseq.model.experiment import Experiment
from pybayseq.model.fdr import bayesian_fdr
from pybayseq.model.outcome import Columns, Outcome
from pybayseq.model.posteriors import Posteriors
from pybayseq.options import Options

_MOST_LISTED = 1400  # all 877 patterns of 7 groups, or vs-reference for any number
_MOST_GROUPS = 12  # for all patterns: the work triples with each group


def fit(experiment: Experiment, options: Options, pool: Pool) -> Outcome:
    design = experiment.design
    patterns, fixed = _choose_patterns(design, options)
    require_replicates(experiment)
    require_features(experiment)

    rows = Rows.of(experiment.counts.values, experiment.exposure, pool, zeros=False)
    refine = options.library_sizes is None and not options.controls
    allowed = options.structure is not False
    structure = find_structure(rows, design, pool, sizes=refine, shared=allowed)
    sizes = experiment.library_sizes * np.exp(structure.size_shifts)
    rows = rows.with_sizes(replace(experiment, library_sizes=sizes).exposure)
    model = Model.learn(rows, design, structure, options.outliers is not False, pool)

    others = list(design.comparisons.values())
    profiles, dispersions = pairs.pair_profiles(
        model, [_sorted(j, design.reference) for j in others], pool
    )
    power = 0.0
    if patterns is None:
        order = families.natural_order(design, options) if options.patterns == ["ordered"] else None
        found = fit_unlisted(model, len(design.groups), order, pool)
    elif len(design.groups) > 2:
        found = fit_listed(
            model, patterns, fixed, design.groups, not families.is_restricted(design, options), pool
        )
    else:
        relative = growth.relative_dispersions(model, dispersions)
        power = growth.learn_growth(model, profiles[:, 0], relative, pool)
        growth.stretch(profiles[:, 0], relative, power)
        found = fit_two(model, profiles[:, 0], patterns, fixed, design.groups, pool)

    index = found.posteriors.index
    posteriors = Posteriors(
        found.posteriors.patterns,
        model.spread(found.posteriors.values),
        None if index is None else model.spread(index, 0),
    )
    summaries = [
        model.spread(_summary(profiles[:, i], found.effects, j, design.reference, pool))
        for i, j in enumerate(others)
    ]
    if len(design.groups) == 2:
        columns = _pair_columns(
            design, others[0], design.reference, model.spread(found.alike), summaries[0]
        )
    else:
        columns = {
            **{
                name: x[:, difference.MEDIAN]
                for name, x in zip(design.comparisons, summaries, strict=True)
            },
            **shared.pattern_columns(
                model.spread(found.alike), posteriors, model.spread(found.ranks, -1), design.groups
            ),
        }
    state = {**model.state(structure), "effects": found.effects, "growth": np.array(power)}
    if found.pairs_alike is not None:
        state["alike"] = model.spread(found.pairs_alike[:, *np.triu_indices(len(design.groups), 1)])
    names = np.array([*experiment.counts.samples.index, ""], dtype=object)
    columns |= {"dispersion": model.spread(dispersions), "outlier": names[state["dropped"]]}
    return Outcome(
        columns,
        state,
        _learned(model, structure, found, power),
        (*families.family_notes(design, options, patterns), *_notes(structure, state["dropped"])),
        posteriors=posteriors,
        library_sizes=sizes,
    )


def contrast_beyond(
    experiment: Experiment,
    options: Options,
    outcome: Outcome,
    first: int,
    second: int,
    threshold: float | None,
    pool: Pool,
) -> Columns:
    design, state, pair = experiment.design, outcome.state, _sorted(first, second)
    rows = Rows.of(experiment.counts.values, experiment.exposure, pool, zeros=False)
    model = Model.restore(rows, design, state, pool)
    every, dispersions = pairs.pair_profiles(model, [pair], pool)
    profiles = every[:, 0]
    growth.stretch(
        profiles, growth.relative_dispersions(model, dispersions), float(state["growth"])
    )
    if families.is_restricted(design, options):  # its patterns may dictate this pair's answer
        alike = model.spread(alike_alone(model, profiles, state["effects"], pool))
    else:
        alike = outcome.probability_alike(first, second)
    summary = model.spread(
        _summary(profiles, state["effects"], first, second, pool, threshold or 0)
    )
    columns = _pair_columns(design, first, second, alike, summary)
    if threshold is not None:
        columns["prob_beyond"] = (1 - alike) * summary[:, difference.BEYOND].clip(0, 1)
        columns["fdr_beyond"] = bayesian_fdr(columns["prob_beyond"])
    return columns | {name: outcome.columns[name] for name in ("dispersion", "outlier")}


def contrast(
    experiment: Experiment, options: Options, outcome: Outcome, first: int, second: int, pool: Pool
) -> Columns:
    return contrast_beyond(experiment, options, outcome, first, second, None, pool)


def _choose_patterns(design: Design, options: Options) -> tuple[Ints | None, Floats | None]:
    """The patterns, or None if they are too many to list; and their priors, if fixed."""
    patterns, k = families.list_patterns(design, options, _MOST_LISTED), len(design.groups)
    if patterns is None and k > _MOST_GROUPS and families.family_of(options) == "all":
        raise InputError(
            f"{k} groups have too many patterns to consider them all; the limit is {_MOST_GROUPS} "
            "groups. Set patterns to one-vs-rest, vs-reference, ordered or a list of your own."
        )
    if options.pattern_priors in (None, ["iterate"]):
        return patterns, None
    if patterns is None:
        raise InputError(
            "Fixed pattern_priors need a list of patterns, and these are too many to list."
        )
    return patterns, families.fixed_priors(options, patterns, design.groups)


def _sorted(first: int, second: int) -> tuple[int, int]:
    return min(first, second), max(first, second)


def _summary(
    profiles: Floats, effects: Floats, first: int, second: int, pool: Pool, threshold: float = 0
) -> Floats:
    """Of log2(first / second), computed one way round so that swapping changes only signs."""
    summary = pairs.summarize(profiles, effects, pool, threshold)
    return summary if first > second else pairs.reversed_summary(summary)


def _pair_columns(
    design: Design, first: int, second: int, alike: Floats, summary: Floats
) -> Columns:
    up, down = (
        (1 - alike) * summary[:, way].clip(0, 1) for way in (difference.UP, difference.DOWN)
    )
    ranks = np.column_stack([down >= 1 - DOUBT, up >= 1 - DOUBT]).astype(np.int64)
    labels = tuple(design.groups[j] for j in _sorted(first, second))
    return {
        "log2fc": summary[:, difference.MEDIAN],
        "log2fc_low": summary[:, difference.LOW],
        "log2fc_high": summary[:, difference.HIGH],
        **shared.pair_columns(alike, ranks if first < second else ranks[:, ::-1], labels),
        "prob_up": up,
        "prob_down": down,
        "score": np.log10(alike + up + 1e-300) - np.log10(alike + down + 1e-300),
    }


def _learned(model: Model, structure: Structure, found: PatternFit, power: float) -> dict[str, Any]:
    plain, dipped, humps = np.split(found.effects.sum(axis=0), [len(SCALES), COMPONENTS])
    band = shared.dispersion_band(np.exp(model.prior.knots), model.prior.quantiles([0.1, 0.5, 0.9]))
    return {
        "pattern_priors": found.priors,
        "effect_prior": {
            "log2_sd": (SCALES / np.log(2)).tolist(),
            "plain": plain.tolist(),
            "dipped": dipped.tolist(),
            "log2_humps": (HUMPS[: len(humps)] / np.log(2)).tolist(),
            "humps": humps.tolist(),
            "growth": power,
            "share_rising": float(found.effects[1].sum()),
        },
        "dispersion_prior": band,
        "structure": {
            "directions": len(structure.precisions),
            "within": structure.within,
            "between": structure.between,
        },
    }


def _notes(structure: Structure, dropped: Ints) -> Iterator[str]:
    if (most := np.expm1(np.abs(structure.size_shifts).max())) >= 0.01:
        yield f"Library sizes were refined by up to {most:.0%}, from features that look unchanged."
    if len(structure.precisions):
        yield (
            f"Variation shared by many features is {structure.within:.0%} of that between "
            f"replicates, and explains {structure.between:.0%} of the typical difference between "
            "groups. It was allowed for; --no-structure turns that off."
        )
    if count := np.count_nonzero(dropped >= 0):
        features = "1 feature" if count == 1 else f"each of {count:,} features"
        yield f"One outlying count was left out of {features}; the column outlier names its sample."


METHOD = Method(
    fit=fit,
    contrast=contrast,
    contrast_beyond=contrast_beyond,
    honours=frozenset(
        {"adjust", "patterns", "group_order", "pattern_priors", "lengths", "structure", "outliers"}
    ),
    normalize="counted-tmm",
    description=(
        "Posterior probabilities of each pattern of difference were computed with the joint "
        "model, an empirical Bayes extension of baySeq in which counts are negative binomial and "
        "the priors of dispersions, effect sizes and patterns are learned from all features."
    ),
    citations=(BAYSEQ_PAPER,),
)
