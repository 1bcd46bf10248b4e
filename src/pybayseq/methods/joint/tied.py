"""Prepare for the kernels that allow in full for how covariates tie the groups together."""

import numpy as np

from pybayseq.arrays import Floats, Ints
from pybayseq.kernels.joint.grids import SCALES
from pybayseq.kernels.joint.survey import Prefixes
from pybayseq.kernels.joint.tree import LANE_SCALES, RUNGS, Fits
from pybayseq.kernels.lanes import WIDTH
from pybayseq.methods.joint.data import Data
from pybayseq.methods.joint.model import Fittable

_SHARPEST = 6.0  # `Data.sharpness` up to which singles add little to the tree's own error


def fits_of(data: Data, nodes: Floats, log_priors: Floats, places: Ints) -> Fits:
    """`nodes` has two copies of the dispersions, and `places` is each group's turn in the tree."""
    rows, shape = np.arange(len(data)).repeat(len(RUNGS)), (len(data), len(RUNGS), -1, WIDTH)
    values, posteriors = data[rows].apart(nodes[rows], places, np.tile(LANE_SCALES, (len(data), 1)))
    values = (values + log_priors[rows]).reshape(shape)
    if data.sharpness(nodes).max() < _SHARPEST:
        posteriors = posteriors.astype(np.float32)
    return Fits(posteriors.reshape(shape), values - values.max(axis=(1, 3), keepdims=True))


def refits(
    data: Data, nodes: Floats, log_priors: Floats, rows: Ints, fits: Ints, patterns: Ints
) -> Floats:
    """For each of `rows`, a pattern's log likelihoods at two scales, from a fit of its own."""
    if not len(rows):
        return np.empty((0, 2))
    values = data[rows].patterned(nodes[rows], patterns, LANE_SCALES[fits]).values
    halves = (values + log_priors[rows]).reshape(-1, 2, WIDTH // 2)
    return np.asarray(np.logaddexp.reduce(halves, axis=2))


def anchor(rows: Fittable, patterns: Ints, scores: Floats) -> None:
    """Correct each scale of `tied_likelihoods` by a refit of its likeliest pattern.

    The Normal is a little off in each faint group, and over many groups that adds up to an error
    which is large, but much the same in all the likely patterns of one fit. The widest fit can
    overrate a pattern hundreds of times, so it takes the choice of the one before.
    """
    chosen = 1 + scores[:, 1:, RUNGS[[0, 1, 1]]].sum(axis=3).argmax(axis=1).ravel()
    row, fit = np.divmod(np.arange(len(chosen)), len(RUNGS))
    logs = refits(*rows, row, fit, patterns[chosen]).reshape(len(scores), -1)
    every = np.arange(len(scores))
    alike = refits(*rows, every, 0 * every, patterns[0 * every])[:, 0]
    logs = np.column_stack([alike, logs[:, : len(SCALES)]])
    exact = np.exp(logs - logs.max(axis=1, keepdims=True))
    rough = scores[row[:, None], chosen[:, None], RUNGS[fit]].reshape(len(scores), -1)
    scores[:, 0] = exact[:, :1]
    scores[:, 1:] *= np.tile(exact[:, 1:] / (rough[:, : len(SCALES)] + 1e-290), 2)[:, None]


def prefixes_of(inside: Floats, weights: Floats, shares: Floats) -> Prefixes:
    """From sets x groups in their turns, and sets x scales of prior weights and probabilities."""
    members, count, nodes = inside.T.astype(np.int64), 1, [np.zeros(len(inside), np.int64)]
    for column in members[:-1]:
        nodes.append(count + np.unique(2 * nodes[-1] + column, return_inverse=True)[1])
        count = int(nodes[-1].max()) + 1
    children, masses = np.full((count, 2), -1), np.zeros((count, 2, len(RUNGS)))
    children[nodes, members] = [*nodes[1:], np.arange(len(inside))]
    np.add.at(masses, (nodes, members), shares[:, RUNGS].mean(axis=2))
    chances, empty = masses[:, 1] / (masses.sum(axis=1) + 1e-300), np.min(nodes, axis=1)
    chances[empty] = masses[empty, 1]
    return Prefixes(children, chances, empty, weights[:, RUNGS].transpose(1, 0, 2).copy())
