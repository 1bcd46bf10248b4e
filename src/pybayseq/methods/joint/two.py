"""Posteriors for two groups."""

import numpy as np

from pybayseq.arrays import Floats, Ints
from pybayseq.kernels.pool import Pool
from pybayseq.methods.joint.many import PatternFit
from pybayseq.methods.joint.model import Model
from pybayseq.methods.joint.pairs import component_likelihoods
from pybayseq.methods.joint.weights import learn_weights
from pybayseq.methods.mixture import newton_weights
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
    alike, apart = component_likelihoods(profiles, pool)
    sample = slice(_LEARNED_FROM)
    priors, effects = _learn(
        alike[sample],
        apart[:, sample],
        model.repeats[sample],
        None if fixed is None else fixed[order],
        pool,
    )
    alike *= priors[0] + (priors[1] * model.restraint if fixed is None else 0)
    apart = (apart[0] @ effects[0] + apart[1] @ effects[1]) * priors[1]
    values = np.column_stack([alike, apart]) / (alike + apart)[:, None]
    named = dict(zip(pattern_names(patterns, groups), priors[order].tolist(), strict=True))
    ranks = np.empty((0, 2), np.int64)  # the pair's own columns give its order
    return PatternFit(Posteriors(patterns, values[:, order]), values[:, 0], ranks, effects, named)


def _learn(
    alike: Floats, apart: Floats, repeats: Floats, fixed: Floats | None, pool: Pool
) -> tuple[Floats, Floats]:
    """The patterns' priors and `PatternFit.effects`: sizes, then directions, then sizes again."""

    def given(ways: Floats) -> tuple[Floats, Floats]:
        likelihoods = np.column_stack([alike, ways[0] * apart[0] + ways[1] * apart[1]])
        return learn_weights(likelihoods, repeats, apart.shape[2], pool, fixed)

    priors, sizes = given(np.array([0.5, 0.5]))
    each_way = priors[0] * alike + priors[1] * (apart @ sizes)
    ways = newton_weights(each_way.T, repeats, np.full(2, _EACH_WAY))
    priors, sizes = given(ways)
    return priors, np.outer(ways, sizes)
