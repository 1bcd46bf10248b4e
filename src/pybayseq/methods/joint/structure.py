"""Refine the library sizes, and find the variation that many features share.

Both come from a Gaussian sketch of the well-counted rows, in logs. Replicates vary along a few
directions common to many features: the principal components of the residuals. Each becomes a
covariate of the count model, extended between the groups as `alignment` finds.
"""

from dataclasses import dataclass

import numpy as np

from pybayseq.arrays import Floats
from pybayseq.kernels.lanes import WIDTH
from pybayseq.kernels.pool import Pool
from pybayseq.methods.joint.alignment import Alignment, align
from pybayseq.methods.rows import Rows
from pybayseq.model.design import Design

_LEAST_MEAN = 10.0  # below it the log of a count is far from Gaussian
_FEWEST_ROWS = 192
# With few samples a subset of rows would move the calls by several percent, so take all or many.
_ROWS, _CELLS = 5120, 250_000
_MOST_DIRECTIONS, _MOST_GROUPS = 8, 12  # the cost of a fit grows as the square of their sum
_LEAST_BIOLOGICAL = 0.15  # share of the variance between replicates
_PRIOR_DF = 4  # of the trend, in a row's moderated variance


@dataclass(frozen=True, eq=False)
class Structure:
    size_shifts: Floats
    """Add these to the log library sizes."""
    directions: Floats
    """Samples x covariates, each with a Normal coefficient for every feature."""
    precisions: Floats
    """Of those coefficients, in units of 1 + 1 / dispersion."""
    drift: Floats
    """The variance that unseen directions add to each group's log rate, in the inverse units."""
    within: float = 0.0
    """Their share of the variance between replicates."""
    between: float = 0.0
    """The share of the typical squared difference between groups that was put down to them."""

    @classmethod
    def of_sizes(cls, shifts: Floats, groups: int) -> Structure:
        return cls(shifts, np.empty((len(shifts), 0)), np.empty(0), np.zeros(groups))


