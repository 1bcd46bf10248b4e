"""The variance-stabilising transformation of Anders and Huber (2010).

If a normalised count q of mean m has the variance a m + b m^2, then

    2 log2((sqrt(q) + sqrt(q + c)) / 2),   c = a / b

has about the same variance at every m, and tends to log2(q) for large q. The knee c is the mean
at which counting noise and biological variation are equal.
"""

import numpy as np

from pybayseq.arrays import Floats
from pybayseq.model.experiment import Experiment

_BINS = 20
_MOST_CELLS = 1_000_000  # far more than two coefficients need
_LEAST_MEAN = 5  # below this, sample variances are too discrete for their median to mean much
_KNEES = np.geomspace(0.1, 1e4, 200)  # dispersions from 10 down to practically Poisson


def stabilize(normalized: Floats, knee: float) -> Floats:
    return np.asarray(2 * np.log2((np.sqrt(normalized) + np.sqrt(normalized + knee)) / 2))


def find_knee(experiment: Experiment) -> float:
    """The knee that best fits the median variance, within groups, in bins of abundance.

    Only the shape of the curve matters, so the fit is on the log scale with a free constant,
    which also absorbs the ratio of a sample variance's median to its mean. Without replicates,
    the variance across all samples stands in.
    """
    design, values = experiment.design, experiment.counts.values
    means = experiment.group_means @ design.replicates / values.shape[1]
    rows = np.argsort(means, kind="stable")[np.count_nonzero(means < _LEAST_MEAN) :]
    rows = rows[:: 1 + len(rows) * values.shape[1] // _MOST_CELLS]
    if len(rows) < _BINS:
        return 1.0
    normalized = values[rows] / np.broadcast_to(experiment.exposure, values.shape)[rows]
    replicated = design.replicates.max() > 1
    fitted = experiment.group_means[rows][:, design.membership] if replicated else means[rows, None]
    variances = np.square(normalized - fitted).mean(axis=1)
    bins = np.array_split(np.column_stack([means[rows], variances]), _BINS)
    mean, variance = np.array([np.median(part, axis=0) for part in bins]).T
    misfit = np.log(variance + 1e-8) - np.log(mean * (_KNEES[:, None] + mean))
    return float(_KNEES[misfit.var(axis=1).argmin()])
