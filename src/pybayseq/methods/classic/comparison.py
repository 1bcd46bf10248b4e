"""Which groups a test compares."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pybayseq.arrays import Bools, Floats, Ints
from pybayseq.errors import UsageError, listing
from pybayseq.methods.classic.glm import Model
from pybayseq.model.design import Design
from pybayseq.model.outcome import Columns
from pybayseq.model.patterns import parse_sets, spellings
from pybayseq.options import Options


@dataclass(frozen=True, eq=False)
class Comparison:
    """The hypothesis that `base` and the sets in `changes` are alike. A set is pooled groups."""

    design: Design
    sets: Ints
    """Each group's set."""
    base: int
    changes: dict[str, int]
    """The sets that are measured against `base`, by the name of their fold-change column."""

    @cached_property
    def model(self) -> Model:
        covariates = np.ascontiguousarray(self.design.covariates)
        return Model(self.sets[self.design.membership], covariates)

    @property
    def compared(self) -> list[int]:
        return [self.base, *self.changes.values()]

    @cached_property
    def reduced(self) -> Model:
        """The model under the hypothesis."""
        sets = np.arange(len(self.model.replicates))
        sets[self.compared] = self.base
        return self.model.merged(sets)

    @property
    def sides(self) -> list[Bools]:
        """The samples of each compared set, the base first."""
        return [self.model.groups == j for j in self.compared]

    @cached_property
    def contrasts(self) -> Floats:
        """Changes x coefficients."""
        unit = np.eye(self.model.matrix.shape[1])
        return np.asarray(unit[self.compared[1:]] - unit[self.base])

    def differences(self, coefficients: Floats) -> Floats:
        """Rows x changes: the natural log fold changes."""
        return np.asarray(coefficients[:, self.compared[1:]] - coefficients[:, [self.base]])

    def columns(self, differences: Floats, margins: Floats | None = None) -> Columns:
        """The fold-change columns; for two sets with the interval that `margins` gives."""
        columns = dict(zip(self.changes, differences.T / np.log(2), strict=True))
        if margins is not None and len(self.changes) == 1:
            margin = margins[:, 0] / np.log(2)
            columns["log2fc_low"] = columns["log2fc"] - margin
            columns["log2fc_high"] = columns["log2fc"] + margin
        return columns

    def label(self, number: int) -> str:
        labels = spellings(self.design.groups)
        return "=".join(labels[j] for j in np.flatnonzero(self.sets == number))


def pair(design: Design, first: int, second: int) -> Comparison:
    """One group over another."""
    return Comparison(design, np.arange(len(design.groups)), second, {"log2fc": first})


def comparison_of(design: Design, options: Options, *, two_groups: bool) -> Comparison:
    """All groups against the reference; or a contrast's second side over its first."""
    groups = np.arange(len(design.groups))
    if options.contrast is None:
        if two_groups and len(groups) > 2:
            a, b, c, *_ = spellings(design.groups)
            raise UsageError(
                f"Method {options.method} compares two groups, and there are {len(groups)}: "
                f"{listing(design.groups)}. Name a contrast (--contrast), such as '{a}|{b}' or "
                f"'{a}={b}|{c}', or choose a method that tests all groups at once."
            )
        return Comparison(design, groups, design.reference, design.comparisons)
    sides = parse_sets(options.contrast, design.groups)
    if len(sides) != 2:
        raise UsageError(
            f"A contrast has two sides with one | between them, and {options.contrast!r} has "
            f"{len(sides)}."
        )
    if options.reference is not None and design.reference not in sides[0]:
        if design.reference not in sides[1]:
            raise UsageError(
                f"The reference {options.reference!r} is not in the contrast {options.contrast!r}."
            )
        sides.reverse()
    for side in sides:
        groups[list(side)] = min(side)
    sets = np.unique(groups, return_inverse=True)[1]
    return Comparison(design, sets, int(sets[sides[0][0]]), {"log2fc": int(sets[sides[1][0]])})