def find_structure(
    rows: Rows, design: Design, pool: Pool, *, sizes: bool, shared: bool
) -> Structure:
    n, k, df = len(design.membership), len(design.groups), design.residual_df
    means = rows.means * np.quantile(rows.sizes[:_ROWS], 0.25)
    chosen = np.flatnonzero(means >= _LEAST_MEAN)[: max(_ROWS, _CELLS // n)]
    chosen = chosen[: len(chosen) // WIDTH * WIDTH]
    if len(chosen) < _FEWEST_ROWS or not (sizes or shared):
        return Structure.of_sizes(np.zeros(n), k)
    logs = np.log((rows.counts[chosen] + 0.5) / rows.sizes_of(chosen))
    moderate = _Moderator(np.log(means[chosen]), df)

    # Shallow samples are noisier. Weigh them less, or each would look like a direction.
    expected = rows.means[chosen, None] * rows.sizes_of(chosen)
    counting = 1 / moderate(_residuals(logs, design.matrix)) @ (1 / expected) / len(chosen)
    noise = np.sqrt(counting + max(1 - counting.mean(), _LEAST_BIOLOGICAL))
    logs, matrix = logs / noise, design.matrix / noise[:, None]

    residuals = _residuals(logs, matrix)
    offset = np.average(residuals, axis=0, weights=1 / moderate(residuals))
    residuals -= offset
    most = _MOST_DIRECTIONS if shared and k <= _MOST_GROUPS else 0
    least = (counting / noise**2).min() / 2
    axes, excess = _components(residuals / np.sqrt(moderate(residuals))[:, None], df, most, least)
    loadings = axes.T @ residuals.T
    variances = moderate(residuals + (loadings.T * ((1 + excess) ** -0.5 - 1)) @ axes.T)

    contrasts = _contrasts(matrix, k)
    norms = np.linalg.norm(contrasts, axis=1)
    unadjusted = _contrasts(matrix[:, :k], k)
    inflations = (norms / np.linalg.norm(unadjusted, axis=1)) ** 2

    def work(block: slice) -> Alignment:
        j = block.start
        return align(logs @ contrasts[j], norms[j], loadings, variances, excess, df, inflations[j])

    fits = pool.map("shared variation", work, len(contrasts), 1)
    found = np.array([[fit.shift, *fit.slopes] for fit in fits]) * (k - 1) / k
    found = (np.vstack([-found, found]) if k == 2 else found)[design.membership]
    found -= found.mean(axis=0)
    shifts = offset * noise + found[:, 0] if sizes else np.zeros(n)
    shifts -= shifts.mean()
    if not len(excess):
        return Structure.of_sizes(shifts, k)

    errors = np.tile(norms**2 / 2, 2) if k == 2 else 1 / (noise**-2 @ design.matrix[:, :k])
    unexplained = max(float(np.mean([fit.unexplained for fit in fits])), 1e-3)
    # The count model scales these effects by the dispersion, which leaves out the counting noise.
    biological = max(1 - np.median(1 / (means[chosen] * variances)), _LEAST_BIOLOGICAL)
    return Structure(
        shifts,
        axes * noise[:, None] + found[:, 1:],
        biological / excess,
        errors * unexplained / biological,
        float(excess.sum() / (excess.sum() + df)),
        float(np.mean([fit.explained for fit in fits])),
    )


def _contrasts(matrix: Floats, k: int) -> Floats:
    """Estimators of each group against the mean of the others. For two groups, that is one."""
    estimators = np.linalg.pinv(matrix)[:k]
    return np.asarray((estimators - estimators.mean(axis=0))[int(k == 2) :] * k / (k - 1))


def _residuals(logs: Floats, matrix: Floats) -> Floats:
    basis = np.linalg.qr(matrix)[0]
    return np.asarray(logs - logs @ basis @ basis.T)


class _Moderator:
    """Rows' variances, shrunk towards a running median along abundance."""

    def __init__(self, levels: Floats, df: int) -> None:
        self._levels, self._df = levels, df
        slices = min(12, len(levels) // _FEWEST_ROWS)
        self._slices = levels.argsort(kind="stable")[len(levels) % slices :].reshape(slices, -1)

    def __call__(self, residuals: Floats) -> Floats:
        squares, df = np.einsum("ij,ij->i", residuals, residuals), self._df
        chi_square_median = df * (1 - 2 / (9 * df)) ** 3
        medians = np.median(squares[self._slices], axis=1) / chi_square_median
        middles = self._levels[self._slices[:, self._slices.shape[1] // 2]]
        trend = np.exp(np.interp(self._levels, middles, np.log(medians + 1e-6)))
        return np.asarray((squares + _PRIOR_DF * trend) / (df + _PRIOR_DF))


def _components(standardized: Floats, df: int, most: int, least: float) -> tuple[Floats, Floats]:
    """Axes beyond the Marchenko-Pastur edge, and their variance over the rest's, less 1.

    Axes with less variance than `least` are not counted among the rest. No real sample is quieter
    than its counting noise, so they come from a column that was copied.
    """
    rows, n = standardized.shape
    if not most:
        return np.empty((n, 0)), np.empty(0)
    narrow = standardized if n <= rows else standardized.T  # the smaller of the two Gram matrices
    values, axes = np.linalg.eigh(narrow.T @ narrow / rows)
    values, axes, count = values[::-1] + 1e-3, axes[:, ::-1], 0
    edge = 1.1 * (1 + np.sqrt(df / rows)) ** 2
    df -= int(np.sum(values[1:df] < least * max(1 - np.sqrt(df / rows), 0) ** 2))

    def mean_from(first: int) -> float:
        return float(values[first:df].sum() / (df - first))

    while count < min(most, df - 1) and values[count] > edge * mean_from(count + 1):
        count += 1
    axes = axes[:, :count] if n <= rows else np.linalg.qr(narrow @ axes[:, :count])[0]
    return axes, values[:count] / mean_from(count) - 1
