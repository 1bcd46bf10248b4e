"""A systematic sample of a stream of patterns, each taken with a chance in proportion to its mass.

The total mass is not known beforehand, so whenever the slots are full the sample is halved.
"""

from typing import NamedTuple

from pybayseq.arrays import Array, Floats, Ints
from pybayseq.kernels.jit import routine


class Draws(NamedTuple):
    """Slots, each for one pattern."""

    sets: Array
    """Slots x groups: the pattern's sets, ending in -1."""
    values: Floats
    """2 scales x slots: its terms in the sums."""
    boosts: Floats
    """How many patterns it counts for; 0 in a free slot."""


class Gate(NamedTuple):
    """A pattern passes if it brings what is `owed` to 1, and a mass of `step` always does."""

    filled: int
    step: float
    owed: float


@routine
def _offer(draws: Draws, gate: Gate, sets: Ints, first: float, second: float, boost: float) -> Gate:
    slot, due = gate.filled, min(boost * (first + second) / gate.step, 1)
    if gate.owed + due < 1:
        return Gate(slot, gate.step, gate.owed + due)
    draws.values[0, slot], draws.values[1, slot], draws.boosts[slot] = first, second, boost / due
    for j in range(draws.sets.shape[1]):
        draws.sets[slot, j] = sets[j] if j < len(sets) else -1
    return Gate(slot + 1, gate.step, gate.owed + due - 1)


@routine
def offer(draws: Draws, gate: Gate, sets: Ints, first: float, second: float, boost: float) -> Gate:
    """Take a pattern with these terms, or pass it over."""
    gate, slots = _offer(draws, gate, sets, first, second, boost), len(draws.boosts)
    if gate.filled < slots:
        return gate
    (all_sets, values, boosts), mass = draws, 0.0
    for i in range(slots):
        mass += boosts[i] * (values[0, i] + values[1, i])
    gate = Gate(0, 2 * mass / slots, 0.5)
    for i in range(slots):
        gate = _offer(draws, gate, all_sets[i], values[0, i], values[1, i], boosts[i])
    return gate
