"""Learn the prior of the patterns and of the sizes of effects."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pybayseq.arrays import Floats, Ints
from pybayseq.kernels.joint.grids import COMPONENTS, MIXING, SCALES
from pybayseq.kernels.pool import Pool
from pybayseq.methods.mixture import Mixture, maximize

# The usual components are plain, but for the narrowest, whose middle cannot be told from no
# difference. Further dips, and still more humps, let the penalty count real small effects as none,
# which makes low probabilities too low. So each family must fit better by so many log(features).
USUAL = np.array([len(SCALES), *range(1, len(SCALES))])
_FAMILIES = [(USUAL, 0), (np.arange(COMPONENTS), 1), (np.arange(len(MIXING)), 7)]

_MANY = 50  # patterns, from which EM is worth doing in singles
_FAINTEST = 1e-25  # of a row's best likelihood; that keeps singles in range


class Weights(NamedTuple):
    patterns: Floats
    sizes: Floats
    """Of the components."""
    log_likelihood: float


def learn_weights(
    likelihoods: Floats,
    repeats: Floats,
    components: int,
    pool: Pool,
    fixed: Floats | None = None,
    start: Weights | None = None,
    shapes: Ints | None = None,
) -> Weights:
    """The patterns' and the components' weights, by penalised maximum likelihood.

    Column 0 of `likelihoods` is no difference, and the rest are patterns x components. `fixed` are
    the patterns' weights, if they are not to be learned. `shapes` sorts the patterns of difference
    into kinds, numbered from 0.

    Small effects and none are hard to tell apart, so no difference gets sqrt(features)
    pseudo-features. The more features differ the harder it is, so a second fit divides that by the
    share that the first left unchanged (or by 0.4, if that is more). An earlier result, given as
    `start`, stands in for the first fit.
    """
    extra, shapes = np.sqrt(repeats.sum()), np.zeros(1, np.int64) if shapes is None else shapes
    if len(shapes) > _MANY:
        likelihoods = np.maximum(likelihoods, _FAINTEST, dtype=np.float32)
    mixture = Mixture(likelihoods, repeats, pool)

    def solve(alike: float, start: Weights | None) -> Weights:
        if len(shapes) > 1 or fixed is not None:
            return _product_weights(mixture, shapes, components, alike, fixed, start)
        first = start and np.append(start.patterns[0], start.patterns[1] * start.sizes)
        weights, fit = mixture.newton(np.append(alike, [1 / components] * components), first)
        return Weights(
            np.array([weights[0], weights[1:].sum()]), weights[1:] / weights[1:].sum(), fit
        )

    if fixed is not None:
        return solve(extra, None)
    start = start or solve(extra, None)
    return solve(extra / max(start.patterns[0], 0.4), start)


def choose_sizes(learn: Callable[[Ints], Weights], components: int, features: float) -> Weights:
    """The best of `_FAMILIES` among the first `components`; `learn` fits those it is given."""
    fits = [(learn(chosen), chosen, bar) for chosen, bar in _FAMILIES if len(chosen) <= components]
    best, chosen, _ = max(fits, key=lambda fit: fit[0].log_likelihood - fit[2] * np.log(features))
    return best._replace(sizes=np.bincount(chosen, best.sizes, COMPONENTS).astype(float))


def _product_weights(
    mixture: Mixture,
    shapes: Ints,
    components: int,
    alike: float,
    fixed: Floats | None,
    start: Weights | None,
) -> Weights:
    """By EM on three distributions: a difference or none, then its pattern, and its component.

    Each shape has one pseudo-feature, as has each pattern within its shape; so a shape gains
    nothing by having many patterns. The components share one. A first fit, which has no `start` and
    learns the patterns' weights, need only be rough.
    """
    count, crowds = len(shapes), np.bincount(shapes) - 1
    extra = np.concatenate([[alike, 1], np.ones(count), np.full(components, 1 / components)])
    starts, lengths = np.array([0, 2, 2 + count]), [2, count, components]

    def shares(counts: Floats) -> Floats:
        return np.asarray(counts / np.repeat(np.add.reduceat(counts, starts), lengths))

    def unpack(weights: Floats) -> tuple[Floats, Floats]:
        learned = np.append(weights[0], weights[1] * weights[2:-components])
        return learned if fixed is None else fixed, weights[-components:]

    def expect(patterns: Floats, sizes: Floats) -> tuple[Floats, float]:
        return mixture.expect(np.append(patterns[0], np.outer(patterns[1:], sizes)))

    def step(weights: Floats) -> tuple[Floats, float]:
        expected, objective = expect(*unpack(weights := shares(weights)))
        table = expected[1:].reshape(count, components)
        counts = np.concatenate([[expected[0], table.sum()], table.sum(axis=1), table.sum(axis=0)])
        counts += extra
        counts[2:-components] *= (1 - crowds / np.bincount(shapes, counts[2:-components]))[shapes]
        objective -= float(crowds @ np.log(np.bincount(shapes, weights[2:-components])))
        return shares(counts), objective + extra @ np.log(weights)

    first = np.ones(len(extra))
    if start:
        first = np.concatenate(
            [[start.patterns[0], 1 - start.patterns[0]], start.patterns[1:], start.sizes]
        )
    tolerance = 1e-6 if count > _MANY else 1e-7  # singles cannot tell smaller steps
    best = unpack(maximize(step, shares(first), tolerance if start or fixed is not None else 1e-4))
    return Weights(*best, expect(*best)[1])
