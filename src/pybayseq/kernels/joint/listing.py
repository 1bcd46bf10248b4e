"""Patterns as lists of the sets and the gaps that they share."""

from typing import NamedTuple

from pybayseq.arrays import Array, Ints
from pybayseq.kernels.jit import routine
from pybayseq.kernels.lanes import Vectors, short_loops, single


class Listing(NamedTuple):
    """Patterns as lists of sets. Pattern 0 is no difference."""

    sets: Ints
    set_starts: Ints
    """Pattern i has the sets from set_starts[i] to set_starts[i + 1]; likewise its gaps."""
    gaps: Ints
    gap_starts: Ints
    gap_sets: Ints
    """Gaps x 2: the pairs of sets that occur together in a pattern that has dips."""
    floors: Array
    """From `floors_for`."""


@routine
def list_needs(
    listing: Listing, live: Array, marks: Ints, sets: Array, gaps: Array
) -> tuple[int, int]:
    """List the sets and the gaps of the `live` patterns, and count them. `marks` are zeros."""
    short_loops()
    members, starts, numbers, gap_starts, gap_sets, _ = listing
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


@routine
def multiply_dips(listing: Listing, live: Array, dips: Vectors, out: Vectors) -> None:
    """For each of the `live` patterns, the product of its gaps' `dips`."""
    short_loops()
    for i in live:
        product = single(1)
        for at in range(listing.gap_starts[i], listing.gap_starts[i + 1]):
            product *= dips[listing.gaps[at]]
        out[i] = product
