"""The difference between two groups."""

import math

import numpy as np

from pybayseq.arrays import Floats, Ints, row_sums
from pybayseq.kernels.joint import difference
from pybayseq.kernels.joint.grids import COMPONENTS, MIXING, NORMALS, SHAPES
from pybayseq.kernels.lanes import WIDTH
from pybayseq.kernels.pool import Pool, block_size
from pybayseq.methods.joint.data import Data
from pybayseq.methods.joint.model import Model

_MENDED = 0.075  # rescaling mends a miss of 0.3 in a sharp profile, and 0.05 in a vague one
_SKEWED = 10.0  # a curve with an exponent below this


def pair_profiles(model: Model, pairs: list[tuple[int, int]], pool: Pool) -> tuple[Floats, Floats]:
    """Rows x pairs x `difference.PROFILE`, and each row's posterior dispersion."""
    out = np.empty((len(model), len(pairs), difference.PROFILE))
    dispersions, chosen = np.empty(len(model)), np.array(pairs)
    two = model.data.membership[-1] == 1

    def work(block: slice) -> None:
        data, nodes, weights = model.nodes(block)
        dispersions[block] = np.exp(np.einsum("ij,ij->i", np.exp(weights), nodes))
        apart = data.reduce(nodes, comparisons=chosen, tilts=weights if two else weights[:0])
        anchors = np.full_like(nodes, np.nan)
        if two:
            rows = _doubtful(data, apart.curves)
            anchors[rows] = data[rows].alike(nodes[rows]) - apart.values[rows]
        difference.profiles(apart.curves, apart.kept, weights, chosen, anchors, out[block])
        if two and data.given:
            _refit(data, nodes, weights - apart.values, out[block, 0])

    cost = 2 * model.data.cost + 1500 * len(pairs)
    pool.map("differences", work, len(model), block_size(cost))
    return out, dispersions


def _doubtful(data: Data, curves: Floats) -> Ints:
    """The rows whose curves are checked by a fit at d = 0.

    Those are the skewed ones and, with the user's covariates, any that peak over half a standard
    error from 0.
    """
    rise, fall, scale = np.ascontiguousarray(curves[:, :, :3, WIDTH // 2].T)
    doubtful = np.minimum(rise, fall).min(axis=0) < _SKEWED
    if data.given:
        rise += doubtful  # so that a group of zeros has a level
        levels, variance = np.log(rise / (fall * scale)), (1 / rise + 1 / fall).sum(axis=0)
        doubtful |= (levels[1] - levels[0]) ** 2 > variance / 4
    return np.flatnonzero(doubtful)


def _refit(data: Data, nodes: Floats, weights: Floats, profiles: Floats) -> None:
    """Where the curves missed and the row's answer is in doubt, fit the points of its profile.

    Those far out or far down hardly matter, and change as the nearest fitted one does.
    """
    d = difference
    missed = profiles[:, d.MISS] * (profiles[:, d.SPREAD] + 0.25) > _MENDED
    sure = profiles[:, d.AT_ZERO] < -np.maximum(9, 5 * profiles[:, d.MISS])
    rows = np.flatnonzero(missed & ~sure)
    old = profiles[rows, :WIDTH]
    wanted = (old > old.max(axis=1, keepdims=True) - 8) & (np.abs(d.COARSE) < 6)
    which, point = np.nonzero(wanted)
    repeated = rows[which]
    points = profiles[repeated, d.CENTRE] + profiles[repeated, d.SPREAD] * d.COARSE[point]
    part = data[repeated]
    part = part.with_cells(sizes=part.cells.sizes * np.exp(np.outer(points, data.membership)))
    values = part.alike(nodes[repeated]) + weights[repeated]
    top = values.max(axis=1, keepdims=True)
    change = np.zeros_like(old)
    change[wanted] = top[:, 0] + np.log(row_sums(np.exp(values - top))) - old[wanted]
    first, last = wanted.argmax(axis=1), WIDTH - 1 - wanted[:, ::-1].argmax(axis=1)
    nearest = np.arange(WIDTH).clip(first[:, None], last[:, None])
    profiles[rows, :WIDTH] += np.take_along_axis(change, nearest, axis=1)


def _mixing(components: int) -> Floats:
    """The first components x the shapes that they are made of."""
    return MIXING[:components, : SHAPES if components > COMPONENTS else len(NORMALS)]


def component_likelihoods(profiles: Floats, components: int, pool: Pool) -> tuple[Floats, Floats]:
    """For one pair: the likelihood of no difference, and (down, up) x components x rows."""
    alike, apart = np.empty(len(profiles)), np.empty((2, components, len(profiles)))
    mixing = _mixing(components)

    def work(block: slice) -> None:
        shapes = np.empty((block.stop - block.start, 2, mixing.shape[1]))
        difference.shape_likelihoods(profiles[block], alike[block], shapes)
        for way in range(2):
            np.maximum(mixing @ shapes[:, way].T, 1e-200, out=apart[way, :, block])

    pool.map("differences", work, len(alike), block_size(300))
    return alike, apart


def summarize(profiles: Floats, effects: Floats, pool: Pool, threshold: float = 0.0) -> Floats:
    """Rows x `difference.SUMMARY` for one pair, given that it differs. Changes are in log2.

    `effects` is `PatternFit.effects`.
    """
    out = np.empty((len(profiles), difference.SUMMARY))
    weights = effects.sum(axis=0) @ _mixing(effects.shape[1])

    def work(block: slice) -> None:
        part = np.ascontiguousarray(profiles[block])
        difference.summaries(part, weights, effects[1].sum(), threshold * math.log(2), out[block])

    pool.map("fold changes", work, len(out), block_size(500))
    out[:, [difference.MEAN, difference.LOW, difference.HIGH]] /= math.log(2)
    return out


def reversed_summary(summary: Floats) -> Floats:
    """The same with the groups swapped."""
    d = difference
    return np.asarray(
        summary[:, [d.MEAN, d.HIGH, d.LOW, d.DOWN, d.UP, d.BEYOND]] * [-1, -1, -1, 1, 1, 1]
    )
