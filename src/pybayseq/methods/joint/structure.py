"""Refine the library sizes, and find the variation that many features share.

Both come from a Gaussian sketch of the well-counted rows, in logs. Replicates vary along a few
directions common to many features (principal components of the residuals). Each direction also
has some part between the groups, which the residuals cannot show; but features that load on the
direction show it, so it is found by regressing the group differences on the loadings.
"""

from dataclasses import dataclass

import numpy as np

from pybayseq.arrays import Floats
from pybayseq.methods.rows import Rows
from pybayseq.model.design import Design

_LEAST_MEAN = 10.0  # below it the log of a count is far from Gaussian
_FEWEST_ROWS, _MOST_ROWS = 200, 4000
_MOST_DIRECTIONS, _MOST_GROUPS = 6, 12
_PRIOR_DF = 4  # of the trend, in a row's moderated variance
TUNE = dict(cap=2.5, kappa=0.1, far=6.0, bb=1.0, a=1.0, e0=0.0, pw=3.0, ap=0.0, lam=1.0, K=6)

# The sketch's prior on a difference: none, or a small or large one either way (natural logs).
_EFFECT_MEANS = np.array([0, -0.4, 0.4, -1, 1])[:, None]
_EFFECT_SPREADS = np.array([0, 0.25, 0.25, 1, 1])[:, None]


@dataclass(frozen=True, eq=False)
class Structure:
    size_shifts: Floats
    """Add these to the log library sizes."""
    directions: Floats
    """Samples x covariates, each with a Normal coefficient for every feature."""
    precisions: Floats
    """Of those coefficients, in units of 1 / dispersion."""
    shared: int = 0
    """How many of the covariates are directions of shared variation."""
    within: float = 0.0
    """Their share of the variance between replicates."""
    between: float = 0.0
    """The share of the typical squared difference between groups that was put down to them."""


def find_structure(rows: Rows, design: Design, *, sizes: bool, shared: bool) -> Structure:
    n, k = len(design.membership), len(design.groups)
    means = rows.counts.sum(axis=1) / rows.sizes.sum(axis=1) * np.quantile(rows.sizes[:1000], 0.25)
    chosen = np.flatnonzero(means >= _LEAST_MEAN)[:_MOST_ROWS]
    if len(chosen) < _FEWEST_ROWS or not (sizes or shared):
        return Structure(np.zeros(n), np.empty((n, 0)), np.empty(0))
    logs = np.log((rows.counts[chosen] + 0.5) / rows.sizes_of(chosen))
    moderate = _Moderator(np.log(means[chosen]), design.residual_df)

    basis = np.linalg.qr(design.matrix, mode="complete")[0][:, -design.residual_df :]
    residuals = logs @ basis
    offset = np.average(residuals, axis=0, weights=1 / moderate(residuals))
    residuals -= offset
    axes, excess = _components(
        residuals / np.sqrt(moderate(residuals))[:, None],
        TUNE["K"] * (shared and k <= _MOST_GROUPS),
    )
    loadings = residuals @ axes
    variances = moderate(residuals + (loadings * ((1 + excess) ** -0.5 - 1)) @ axes.T)

    # Each group against the mean of the others. For two groups, those are one contrast.
    estimators = np.linalg.pinv(design.matrix)[:k]
    contrasts = (estimators - estimators.mean(axis=0)) * k / (k - 1)
    fits = [
        _align(logs @ c, float(np.linalg.norm(c)), loadings, variances, excess, design.residual_df)
        for c in contrasts[int(k == 2) :]
    ]
    found = np.array([[fit.shift, *fit.alignment] for fit in fits]) * (k - 1) / k
    found = (np.vstack([-found, found]) if k == 2 else found - found.mean(axis=0))[
        design.membership
    ]
    shifts = basis @ offset + found[:, 0] if sizes else np.zeros(n)
    if not len(excess):
        return Structure(shifts - shifts.mean(), np.empty((n, 0)), np.empty(0))

    # The count model scales these effects by the dispersion, which leaves out the counting noise.
    biological = np.clip(1 - np.median(1 / (means[chosen] * variances)), 0.15, 1)
    unexplained = np.mean([fit.unexplained for fit in fits])
    apart = (
        contrasts[1:].T / np.linalg.norm(contrasts[1])
        if k == 2
        else design.matrix[:, :k] / np.sqrt(design.replicates)
    )
    return Structure(
        shifts - shifts.mean(),
        np.hstack([basis @ axes + found[:, 1:], apart]),
        biological
        / np.concatenate([excess / TUNE["lam"], [max(unexplained, 1e-3)] * apart.shape[1]]),
        len(excess),
        float(excess.sum() / (excess.sum() + design.residual_df)),
        float(np.mean([fit.explained for fit in fits])),
    )


