"""The likelihood of each pattern in a list."""

import math
from typing import NamedTuple

import numpy as np

from pybayseq.arrays import Bools, Floats, Ints
from pybayseq.kernels.elementary import rough_exp
from pybayseq.kernels.jit import inline, kernel
from pybayseq.kernels.joint.grids import SCALES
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
    lane_numbers,
    largest,
    maximum,
    minimum,
    rounded,
    short_loops,
    single,
    single_vectors,
    splat,
    swapped,
    total,
    vectors,
    view,
    where,
)

# A pattern is not integrated if its log mass is this far below another's, even after charging the
# other for each extra set at more than any scale would.
_NEGLIGIBLE, _DEAREST_SET = 13.0, 4.0
# But at the narrowest scale each set may add this much, for which that margin allows only a few.
_CHEAPEST_SET, _FEW_SETS = -math.log(SCALES[0] * math.sqrt(math.pi)), 7


class Listing(NamedTuple):
    """Patterns as lists of sets. Pattern 0 is no difference."""

    sets: Ints
    set_starts: Ints
    """Pattern i has the sets from set_starts[i] to set_starts[i + 1]; likewise its gaps."""
    gaps: Ints
    gap_starts: Ints
    gap_sets: Ints
    """Gaps x 2: the pairs of sets that occur together in a pattern that has dips."""


@inline
def _integrate(
    density: Vectors, depth: int, members: Ints, start: int, stop: int, floor: Lanes
) -> Lanes:
    """The sum over nodes of the product of these sets' densities, two nodes at a time.

    It is in the precision of `floor`, which keeps the products from the slow subnormals.
    """
    short_loops()
    result = floor
    for node in range(0, depth, 2):
        at = members[start] * depth + node
        a, b = rounded(double(density[at]), floor), rounded(double(density[at + 1]), floor)
        for member in range(start + 1, stop):
            at = members[member] * depth + node
            a = a * rounded(double(density[at]), floor) + floor
            b = b * rounded(double(density[at + 1]), floor) + floor
        result += a + b
    return double(result)


@inline
def _list_needs(
    listing: Listing, live: Ints, marks: Ints, sets: Ints, gaps: Ints
) -> tuple[int, int]:
    """List the sets and the gaps of the `live` patterns, and count them. `marks` are zeros."""
    members, starts, numbers, gap_starts, gap_sets = listing
    for i in live:
        for at in range(starts[i], starts[i + 1]):
            marks[len(gap_sets) + members[at]] = 1
        for at in range(gap_starts[i], gap_starts[i + 1]):
            marks[numbers[at]] = 1
    set_count = gap_count = 0
    for gap in range(len(gap_sets)):
        gaps[gap_count], gap_count, marks[gap] = gap, gap_count + marks[gap], 0
    for s in range(len(sets)):
        at = len(gap_sets) + s
        sets[set_count], set_count, marks[at] = s, set_count + marks[at], 0
    return set_count, gap_count


@inline
def _multiply_dips(listing: Listing, live: Ints, dips: Vectors, out: Vectors) -> None:
    """For each of the `live` patterns, the product of its gaps' `dips`."""
    for index, i in enumerate(live):
        product = single(1)
        for at in range(listing.gap_starts[i], listing.gap_starts[i + 1]):
            product *= dips[listing.gaps[at]]
        out[index] = product


@inline
def _log_mass(pooled: Pooled, members: Ints, start: int, stop: int) -> Lanes:
    result = splat(0)
    for at in range(start, stop):
        result += pooled.log_mass[members[at]]
    return result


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


