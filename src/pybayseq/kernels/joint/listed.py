"""The likelihood of each pattern in a list."""

import math
from typing import NamedTuple

import numpy as np

from pybayseq.arrays import Floats, Ints
from pybayseq.kernels.elementary import exp, rough_exp
from pybayseq.kernels.jit import kernel, routine
from pybayseq.kernels.joint import curves
from pybayseq.kernels.joint.grids import DIP, SCALES
from pybayseq.kernels.joint.reduce import Data, reduce, workspace
from pybayseq.kernels.joint.sets import (
    Pooled,
    Sets,
    convolve,
    place_levels,
    pool_sets,
    pooled_space,
    record_levels,
)
from pybayseq.kernels.lanes import (
    Lanes,
    anywhere,
    largest,
    maximum,
    splat,
    sqrt,
    total,
    vectors,
    view,
)

# A pattern is not integrated if its log mass is this far below another's, even after charging the
# other for each extra set at more than any scale would.
_NEGLIGIBLE, _DEAREST_SET = 16.0, 4.0


class Listing(NamedTuple):
    """Patterns as lists of sets. Pattern 0 is no difference."""

    patterns: Ints
    sets: Ints
    set_starts: Ints
    """Pattern i has the sets from set_starts[i] to set_starts[i + 1]; likewise its gaps."""
    gaps: Ints
    gap_starts: Ints
    gap_sets: Ints
    """Gaps x 2: the pairs of sets that occur together in a pattern."""


@routine
def _dip(pooled: Pooled, first: int, second: int, scale: float) -> Lanes:
    """The posterior mean of the dip's factor between two sets, over its prior mean."""
    notch = scale * scale * DIP * DIP / (1 - DIP * DIP)
    error = pooled.variance[first] + pooled.variance[second]
    shrink = scale * scale / (scale * scale + error)
    mean, inverse = (
        shrink * (pooled.level[first] - pooled.level[second]),
        1 / (notch + shrink * error),
    )
    return (1 - sqrt(notch * inverse) * rough_exp(-0.5 * mean * mean * inverse)) * (1 / (1 - DIP))


@kernel
def pattern_likelihoods(
    data: Data,
    nodes: Floats,
    weights: Floats,
    sets: Sets,
    listing: Listing,
    refitted: int,
    levels: Floats,
    out: Floats,
) -> None:
    """Rows x patterns x COMPONENTS, to a scale for each row; and `record_levels`.

    The curves treat the groups as independent. Covariates tie them together, so the first
    `refitted` patterns take their mass from a fit of their own instead.
    """
    work, pooled, count = workspace(data), pooled_space(sets), len(listing.patterns)
    depth, members = len(sets.levels), np.empty_like(data.membership)
    mass, dips = vectors(count), vectors(len(listing.gap_sets))
    live, set_live = np.empty(count, np.bool_), np.empty(sets.groups + len(sets.halves), np.bool_)
    gap_live = np.empty(len(listing.gap_sets), np.bool_)
    for row in range(len(out)):
        dispersion, log_weight = exp(view(nodes)[row]), view(weights)[row]
        apart = reduce(data, row, data.membership, dispersion, work, 1e-2, True)
        pool_sets(sets, work, data.covariates.shape[1], pooled)
        record_levels(sets, pooled, rough_exp(log_weight), levels[row])
        peak, bar = splat(-np.inf), splat(-np.inf)
        for i in range(count):
            mass[i] = log_weight
            if i < refitted:
                for sample in range(len(members)):
                    members[sample] = listing.patterns[i, data.membership[sample]]
                mass[i] += reduce(data, row, members, dispersion, work, 1e-2, True) - apart
            else:
                for at in range(listing.set_starts[i], listing.set_starts[i + 1]):
                    mass[i] += pooled.log_mass[listing.sets[at]]
            extra_sets = listing.set_starts[i + 1] - listing.set_starts[i] - 1
            peak, bar = maximum(peak, mass[i]), maximum(bar, mass[i] - _DEAREST_SET * extra_sets)
        top, least = largest(peak), largest(bar) - _NEGLIGIBLE
        out[row], set_live[:], gap_live[:] = 0, False, False
        for i in range(count):
            live[i] = i > 0 and anywhere(mass[i] > least)
            mass[i] = rough_exp(mass[i] - top)
            if live[i]:
                for at in range(listing.set_starts[i], listing.set_starts[i + 1]):
                    set_live[listing.sets[at]] = True
                for at in range(listing.gap_starts[i], listing.gap_starts[i + 1]):
                    gap_live[listing.gaps[at]] = True
        out[row, 0] = total(mass[0])
        for rung in range(len(SCALES)):
            scale = SCALES[rung] / math.sqrt(2)
            centre, reach = place_levels(sets, pooled, scale)
            for s in range(len(set_live)):
                if set_live[s]:
                    convolve(
                        curves.load(pooled.curves, s),
                        scale,
                        sets,
                        centre,
                        reach,
                        pooled.density,
                        s * depth,
                    )
            for gap in range(len(gap_live)):
                if gap_live[gap]:
                    dips[gap] = _dip(
                        pooled, listing.gap_sets[gap, 0], listing.gap_sets[gap, 1], SCALES[rung]
                    )
            for i in range(count):
                if live[i]:
                    value = splat(0)
                    for node in range(depth):
                        term = splat(1)
                        for at in range(listing.set_starts[i], listing.set_starts[i + 1]):
                            term *= pooled.density[listing.sets[at] * depth + node]
                        value += term
                    value *= mass[i] * reach * sets.spacing
                    out[row, i, rung] = total(value)
                    for at in range(listing.gap_starts[i], listing.gap_starts[i + 1]):
                        value *= dips[listing.gaps[at]]
                    out[row, i, len(SCALES) + rung] = total(value)
