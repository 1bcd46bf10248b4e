"""Learn the prior of the patterns and of the sizes of effects."""

import numpy as np

from pybayseq.arrays import Floats
from pybayseq.kernels.pool import Pool
from pybayseq.methods.mixture import Mixture, maximize

_PER_PATTERN = 1.0  # pseudo-features for each pattern of difference, given that there is one


def learn_weights(
    likelihoods: Floats, repeats: Floats, components: int, pool: Pool, fixed: Floats | None = None
) -> tuple[Floats, Floats]:
    """The patterns' and the components' weights, by penalised maximum likelihood.

    Column 0 of `likelihoods` is no difference, and the rest are patterns x components. No difference
    gets 2 sqrt(features) pseudo-features, because small effects and none are hard to tell apart.
    `fixed` are the patterns' weights, if they are not to be learned.
    """
    mixture, count = Mixture(likelihoods, repeats, pool), (likelihoods.shape[1] - 1) // components
    extra = np.concatenate(
        [[2 * np.sqrt(repeats.sum()), 1], [_PER_PATTERN] * count, [1 / components] * components]
    )
    starts = np.array([0, 2, 2 + count])

    def shares(counts: Floats) -> Floats:
        """No difference or some; then which pattern; then which component."""
        return np.asarray(
            counts / np.repeat(np.add.reduceat(counts, starts), [2, count, components])
        )

    def unpack(weights: Floats) -> list[Floats]:
        top, which, sizes = np.split(shares(weights), starts[1:])
        return [np.concatenate([top[:1], top[1] * which]) if fixed is None else fixed, sizes]

    def step(weights: Floats) -> tuple[Floats, float]:
        patterns, sizes = unpack(weights)
        expected, objective = mixture.expect(np.append(patterns[0], np.outer(patterns[1:], sizes)))
        table = expected[1:].reshape(count, components)
        counts = np.concatenate([[expected[0], table.sum()], table.sum(axis=1), table.sum(axis=0)])
        return shares(counts + extra), objective + extra @ np.log(shares(weights))

    patterns, sizes = unpack(maximize(step, shares(np.ones(len(extra))), 1e-7))
    return patterns, sizes
