"""What method `joint` learns before it looks at patterns, and how that is stored."""

from dataclasses import dataclass

import numpy as np

from pybayseq.arrays import Array, Floats, Ints, row_sums
from pybayseq.kernels.joint.dispersion import size_terms_at
from pybayseq.kernels.joint.grids import LOG_DISPERSIONS, SCALES, lagrange
from pybayseq.kernels.lanes import WIDTH
from pybayseq.kernels.pool import Pool
from pybayseq.methods.joint import dispersions
from pybayseq.methods.joint.data import Data
from pybayseq.methods.joint.dispersions import DispersionPrior
from pybayseq.methods.joint.outliers import drop, drop_outliers
from pybayseq.methods.joint.structure import Structure
from pybayseq.methods.rows import Rows
from pybayseq.model.design import Design

_SIMPLER = 3.0  # a pattern with one set less is preferred to one so many times as likely

type Fittable = tuple[Data, Floats, Floats]
"""Rows, their log dispersions, and log prior weights to add to `Latent.values` at those."""


@dataclass(frozen=True, eq=False)
class Model:
    """The distinct rows that have a count, ready for the kernels."""

    data: Data
    repeats: Floats
    kind: Ints
    """Each feature's row; -1 for a feature of zeros."""
    prior: DispersionPrior
    likelihoods: Floats
    """Of each row's dispersion."""

    @classmethod
    def learn(
        cls, rows: Rows, design: Design, structure: Structure, outliers: bool, pool: Pool
    ) -> Model:
        data = Data.of(rows, design, structure)
        logs = dispersions.likelihoods(data, pool)
        prior = DispersionPrior.learn(
            logs, data.abundance, rows.repeats, len(design.membership), design.residual_df
        )
        if outliers:
            drop_outliers(data, logs, prior, design.matrix, pool)
        return cls(data, rows.repeats, rows.kind, prior, logs)

    @classmethod
    def restore(cls, rows: Rows, design: Design, state: dict[str, Array], pool: Pool) -> Model:
        shared = state["directions"], state["precisions"], state["drift"]
        data = Data.of(rows, design, Structure(np.zeros(len(design.membership)), *shared))
        logs = dispersions.likelihoods(data, pool)
        dropped = np.empty(len(rows), np.int64)
        dropped[rows.kind[rows.kind >= 0]] = state["dropped"][rows.kind >= 0]
        drop(data, logs, np.flatnonzero(dropped >= 0), dropped[dropped >= 0])
        prior = DispersionPrior(state["knots"], state["dispersion_weights"], len(design.membership))
        return cls(data, rows.repeats, rows.kind, prior, logs)

    def state(self, structure: Structure) -> dict[str, Array]:
        return {
            "directions": structure.directions,
            "precisions": structure.precisions,
            "drift": structure.drift,
            "dropped": self.spread(self.data.cells.dropped, -1),
            "knots": self.prior.knots,
            "dispersion_weights": self.prior.weights,
        }

    def nodes(self, block: slice | Ints, copies: int = 1) -> tuple[Data, Floats, Floats]:
        """These rows, with log dispersions and log weights that integrate over their posteriors."""
        data = self.data[block]
        return data, *self.prior.nodes(data, self.likelihoods[block], copies)

    def tilted_nodes(
        self, block: slice | Ints, copies: int, tilts: Floats
    ) -> tuple[Data, Floats, Floats]:
        """As `nodes`, but placed for an integrand whose log is `tilts` at `LOG_DISPERSIONS`."""
        data = self.data[block]
        nodes, weights = self.prior.nodes(data, self.likelihoods[block] + tilts, copies)
        weights -= _at_nodes(tilts, nodes)
        return data, nodes, weights - np.logaddexp.reduce(weights, axis=1, keepdims=True)

    def tilts_for_patterns(self, rows: Ints, patterns: Ints, masses: Floats) -> Floats:
        """Tilts that also serve each row's likely patterns, from rows x patterns x scales of mass.

        `patterns` is one list, or one for each row. Those with fewer sets take larger dispersions,
        so a fit of one that is both likely and simple serves the rest as well.
        """
        every, worth = np.arange(len(rows)), masses.sum(axis=2) * _SIMPLER ** -patterns.max(axis=-1)
        best = every, worth.argmax(axis=1)
        chosen = np.broadcast_to(patterns, (*worth.shape, patterns.shape[-1]))[best]
        scales = SCALES[masses[best].argmax(axis=1), None].repeat(WIDTH, axis=1)
        nodes, logs = dispersions.on_grid(data := self.data[rows])
        logs += data.patterned(nodes, chosen, scales).values
        return self._widened(rows, 0, logs, 1)

    def tilts_for_alike(
        self, block: slice | Ints, tilts: Floats | float = 0, odds: Floats | float = 1
    ) -> Floats:
        """`tilts` that also serve no difference, at these rough odds, however far up the tail."""
        return self._widened(block, tilts, dispersions.likelihoods_alike(self.data[block]), odds)

    def _widened(
        self, block: slice | Ints, tilts: Floats | float, logs: Floats, odds: Floats | float
    ) -> Floats:
        """Tilts to a mixture of the posterior under `logs`, at these odds, and under `tilts`."""
        own, levels = self.likelihoods[block] + tilts, self.data[block].abundance
        gap = self.prior.evidence(own, levels) - self.prior.evidence(logs, levels)
        return np.asarray(tilts + np.logaddexp(0, logs - own + (gap + np.log(odds))[:, None]))

    def refit_nodes(self, rows: Ints, tilts: Floats | float, copies: int = 1) -> Fittable:
        """Placed as by `tilted_nodes`, with weights free of interpolation's error."""
        data, logs = self.data[rows], self.likelihoods[rows] + tilts
        nodes, weights = self.prior.nodes(data, logs, copies)
        weights += size_terms_at(data.cells.counts, data.cells.dropped, nodes)
        return data, nodes, weights - _at_nodes(logs, nodes)

    def wide_nodes(
        self, rows: Ints, tilts: Floats | float = 0, odds: Floats | float = 1, copies: int = 1
    ) -> Fittable:
        """`refit_nodes` under `tilts_for_alike`."""
        return self.refit_nodes(rows, self.tilts_for_alike(rows, tilts, odds), copies)

    def restrained(self, alike: float, block: slice = slice(None)) -> Floats:
        """Each row's prior weight of no difference, beside 1 - `alike` for a difference.

        A few reads can hold almost no evidence, so where most features differ such rows would be
        called on the prior alone. They get up to 16 / (total count)^2 more; from 20 reads, or where
        under half the features differ, that is next to nothing.
        """
        reads = np.maximum(row_sums(self.data.cells.counts[block]), 1)
        return np.asarray(alike + max(1 - 2 * alike, 0) * 16 / reads**2)

    def spread(self, values: Array, missing: object = np.nan) -> Array:
        """From rows to features."""
        result = values.take(self.kind, axis=0)
        result[self.kind < 0] = missing
        return result

    def __len__(self) -> int:
        return len(self.repeats)


def _at_nodes(logs: Floats, nodes: Floats) -> Floats:
    """Interpolate each row's values at `LOG_DISPERSIONS`."""
    places, peaks = np.interp(nodes, LOG_DISPERSIONS, np.arange(WIDTH)), logs.max(axis=1)[:, None]
    weights = lagrange(places.ravel()).reshape(WIDTH, *nodes.shape)
    return np.asarray(np.einsum("ri,irl->rl", logs - peaks, weights) + peaks)
