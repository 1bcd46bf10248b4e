"""A model of groups and covariates, and what the kernels compute from it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pybayseq.arrays import Array, Floats, Ints, row_sums
from pybayseq.kernels.classic import glm, likelihood
from pybayseq.methods.classic.features import Features


@dataclass(frozen=True, eq=False)
class Fitted:
    coefficients: Floats
    """Rows x (groups + covariates), in natural logs."""
    means: Floats
    dispersion: Floats

    def weights(self, floor: float = 0.0) -> Floats:
        """Each cell's information on its log mean, under the negative binomial."""
        means = np.maximum(self.means, floor) if floor else self.means
        return means / (1 + self.dispersion[:, None] * means)


@dataclass(frozen=True, eq=False)
class Model:
    """log mean = log exposure + a coefficient for the sample's group + covariates . slopes."""

    groups: Ints
    """Each sample's group, numbered from 0."""
    covariates: Floats

    @classmethod
    def of_groups(cls, labels: Array) -> Model:
        return cls(np.unique(labels, return_inverse=True)[1], np.empty((len(labels), 0)))

    @classmethod
    def of_one_group(cls, samples: int) -> Model:
        return cls.of_groups(np.zeros(samples))

    @cached_property
    def replicates(self) -> Ints:
        return np.bincount(self.groups)

    @cached_property
    def matrix(self) -> Floats:
        return np.hstack([np.eye(len(self.replicates))[self.groups], self.covariates])

    @cached_property
    def cells(self) -> Ints:
        """A number for each sample, shared by those that agree in group and covariates."""
        return np.unique(self.matrix, axis=0, return_inverse=True)[1].reshape(-1)

    @property
    def residual_df(self) -> int:
        return len(self.groups) - len(self.matrix.T)

    def merged(self, sets: Ints) -> Model:
        """The model in which groups with the same entry in `sets` are one."""
        return replace(self, groups=np.unique(sets, return_inverse=True)[1][self.groups])

    def group_sums(self, values: Floats) -> Floats:
        """Rows x groups."""
        members = (self.groups == j for j in range(len(self.replicates)))
        return np.column_stack([row_sums(values.compress(x, axis=1)) for x in members])

    def fit(
        self,
        features: Features,
        dispersion: Floats | float,
        *,
        logistic: bool = False,
        floor: float = 0.0,
        moments: bool = False,
    ) -> Fitted:
        """See `kernels.classic.glm.fit_glm`. With `moments`, `dispersion` is only the start."""
        phi = np.full(len(features), dispersion, dtype=float)
        coefficients = np.empty((len(features), self.matrix.shape[1]))
        means = np.empty(features.counts.shape)
        glm.fit_glm(
            features.counts,
            features.exposure,
            self.groups,
            self.covariates,
            logistic,
            floor,
            float(self.residual_df if moments else 0),
            phi.reshape(-1, 1),
            coefficients,
            means,
        )
        return Fitted(coefficients, means, phi)

    def variances(self, weights: Floats, contrasts: Floats) -> Floats:
        """Rows x contrasts: the variance of each combination of the coefficients."""
        out = np.empty((len(weights), len(contrasts)))
        glm.variances(weights, self.groups, self.covariates, contrasts, out)
        return out

    def leverages(self, weights: Floats) -> Floats:
        """The diagonal of each row's hat matrix."""
        return weights * self.variances(weights, self.matrix)

    def likelihood(
        self, counts: Floats, means: Floats, dispersions: Floats, *, adjusted: bool = True
    ) -> Floats:
        """The log likelihood of rows x m dispersions, by default with Cox and Reid's adjustment."""
        out, k = np.empty(dispersions.shape), len(self.replicates) if adjusted else 0
        likelihood.profile_likelihood(
            counts, means, self.groups, self.covariates, k, dispersions, out
        )
        return out


def unit_deviances(counts: Floats, means: Floats, dispersion: Floats) -> Floats:
    """Each cell's deviance, for dispersions that are rows x 1 or 1 x samples."""
    out = np.empty(counts.shape)
    glm.unit_deviances(counts, means, dispersion, out)
    return out


def deviance(features: Features, fitted: Fitted) -> Floats:
    """Each row's negative binomial deviance."""
    return row_sums(unit_deviances(features.counts, fitted.means, fitted.dispersion.reshape(-1, 1)))


def with_prior_count(features: Features, count: float = 0.125) -> Features:
    """`count` more reads in a library of average size, and in proportion in the others.

    The default is edgeR's for fold changes. Exposures grow by twice as much, so that a count that
    was below its number of trials stays so.
    """
    shares = features.exposure / features.exposure.mean(axis=1, keepdims=True)
    return replace(
        features,
        counts=features.counts + count * shares,
        exposure=features.exposure + 2 * count * shares,
    )
