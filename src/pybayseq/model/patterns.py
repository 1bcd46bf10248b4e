"""Patterns: partitions of the groups, and their names.

A pattern gives each group the number of its set, with sets numbered in order of first appearance:
of three groups, (0, 0, 1) is `A=B|C`.
"""

import re
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import islice

from pybayseq.errors import InputError, listing

Pattern = tuple[int, ...]


def canonical(sets: Iterable[Hashable]) -> Pattern:
    """The pattern in which groups with equal keys are alike."""
    numbers: dict[Hashable, int] = {}
    return tuple(numbers.setdefault(key, len(numbers)) for key in sets)


def sets_of(pattern: Sequence[int]) -> list[tuple[int, ...]]:
    """The groups in each set."""
    sets: list[list[int]] = [[] for _ in range(max(pattern) + 1)]
    for group, number in enumerate(pattern):
        sets[number].append(group)
    return [tuple(members) for members in sets]


def spellings(groups: Sequence[str]) -> list[str]:
    """The labels as they stand in names: in quotes only if one could be read as several."""
    pieces = [set(re.split("[=|>]", label)) - {label} for label in groups]
    return [
        f'"{x}"' if parts.intersection(groups) else x
        for x, parts in zip(groups, pieces, strict=True)
    ]


def pattern_names(patterns: Iterable[Sequence[int]], groups: Sequence[str]) -> list[str]:
    labels = spellings(groups)
    return ["|".join("=".join(labels[j] for j in s) for s in sets_of(p)) for p in patterns]


def parse_sets(text: str, groups: Sequence[str]) -> list[tuple[int, ...]]:
    """The sets that `text` names, in its order. It may leave groups out, but not repeat one."""
    labels = spellings(groups)

    def readings(rest: str, used: frozenset[int]) -> Iterator[list[tuple[int, ...]]]:
        for j, label in enumerate(labels):
            if j not in used and rest.startswith(label):
                after = rest.removeprefix(label).lstrip()
                if not after:
                    yield [(j,)]
                elif after[0] in "=|":
                    for sets in readings(after[1:].lstrip(), used | {j}):
                        yield [(j, *sets[0]), *sets[1:]] if after[0] == "=" else [(j,), *sets]

    found = list(islice(readings(text.strip(), frozenset()), 2))
    if len(found) != 1:
        raise InputError(
            f"Cannot read the pattern {text!r}. Name each group once, with = between groups that "
            f"are alike and | between those that differ. The groups are {listing(labels, 20)}."
        )
    return found[0]


def parse_pattern(text: str, groups: Sequence[str]) -> Pattern:
    """The pattern that `text` names, with its sets and groups in any order."""
    number = {j: i for i, members in enumerate(parse_sets(text, groups)) for j in members}
    if absent := [label for j, label in enumerate(groups) if j not in number]:
        raise InputError(f"The pattern {text!r} leaves out {listing(absent)}. Name every group.")
    return canonical(number[j] for j in range(len(groups)))


def order_name(ranks: Sequence[int], labels: Sequence[str]) -> str:
    """Such as `C>A=B`, from each group's rank: 0 is highest, and a negative rank is left open."""
    tiers = sorted({rank for rank in ranks if rank >= 0})
    names = (
        "=".join(x for x, rank in zip(labels, ranks, strict=True) if rank == tier) for tier in tiers
    )
    return ">".join(names) if len(tiers) > 1 else ""
