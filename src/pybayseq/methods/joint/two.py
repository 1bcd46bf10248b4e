"""Posteriors for two groups."""

import numpy as np

from pybayseq.arrays import Floats, Ints
from pybayseq.kernels.joint.grids import COMPONENTS, MIXING, SCALES
from pybayseq.kernels.pool import Pool
from pybayseq.methods.joint.many import PatternFit
from pybayseq.methods.joint.model import Model
from pybayseq.methods.joint.pairs import component_likelihoods
from pybayseq.methods.joint.weights import Weights, learn_weights, with_dips_if_needed
from pybayseq.methods.mixture import Mixture
from pybayseq.model.patterns import pattern_names
from pybayseq.model.posteriors import Posteriors

_LEARNED_FROM = 50_000  # rows
_EACH_WAY = 20.0  # pseudo-features that rise, and as many that fall


def fit_two(
    model: Model,
    profiles: Floats,
    patterns: Ints,
    fixed: Floats | None,
    groups: tuple[str, ...],
    pool: Pool,
) -> PatternFit:
    order = patterns[:, 1]  # a user may list the difference first
    alike, apart = component_likelihoods(profiles, len(MIXING), pool)
    sample = slice(_LEARNED_FROM)
    priors, effects = _learn(
        alike[sample],
        apart[..., sample],
        model.repeats[sample],
        None if fixed is None else fixed[order],
        pool,
    )
    none = priors[0] if fixed is not None else model.restrained(priors[0])
    values = _posteriors(none * alike, priors[1] * _mixed(apart, effects))
    named = dict(zip(pattern_names(patterns, groups), priors[order].tolist(), strict=True))
    ranks = np.empty((0, 2), np.int64)  # the pair's own columns give its order
    return PatternFit(Posteriors(patterns, values[:, order]), values[:, 0], ranks, effects, named)


def alike_alone(model: Model, profiles: Floats, effects: Floats, pool: Pool) -> Floats:
    """The probability that two of many groups are alike, from their own counts.

    Only the share that differs is learned for the pair.
    """
    alike, halves = component_likelihoods(profiles, effects.shape[1], pool)
    apart = _mixed(halves, effects)
    sample = np.column_stack([alike, apart])[:_LEARNED_FROM]
    priors = learn_weights(sample, model.repeats[:_LEARNED_FROM], 1, pool).patterns
    return _posteriors(model.restrained(priors[0]) * alike, priors[1] * apart)[:, 0]


def _mixed(apart: Floats, effects: Floats) -> Floats:
    down, up = apart[:, : effects.shape[1]]
    return np.asarray(effects[0] @ down + effects[1] @ up)


def _posteriors(alike: Floats, apart: Floats) -> Floats:
    return np.asarray(np.column_stack([alike, apart]) / (alike + apart)[:, None])


def _learn(
    alike: Floats, apart: Floats, repeats: Floats, fixed: Floats | None, pool: Pool
) -> tuple[Floats, Floats]:
    """The patterns' priors and `PatternFit.effects`: sizes, then directions, then sizes again.

    Humps let the penalty explain away real small effects, so they must earn their place by far.
    """
    columns = np.vstack([alike, (apart[0, :COMPONENTS] + apart[1, :COMPONENTS]) / 2])
    first = learn_weights(columns.T, repeats, COMPONENTS, pool, fixed)
    each_way = first.patterns[0] * alike + first.patterns[1] * (first.sizes @ apart[:, :COMPONENTS])
    ways, _ = Mixture(each_way.T, repeats, pool).newton(np.full(2, _EACH_WAY))
    columns = np.vstack([alike, ways[0] * apart[0] + ways[1] * apart[1]])

    def refit(count: int) -> Weights:
        return learn_weights(columns[: 1 + count].T, repeats, count, pool, fixed, first)

    best, humped = refit(COMPONENTS), refit(len(MIXING))
    if humped.log_likelihood - best.log_likelihood > 6 * np.log(repeats.sum()):
        best = humped
    else:
        best = with_dips_if_needed(best, lambda: refit(len(SCALES)), repeats.sum())
    return best.patterns, np.outer(ways, best.sizes)
