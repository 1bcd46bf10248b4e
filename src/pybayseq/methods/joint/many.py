"""Three or more groups: what the listed and the unlisted patterns have in common."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pybayseq.arrays import Array, Floats, Ints
from pybayseq.kernels.joint.reduce import Reduced
from pybayseq.kernels.joint.sets import Sets, group_levels, level_nodes
from pybayseq.kernels.joint.statements import certain_ranks
from pybayseq.model.posteriors import Posteriors

DOUBT = 0.05  # the greatest probability that a statement of order is wrong

FAR = 3.5
"""A gap between two groups' log rates that a wild dispersion might explain: thirtyfold."""


@dataclass(frozen=True, eq=False)
class PatternFit:
    """By distinct row."""

    posteriors: Posteriors
    alike: Floats
    """The probability of no difference at all."""
    ranks: Ints
    effects: Floats
    """(Down, up) x components: the prior of a later group's difference from an earlier one."""
    priors: dict[str, float]
    pairs_alike: Array | None = None
    """Rows x groups x groups, where `posteriors` does not tell."""


def build_sets(
    wanted: Sequence[tuple[int, ...]], k: int, copies: int
) -> tuple[Sets, dict[tuple[int, ...], int]]:
    """A plan that makes these sets by joining halves, and each set's number in it.

    A set is cut where a binary tree over the groups first parts its members, so sets share halves.
    """
    numbers: dict[tuple[int, ...], int] = {(j,): j for j in range(k)}
    halves: list[tuple[int, int]] = []

    def number(members: tuple[int, ...]) -> int:
        if members not in numbers:
            bit = (members[0] ^ members[-1]).bit_length() - 1
            cut = sum(not j >> bit & 1 for j in members)
            halves.append((number(members[:cut]), number(members[cut:])))
            numbers[members] = len(numbers)
        return numbers[members]

    for members in wanted:
        number(members)
    whole = number(tuple(range(k)))
    inside = np.array([np.bincount(members, minlength=k) for members in numbers], bool)
    return Sets(np.array(halves), inside, k, whole, *level_nodes(k, copies)), numbers


def levels_of(apart: Reduced, weights: Floats) -> Floats:
    """`group_levels`, from a fit that compares all the groups."""
    out = np.empty((*apart.curves.shape[:2], 2))
    group_levels(apart.curves, apart.kept, weights, out)
    return out


def ranks_of(differ: Floats, levels: Floats, complete: bool) -> Ints:
    out = np.empty(levels.shape[:2], np.int64)
    certain_ranks(differ, levels, DOUBT, complete, out)
    return out
