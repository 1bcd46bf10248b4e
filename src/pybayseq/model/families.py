"""Which patterns to consider: a named family, or the user's list."""

import re
from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from pybayseq.arrays import Floats, Ints
from pybayseq.errors import InputError, UsageError, listing
from pybayseq.model.design import Design, numbers_in
from pybayseq.model.patterns import Pattern, canonical, parse_pattern, pattern_names
from pybayseq.options import Options

FAMILIES = ("all", "one-vs-rest", "vs-reference", "ordered")
MOST_GROUPS = 100
_MOST_VS_REFERENCE = 1300  # allows every pair of 50 groups to leave the reference


def family_of(options: Options) -> str | None:
    """The family asked for; None for a list of patterns."""
    asked = options.patterns or ["all"]
    family = asked[0] if len(asked) == 1 and asked[0] in FAMILIES else None
    if family is None and len(asked) == 1 and not re.search("[=|]", asked[0]):
        raise UsageError(f"There is no family {asked[0]!r}. Choose from: {', '.join(FAMILIES)}.")
    if options.group_order and family != "ordered":
        raise UsageError("group_order applies only where patterns is ordered.")
    return family


def is_restricted(design: Design, options: Options) -> bool:
    """Whether the patterns are a named family that leaves some out."""
    return len(design.groups) > 2 and family_of(options) not in (None, "all")


def list_patterns(design: Design, options: Options, most: int) -> Ints | None:
    """Patterns x groups, or None if a family has more than `most`. No difference is always one."""
    k, family = len(design.groups), family_of(options)
    if k > MOST_GROUPS:
        raise InputError(f"There are {k} groups, and patterns can cover at most {MOST_GROUPS}.")
    if family is None:
        return np.array(_users_patterns(options.patterns or [], design.groups))
    patterns: dict[Pattern, None] = {}
    for pattern in _members(family, design, options):
        patterns[pattern] = None
        if len(patterns) > most:
            return None
    return np.array(sorted(patterns, key=lambda pattern: (max(pattern), pattern)))


def natural_order(design: Design, options: Options) -> list[int]:
    """The groups in the stated order or, without one, by the numbers in their labels."""
    if options.group_order:
        order = [design.index(label) for label in options.group_order]
        if sorted(order) != list(range(len(design.groups))):
            raise InputError(f"group_order must name each of {listing(design.groups, 20)} once.")
        return order
    if numbers_in(design.groups) is not None:
        return list(range(len(design.groups)))
    pieces = [re.split(r"([0-9]+(?:\.[0-9]+)?)", label) for label in design.groups]
    keys = [[float(x) if i % 2 else x for i, x in enumerate(piece)] for piece in pieces]
    return sorted(range(len(keys)), key=keys.__getitem__)


def family_notes(design: Design, options: Options, patterns: Ints | None) -> list[str]:
    """What a family leaves for the user to confirm."""
    family, k = family_of(options), len(design.groups)
    if family == "ordered":
        labels = [design.groups[j] for j in natural_order(design, options)]
        return [f"The groups were taken in the order {', '.join(labels)}; group_order changes it."]
    if family == "vs-reference" and patterns is not None and len(patterns) < 2 ** (k - 1):
        return [f"With {k} groups, at most {patterns[-2].max()} or else all leave the reference."]
    if family is None and patterns is not None and len(patterns) > len(options.patterns or []):
        return ["The pattern of no difference was added to the list."]
    return []


def fixed_priors(options: Options, patterns: Ints, groups: Sequence[str]) -> Floats:
    """`pattern_priors` as probabilities: in the patterns' order, or each as PATTERN:VALUE."""
    items = [item.rpartition(":") for item in options.pattern_priors or []]
    values = numbers_in(value for *_, value in items)
    if (
        values is None
        or len(values) != len(patterns)
        or values.min() < 0
        or abs(values.sum() - 1) > 0.011
    ):
        raise UsageError(
            f"Method {options.method} cannot take these pattern_priors. "
            f"Fixed priors are {len(patterns)} probabilities that sum to 1, for "
            f"{listing(pattern_names(patterns, groups))}."
        )
    if any(name for name, *_ in items):
        named = dict(zip((parse_pattern(name, groups) for name, *_ in items), values, strict=True))
        if named.keys() != set(map(tuple, patterns)):
            raise UsageError(
                f"pattern_priors must name {listing(pattern_names(patterns, groups))}."
            )
        values = np.array([named[tuple(pattern)] for pattern in patterns])
    return np.asarray(values / values.sum())


def _users_patterns(texts: Sequence[str], groups: Sequence[str]) -> list[Pattern]:
    seen: dict[Pattern, str] = {}
    for text in texts:
        if (pattern := parse_pattern(text, groups)) in seen:
            raise InputError(f"Duplicate patterns: {seen[pattern]!r} and {text!r} are the same.")
        seen[pattern] = text
    null = (0,) * len(groups)
    if seen.keys() == {null}:
        raise InputError("The patterns hold no difference. Add one with a |, such as A|B.")
    return list(seen) if null in seen else [null, *seen]


def _members(family: str, design: Design, options: Options) -> Iterator[Pattern]:
    k = len(design.groups)
    if family == "all":
        yield from partitions(k)
    elif family == "one-vs-rest":
        yield from (canonical(j == apart for j in range(k)) for apart in range(-1, k))
    elif family == "ordered":
        place = np.argsort(natural_order(design, options))
        for cuts in (c for number in range(k) for c in combinations(range(1, k), number)):
            yield canonical(sum(cut <= at for cut in cuts) for at in place)
    else:
        others, listed = [j for j in range(k) if j != design.reference], 0
        for number in range(k - 1):
            choices = list(combinations(others, number)) if listed <= _MOST_VS_REFERENCE else []
            if (listed := listed + len(choices)) <= _MOST_VS_REFERENCE:
                yield from (
                    canonical(j if j in apart else -1 for j in range(k)) for apart in choices
                )
        yield tuple(range(k))


def partitions(k: int, start: Pattern = (0,)) -> Iterator[Pattern]:
    """Every pattern of k groups that starts so."""
    if len(start) == k:
        yield start
    else:
        for number in range(max(start) + 2):
            yield from partitions(k, (*start, number))
