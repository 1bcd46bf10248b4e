"""Which samples are in which group, and what else to allow for."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pybayseq.arrays import Floats, Ints
from pybayseq.errors import InputError, listing


@dataclass(frozen=True, eq=False)
class Design:
    """Samples are in group order, so each group is one run of columns."""

    groups: tuple[str, ...]
    reference: int
    membership: Ints
    """Each sample's group."""
    covariates: Floats
    """Samples x covariates, independent of each other and the groups. Slopes are standardised."""
    covariate_names: tuple[str, ...] = ()

    @property
    def replicates(self) -> Ints:
        """The number of samples in each group."""
        return np.bincount(self.membership, minlength=len(self.groups))

    @property
    def bounds(self) -> Ints:
        """Group j is the columns from bounds[j] up to bounds[j + 1]."""
        return np.concatenate([[0], np.cumsum(self.replicates)])

    @property
    def matrix(self) -> Floats:
        """The model matrix: one indicator for each group, then the covariates."""
        return np.hstack([np.eye(len(self.groups))[self.membership], self.covariates])

    @property
    def residual_df(self) -> int:
        return len(self.membership) - len(self.groups) - len(self.covariates.T)

    @property
    def comparisons(self) -> dict[str, int]:
        """Each group but the reference, by the name of its fold-change column."""
        others = [j for j in range(len(self.groups)) if j != self.reference]
        if len(others) == 1:
            return {"log2fc": others[0]}
        return {f"log2fc_{self.groups[j]}": j for j in others}

    def index(self, group: object) -> int:
        return index_of(group, self.groups)


def index_of(group: object, groups: Sequence[str]) -> int:
    """The position of a group that the user named."""
    if str(group) not in groups:
        raise InputError(f"There is no group {str(group)!r}. The groups are {listing(groups)}.")
    return groups.index(str(group))


def column_of(sheet: pd.DataFrame, name: str) -> pd.Series[str]:
    """A column of the sheet as text, with no cell empty."""
    if name not in sheet.columns:
        raise InputError(
            f"The sheet has no column {name!r}. It has {listing(sheet.columns, 20) or 'none'}."
        )
    column = sheet[name].astype(str)
    empty = pd.isna(sheet[name].to_numpy()) | [not str(x).strip() for x in column.to_numpy()]
    if empty.any():
        raise InputError(
            f"Column {name!r} of the sheet is empty for {listing(sheet.index[empty])}."
        )
    return column


def numbers_in(labels: Iterable[str]) -> Floats | None:
    """The labels as numbers, with a decimal point or comma, if they all are."""
    try:
        numbers = np.array([float(label.replace(",", ".")) for label in labels])
    except ValueError:
        return None
    return numbers if np.isfinite(numbers).all() else None


def sorted_labels(labels: Iterable[str]) -> list[str]:
    """The distinct labels: in numerical order if all are numbers, and otherwise as text."""
    distinct = sorted(set(labels))
    numbers = numbers_in(distinct)
    return distinct if numbers is None else [distinct[i] for i in numbers.argsort(kind="stable")]


def assign_groups(sheet: pd.DataFrame, columns: Sequence[str]) -> tuple[tuple[str, ...], Ints]:
    """The groups in sorted order, and each sample's. Several columns are crossed, joined by `_`."""
    texts = [column_of(sheet, name) for name in columns]
    levels = [sorted_labels(text) for text in texts]
    codes = np.column_stack(
        [pd.Index(x).get_indexer(pd.Index(t)) for x, t in zip(levels, texts, strict=True)]
    )
    cells, membership = np.unique(codes, axis=0, return_inverse=True)
    groups = tuple("_".join(x[i] for x, i in zip(levels, cell, strict=True)) for cell in cells)
    if len(set(groups)) < len(groups):
        raise InputError(f"Crossing {listing(columns)} gives two groups one name. Rename a label.")
    if len(groups) < 2:
        raise InputError(
            f"All samples are in one group, {groups[0]!r}, so there is nothing to compare. "
            "Choose a column with two or more groups."
        )
    return groups, membership.reshape(-1).astype(np.int64)
