"""Rows of counts with the model of their means, and their reduction to curves."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pybayseq.arrays import Array, Bools, Floats, Ints, row_sums
from pybayseq.kernels.joint.curves import SLOTS
from pybayseq.kernels.joint.fitting import Cells
from pybayseq.kernels.joint.latent import Latent, latent_likelihoods
from pybayseq.kernels.joint.newton import Covariates
from pybayseq.kernels.joint.reduce import Reduced, reduce_rows
from pybayseq.kernels.joint.sampling import points_for
from pybayseq.kernels.lanes import WIDTH
from pybayseq.methods.joint.structure import Structure
from pybayseq.methods.rows import Rows
from pybayseq.model.design import Design

_COVARIATE_SCALE = 3.0  # prior standard deviation of the covariates' effect on a log mean: wide
# Up to this precision, without and with those, singles err by under 0.01 in a log likelihood.
_SHARPEST = 3e4, 4e3
_NO_COMPARISONS, _NO_TILTS = np.empty((0, 0), np.int64), np.empty((0, WIDTH))
_NONE, _NO_POINTS = np.empty((0, 0, WIDTH)), np.empty((0, 0, WIDTH), np.float32)


@dataclass(frozen=True, eq=False)
class Data:
    cells: Cells
    covariates: Covariates
    drift: Floats
    """As in `Structure`. With a rate for each group, it only widens their differences."""
    drifting: Covariates
    """For groups that share a rate: the covariates, and then the drift as further ones."""
    membership: Ints
    given: int
    """How many of the covariates are the user's."""
    estimators: Floats
    """Covariates x samples: their least-squares coefficients, given a rate for each group."""

    @classmethod
    def of(cls, rows: Rows, design: Design, structure: Structure) -> Data:
        drift, directions, precisions = structure.drift, structure.directions, structure.precisions
        steps = np.array([[-0.5], [0.5]]) * np.sqrt(drift.sum())  # two groups need only one
        steps = (steps if len(drift) == 2 else np.diag(np.sqrt(drift)))[design.membership]
        steps = steps[:, steps.any(axis=0)]
        drifting = _covariates(
            design, np.hstack([directions, steps]), np.append(precisions, [1.0] * steps.shape[1])
        )
        starts = np.zeros((len(rows), len(drifting.values)))
        x = np.hstack([design.covariates, directions])
        estimators = np.linalg.pinv(np.hstack([x, design.matrix[:, : len(drift)]]))[: x.shape[1]]
        return cls(
            Cells(rows.counts, rows.sizes, np.full(len(rows), -1), starts),
            _covariates(design, directions, precisions),
            drift,
            drifting,
            design.membership,
            design.covariates.shape[1],
            estimators,
        )

    def __len__(self) -> int:
        return len(self.cells.counts)

    def __getitem__(self, rows: slice | Ints | Bools) -> Data:
        counts, sizes, dropped, starts = self.cells
        return self.with_cells(
            counts=counts[rows],
            sizes=sizes[rows] if len(sizes) > 1 else sizes,
            dropped=dropped[rows],
            starts=starts[rows],
        )

    def with_cells(self, **arrays: Floats | Ints) -> Data:
        return replace(self, cells=self.cells._replace(**arrays))  # type: ignore[arg-type]

    def moved(self, differences: Floats) -> Data:
        """With each row's second group raised by so much, in logs."""
        return self.with_cells(
            sizes=self.cells.sizes * np.exp(np.outer(differences, self.membership))
        )

    def guess_starts(self) -> None:
        """From the logs of the counts."""
        if p := len(self.estimators):
            logs = np.log((self.cells.counts + 0.5) / self.cells.sizes)
            self.cells.starts[:, :p] = logs @ self.estimators.T

    @property
    def abundance(self) -> Floats:
        """The log of each row's mean normalised count."""
        return np.log(row_sums(self.cells.counts) / row_sums(self.cells.sizes))

    @cached_property
    def balanced(self) -> bool:
        """Whether each of the user's covariates, such as a batch, has one mean in all groups."""
        shares = np.eye(len(self.drift))[self.membership] / np.bincount(self.membership)
        means = self.covariates.values[: self.given, : len(shares)] @ shares
        return bool(np.allclose(means, means[:, :1], rtol=0, atol=1e-9))

    @property
    def cost(self) -> float:
        """Roughly the nanoseconds that one fit of one row takes."""
        p, n = self.covariates.values.shape
        return float(300 + n * (15 + 12 * p) + p**3)

    def sharpness(self, nodes: Floats) -> Floats:
        """The most precision that each row's log rate has at these nodes, over `_SHARPEST`."""
        most = len(self.membership) * np.exp(-nodes.min(axis=1))
        return np.asarray(np.minimum(row_sums(self.cells.counts), most) / _SHARPEST[self.given > 0])

    def reduce(
        self,
        nodes: Floats,
        *,
        sets: Ints | None = None,
        comparisons: Ints = _NO_COMPARISONS,
        tilts: Floats = _NO_TILTS,
        ties: bool = False,
        rough: bool = False,
    ) -> Reduced:
        """`reduce_rows`, by default with a set for each group.

        `comparisons` are between groups, so they do not go with `sets`. The last Newton step gains
        less than the tolerance, and the peak's width is from before it. `rough` is enough to weigh
        dispersions, but not for the user's covariates, whose wide prior also needs doubles.
        """
        covariates = self.covariates if sets is None else self.drifting
        if not self.given:
            covariates = covariates._replace(values=covariates.values.astype(np.float32))
        sets = self.membership if sets is None else sets
        count, tolerance = sets.max() + 1, 0.3 if rough and not self.given else 0.005
        out = Reduced(
            np.empty((len(self), count, SLOTS, WIDTH), np.float32),
            np.empty((len(self), *comparisons.shape, WIDTH)),
            np.empty((len(self) * ties, count, len(covariates.values) + 1, WIDTH), np.float32),
            np.empty((len(self), WIDTH)),
            np.zeros_like(self.cells.starts),
        )
        reduce_rows(
            self.cells,
            covariates,
            sets,
            comparisons,
            self.drift,
            nodes,
            tilts,
            tolerance,
            out,
        )
        return out

    def alike(self, nodes: Floats) -> Floats:
        """`Reduced.values` with all groups in one set."""
        sets = np.zeros_like(self.membership)
        return self.reduce(nodes, sets=sets, tilts=nodes).values

    def shifted(self, nodes: Floats, offsets: Floats = _NONE, samples: int = 0) -> Latent:
        """As `alike` but more exact, with rows x samples x 16 added to the log sizes.

        With `samples`, what Laplace's method misses is found from so many in each lane.
        """
        none = np.empty((0, 0), np.int64), nodes[:0]
        return self._fit(*none, nodes, offsets, _NONE, self._points(samples, 0))

    def patterned(self, nodes: Floats, patterns: Ints, scales: Floats, samples: int = 0) -> Latent:
        """As `shifted`, with a pattern in each row and a scale in each lane."""
        return self._latent(
            nodes, patterns, scales, _NONE, self._points(samples, patterns.shape[1])
        )

    def apart(self, nodes: Floats, places: Ints, scales: Floats) -> tuple[Floats, Floats]:
        """Laplace's log likelihoods with group j alone in set `places[j]`, and the posteriors."""
        out = np.zeros((len(self), (len(places) + 1) * len(places), WIDTH))
        return self._latent(
            nodes, np.tile(places, (len(self), 1)), scales, out, _NO_POINTS
        ).values, out

    def _points(self, samples: int, sets: int) -> Array:
        return points_for(samples, 1 + len(self.drifting.values) + sets) if samples else _NO_POINTS

    def _latent(
        self, nodes: Floats, patterns: Ints, scales: Floats, posteriors: Floats, points: Array
    ) -> Latent:
        """Each set's effect starts from its log rate, less the mean over the sets."""
        counts, sizes, _, starts = self.cells
        sets, shape = patterns.take(self.membership, axis=1), patterns.shape
        known = starts[:, : self.given] @ self.covariates.values[: self.given, : sets.shape[1]]
        bins = (sets + np.arange(0, patterns.size, shape[1])[:, None]).ravel()
        reads, depths = (
            np.bincount(bins, x.ravel(), patterns.size).reshape(shape)
            for x in (counts, sizes * np.exp(known))
        )
        logs = np.log(np.divide(reads + 0.5, depths, out=np.ones(shape), where=depths > 0))
        logs -= (row_sums(logs) / (patterns.max(axis=1) + 1))[:, None]
        started = self.with_cells(starts=np.hstack([starts, logs]))
        return started._fit(sets, scales, nodes, _NONE, posteriors, points)

    def _fit(
        self,
        sets: Ints,
        scales: Floats,
        nodes: Floats,
        offsets: Floats,
        posteriors: Floats,
        points: Array,
    ) -> Latent:
        """`latent_likelihoods`, in singles where their rounding cannot swamp a wide prior."""
        out = Latent(*np.empty((3, *nodes.shape)))
        given = sets, scales, nodes, offsets, posteriors, points
        sharp = self.sharpness(nodes) > 1
        for rows, kind in (np.flatnonzero(~sharp), np.float32), (np.flatnonzero(sharp), float):
            if len(rows):
                covariates = self.drifting._replace(values=self.drifting.values.astype(kind))
                latent_likelihoods(self.cells, covariates, *given, rows, out)
        return out


def _covariates(design: Design, directions: Floats, precisions: Floats) -> Covariates:
    """The user's come first, with Zellner's prior, which does not depend on their coding."""
    n, given = design.covariates.shape
    p = given + len(precisions)
    centred = design.covariates - design.covariates.mean(axis=0)
    values, precision = np.zeros((p, n + -n % WIDTH)), np.zeros((p, p))
    values[:, :n] = np.hstack([design.covariates, directions]).T
    precision[:given, :given] = centred.T @ centred * given / (n * _COVARIATE_SCALE**2)
    return Covariates(values, precision, np.concatenate([np.zeros(given), precisions]))
