"""The likelihood of each pattern in a list."""

import math
from typing import NamedTuple

import numpy as np

from pybayseq.arrays import Array, Floats, Ints
from pybayseq.kernels.elementary import rough_exp
from pybayseq.kernels.jit import inline, kernel
from pybayseq.kernels.joint.grids import COMPONENTS, SCALES
from pybayseq.kernels.joint.guesses import GUESSED_SCALES, Stakes, guess, guess_space, settle
from pybayseq.kernels.joint.listing import Listing, list_needs, multiply_dips
from pybayseq.kernels.joint.reduce import Reduced
from pybayseq.kernels.joint.sets import (
    Pooled,
    Sets,
    convolve,
    dip_factors,
    place_levels,
    pool_sets,
    pooled_space,
)
from pybayseq.kernels.joint.ties import tie_gain, tie_sets
from pybayseq.kernels.lanes import (
    WIDTH,
    Lanes,
    Vectors,
    anywhere,
    double,
    halves,
    lane_numbers,
    largest,
    maximum,
    minimum,
    rounded,
    short_loops,
    single,
    single_vectors,
    splat,
    vectors,
    vectors_of,
    view,
    where,
)

# A pattern is left out if its log mass x prior is this far below another's, even after charging the
# other for each extra set at more than any scale would.
_NEGLIGIBLE, _DEAREST_SET = 13.0, 4.0
# But at the narrowest scale each set may add this much, for which that margin allows only a few.
_CHEAPEST_SET, _FEW_SETS = -math.log(SCALES[0] * math.sqrt(math.pi)), 7


class Scorable(NamedTuple):
    """Vectors of dispersions, each for one row or two. The first three are as in `Reduced`."""

    curves: Array
    kept: Floats
    ties: Array
    weights: Floats
    """Of the dispersions, in logs."""
    alike: Floats
    """The log mass of no difference."""
    owners: Ints
    """Vectors x 2: the rows that their first and their last eight lanes belong to."""


def floors_for(sets: int) -> Array:
    """The least that a product of so many densities may be, in the precision that it needs."""
    return np.full(WIDTH, np.float32(1e-34) if sets <= _FEW_SETS else 1e-300)


@inline
def _integrate(
    density: Vectors, depth: int, members: Ints, start: int, stop: int, floor: Lanes
) -> Lanes:
    """The sum over nodes of the product of two or more sets' densities, four nodes at a time.

    It is in the precision of `floor`, which keeps the products from the slow subnormals.
    """
    short_loops()

    def item(at: int) -> Lanes:
        return rounded(density[at], floor)

    even, odd = floor, floor
    for node in range(0, depth, 4):
        at = members[start] * depth + node
        a, b, c, d = item(at), item(at + 1), item(at + 2), item(at + 3)
        for member in range(start + 1, stop - 1):
            at = members[member] * depth + node
            a, b = a * item(at) + floor, b * item(at + 1) + floor
            c, d = c * item(at + 2) + floor, d * item(at + 3) + floor
        at = members[stop - 1] * depth + node
        even = even + a * item(at) + c * item(at + 2)
        odd = odd + b * item(at + 1) + d * item(at + 3)
    return even + odd


@inline
def _log_mass(pooled: Pooled, members: Ints, start: int, stop: int) -> Lanes:
    result = splat(0)
    for at in range(start, stop):
        result += pooled.log_mass[members[at]]
    return result


