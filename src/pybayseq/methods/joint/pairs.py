"""The difference between two groups."""

import math

import numpy as np

from pybayseq.arrays import Floats, Ints
from pybayseq.kernels.joint import difference
from pybayseq.kernels.joint.grids import COMPONENTS, MIXING, NORMALS, SHAPES
from pybayseq.kernels.lanes import WIDTH
from pybayseq.kernels.pool import Pool, block_size
from pybayseq.methods.joint import adjusted, wild
from pybayseq.methods.joint.data import Data
from pybayseq.methods.joint.model import Model

_SKEWED = 10.0  # a curve with an exponent below this
_BENT = 0.08  # moves a probability by up to 0.005


def pair_profiles(model: Model, pairs: list[tuple[int, int]], pool: Pool) -> tuple[Floats, Floats]:
    """Rows x pairs x `difference.PROFILE`, and each row's posterior dispersion."""
    out = np.empty((len(model), len(pairs), difference.PROFILE))
    dispersions, chosen = np.empty(len(model)), np.array(pairs)
    two, unmended = model.data.membership[-1] == 1, np.zeros(len(model), bool)

    def work(block: slice) -> None:
        data, nodes, weights = model.nodes(block)
        dispersions[block] = np.exp(np.einsum("ij,ij->i", np.exp(weights), nodes))
        apart = data.reduce(nodes, comparisons=chosen, tilts=weights if two else weights[:0])
        anchors, kept = np.full_like(nodes, np.nan), apart.kept[:, 0, 0, WIDTH // 2]
        if two:
            rows = _doubtful(data, apart.curves, kept)
            anchors[rows] = data[rows].alike(nodes[rows]) - apart.values[rows]
        guides = np.empty((len(data) * (two and data.given > 0), WIDTH + 1, 2))
        difference.profiles(apart.curves, apart.kept, weights, chosen, anchors, guides, out[block])
        if len(guides):
            left = adjusted.refit(data, nodes, weights - apart.values, kept, guides, out[block, 0])
            unmended[block][left] = True

    def remake(block: slice) -> None:
        out[rows[block], 0] = wild.remade(model, rows[block], out[rows[block], 0])

    cost = 2 * model.data.cost + 1500 * len(pairs)
    pool.map("differences", work, len(model), block_size(cost))
    rows = np.flatnonzero(unmended)
    pool.map("vague differences", remake, len(rows), block_size(50 * model.data.cost))
    return out, dispersions


def _doubtful(data: Data, curves: Floats, kept: Floats) -> Ints:
    """The rows whose curves are checked by a fit at d = 0.

    Those are the skewed ones and, with the user's covariates, any that peak over half a standard
    error from 0. Shared variation bends the curves less: by about the gap between the groups times
    the share of precision that it takes, which matters only where the evidence is middling.
    """
    rise, fall, scale = np.ascontiguousarray(curves[:, :, :3, WIDTH // 2].T)
    skewed = np.minimum(rise, fall).min(axis=0) < _SKEWED
    rise += skewed  # so that a group of zeros has a level
    gap = np.abs(np.subtract(*np.log(rise / (fall * scale))))
    z = gap / np.sqrt((1 / rise + 1 / fall).sum(axis=0))
    if data.given:
        return np.flatnonzero(skewed | (z > 0.5))
    z *= np.sqrt(kept)
    return np.flatnonzero(skewed | ((gap * (1 - kept) > _BENT) & (z > 0.8) & (z < 6)))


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

    pool.map("fold changes", work, len(out), block_size(1000))
    out[:, [difference.MEDIAN, difference.LOW, difference.HIGH]] /= math.log(2)
    return out


def reversed_summary(summary: Floats) -> Floats:
    """The same with the groups swapped."""
    d = difference
    return np.asarray(
        summary[:, [d.MEDIAN, d.HIGH, d.LOW, d.DOWN, d.UP, d.BEYOND]] * [-1, -1, -1, 1, 1, 1]
    )
