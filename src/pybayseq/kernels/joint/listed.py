"""The likelihood of each pattern in a list."""

import math
from typing import NamedTuple

import numpy as np

from pybayseq.arrays import Bools, Floats, Ints
from pybayseq.kernels.elementary import rough_exp
from pybayseq.kernels.jit import inline, kernel
from pybayseq.kernels.joint.grids import SCALES
from pybayseq.kernels.joint.sets import (
    Sets,
    convolve,
    dip_factors,
    place_levels,
    pool_sets,
    pooled_space,
)
from pybayseq.kernels.lanes import (
    Lanes,
    Vectors,
    anywhere,
    double,
    largest,
    maximum,
    minimum,
    single_vectors,
    splat,
    total,
    vectors,
    view,
)

# A pattern is not integrated if its log mass is this far below another's, even after charging the
# other for each extra set at more than any scale would.
_NEGLIGIBLE, _DEAREST_SET = 13.0, 4.0


class Listing(NamedTuple):
    """Patterns as lists of sets. Pattern 0 is no difference."""

    sets: Ints
    set_starts: Ints
    """Pattern i has the sets from set_starts[i] to set_starts[i + 1]; likewise its gaps."""
    gaps: Ints
    gap_starts: Ints
    gap_sets: Ints
    """Gaps x 2: the pairs of sets that occur together in a pattern."""


@inline
def _integrate(density: Vectors, depth: int, members: Ints, start: int, stop: int) -> Lanes:
    """The sum over nodes of the product of these sets' densities, two nodes at a time."""
    result = splat(0)
    for node in range(0, depth, 2):
        at = members[start] * depth + node
        a, b = double(density[at]), double(density[at + 1])
        for member in range(start + 1, stop):
            at = members[member] * depth + node
            a, b = a * double(density[at]), b * double(density[at + 1])
        result += a + b
    return result


@kernel
def pattern_likelihoods(
    groups: Floats,
    kept: Floats,
    weights: Floats,
    alike: Floats,
    sets: Sets,
    listing: Listing,
    needed: Bools,
    out: Floats,
) -> None:
    """Fill rows x patterns x COMPONENTS of zeros.

    `groups` and `kept` are from `reduce_rows`. The curves treat the groups as independent, but
    covariates tie them together; so no difference takes its log mass from a fit of its own,
    `alike`. What the curves miss there, they also miss where a narrow prior holds the sets
    together, so that is shared out. Components that are not `needed` may be skipped.
    """
    pooled, count, depth = pooled_space(sets), len(listing.set_starts) - 1, len(sets.levels)
    mass, dips, density = vectors(count), single_vectors(len(listing.gap_sets)), pooled.density
    scratch = single_vectors(len(listing.gap_sets))
    members, starts, gaps, gap_starts, gap_sets = listing
    # Each of these holds the last row that needed the pattern, set or gap.
    live, set_live = np.full(count, -1), np.full(sets.groups + len(sets.halves), -1)
    gap_live, live_gaps = np.full(len(gap_sets), -1), np.full(len(gap_sets), -1)
    for row in range(len(out)):
        log_weight = view(weights)[row]
        pool_sets(sets, groups[row], kept[row], pooled)
        peak, bar = splat(-np.inf), splat(-np.inf)
        for i in range(count):
            value = log_weight
            if i == 0:
                value += view(alike)[row]
            else:
                for at in range(starts[i], starts[i + 1]):
                    value += pooled.log_mass[members[at]]
            mass[i], peak = value, maximum(peak, value)
            bar = maximum(bar, value - _DEAREST_SET * (starts[i + 1] - starts[i] - 1))
        top, least = largest(peak), largest(bar) - _NEGLIGIBLE
        for i in range(count):
            if i > 0 and anywhere(mass[i] > least):
                live[i] = row
                for at in range(starts[i], starts[i + 1]):
                    set_live[members[at]] = row
                for at in range(gap_starts[i], gap_starts[i + 1]):
                    gap_live[gaps[at]] = row
            mass[i] = rough_exp(mass[i] - top)
        listed = 0
        for gap in range(len(gap_live)):
            live_gaps[listed], listed = gap, listed + (gap_live[gap] == row)
        for c in range(out.shape[2]):
            out[row, 0, c] = total(mass[0])
        # A larger miss comes with strong evidence, which no scale holds together.
        miss = maximum(minimum(view(alike)[row] - pooled.log_mass[sets.whole], 1.5), -1.5)
        for rung in range(len(SCALES)):
            scale, dipped = SCALES[rung] / math.sqrt(2), needed[len(SCALES) + rung]
            if not (needed[rung] or dipped):
                continue
            centre, reach, cell = place_levels(sets, pooled, scale)
            # The log likelihood is quadratic, so the miss fades as the square of this ratio.
            freedom = scale * scale / (sets.groups * double(pooled.variance[sets.whole]))
            cell *= rough_exp(miss / (1 + freedom * freedom))
            for s in range(len(set_live)):
                if set_live[s] == row:
                    convolve(sets, pooled, s, scale, centre, reach)
            if dipped:
                dip_factors(pooled, gap_sets, live_gaps[:listed], rung, scratch, dips)
            for i in range(count):
                if live[i] == row:
                    value = _integrate(density, depth, members, starts[i], starts[i + 1])
                    value *= mass[i] * cell
                    out[row, i, rung] = total(value)
                    if dipped:
                        for at in range(gap_starts[i], gap_starts[i + 1]):
                            value *= double(dips[gaps[at]])
                        out[row, i, len(SCALES) + rung] = total(value)