@inline
def _greatest(x: Lanes, one_row: bool) -> Lanes:
    """In each lane, the largest of those that belong to its row."""
    front = lane_numbers() < (WIDTH if one_row else WIDTH // 2)
    return where(front, largest(where(front, x, -np.inf)), largest(where(front, -np.inf, x)))


@kernel
def greatest_masses(apart: Reduced, sets: Sets, listing: Listing, out: Floats) -> None:
    """Rows x 16: the greatest log mass of a pattern, after a typical charge for each set."""
    pooled, members, starts = pooled_space(sets), listing.sets, listing.set_starts
    for row in range(len(out)):
        pool_sets(sets, apart.curves[row], apart.kept[row], pooled)
        best = splat(-np.inf)
        for i in range(len(starts) - 1):
            value = _log_mass(pooled, members, starts[i], starts[i + 1])
            best = maximum(best, value - _DEAREST_SET / 2 * (starts[i + 1] - starts[i]))
        view(out)[row] = best


@inline
def _made_up(miss: Lanes, spread: Lanes, sets: Sets, pooled: Pooled) -> Lanes:
    """The factor for a miss at no difference, at one of `SCALES`. It fades as a square."""
    freedom = spread * spread / (2 * sets.groups * pooled.variance[sets.whole])
    return rough_exp(single(miss) / (1 + freedom * freedom))


@inline
def _add(values: Lanes, out: Floats, first: int, second: int, i: int, component: int) -> None:
    """To the rows that own each half of the lanes."""
    one, other = halves(values)
    out[first, i, component] += one
    out[second, i, component] += other


@kernel
def pattern_likelihoods(
    rows: Scorable, sets: Sets, listing: Listing, stakes: Stakes, misses: Floats, out: Floats
) -> None:
    """Fill rows x patterns x COMPONENTS of zeros.

    The curves allow for covariates only roughly, so no difference takes its log mass from a fit of
    its own. What the curves miss there, they also miss where a narrow prior holds the sets
    together, so that is shared out. `misses` gets its typical size.
    """
    members, starts, _, _, gap_sets, floors = listing
    pooled, count, depth = pooled_space(sets), len(starts) - 1, len(sets.levels)
    (set_count, k), p, floor = sets.inside.shape, rows.ties.shape[2] - 1, view(floors)[0]
    mass, shares, factors = vectors(count), vectors_of(floors.dtype, count), single_vectors(count)
    tied = single_vectors((set_count + 1) * (p + 1))
    dips, scratch = single_vectors(len(gap_sets)), single_vectors(len(gap_sets) + 2 * set_count)
    live, marks = np.full(count, 0, np.uint32), np.full(len(gap_sets) + set_count, 0)
    live_sets, live_gaps = np.full(set_count, 0, np.uint32), np.full(len(gap_sets), 0, np.uint32)
    guesses, rest = guess_space(listing, set_count, stakes.components), np.full(count, 0, np.uint32)
    log_priors, log_ceilings = np.log(stakes.priors), np.log(stakes.ceilings)
    for row, (first, second) in enumerate(rows.owners):
        log_weight, alike = view(rows.weights)[row], view(rows.alike)[row]
        pool_sets(sets, rows.curves[row], rows.kept[row], pooled)
        if len(rows.ties):
            tie_sets(sets.inside, pooled.curves, view(rows.ties[row]), p, tied)
        peak, bar, miss = splat(-np.inf), splat(-np.inf), splat(0)
        for i in range(count):
            value = _log_mass(pooled, members, starts[i], starts[i + 1])
            if len(rows.ties):
                value += tie_gain(tied, k, p, members, starts[i], starts[i + 1])
            if i == 0:  # a larger miss comes with strong evidence, which no scale holds together
                miss, value = maximum(minimum(alike - value, 1.5), -1.5), alike
            mass[i] = value = value + log_weight
            charge = _DEAREST_SET * (starts[i + 1] - starts[i] - 1) - log_priors[i]
            peak, bar = maximum(peak, value), maximum(bar, value - charge)
        top, least = _greatest(peak, first == second), _greatest(bar, first == second) - _NEGLIGIBLE
        (one, other), alive = halves(rough_exp(log_weight) * abs(miss)), 0
        misses[first], misses[second] = one, other + one * (first == second)
        shares[0] = rounded(rough_exp(mass[0] - top), floor)
        for component in range(COMPONENTS):
            _add(rough_exp(mass[0] - top), out, first, second, 0, component)
        for i in range(1, count):
            credit = _CHEAPEST_SET * max(int(starts[i + 1] - starts[i]) - _FEW_SETS, 0)
            if anywhere(mass[i] > least - (credit + log_ceilings[i])):
                shares[i] = rough_exp(rounded(mass[i] - top, floor))
                live[alive], alive = i, alive + 1
        chosen, budget = live[:alive], min(stakes.budgets[first], stakes.budgets[second])
        counts = list_needs(listing, chosen, marks, live_sets, live_gaps)
        if budget:
            spreads = single(view(GUESSED_SCALES)[0])
            dip_factors(pooled, gap_sets, live_gaps[: counts[1]], spreads, scratch, dips)
            multiply_dips(listing, chosen, dips, factors)
            made_up = _made_up(miss, spreads, sets, pooled)
            guess(pooled, listing, chosen, shares, factors, made_up, stakes, budget, guesses)
        for rung in range(len(SCALES)):
            plain, dipped = stakes.components[rung] > 0, stakes.components[len(SCALES) + rung] > 0
            if budget:
                chosen = rest[: settle(guesses, live[:alive], rung, rows.owners[row], rest, out)]
                counts = list_needs(listing, chosen, marks, live_sets, live_gaps)
            if not (len(chosen) and (plain or dipped)):
                continue
            scale = SCALES[rung] / math.sqrt(2)
            centre, reach, cell = place_levels(sets, pooled, scale)
            spreads = single(SCALES[rung])
            weight = rounded(cell * double(_made_up(miss, spreads, sets, pooled)), floor)
            for s in live_sets[: counts[0]]:
                convolve(sets, pooled, s, scale, centre, reach)
            if dipped:
                dip_factors(pooled, gap_sets, live_gaps[: counts[1]], spreads, scratch, dips)
                multiply_dips(listing, chosen, dips, factors)
            for i in chosen:
                value = _integrate(pooled.density, depth, members, starts[i], starts[i + 1], floor)
                value = value * (weight * shares[i]) + floor
                if plain:
                    _add(value, out, first, second, i, rung)
                if dipped:
                    value = value * rounded(factors[i], floor) + floor
                    _add(value, out, first, second, i, len(SCALES) + rung)
