"""The distinct rows of a table: equal rows are equal work."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pybayseq.arrays import Floats, Ints, row_sums
from pybayseq.kernels.pool import Pool
from pybayseq.kernels.rows import distinct_rows, take_rows


@dataclass(frozen=True, eq=False)
class Rows:
    """In a shuffled order that depends only on their contents."""

    counts: Floats
    sizes: Floats
    """What multiplies a rate to give an expected count: 1 x samples, or like `counts`."""
    repeats: Floats
    """How many features each row stands for."""
    kind: Ints
    """Each feature's row; -1 if it was left out."""

    @classmethod
    def of(cls, counts: Floats, sizes: Floats, pool: Pool, *, zeros: bool = True) -> Rows:
        first, kind = distinct_rows(counts, pool)
        if len(sizes) > 1:  # equal counts are not equal work then, but still set the order
            first = np.lexsort((row_sums(np.log(sizes) ** 2), kind))
            kind = first.argsort()
        repeats = np.bincount(kind).astype(float)
        if not zeros:
            kept = row_sums(counts)[first] > 0
            first, repeats, kind = (
                first[kept],
                repeats[kept],
                np.where(kept, kept.cumsum() - 1, -1)[kind],
            )
        sizes = take_rows(sizes, first, pool) if len(sizes) > 1 else sizes
        return cls(take_rows(counts, first, pool), sizes, repeats, kind)

    def with_sizes(self, sizes: Floats) -> Rows:
        """`sizes` are by feature, as in `of`."""
        if len(sizes) > 1:
            sizes = sizes[self.kind.argsort()[len(self.kind) - len(self) :]]
        return replace(self, sizes=sizes)

    @cached_property
    def means(self) -> Floats:
        """Each row's rate, over all samples."""
        return row_sums(self.counts) / row_sums(self.sizes)

    def __len__(self) -> int:
        return len(self.counts)

    def sizes_of(self, chosen: slice | Ints) -> Floats:
        return self.sizes[chosen] if len(self.sizes) > 1 else self.sizes
