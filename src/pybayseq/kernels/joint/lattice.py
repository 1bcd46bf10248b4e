"""Sums over more patterns than can be listed, as sums over the paths of a graph.

A state is the groups not yet placed. An edge places one set, and a path from the first state (all
groups) to the last (none) is a pattern. With a prior that is a product over sets, a pass backward
and a pass forward give the total and each set's share of it.
"""

import math
from typing import NamedTuple

import numpy as np

from pybayseq.arrays import Floats, Ints
from pybayseq.kernels.elementary import rough_exp
from pybayseq.kernels.jit import allocating, inline, kernel, routine
from pybayseq.kernels.joint.grids import SCALES
from pybayseq.kernels.joint.reduce import Reduced
from pybayseq.kernels.joint.sets import (
    Pooled,
    Sets,
    convolve,
    place_levels,
    pool_sets,
    pooled_space,
)
from pybayseq.kernels.lanes import (
    WIDTH,
    Lanes,
    Vectors,
    aligned,
    anywhere,
    double,
    lane,
    largest,
    splat,
    total,
    vectors,
    view,
)

LEADING = 12  # patterns kept for each feature, besides no difference
_RUNGS = np.array([1, 2, 0, 3, 4])  # the scales, commonest first, so that more terms are negligible
_NEGLIGIBLE = 1e-4  # of the largest term
_UNVISITED = 1e-3  # likewise, for all the states that one pass forward skips


class Graph(NamedTuple):
    """Edges lead to later states. No path is the single set of all groups."""

    starts: Ints
    """State i has the edges from starts[i] to starts[i + 1]."""
    sets: Ints
    targets: Ints


class Sums(NamedTuple):
    """For each row, all to one scale. They start as zeros."""

    totals: Floats
    """1 + scales: the likelihood of no difference, and the sum over paths at each scale."""
    shares: Floats
    """Scales x sets: the part of those sums from the paths that hold each set."""
    paths: Ints
    """LEADING x groups: the leading paths' sets, ending in -1. It has no rows if not wanted."""
    path_values: Floats
    """LEADING x scales: their terms in the sums."""


@routine
def _backward(graph: Graph, values: Vectors, rest: Vectors) -> Lanes:
    """For each state, the sum over the paths from it of the product of their sets' values."""
    rest[len(graph.starts) - 1] = 1
    for state in range(len(graph.starts) - 2, -1, -1):
        paths = splat(0)
        for edge in range(graph.starts[state], graph.starts[state + 1]):
            paths += values[graph.sets[edge]] * rest[graph.targets[edge]]
        rest[state] = paths
    return rest[0]


@routine
def _forward(
    graph: Graph, values: Vectors, rest: Vectors, least: Lanes, reached: Vectors, slopes: Vectors
) -> None:
    """Add to `slopes` the derivative of `_backward`'s total in each value.

    A state is skipped if the paths through it add less than `least` for each of its edges.
    """
    for state in range(len(graph.starts)):
        reached[state] = 1 if state == 0 else 0
    for state in range(len(graph.starts) - 1):
        here, first, last = reached[state], graph.starts[state], graph.starts[state + 1]
        if anywhere(here * rest[state] > least * (last - first)):
            for edge in range(first, last):
                reached[graph.targets[edge]] += here * values[graph.sets[edge]]
                slopes[graph.sets[edge]] += here * rest[graph.targets[edge]]


@kernel
def prior_shares(graph: Graph, weights: Floats, shares: Floats) -> Floats:
    """For sets x 16 weights: each lane's total, and in `shares` each set's probability."""
    states, totals = len(graph.starts), np.empty(WIDTH)
    rest = vectors(states)
    view(totals)[0] = _backward(graph, view(weights), rest)
    _forward(graph, view(weights), rest, splat(0), vectors(states), view(shares))
    for s in range(len(weights)):
        view(shares)[s] *= view(weights)[s] / view(totals)[0]
    return totals


@inline
def _copy_lane(source: Vectors, index: int, out: Floats) -> None:
    for i in range(len(out)):
        out[i] = lane(source[i], index)


