"""The difference between two groups."""

import math

import numpy as np

from pybayseq.arrays import Floats
from pybayseq.kernels.joint import difference
from pybayseq.kernels.joint.grids import COMPONENTS
from pybayseq.kernels.pool import Pool, block_size
from pybayseq.methods.joint.dispersions import fit_cost
from pybayseq.methods.joint.model import Model


def pair_profiles(model: Model, pairs: list[tuple[int, int]], pool: Pool) -> tuple[Floats, Floats]:
    """Rows x pairs x `difference.PROFILE`, and each row's posterior dispersion."""
    out, dispersions = np.empty((len(model), len(pairs), difference.PROFILE)), np.empty(len(model))

    def work(block: slice) -> None:
        data, nodes, weights = model.nodes(block)
        difference.profiles(data, nodes, weights, np.array(pairs), model.adjusted, out[block])
        dispersions[block] = np.exp(np.einsum("ij,ij->i", np.exp(weights), nodes))

    pool.map(
        "differences", work, len(model), block_size(2 * fit_cost(model.data) + 1500 * len(pairs))
    )
    return out, dispersions


def component_likelihoods(profiles: Floats, pool: Pool) -> Floats:
    """Rows x (1 + COMPONENTS), for one pair."""
    out = np.empty((len(profiles), 1 + COMPONENTS))

    def work(block: slice) -> None:
        difference.component_likelihoods(profiles[block], out[block])

    pool.map("differences", work, len(out), block_size(300))
    return out


def summarize(profiles: Floats, components: Floats, pool: Pool, threshold: float = 0.0) -> Floats:
    """Rows x `difference.SUMMARY` for one pair, given that it differs. Changes are in log2."""
    out = np.empty((len(profiles), difference.SUMMARY))

    def work(block: slice) -> None:
        part = np.ascontiguousarray(profiles[block])
        difference.summaries(part, components, threshold * math.log(2), out[block])

    pool.map("fold changes", work, len(out), block_size(500))
    out[:, [difference.MEAN, difference.LOW, difference.HIGH]] /= math.log(2)
    return out


def reversed_summary(summary: Floats) -> Floats:
    """The same with the groups swapped."""
    d = difference
    return np.asarray(
        summary[:, [d.MEAN, d.HIGH, d.LOW, d.DOWN, d.UP, d.BEYOND]] * [-1, -1, -1, 1, 1, 1]
    )
