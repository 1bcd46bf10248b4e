"""Sums over more patterns than can be listed, by visiting a sample of the `tree`'s branches.

A branch is visited with a chance in proportion to its share of the weight at its depth, and then
counts for the inverse of that chance; so likely patterns are exact and the sums are unbiased. The
sample is systematic, and needs no random numbers. A quick first survey finds each depth's weight.
"""

import math
from typing import NamedTuple

import numpy as np

from pybayseq.arrays import Floats, Ints
from pybayseq.kernels.elementary import rough_exp
from pybayseq.kernels.jit import allocating, inline, kernel, routine
from pybayseq.kernels.joint.draws import Draws, Gate, offer
from pybayseq.kernels.joint.lattice import LEADING, Sums
from pybayseq.kernels.joint.tree import (
    RUNGS,
    Fits,
    Tree,
    descend,
    follow,
    plant,
    tree_space,
    weigh,
)
from pybayseq.kernels.lanes import (
    WIDTH,
    Lanes,
    Vectors,
    double,
    halves,
    lane_numbers,
    largest,
    maximum,
    minimum,
    single,
    splat,
    sqrt,
    total,
    vectors,
    where,
)

_HIGHEST = 650.0  # a log likelihood that does not overflow; 100 groups alike come near it
_FIRST_VISITS = 4.0  # at each depth, for each fit


class Prefixes(NamedTuple):
    """The sets that patterns may have, as a binary tree with a level for each group in turn."""

    children: Ints
    """Nodes x (without the next group, with it). At the last level they are the sets' numbers."""
    chances: Floats
    """Nodes x fits: the prior probability that the next group joins. It only guides the sample."""
    empty: Ints
    """At each level, the node of a set that has no group yet."""
    weights: Floats
    """Fits x sets x 2 scales. A pattern's prior is their product."""


class _Trail(NamedTuple):
    """The branch in hand, by depth; and the leading patterns so far."""

    nodes: Ints
    """Depths x sets: where each is among the `Prefixes`."""
    tried: Ints
    """How many of the sets the next group has been put in."""
    chances: Floats
    boosts: Floats
    """How many branches this one counts for."""
    owed: Floats
    """The part of a visit that is due."""
    seen: Vectors
    """The weight of all branches so far."""
    rates: Vectors
    """The visits due for each unit of weight, as of the last visit."""
    known: Vectors
    """Fits x depths: `seen` from the first survey."""
    values: Floats
    patterns: Ints
    sets: Ints


@allocating
def _trail_space(k: int, fits: int) -> _Trail:
    branch = np.zeros((k + 1, k), np.int64), np.zeros(k, np.int64), np.ones(k), np.ones(k)
    leaders = np.zeros(LEADING), np.zeros((LEADING, k), np.int64), np.zeros((LEADING, k), np.int64)
    return _Trail(*branch, np.ones(k), vectors(k), vectors(k), vectors(fits * k), *leaders)


