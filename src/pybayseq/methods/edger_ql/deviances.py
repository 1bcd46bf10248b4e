"""Make the deviance of a small count behave like a chi-square, by matching two moments."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from pybayseq.arrays import Floats
from pybayseq.kernels.classic.deviances import weigh_deviances
from pybayseq.methods.classic.glm import Fitted, Model, unit_deviances

_LOG_MEANS = np.linspace(-28, 20, 481)
_SUMMED = 64  # counts below it are summed one by one, and the rest integrated


@dataclass(frozen=True, eq=False)
class DevianceMoments:
    """With E and V the mean and variance of a unit deviance d, d * 2 E / V has the first two
    moments of a chi-square on 2 E^2 / V degrees of freedom. Both are tabulated along the mean.
    """

    dispersion: float
    table: Floats
    """For each of `_LOG_MEANS`, the weight 2 E / V and the degrees of freedom."""

    @classmethod
    def at(cls, dispersion: float) -> DevianceMoments:
        means = np.exp(_LOG_MEANS)[:, None]
        counts, widths = _nodes(means, dispersion)
        phi = np.array([[max(dispersion, 1e-12)]], dtype=float)
        units = unit_deviances(counts, np.repeat(means, counts.shape[1], axis=1), phi)
        mass = widths * np.exp(_log_peak(counts, phi[0, 0]) - units / 2)
        mass /= mass.sum(axis=1, keepdims=True)
        mean = (mass * units).sum(axis=1)
        variance = (mass * units**2).sum(axis=1) - mean**2
        return cls(dispersion, np.column_stack([2 * mean / variance, 2 * mean**2 / variance]))

    def adjust(self, counts: Floats, fitted: Fitted, model: Model, scale: float) -> Floats:
        """2 x rows: deviances and their df, if a count is `scale` times a negative binomial one."""
        phi = self.dispersion / scale
        units = unit_deviances(counts, fitted.means, np.array([[phi]]))
        leverages = model.leverages(fitted.means / (1 + phi * fitted.means))
        places = np.log(fitted.means + 1e-300)
        places -= np.log(scale) + _LOG_MEANS[0]
        places /= _LOG_MEANS[1] - _LOG_MEANS[0]
        out = np.empty((2, len(counts)))
        weigh_deviances(units, leverages, places, self.table, out)
        return out


def _nodes(means: Floats, dispersion: float) -> tuple[Floats, Floats]:
    """Counts, and how many each stands for: the small ones, then Gauss's rule in the log count."""
    variation = np.sqrt(1 / means + dispersion)
    low = np.maximum(means * np.exp(-8 * variation - 12 * variation**2), _SUMMED - 0.5)
    high = np.maximum(means * (1 + 8 * variation + 25 * variation**2), 2 * _SUMMED)
    nodes, weights = np.polynomial.legendre.leggauss(48)
    half = np.log(high / low) / 2
    large = low * np.exp(half * (nodes + 1))
    small = np.ones((len(means), _SUMMED))
    counts = np.hstack([small * np.arange(_SUMMED), large])
    return counts, np.hstack([small, large * half * weights])


def _log_peak(counts: Floats, dispersion: float) -> Floats:
    """log P(count) at a mean equal to the count, by Stirling's series where that is as good."""
    size, y = 1 / dispersion, counts[0, :_SUMMED]
    rising = np.concatenate([[0], np.log1p(y[:-1] * dispersion).cumsum()])
    small = rising - special.gammaln(y + 1) + special.xlogy(y, y) - (y + size) * np.log1p(y / size)
    y = counts[:, _SUMMED:]
    error = 1 / (12 * size)
    if size < 100:
        error = special.gammaln(size) - (size - 0.5) * np.log(size) + size - np.log(2 * np.pi) / 2
    large = (1 / (y + size) - 1 / y) / 12 - error - np.log(2 * np.pi * y * (1 + y / size)) / 2
    return np.hstack([np.broadcast_to(small, (len(counts), _SUMMED)), large])
