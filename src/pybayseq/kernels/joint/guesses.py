"""Guess each pattern's likelihood at each scale, so that only those that matter are integrated.

A guess takes the sets' curves as Normal. The scale changes a likelihood far more than the
dispersion changes that scale's part in it, so one vector serves for all the scales of two rows.
"""

import math
from typing import NamedTuple

import numpy as np

from pybayseq.arrays import Array, Floats, Ints
from pybayseq.kernels.elementary import rough_exp, rough_log
from pybayseq.kernels.jit import allocating, inline, routine
from pybayseq.kernels.joint.grids import COMPONENTS, SCALES
from pybayseq.kernels.joint.listing import Listing
from pybayseq.kernels.joint.sets import Pooled, as_normal
from pybayseq.kernels.lanes import (
    WIDTH,
    Lanes,
    Vectors,
    anywhere,
    maximum,
    minimum,
    rounded,
    short_loops,
    single,
    single_vectors,
    sqrt,
    sums_by_half,
    view,
    where,
)

_HALF = WIDTH // 2
_LANES = np.array([4, 3, 5, 2, 1])  # each scale's; the narrowest need the most typical dispersion
_INSIDE = np.tile(np.eye(_HALF)[_LANES], 2)
GUESSED_SCALES = np.maximum(SCALES @ _INSIDE, SCALES[0])
_EDGE = 0.8  # the height at which its Normal best matches a set of zeros
_DEEPEST = 70.0  # a fall, in logs, that singles can hold
_HALVINGS = 20
_PARTS = 30  # no guess takes more than one part in so many of a budget
_SKEW = 4.0  # a guess is less sure by this multiple of the widest curve's variance
# The part of a Normal's fall, in logs, that narrow and wide curves may escape by their long tails.
_ESCAPE, _MOST_ESCAPE = 0.4, 0.8


class Stakes(NamedTuple):
    """What the likelihoods will be multiplied by, roughly."""

    components: Floats
    """Those of 0 are skipped."""
    priors: Floats
    ceilings: Floats
    """The most that those may turn out to be."""
    budgets: Floats
    """The probability that each row may leave to guesses, if they are sure ones."""


class Guesses(NamedTuple):
    """The first three are patterns x 16, in the precision of `Listing.floors`."""

    plain: Array
    dipped: Array
    stakes: Array
    """The most that each probability is likely to be, to a scale where 1 needs an integral."""
    weights: Array
    """(Plain, dipped) x 16: `Stakes.components` by lane."""
    normals: Vectors
    """Sets x 3: the mean, the precision and twice the log height."""


@allocating
def guess_space(listing: Listing, sets: int, components: Floats) -> Guesses:
    tables = np.zeros((4, len(listing.set_starts), WIDTH), listing.floors.dtype)
    for i in range(COMPONENTS):
        for at in range(_LANES[i % len(SCALES)], WIDTH, _HALF):
            tables[3, i // len(SCALES), at] = components[i]
    return Guesses(tables[0], tables[1], tables[2], tables[3], single_vectors(3 * sets))


@inline
def _ration(stakes: Vectors, live: Array, budget: Lanes) -> None:
    """Scale each row's stakes so that those under 1 add up to no more than its `budget`."""
    limit = budget * (1 / _PARTS)
    for _ in range(_HALVINGS):
        spent = rounded(single(0), budget)
        for i in live:
            spent += where(stakes[i] < limit, stakes[i], 0)
        over = sums_by_half(spent) > budget
        if not anywhere(over):
            break
        limit = where(over, limit / 2, limit)
    for i in live:
        stakes[i] *= 1 / limit


@routine
def guess(
    pooled: Pooled,
    listing: Listing,
    live: Array,
    shares: Vectors,
    dips: Vectors,
    factor: Lanes,
    stakes: Stakes,
    budget: float,
    out: Guesses,
) -> None:
    """From the patterns' `shares` of the mass, their `dips` and a common `factor`, by lane."""
    short_loops()
    scale, normals = single(view(GUESSED_SCALES)[0] * math.sqrt(0.5)), out.normals
    widest = single(0)
    for s in range(len(pooled.unseen)):
        widest = maximum(widest, pooled.variance[s])
        mean, variance = as_normal(pooled, s, scale)
        normals[3 * s], normals[3 * s + 1] = mean, 1 / (variance + scale * scale)
        square = single(_EDGE**2) if pooled.unseen[s] else normals[3 * s + 1] / (2 * math.pi)
        normals[3 * s + 2] = rough_log(square)
    floor, doubt = view(listing.floors)[0], 1 + _SKEW * widest
    escape = _ESCAPE + (_MOST_ESCAPE - _ESCAPE) * minimum(widest, 1)
    whole = sums_by_half(shares[0]) * (stakes.priors[0] / _HALF) + floor
    for i in live:
        first, precision, moment = listing.set_starts[i], single(0), single(0)
        square, heights, origin = single(0), single(0), normals[3 * listing.sets[first]]
        for s in listing.sets[first : listing.set_starts[i + 1]]:
            gap, weight = normals[3 * s] - origin, normals[3 * s + 1]
            precision, moment = precision + weight, moment + weight * gap
            square, heights = square + weight * gap * gap, heights + normals[3 * s + 2]
        variance = 1 / precision
        fall = minimum(0.5 * (square - moment * moment * variance), _DEEPEST)
        plain = rough_exp(rounded(0.5 * heights - fall, floor)) * sums_by_half(shares[i])
        plain = plain * rounded(factor * sqrt(2 * math.pi * variance), floor) + floor
        view(out.plain)[i], view(out.dipped)[i] = plain, plain * rounded(dips[i], floor)
        mass = plain * view(out.weights)[0] + view(out.dipped)[i] * view(out.weights)[1]
        whole += mass * stakes.priors[i]
        view(out.stakes)[i] = (
            mass * stakes.ceilings[i] * rounded(doubt * rough_exp(escape * fall), floor)
        )
    _ration(view(out.stakes), live, sums_by_half(whole) * budget)


@routine
def settle(guesses: Guesses, live: Array, rung: int, owners: Ints, rest: Array, out: Floats) -> int:
    """Add the guesses that will do to `out`; list the `rest` of the patterns, and count them."""
    short_loops()
    at, count, first, second = _LANES[rung], 0, out[owners[0], :, rung:], out[owners[1], :, rung:]
    plain, dipped, stakes = guesses.plain[:, at:], guesses.dipped[:, at:], guesses.stakes[:, at:]
    for i in live:
        if max(stakes[i, 0], stakes[i, _HALF]) > 1:
            rest[count], count = i, count + 1
        else:
            first[i, 0] += plain[i, 0]
            first[i, len(SCALES)] += dipped[i, 0]
            second[i, 0] += plain[i, _HALF]
            second[i, len(SCALES)] += dipped[i, _HALF]
    return count