@allocating
def _search(graph: Graph, values: Floats, rest: Floats, paths: Ints) -> None:
    """The likeliest paths for one lane, by a beam search that `rest` guides. Rows end in -1."""
    width = len(paths)
    score, product, state = (
        np.zeros((2, width)),
        np.ones((2, width)),
        np.zeros((2, width), np.int64),
    )
    trail = np.full((2, width, paths.shape[1]), -1)
    score[0, 0] = 1
    for step in range(paths.shape[1]):
        old, new, worst = step % 2, 1 - step % 2, 0
        score[new] = 0
        for beam in range(width):
            at, finished = state[old, beam], state[old, beam] == len(graph.starts) - 1
            for edge in range(-1, 0) if finished else range(graph.starts[at], graph.starts[at + 1]):
                target = at if finished else graph.targets[edge]
                value = product[old, beam] * (1 if finished else values[graph.sets[edge]])
                if score[old, beam] > 0 and value * rest[target] > score[new, worst]:
                    score[new, worst], product[new, worst] = value * rest[target], value
                    state[new, worst] = target
                    for earlier in range(paths.shape[1]):
                        trail[new, worst, earlier] = trail[old, beam, earlier]
                    trail[new, worst, step] = -1 if finished else graph.sets[edge]
                    worst = score[new].argmin()
    for beam in range(width):
        for step in range(paths.shape[1]):
            paths[beam, step] = trail[new, beam, step] if score[new, beam] > 0 else -1


@routine
def _densities(
    sets: Sets, pooled: Pooled, rung: int, weights: Floats, chosen: Ints, factors: Vectors
) -> Lanes:
    """These sets' densities, and their masses times their prior weights; then the nodes' weight."""
    scale = SCALES[rung] / math.sqrt(2)
    centre, reach, cell = place_levels(sets, pooled, scale)
    for s in chosen:
        convolve(sets, pooled, s, scale, centre, reach)
        factors[s] = weights[s, rung] * rough_exp(pooled.log_mass[s])
    return cell


@kernel
def path_sums(
    apart: Reduced,
    weights: Floats,
    sets: Sets,
    graph: Graph,
    set_weights: Floats,
    rows: Ints,
    out: Sums,
) -> None:
    """Fill these `rows` of `out`. `set_weights` is sets x scales."""
    totals, shares, paths, path_values = out
    pooled, count = pooled_space(sets), len(set_weights)
    depth, states, every = len(sets.levels), len(graph.starts), np.arange(len(set_weights))
    values, slopes, rest, reached = vectors(count), vectors(count), vectors(states), vectors(states)
    factors, best_values, best_rest = vectors(count), aligned(count), aligned(states)
    for row in rows:
        weight, best = rough_exp(view(weights)[row]), 0.0
        pool_sets(sets, apart.curves[row], apart.kept[row], pooled)
        totals[row, 0] = total(weight * rough_exp(pooled.log_mass[sets.whole]))
        for rung in _RUNGS:
            cell = weight * _densities(sets, pooled, rung, set_weights, every, factors)
            for way in (1, -1):  # outward from the middle, until the terms have died away
                node, last = (depth + way) // 2, 0.0
                while 0 <= node < depth:
                    for s in range(count):
                        values[s] = factors[s] * double(pooled.density[s * depth + node])
                        slopes[s] = 0
                    term = cell * _backward(graph, values, rest)
                    totals[row, 1 + rung] += total(term)
                    top = largest(term)
                    for index in range(WIDTH):
                        if top > best and lane(term, index) == top:
                            best = top
                            _copy_lane(values, index, best_values)
                            _copy_lane(rest, index, best_rest)
                    if top > _NEGLIGIBLE * best:
                        least = _UNVISITED * best / (len(graph.sets) * cell)
                        _forward(graph, values, rest, least, reached, slopes)
                        for s in range(count):
                            shares[row, rung, s] += total(cell * slopes[s] * values[s])
                    if top <= last and top * top <= _NEGLIGIBLE * best * last:
                        break
                    node, last = node + way, top
        if len(paths):
            _search(graph, best_values, best_rest, paths[row])
            for rung in range(len(SCALES)):
                for i in range(LEADING):
                    path = paths[row, i, : (paths[row, i] >= 0).sum()]
                    cell = weight * _densities(sets, pooled, rung, set_weights, path, factors)
                    for node in range(depth if len(path) else 0):
                        term = cell
                        for s in path:
                            term *= factors[s] * double(pooled.density[s * depth + node])
                        path_values[row, i, rung] += total(term)
