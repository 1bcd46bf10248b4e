"""How much of a difference between groups is library size, or chance alignment of replicates.

A direction of shared variation has some part between the groups, which residuals cannot show. But
features that load on the direction show it, so it is found by regressing their differences on their
loadings. Real effects correlate with loadings too, and nothing in one data set tells the two apart;
so a slope is believed only as far as chance could give it. The constants here are a compromise
between those two errors, and docs/joint.md has what they cost on each side.
"""

from dataclasses import dataclass

import numpy as np

from pybayseq.arrays import Floats
from pybayseq.kernels.joint.sketch import weigh_rows

_MIMICRY = 0.015  # the squared correlation expected between real effects and a direction
_LARGEST = 4.0  # standard deviations of chance alignment
_BEYOND_CHANCE = 5.0  # a bulk of differences this many times the replicates' variance is real
_CLEAR_MODE = 0.5  # with fewer rows unchanged than this, the first library sizes are mostly kept


@dataclass(frozen=True)
class Alignment:
    shift: float
    """The difference in rows that look unchanged."""
    slopes: Floats
    """The difference that a unit of each direction makes."""
    unexplained: float
    """Variance that shared variation may still add to the difference, in units of the noise."""
    explained: float
    """The share of the typical squared difference that the slopes account for."""


def align(
    differences: Floats,
    norm: float,
    loadings: Floats,
    variances: Floats,
    excess: Floats,
    df: int,
    inflation: float,
) -> Alignment:
    """`differences` is a contrast of length `norm`, and `loadings` is directions x rows.

    `variances` is each row's noise and `excess` each direction's variance over it, less 1. Between
    exchangeable samples, a direction's part along the contrast has variance 1 / df. The bulk of
    real effects, which is the scatter left after the regression, adds to that of the fitted slope.
    `inflation` is the factor by which covariates raise the contrast's variance.
    """
    noise, reliability = variances * norm**2, excess / (1 + excess)
    predictors = np.vstack([np.ones(len(noise)), loadings * (norm * reliability[:, None])])
    fitted, unchanged = _regress(differences, predictors, noise)
    shift, slopes, unexplained, explained = fitted[0], fitted[1:], 0.0, 0.0
    if len(excess):
        scatter = _scatter(differences - fitted @ predictors, noise)
        bulk, limit = max(scatter - 1, 0), _LARGEST / np.sqrt(df)
        trust = 1 / (1 + df * _MIMICRY * bulk / (1 + excess) / reliability**1.5)
        slopes = np.clip(slopes * trust, -limit, limit)
        rest, doubt = differences - slopes @ predictors[1:], (1 - trust) / df
        (shift,), unchanged = _regress(rest, predictors[:1], noise + doubt @ loadings**2 * norm**2)
        explained = 1 - _scatter(rest - shift, noise) / _scatter(differences - shift, noise)

        # A direction wholly between the groups leaves no trace in the residuals. Allow for one of
        # up to the average size, unless the bulk is more than chance could make. A contrast that is
        # partly confounded rests on a few samples, whose quirks do not average out: allow more.
        average = excess.sum() / df
        chance = 1 / (1 + (scatter / (1 + average) / _BEYOND_CHANCE) ** 4)
        unexplained = max(float(excess @ doubt), chance * min(bulk, average * inflation))
    shift *= min(1, unchanged / _CLEAR_MODE) ** 4
    return Alignment(float(shift), slopes * norm, float(unexplained), max(explained, 0))


def _scatter(residuals: Floats, variances: Floats) -> float:
    """The median squared z-score over that of a standard Normal."""
    return float(np.sort(residuals**2 / variances)[len(residuals) // 2] / 0.4549 + 1e-12)


def _regress(y: Floats, x: Floats, variances: Floats) -> tuple[Floats, float]:
    """The coefficients and the share of unchanged rows, by 25 steps of EM from the median."""
    coefficients = np.append(np.sort(y)[len(y) // 2], np.zeros(len(x) - 1))
    shares, weights, pulls = (
        np.array([0.8, 0.05, 0.05, 0.05, 0.05]),
        np.empty(len(y)),
        np.empty(len(y)),
    )
    ridge, extra = 1e-9 * np.eye(len(x)), np.array([np.sqrt(len(y)), 1, 1, 1, 1])
    for _ in range(25):
        weigh_rows(y - coefficients @ x, variances, shares, weights, pulls)
        shares += extra
        coefficients += np.linalg.solve((x * weights) @ x.T + ridge, x @ pulls)
    return coefficients, shares[0] / shares.sum()