class _Moderator:
    """Rows' variances, shrunk towards a running median along abundance."""

    def __init__(self, levels: Floats, df: int) -> None:
        self._levels, self._df = levels, df
        slices = min(12, len(levels) // _FEWEST_ROWS)
        self._slices = levels.argsort()[len(levels) % slices :].reshape(slices, -1)

    def __call__(self, residuals: Floats) -> Floats:
        squares, df = np.einsum("ij,ij->i", residuals, residuals), self._df
        medians = np.median(squares[self._slices], axis=1) / (
            df * (1 - 2 / (9 * df)) ** 3
        )  # of chi-square
        middles = self._levels[self._slices[:, self._slices.shape[1] // 2]]
        trend = np.exp(np.interp(self._levels, middles, np.log(medians + 1e-6)))
        return np.asarray((squares + _PRIOR_DF * trend) / (df + _PRIOR_DF))


def _components(standardized: Floats, most: int) -> tuple[Floats, Floats]:
    """The axes that stand out from the Marchenko-Pastur edge, and their variance over the rest's."""
    rows, df = standardized.shape
    if not most:
        return np.empty((df, 0)), np.empty(0)
    values, axes = np.linalg.eigh(standardized.T @ standardized / rows)
    values, axes, count = values[::-1] + 1e-3, axes[:, ::-1], 0
    edge = 1.1 * (1 + np.sqrt(df / rows)) ** 2
    while count < min(most, df - 1) and values[count] > edge * values[count + 1 :].mean():
        count += 1
    return axes[:, :count], values[:count] / values[count:].mean() - 1


@dataclass(frozen=True)
class _Alignment:
    shift: float
    """The difference between the groups in rows that look unchanged."""
    alignment: Floats
    """The difference that a unit of each direction makes."""
    unexplained: float
    """Variance that shared variation may still add to the difference, in units of the noise."""
    explained: float


def _align(
    differences: Floats, norm: float, loadings: Floats, variances: Floats, excess: Floats, df: int
) -> _Alignment:
    """Real effects correlate with the loadings too, so believe a slope only as far as chance could.

    Between exchangeable samples a direction's part along the contrast has variance 1 / df. Real
    effects add to it in proportion to their bulk, which is the scatter left after the regression.
    """
    noise = variances * norm**2
    predictors = np.column_stack(
        [np.ones(len(loadings)), loadings * (norm * excess / (1 + excess))]
    )
    slopes, null = _regress_unchanged(differences, predictors, noise)
    if not len(excess):
        return _Alignment(slopes[0] * min(1, null / 0.6) ** TUNE["pw"], excess, 0.0, 0.0)
    scatter = _scatter(differences - predictors @ slopes, noise)
    bulk = max(scatter - 1, 0)
    trust = 1 / (1 + df * TUNE["kappa"] * bulk / (1 + excess) / (excess/(1+excess))**TUNE["ap"])
    alignment = np.clip(slopes[1:] * trust, -TUNE["cap"] / np.sqrt(df), TUNE["cap"] / np.sqrt(df))
    rest = differences - predictors[:, 1:] @ alignment
    doubt = loadings**2 @ (1 - trust) / df * norm**2
    shift, null = _regress_unchanged(rest, predictors[:, :1], noise + doubt)
    typical = excess.sum() / df
    chance = 1 / (1 + (scatter / (1 + typical) / TUNE["far"]) ** 4)
    unexplained = max(
        excess @ (1 - trust) / df, chance * min(TUNE["a"] * bulk, TUNE["bb"] * typical)
    ) + TUNE["e0"] * min(typical, 1)
    explained = 1 - _scatter(rest - shift[0], noise) / _scatter(differences - shift[0], noise)
    return _Alignment(
        shift[0] * min(1, null / 0.6) ** TUNE["pw"],
        alignment * norm,
        float(unexplained),
        max(explained, 0),
    )


def _scatter(residuals: Floats, variances: Floats) -> float:
    """The median squared z-score over that of a standard Normal."""
    return float(np.median(residuals**2 / variances) / 0.4549 + 1e-12)


def _regress_unchanged(y: Floats, x: Floats, variances: Floats) -> tuple[Floats, float]:
    """Regression by EM, where a share of the rows has an effect of its own."""
    coefficients = np.zeros(x.shape[1])
    coefficients[0] = np.median(y)
    precisions = 1 / (variances + _EFFECT_SPREADS**2)
    heights, shares = np.sqrt(precisions), np.array([0.8, 0.05, 0.05, 0.05, 0.05])
    for _ in range(25):
        errors = y - x @ coefficients - _EFFECT_MEANS
        weights = (
            shares[:, None] * heights * np.exp(np.maximum(-0.5 * errors**2 * precisions, -100))
        )
        weights /= weights.sum(axis=0)
        shares = weights.sum(axis=1) + np.array([np.sqrt(len(y)), 1, 1, 1, 1])
        weights *= precisions
        information = x.T @ (x * weights.sum(axis=0)[:, None]) + 1e-9 * np.eye(x.shape[1])
        coefficients += np.linalg.solve(information, x.T @ (weights * errors).sum(axis=0))
    return coefficients, shares[0] / shares.sum()
