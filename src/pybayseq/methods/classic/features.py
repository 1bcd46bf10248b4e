"""The rows that a method works on, with what it has found out about each."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from pybayseq.arrays import Array, Bools, Floats, Ints, row_sums
from pybayseq.kernels.lanes import WIDTH
from pybayseq.kernels.pool import Pool
from pybayseq.kernels.rows import distinct_rows, take_rows
from pybayseq.model.experiment import Experiment
from pybayseq.model.outcome import Columns

_CELLS = 2**15  # to a block: its matrices then stay in the processor's cache


@dataclass(frozen=True, eq=False)
class Features:
    """The distinct rows that have a count.

    They are sorted by total, so that the lanes of a vector need about the same work, and their
    order does not depend on the input's, so neither does a sum over them.
    """

    counts: Floats
    exposure: Floats
    """Expected counts for a normalised mean of 1: 1 x samples, or like `counts`."""
    repeats: Ints
    """How many features each row stands for."""
    library_sizes: Floats
    zeros: int
    """The number of features that have no count."""
    pool: Pool
    known: Columns = field(default_factory=dict)
    """Arrays with an entry for each row, which follow the rows into blocks."""

    def __len__(self) -> int:
        return len(self.counts)

    def __getitem__(self, name: str) -> Array:
        return self.known[name]

    @cached_property
    def normalized(self) -> Floats:
        return self.counts / self.exposure

    @property
    def means(self) -> Floats:
        """Each row's mean normalised count."""
        return row_sums(self.normalized) / len(self.library_sizes)

    def knowing(self, **columns: Array | float) -> Features:
        """These rows with more known about them. A number holds for every row."""
        full = {
            name: np.full(len(self), value) if np.ndim(value) == 0 else np.asarray(value)
            for name, value in columns.items()
        }
        return replace(self, known=self.known | full)

    def take(self, rows: slice | Ints | Bools) -> Features:
        return replace(
            self,
            counts=self.counts[rows],
            exposure=self.exposure[rows] if len(self.exposure) > 1 else self.exposure,
            repeats=self.repeats[rows],
            known={name: values[rows] for name, values in self.known.items()},
        )

    def of_samples(self, samples: Bools) -> Features:
        if samples.all():
            return self
        return replace(
            self,
            counts=self.counts.compress(samples, axis=1),
            exposure=self.exposure.compress(samples, axis=1),
            library_sizes=self.library_sizes[samples],
        )

    def without_counts(self) -> Features:
        """Only what is known of the rows. Work on that goes in longer blocks."""
        return self.of_samples(np.zeros(len(self.library_sizes), dtype=bool))

    def map(self, step: str, work: Callable[[Features], Columns]) -> Columns:
        """The columns that `work` finds, a block of rows at a time."""
        parts = self._on_blocks(step, work)
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def total(self, step: str, work: Callable[[Features], Floats]) -> Floats:
        """The sum over all features of each column of the matrix that `work` finds for a block."""
        parts = self._on_blocks(step, lambda x: np.einsum("i,ij->j", x.repeats * 1.0, work(x)))
        return np.asarray(np.sum(parts, axis=0))

    def _on_blocks[Result](self, step: str, work: Callable[[Features], Result]) -> list[Result]:
        block = WIDTH * max(8, _CELLS // WIDTH // max(self.counts.shape[1], 2))
        return self.pool.map(step, lambda rows: work(self.take(rows)), len(self), block)

    def each(self, values: Array) -> Array:
        """A value for each row, as one for each feature that it stands for."""
        return np.repeat(values, self.repeats)

    def once(self, values: Array) -> Array:
        """The inverse of `each`."""
        return np.asarray(values[self.repeats.cumsum() - 1])


@dataclass(frozen=True, eq=False)
class Placement:
    """Where the rows of `Features` stand in the input."""

    first: Ints
    """For each row, a feature that it stands for."""
    row: Ints
    """For each feature, its row; one past the last for a feature without a count."""

    def spread(self, columns: Columns) -> Columns:
        """Columns for the input's features, with no result for those without a count."""
        spread = {}
        for name, values in columns.items():
            blank = {"f": np.nan, "O": ""}.get(values.dtype.kind, 0)
            blank = "all_zero" if name == "status" else blank
            last = np.full((1, *values.shape[1:]), blank, values.dtype)
            spread[name] = np.concatenate([values, last]).take(self.row, axis=0)
        return spread

    def collect(self, columns: Columns) -> Columns:
        """The inverse of `spread`."""
        return {name: values.take(self.first, axis=0) for name, values in columns.items()}


def features_of(
    experiment: Experiment, pool: Pool, *, by_id: bool = False
) -> tuple[Features, Placement]:
    """With `by_id`, rows are equal only if their ids are too, and each knows its `id_rank`."""
    values, exposure = experiment.counts.values, experiment.exposure
    keys = [values, exposure] if len(exposure) > 1 else [values]
    if by_id:
        ranks = experiment.counts.features.index.astype(str).factorize(sort=True)[0]
        keys.append(ranks[:, None].astype(float))
    first, kind = distinct_rows(np.hstack(keys) if len(keys) > 1 else values, pool)
    totals = row_sums(values)[first]
    # Sixteen bits of the logarithm are close enough, and sort in linear time.
    order = np.argsort((np.log1p(totals) * 1000).astype(np.uint16), kind="stable")
    order = order[totals[order] > 0]
    position = np.full(len(first), len(order))
    position[order] = np.arange(len(order))
    repeats, first = np.bincount(kind)[order], first[order]
    features = Features(
        take_rows(values, first, pool),
        take_rows(exposure, first, pool) if len(exposure) > 1 else exposure,
        repeats,
        experiment.library_sizes,
        len(values) - int(repeats.sum()),
        pool,
        {"id_rank": ranks[first]} if by_id else {},
    )
    return features, Placement(first, position[kind])
