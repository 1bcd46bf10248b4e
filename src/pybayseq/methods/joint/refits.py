"""Fit the likely patterns of three or more groups one by one, with their effects as covariates.

A part is a pattern at as many scales as a vector holds copies of the dispersions.
"""

import numpy as np

from pybayseq.arrays import Floats, Ints, row_sums
from pybayseq.kernels.joint.grids import SCALES
from pybayseq.kernels.lanes import WIDTH
from pybayseq.methods.joint.model import Fittable

_SPARSER = 6  # where the other parts hold all the probability, so many times fewer are sampled
_MOVED = 0.01  # if refits move a probability this far, the other parts cannot be trusted either
_LEAST = 1e-4  # a part's probability
_VAGUE = 1.2  # a part's probability x its pattern's doubt x a variance; under it, errors are 0.006
_WORTH_SAMPLING = 0.01  # a posterior probability
_SAMPLES = 512  # a part then errs by about 1%


def refitted(
    rows: Fittable,
    scores: Floats,
    patterns: Ints,
    components: Floats,
    priors: Floats,
    worth: Floats,
    copies: int,
) -> Floats:
    """`scores @ components` made exact for the parts whose probability is over the row's `worth`.

    The other parts are all scaled by as much as an even sample of them turns out to be off. With
    one copy, for the hardest rows, that is repeated with more parts while it changes the answer. If
    the answer hangs on a very vague fit, it is repeated by importance sampling.
    """
    (data, nodes, log_priors), (plain, dipped) = rows, components.reshape(2, -1)
    rungs = np.flatnonzero(plain + dipped)
    bands = np.split(rungs, range(copies, len(rungs), copies))
    inside = np.array([np.bincount(band, minlength=len(SCALES)) for band in bands])
    band_lanes = np.array([np.resize(x, copies).repeat(WIDTH // copies) for x in bands])

    def refit(chosen: Ints, parts: Floats, worth: Floats, samples: int) -> tuple[Floats, Floats]:
        """Rows x patterns x bands: these rows' parts made exact, and their fits' variances."""
        masses = _masses(parts, priors)
        likely = masses > worth[:, None, None]
        likely[:, 0, 1:] = False
        stand_ins = _sample(masses * ~likely, worth)
        fitted = likely | (stand_ins > 0)

        row, pattern, band = np.nonzero(fitted)
        row, lanes = chosen[row], band_lanes[band]
        fits = data[row].patterned(nodes[row], patterns[pattern], SCALES[lanes], samples)
        shares = (plain[lanes] + dipped[lanes] * fits.dips) * inside.sum(axis=1)[band, None]
        shares[pattern == 0] = 1
        values = fits.values + log_priors[row]
        peaks, logs, variances = values.max(axis=1), np.full(parts.shape, -1e300), 0 * parts
        shares *= np.exp(values - peaks[:, None])
        logs[fitted] = peaks + np.log(sums := row_sums(shares))
        variances[fitted] = row_sums(shares * fits.variances) / sums

        new = np.exp(logs - logs.max(axis=(1, 2), keepdims=True))
        # Where the other parts are too few to sample, they go by the likely ones.
        say = np.where(stand_ins.any(axis=(1, 2), keepdims=True), stand_ins, masses * likely)
        say /= parts + 1e-300
        ratios = (say * new).sum(axis=(1, 2)) / (say * parts + 1e-300).sum(axis=(1, 2))
        return np.where(fitted, new, parts * ratios[:, None, None]), variances

    parts = scores @ (np.tile(inside, 2) * components).T
    parts[:, 0] = scores[:, 0, :1] * (np.arange(len(bands)) == 0)  # no difference has no scale
    chosen, variances = np.arange(len(parts)), np.empty_like(parts)
    while len(chosen):
        old = _masses(parts[chosen], priors).sum(axis=2)
        parts[chosen], variances[chosen] = refit(chosen, parts[chosen], worth[chosen], 0)
        moves = np.abs(_masses(parts[chosen], priors).sum(axis=2) - old).max(axis=1)
        again = (moves > _MOVED) & (worth[chosen] > _LEAST) & (copies == 1)
        chosen, worth = chosen[again], worth / 10
    masses = _masses(parts, priors)
    stakes = masses * (1 - masses.sum(axis=2, keepdims=True)) * variances
    stakes *= 1 - masses[:, :1, :1]  # no difference errs as the narrow scales do, which cancels
    if len(vague := np.flatnonzero(stakes.max(axis=(1, 2)) > _VAGUE)):
        parts[vague], _ = refit(vague, parts[vague], np.full(len(vague), _WORTH_SAMPLING), _SAMPLES)
    return np.asarray(parts.sum(axis=2))


def _masses(parts: Floats, priors: Floats) -> Floats:
    """Each part's posterior probability."""
    masses = parts * priors[:, None]
    return np.asarray(masses / masses.sum(axis=(1, 2), keepdims=True))


def _sample(masses: Floats, worth: Floats) -> Floats:
    """The mass that each part stands for, in a systematic sample by scale and then by pattern."""
    flat = masses.transpose(0, 2, 1).reshape(len(masses), -1)
    step = (np.maximum(row_sums(flat) * _SPARSER, 1) * worth)[:, None]
    hits = np.diff(np.rint(flat.cumsum(axis=1) / step), prepend=0)
    return np.asarray((hits * step).reshape(len(masses), -1, masses.shape[1]).transpose(0, 2, 1))
