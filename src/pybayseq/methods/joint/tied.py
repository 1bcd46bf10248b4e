"""Prepare for the kernels that allow in full for how covariates tie the groups together."""

import numpy as np

from pybayseq.arrays import Floats, Ints
from pybayseq.kernels.joint.grids import SCALES
from pybayseq.kernels.joint.survey import Prefixes
from pybayseq.kernels.joint.tree import LANE_SCALES, RUNGS, Fits
from pybayseq.kernels.lanes import WIDTH
from pybayseq.methods.joint.data import Data


def fits_of(data: Data, nodes: Floats, log_priors: Floats, places: Ints) -> Fits:
    """`nodes` has two copies of the dispersions, and `places` is each group's turn in the tree."""
    rows, shape = np.arange(len(data)).repeat(len(RUNGS)), (len(data), len(RUNGS), -1, WIDTH)
    values, posteriors = data[rows].apart(nodes[rows], places, np.tile(LANE_SCALES, (len(data), 1)))
    values = (values + log_priors[rows]).reshape(shape)
    return Fits(posteriors.reshape(shape), values - values.max(axis=(1, 3), keepdims=True))


def anchors(data: Data, nodes: Floats, log_priors: Floats, patterns: Ints) -> Floats:
    """Rows x (no difference, then scales) of log likelihoods, each from a fit of its own.

    The Normal is a little off in each faint group, and over many groups that adds up to an error
    which is large, but much the same in all the likely patterns of one fit. So each is corrected by
    one pattern; `patterns` is rows x `RUNGS` x groups.
    """
    patterns = np.concatenate([np.zeros_like(patterns[:, :1]), patterns], axis=1)
    rows = np.arange(len(data)).repeat(patterns.shape[1])
    scales = np.tile(np.vstack([LANE_SCALES[0], LANE_SCALES]), (len(data), 1))
    values, _ = data[rows].patterned(nodes[rows], patterns.reshape(len(rows), -1), scales)
    halves = (values + log_priors[rows]).reshape(len(data), -1, WIDTH // 2)
    return np.asarray(np.logaddexp.reduce(halves, axis=2)[:, 1 : 2 + len(SCALES)])


def likeliest(values: Floats) -> tuple[Ints, Ints]:
    """From rows x patterns x scales: a pattern for each of `RUNGS`, and the same for each scale."""
    chosen = values[:, :, RUNGS].sum(axis=3).argmax(axis=1)
    return chosen, chosen.repeat(RUNGS.shape[1], axis=1)[:, : len(SCALES)]


def corrections(logs: Floats, rough: Floats) -> tuple[Floats, Floats]:
    """The likelihood of no difference, and each scale's factor from `rough` to the `anchors`."""
    exact = np.exp(logs - logs.max(axis=1, keepdims=True))
    return exact[:, 0], exact[:, 1:] / (rough + 1e-290)


def prefixes_of(inside: Floats, weights: Floats, shares: Floats) -> Prefixes:
    """From sets x groups in their turns, and sets x scales of prior weights and probabilities."""
    members, count, nodes = inside.T.astype(np.int64), 1, [np.zeros(len(inside), np.int64)]
    for column in members[:-1]:
        nodes.append(count + np.unique(2 * nodes[-1] + column, return_inverse=True)[1])
        count = nodes[-1].max() + 1
    children, masses = np.full((count, 2), -1), np.zeros((count, 2, len(RUNGS)))
    children[nodes, members] = [*nodes[1:], np.arange(len(inside))]
    np.add.at(masses, (nodes, members), shares[:, RUNGS].mean(axis=2))
    chances, empty = masses[:, 1] / (masses.sum(axis=1) + 1e-300), np.min(nodes, axis=1)
    chances[empty] = masses[empty, 1]
    return Prefixes(children, chances, empty, weights[:, RUNGS].transpose(1, 0, 2).copy())
