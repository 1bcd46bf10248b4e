"""Posteriors for two groups."""

import numpy as np

from pybayseq.arrays import Floats, Ints
from pybayseq.kernels.joint.grids import MIXING
from pybayseq.kernels.pool import Pool
from pybayseq.methods.joint.many import PatternFit
from pybayseq.methods.joint.model import Model
from pybayseq.methods.joint.pairs import component_likelihoods
from pybayseq.methods.joint.weights import USUAL, Weights, choose_sizes, learn_weights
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
    """The patterns' priors and `PatternFit.effects`: sizes, then directions, then sizes again."""
    usual = apart[:, USUAL]
    first = learn_weights(
        np.vstack([alike, usual.mean(axis=0)]).T, repeats, len(USUAL), pool, fixed
    )
    each_way = first.patterns[0] * alike + first.patterns[1] * (first.sizes @ usual)
    ways, _ = Mixture(each_way.T, repeats, pool).newton(np.full(2, _EACH_WAY))
    columns = np.vstack([alike, np.tensordot(ways, apart, 1)])

    def learn(chosen: Ints) -> Weights:
        sizes = 0.9 * np.bincount(USUAL, first.sizes, len(MIXING))[chosen] + 0.1 / len(chosen)
        likelihoods, start = columns[np.append(0, 1 + chosen)].T, first._replace(sizes=sizes)
        return learn_weights(likelihoods, repeats, len(chosen), pool, fixed, start)

    best = choose_sizes(learn, len(MIXING), repeats.sum())
    return best.patterns, np.outer(ways, best.sizes)
