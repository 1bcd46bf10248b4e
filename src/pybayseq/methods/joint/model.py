"""What method `joint` learns before it looks at patterns, and how that is stored."""

from dataclasses import dataclass

import numpy as np

from pybayseq.arrays import Array, Floats, Ints
from pybayseq.kernels.joint.reduce import Data
from pybayseq.kernels.pool import Pool
from pybayseq.methods.joint import dispersions
from pybayseq.methods.joint.dispersions import DispersionPrior
from pybayseq.methods.joint.outliers import drop_outliers
from pybayseq.methods.joint.structure import Structure
from pybayseq.methods.rows import Rows
from pybayseq.model.design import Design

_COVARIATE_SCALE = 3.0  # prior standard deviation of the covariates' effect on a log mean: wide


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
    adjusted: bool
    """Whether the user gave covariates."""

    @classmethod
    def learn(
        cls, rows: Rows, design: Design, structure: Structure, outliers: bool, pool: Pool
    ) -> "Model":
        data = _data(rows, design, structure.directions, structure.precisions)
        logs = dispersions.likelihoods(data, pool)
        prior = DispersionPrior.learn(
            logs, dispersions.abundance(data), rows.repeats, len(design.membership)
        )
        if outliers:
            drop_outliers(data, logs, prior, design.matrix, pool)
        return cls(data, rows.repeats, rows.kind, prior, logs, bool(design.covariate_names))

    @classmethod
    def restore(cls, rows: Rows, design: Design, state: dict[str, Array], pool: Pool) -> "Model":
        data = _data(rows, design, state["directions"], state["precisions"])
        data.dropped[rows.kind[rows.kind >= 0]] = state["dropped"][rows.kind >= 0]
        prior = DispersionPrior(state["knots"], state["dispersion_weights"], len(design.membership))
        logs = dispersions.likelihoods(data, pool)
        return cls(data, rows.repeats, rows.kind, prior, logs, bool(design.covariate_names))

    def state(self, structure: Structure) -> dict[str, Array]:
        return {
            "directions": structure.directions,
            "precisions": structure.precisions,
            "dropped": self.spread(self.data.dropped, -1),
            "knots": self.prior.knots,
            "dispersion_weights": self.prior.weights,
        }

    def nodes(self, block: slice, copies: int = 1) -> tuple[Data, Floats, Floats]:
        """These rows, with log dispersions and log weights that integrate over their posteriors."""
        data = dispersions.take(self.data, block)
        return data, *self.prior.nodes(data, self.likelihoods[block], copies)

    def spread(self, values: Array, missing: object = np.nan) -> Array:
        """From rows to features."""
        result = values.take(self.kind, axis=0)
        result[self.kind < 0] = missing
        return result

    def __len__(self) -> int:
        return len(self.repeats)


def _data(rows: Rows, design: Design, directions: Floats, precisions: Floats) -> Data:
    """The covariates' prior is Zellner's, so it does not depend on how categories are coded."""
    n, p = design.covariates.shape
    centred = design.covariates - design.covariates.mean(axis=0)
    precision = np.zeros((p + len(precisions),) * 2)
    precision[:p, :p] = centred.T @ centred * p / (n * _COVARIATE_SCALE**2)
    return Data(
        rows.counts,
        rows.sizes,
        np.full(len(rows), -1),
        design.membership,
        np.ascontiguousarray(np.hstack([design.covariates, directions])),
        precision,
        np.concatenate([np.zeros(p), precisions]),
    )
