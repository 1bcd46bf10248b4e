"""Independent filtering (Bourgon et al. 2010): leave out of the FDR what is too faint to call."""

import numpy as np

from pybayseq.arrays import Floats
from pybayseq.methods.classic.features import Features
from pybayseq.methods.classic.smoothing import robust_lowess
from pybayseq.model.fdr import benjamini_hochberg

_FEWEST_CALLS = 10  # unless some threshold gives more, nothing is filtered


def filtered_fdr(features: Features, pvalues: Floats, means: Floats, level: float) -> Floats:
    """Benjamini and Hochberg's rates among the rows whose mean reaches a threshold; NaN below it.

    The threshold is the lowest of 50 quantiles whose number of calls at `level` is within a
    residual standard deviation of the peak of a curve through those numbers.
    """
    pvalues, means = features.each(pvalues), features.each(means)
    ordered = np.concatenate([np.zeros(features.zeros), np.sort(means)])
    lowest = float(np.mean(ordered == 0))
    shares = np.linspace(lowest, 0.95 if lowest < 0.95 else 1, 50)
    thresholds = np.interp(shares * (len(ordered) - 1), np.arange(len(ordered)), ordered)

    tested = np.sort(means[~np.isnan(pvalues)])
    small = np.flatnonzero(pvalues < level)
    small = small[pvalues[small].argsort()]
    small_pvalues, small_means = pvalues[small], means[small]
    calls = np.zeros(len(shares))
    for index, threshold in enumerate(thresholds):
        kept = small_pvalues[small_means >= threshold]
        count = len(tested) - tested.searchsorted(threshold)
        passed = np.flatnonzero(kept * count < level * np.arange(1, len(kept) + 1))
        calls[index] = passed[-1] + 1 if len(passed) else 0

    chosen = 0
    if calls.max() > _FEWEST_CALLS:
        curve = robust_lowess(shares, calls, np.ones(len(shares), np.int64), 0.2, features.pool)
        noise = np.sqrt(np.mean((calls - curve)[calls > 0] ** 2))
        chosen = int(np.argmax(calls > curve.max() - noise))
    return features.once(benjamini_hochberg(np.where(means >= thresholds[chosen], pvalues, np.nan)))