@inline
def _prior(sets: Ints, weights: Floats) -> Lanes:
    first = second = 1.0
    for s in sets:
        if s >= 0:
            first, second = first * weights[s, 0], second * weights[s, 1]
    return where(lane_numbers() < WIDTH // 2, first, second)


@inline
def _wide_exp(x: Lanes) -> Lanes:
    """From singles to doubles, nearly at the speed of the one and with the range of the other."""
    root = double(rough_exp(minimum(x, _HIGHEST) * (1 / 8)))
    root = root * root
    return (root * root) * (root * root)


@inline
def _leaf(tree: Tree, pattern: Ints) -> Lanes:
    return _wide_exp(single(follow(tree, pattern)))


@routine
def _enter(trail: _Trail, value: float, pattern: Ints, sets: Ints) -> float:
    """Replace the same pattern, or else the least likely leader. Returns the value to beat next."""
    place, least = 0, np.inf
    for i in range(LEADING):
        same = True
        for j in range(len(pattern)):
            same &= trail.patterns[i, j] == pattern[j]
        place = i if same or trail.values[i] < trail.values[place] else place
        if same:
            break
    if value > trail.values[place]:
        trail.values[place] = value
        for j in range(len(pattern)):
            trail.patterns[place, j] = pattern[j]
            trail.sets[place, j] = sets[j] if j < len(sets) else -1
    for value in trail.values:
        least = min(least, value)
    return least


@routine
def _explore(
    tree: Tree,
    trail: _Trail,
    prefixes: Prefixes,
    fit: int,
    visits: Lanes,
    shares: Floats,
    draws: Draws,
) -> Lanes:
    """The sum over patterns, depth first. Each set's part of it is added to `shares`."""
    k, j, result, least, gate = len(tree.pattern), 0, splat(0), 0.0, Gate(0, 1e-300, 0.5)
    for depth in range(k):
        trail.seen[depth], trail.owed[depth], trail.tried[depth] = 1e-300, 0.5, 0
        trail.rates[depth] = visits / maximum(trail.known[fit * k + depth], 1e-300)
    while j >= 0:
        s, trail.tried[j] = trail.tried[j], trail.tried[j] + 1
        if s > tree.sets[j]:
            j -= 1
            continue
        chance, boost = trail.chances[j] * prefixes.chances[trail.nodes[j, s], fit], trail.boosts[j]
        if chance == 0:
            continue
        ratio = weigh(tree, j, s)
        if j < k - 1:
            value = _wide_exp(ratio) * (chance * boost)
            trail.seen[j] += value
            due = min(total(value * trail.rates[j]), 1)
            trail.owed[j] += due
            if trail.owed[j] < 1:
                continue
            trail.owed[j], boost = trail.owed[j] - 1, boost / due
            trail.rates[j] = visits / maximum(trail.seen[j], trail.known[fit * k + j])
        sets = trail.nodes[j + 1, : tree.sets[j + 1]]
        for other in range(len(sets)):
            sets[other] = prefixes.children[trail.nodes[j, other], int(other == s)]
        if j < k - 1:
            descend(tree, j)
            j += 1
            trail.nodes[j, len(sets)] = prefixes.empty[j]
            trail.tried[j], trail.chances[j], trail.boosts[j] = 0, chance, boost
            continue
        value = _wide_exp(single(tree.weight[0]) + ratio) * _prior(sets, prefixes.weights[fit])
        result, (first, second) = result + boost * value, halves(value)
        if first + second > least:
            least = _enter(trail, first + second, tree.pattern, sets)
        for number in sets:
            shares[number, 0] += boost * first
            shares[number, 1] += boost * second
        gate = offer(draws, gate, sets, first, second, boost)
    for slot in range(gate.filled, len(draws.boosts)):
        draws.boosts[slot] = 0
    return result


@allocating
def _part(draws: Draws, row: int, fit: int) -> Draws:
    return Draws(draws.sets[row, fit], draws.values[row, fit], draws.boosts[row, fit])


@kernel
def survey(fits: Fits, prefixes: Prefixes, visits: float, out: Sums, draws: Draws) -> None:
    """As `path_sums`, from `fits`; and rows x fits of `draws` from the patterns.

    A row that differs has about so many `visits` at each depth. They are shared among the lanes by
    the square roots of their sums in the first survey.
    """
    k, count = len(prefixes.empty), len(RUNGS)
    tree, trail, alike = tree_space(k, fits), _trail_space(k, count), np.zeros(k, np.int64)
    roots, shares = vectors(count), np.zeros((prefixes.weights.shape[1], 2))
    for row in range(len(fits.weights)):
        trail.values[:], trail.sets[:], rooted, differing = 0, -1, 0.0, 0.0
        for fit in range(count):
            plant(tree, fits, row, fit)
            if fit == 0:
                out.totals[row, 0] = halves(_leaf(tree, alike))[0]
            for j in range(k):
                trail.known[fit * k + j] = 0
            wanted = rough_exp(tree.weight[0] - largest(tree.weight[0]))
            wanted *= _FIRST_VISITS / total(wanted)
            drawn = _part(draws, row, fit)
            sums = _explore(tree, trail, prefixes, fit, wanted, shares, drawn) + 1e-300
            roots[fit], differing = sqrt(sums), differing + total(sums)
            rooted += total(roots[fit])
            for j in range(k):
                trail.known[fit * k + j] = trail.seen[j]
        effort = visits * math.sqrt(differing / (differing + out.totals[row, 0])) / rooted
        for fit in range(count):
            plant(tree, fits, row, fit)
            shares[:], wanted = 0, roots[fit] * (effort + _FIRST_VISITS / total(roots[fit]))
            drawn = _part(draws, row, fit)
            sums = halves(_explore(tree, trail, prefixes, fit, wanted, shares, drawn))
            for half, rung in enumerate(RUNGS[fit]):
                out.totals[row, 1 + rung] = sums[half]
                for number in range(len(shares)):
                    out.shares[row, rung, number] = shares[number, half]
        for fit in range(count):
            plant(tree, fits, row, fit)
            for i in range(LEADING):
                prior = _prior(trail.sets[i], prefixes.weights[fit]) * min(trail.sets[i, 0] + 1, 1)
                sums = halves(prior * _leaf(tree, trail.patterns[i]))
                for half, rung in enumerate(RUNGS[fit]):
                    out.path_values[row, i, rung] = sums[half]
                for j in range(k):
                    out.paths[row, i, j] = trail.sets[i, j]
