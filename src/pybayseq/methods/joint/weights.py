"""Learn the prior of the patterns and of the sizes of effects."""

import numpy as np

from pybayseq.arrays import Floats
from pybayseq.kernels.pool import Pool
from pybayseq.methods.mixture import Mixture, maximize, newton_weights


def learn_weights(
    likelihoods: Floats,
    repeats: Floats,
    components: int,
    pool: Pool,
    fixed: Floats | None = None,
    start: tuple[Floats, Floats] | None = None,
) -> tuple[Floats, Floats]:
    """The patterns' and the components' weights, by penalised maximum likelihood.

    Column 0 of `likelihoods` is no difference, and the rest are patterns x components. `fixed` are
    the patterns' weights, if they are not to be learned.

    Small effects and none are hard to tell apart, so no difference gets sqrt(features)
    pseudo-features. The more features differ the harder it is, so a second fit divides that by the
    share that the first left unchanged (or by 0.4, if that is more). An earlier result, given as
    `start`, stands in for the first fit.
    """
    extra, count = np.sqrt(repeats.sum()), (likelihoods.shape[1] - 1) // components
    mixture = None if count == 1 and fixed is None else Mixture(likelihoods, repeats, pool)

    def solve(alike: float, start: Floats | None) -> tuple[Floats, Floats]:
        if mixture is not None:
            return _product_weights(mixture, count, components, alike, fixed)
        weights = newton_weights(
            likelihoods, repeats, np.append(alike, [1 / components] * components), start
        )
        return np.array([weights[0], weights[1:].sum()]), weights[1:] / weights[1:].sum()

    if fixed is not None:
        return solve(extra, None)
    patterns, sizes = start or solve(extra, None)
    return solve(extra / max(patterns[0], 0.4), np.append(patterns[0], patterns[1] * sizes))


def _product_weights(
    mixture: Mixture, count: int, components: int, alike: float, fixed: Floats | None
) -> tuple[Floats, Floats]:
    """By EM on three distributions: a difference or none, then its pattern, and its component.

    Each pattern has one pseudo-feature, and the components share one.
    """
    extra = np.concatenate([[alike, 1], np.ones(count), np.full(components, 1 / components)])
    starts, lengths = np.array([0, 2, 2 + count]), [2, count, components]

    def shares(counts: Floats) -> Floats:
        return np.asarray(counts / np.repeat(np.add.reduceat(counts, starts), lengths))

    def unpack(weights: Floats) -> tuple[Floats, Floats]:
        learned = np.append(weights[0], weights[1] * weights[2:-components])
        return learned if fixed is None else fixed, weights[-components:]

    def step(weights: Floats) -> tuple[Floats, float]:
        patterns, sizes = unpack(weights := shares(weights))
        expected, objective = mixture.expect(np.append(patterns[0], np.outer(patterns[1:], sizes)))
        table = expected[1:].reshape(count, components)
        counts = np.concatenate([[expected[0], table.sum()], table.sum(axis=1), table.sum(axis=0)])
        return shares(counts + extra), objective + extra @ np.log(weights)

    return unpack(maximize(step, shares(np.ones(len(extra))), 1e-7))