@kernel
def pattern_likelihoods(
    apart: Reduced,
    weights: Floats,
    alike: Floats,
    sets: Sets,
    listing: Listing,
    needed: Bools,
    misses: Floats,
    out: Floats,
) -> None:
    """Fill rows x patterns x COMPONENTS of zeros. Components that are not `needed` may be skipped.

    The curves allow for covariates only roughly, so no difference takes its log mass from a fit of
    its own, `alike`. What the curves miss there, they also miss where a narrow prior holds the sets
    together, so that is shared out. `misses` gets its typical size.
    """
    members, starts, _, _, gap_sets = listing
    pooled, count, depth = pooled_space(sets), len(starts) - 1, len(sets.levels)
    (set_count, k), p = sets.inside.shape, apart.ties.shape[2] - 1
    mass, factors = vectors(count), single_vectors(count)
    tied = single_vectors((set_count + 1) * (p + 1))
    dips, scratch = single_vectors(len(gap_sets)), single_vectors(len(gap_sets) + 2 * set_count)
    live, marks = np.full(count, 0), np.full(len(gap_sets) + set_count, 0)
    live_sets, live_gaps = np.full(set_count, 0), np.full(len(gap_sets), 0)
    for row in range(len(out)):
        log_weight = view(weights)[row]
        pool_sets(sets, apart.curves[row], apart.kept[row], pooled)
        if len(apart.ties):
            tie_sets(sets.inside, pooled.curves, view(apart.ties[row]), p, tied)
        peak, bar, miss = splat(-np.inf), splat(-np.inf), splat(0)
        for i in range(count):
            value = _log_mass(pooled, members, starts[i], starts[i + 1])
            if len(apart.ties):
                value += tie_gain(tied, k, p, members, starts[i], starts[i + 1])
            if i == 0:  # a larger miss comes with strong evidence, which no scale holds together
                miss = maximum(minimum(view(alike)[row] - value, 1.5), -1.5)
                value = view(alike)[row]
            mass[i] = value = value + log_weight
            peak = maximum(peak, value)
            bar = maximum(bar, value - _DEAREST_SET * (starts[i + 1] - starts[i] - 1))
        misses[row] = total(rough_exp(log_weight) * abs(miss))
        top, least, alive = largest(peak), largest(bar) - _NEGLIGIBLE, 0
        out[row, 0] = total(rough_exp(mass[0] - top))
        for i in range(1, count):
            credit = _CHEAPEST_SET * max(int(starts[i + 1] - starts[i]) - _FEW_SETS, 0)
            if anywhere(mass[i] > least - credit):
                live[alive], alive, mass[i] = i, alive + 1, rough_exp(mass[i] - top)
        counts = _list_needs(listing, live[:alive], marks, live_sets, live_gaps)
        first = done = -1
        for rung in range(len(SCALES)):
            scale, dipped = SCALES[rung] / math.sqrt(2), needed[len(SCALES) + rung]
            if not (needed[rung] or dipped):
                continue
            centre, reach, cell = place_levels(sets, pooled, scale)
            # The log likelihood is quadratic, so the miss fades as the square of this ratio.
            freedom = scale * scale / (k * double(pooled.variance[sets.whole]))
            cell *= rough_exp(miss / (1 + freedom * freedom))
            for s in live_sets[: counts[0]]:
                convolve(sets, pooled, s, scale, centre, reach)
            if dipped and rung > done:  # each copy of the dispersions takes a rung
                first, done = rung, min(rung + sets.copies, len(SCALES)) - 1
                spread = single(where(lane_numbers() < WIDTH // 2, SCALES[first], SCALES[done]))
                dip_factors(pooled, gap_sets, live_gaps[: counts[1]], spread, scratch, dips)
                _multiply_dips(listing, live[:alive], dips, factors)
            own = lane_numbers() * (sets.copies - 1) < WIDTH // 2
            own = own if rung == first else ~own
            for index in range(alive):
                i = int(live[index])
                terms = pooled.density, depth, members, starts[i], starts[i + 1]
                if starts[i + 1] - starts[i] <= _FEW_SETS:
                    value = _integrate(*terms, single(1e-34))
                else:
                    value = _integrate(*terms, splat(0))
                value *= mass[i] * cell
                if needed[rung]:
                    out[row, i, rung] = total(value)
                if dipped:
                    value *= double(where(own, factors[index], swapped(factors[index])))
                    out[row, i, len(SCALES) + rung] = total(value)
