"""Learn the weights of a mixture by maximum likelihood."""

from collections.abc import Callable

import numpy as np

from pybayseq.arrays import Array, Floats
from pybayseq.kernels.mixture import mixture_gradient, tiled
from pybayseq.kernels.pool import Pool, block_size

_MOST_ROUNDS = 1000


class Mixture:
    """Rows x components of likelihoods, in either precision; and each row's number of features."""

    def __init__(self, likelihoods: Array, repeats: Floats, pool: Pool) -> None:
        self._likelihoods, self._repeats = tiled(likelihoods, 1.0), tiled(repeats[:, None], 0.0)
        self._pool = Pool(pool.threads)

    def expect(self, weights: Floats) -> tuple[Floats, float]:
        """The expected number of features in each component, and the log likelihood."""

        def work(block: slice) -> Floats:
            tiles = self._likelihoods[block], self._repeats[block]
            return mixture_gradient(*tiles, weights, np.empty((0, 0)))

        block = block_size(0.5 * len(weights)) // 16
        sums = sum(self._pool.map("weights", work, len(self._repeats), block), np.zeros(1))
        return weights * sums[:-1], float(sums[-1])

    def newton(self, extra: Floats, start: Floats | None = None) -> tuple[Floats, float]:
        """The few weights w that maximise log likelihood + sum(extra log w), and the first term.

        It is strictly concave, so there is one answer whatever the start. Subtracting a multiple of
        sum(w) stands in for the constraint that the weights sum to 1. Components that are nearly
        alike cost EM thousands of steps; they cost Newton's method nothing.
        """
        whole, second = self._repeats.sum() + extra.sum(), np.empty((len(extra), len(extra)))

        def visit(w: Floats) -> tuple[Floats, float, float]:
            sums = mixture_gradient(self._likelihoods, self._repeats, w, second)
            objective = sums[-1] + extra @ np.log(w) - whole * w.sum()
            return w * (sums[:-1] - whole) + extra, sums[-1], objective

        weights = np.full(len(extra), 1 / len(extra)) if start is None else start
        for _ in range(3 if start is None else 0):  # EM, which is safe far from the answer
            weights = weights + visit(weights)[0] / whole
        gradient, likelihood, objective = visit(weights)
        for _ in range(_MOST_ROUNDS):
            curvature = weights[:, None] * second * weights
            curvature.flat[:: len(extra) + 1] += extra + np.maximum(-gradient, 0)
            change = np.linalg.solve(curvature, gradient)  # relative to each weight
            gain, before = change @ gradient, objective
            change *= min(1, 0.9 / max(-change.min(), 0.1))
            if gain < 1e-5:  # this step leaves about its square
                weights = weights * (1 + change)
                break
            gradient, likelihood, objective = visit(weights * (1 + change))
            while gain > 0.1 and objective < before:  # nearer than that, a whole step is safe
                change /= 2
                gradient, likelihood, objective = visit(weights * (1 + change))
            weights = weights * (1 + change)
        return weights / weights.sum(), float(likelihood)


def maximize(
    step: Callable[[Floats], tuple[Floats, float]], start: Floats, tolerance: float
) -> Floats:
    """Run an EM step on positive weights until none moves by `tolerance`.

    `step` gives the next weights and the objective at those it was given. Each round extrapolates
    two steps (SQUAREM; Varadhan and Roland 2008) in the square roots of the weights, which keeps
    them positive, and falls back on the plain steps if that does not gain.
    """
    weights, reach = start, 4.0
    for _ in range(_MOST_ROUNDS):
        once, _ = step(weights)
        if np.abs(once - weights).max() < tolerance:
            return once
        twice, objective = step(once)
        root = np.sqrt(weights)
        change, bend = np.sqrt(once) - root, np.sqrt(twice) - 2 * np.sqrt(once) + root
        length = float(np.clip(np.sqrt((change**2).sum() / ((bend**2).sum() + 1e-300)), 1, reach))
        leap = np.maximum((root + 2 * length * change + length**2 * bend) ** 2, 1e-3 * twice)
        landed, gained = step(leap)
        if gained >= objective:
            weights, reach = landed, reach * 4 if length == reach else reach
        else:
            weights, reach = twice, max(4.0, reach / 4)
    return weights
