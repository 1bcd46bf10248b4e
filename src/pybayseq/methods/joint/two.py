"""Posteriors for two groups."""

import numpy as np

from pybayseq.arrays import Floats, Ints
from pybayseq.kernels.joint.grids import COMPONENTS, SCALES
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
        apart[..., sample],
        model.repeats[sample],
        None if fixed is None else fixed[order],
        pool,
    )
    values = _posteriors(alike, apart, priors, effects, model.restraint if fixed is None else 0)
    named = dict(zip(pattern_names(patterns, groups), priors[order].tolist(), strict=True))
    ranks = np.empty((0, 2), np.int64)  # the pair's own columns give its order
    return PatternFit(Posteriors(patterns, values[:, order]), values[:, 0], ranks, effects, named)


def alike_alone(model: Model, profiles: Floats, effects: Floats, pool: Pool) -> Floats:
    """The probability that two of many groups are alike, from their own counts.

    Only the share that differs is learned for the pair.
    """
    alike, apart = component_likelihoods(profiles, pool)
    likelihoods = np.column_stack([alike, _mixed(apart, effects)])
    priors, _ = learn_weights(likelihoods[:_LEARNED_FROM], model.repeats[:_LEARNED_FROM], 1, pool)
    return _posteriors(alike, apart, priors, effects, model.restraint)[:, 0]


def _mixed(apart: Floats, effects: Floats) -> Floats:
    down, up = apart[:, : effects.shape[1]]
    return np.asarray(effects[0] @ down + effects[1] @ up)


def _posteriors(
    alike: Floats, apart: Floats, priors: Floats, effects: Floats, restraint: Floats | float
) -> Floats:
    alike, apart = alike * (priors[0] + priors[1] * restraint), priors[1] * _mixed(apart, effects)
    return np.asarray(np.column_stack([alike, apart]) / (alike + apart)[:, None])


def _learn(
    alike: Floats, apart: Floats, repeats: Floats, fixed: Floats | None, pool: Pool
) -> tuple[Floats, Floats]:
    """The patterns' priors and `PatternFit.effects`: sizes, then directions, then sizes again.

    Humps let the penalty explain away real small effects, so they must earn their place by far.
    """

    def given(
        ways: Floats, count: int, start: tuple[Floats, Floats] | None
    ) -> tuple[Floats, Floats, float]:
        columns = np.vstack([alike, ways[0] * apart[0, :count] + ways[1] * apart[1, :count]])
        priors, sizes = learn_weights(columns.T, repeats, count, pool, fixed, start)
        return priors, sizes, repeats @ np.log(np.append(priors[0], priors[1] * sizes) @ columns)

    priors, sizes, _ = given(np.array([0.5, 0.5]), COMPONENTS, None)
    each_way = priors[0] * alike + priors[1] * (sizes @ apart[:, :COMPONENTS])
    ways = newton_weights(each_way.T, repeats, np.full(2, _EACH_WAY))
    priors, sizes, usual = given(ways, COMPONENTS, (priors, sizes))
    with_humps = np.append(0.9 * sizes, np.full(len(SCALES), 0.1 / len(SCALES)))
    humped = given(ways, len(with_humps), (priors, with_humps))
    if humped[2] - usual > 4 * np.log(repeats.sum()):
        priors, sizes, _ = humped
    return priors, np.outer(ways, sizes)
