"""Refit two groups' profiles where the user's covariates are more than a second-order matter.

One vector of fits, with a lane for each point at that point's typical dispersion, shows how far off
the curves are. Where they missed by much, that varies with the dispersion, so all are fitted first.
"""

import numpy as np

from pybayseq.arrays import Floats, Ints, row_sums
from pybayseq.kernels.joint.difference import AT_ZERO, CENTRE, COARSE, MISS, SPREAD
from pybayseq.kernels.joint.grids import SCALES
from pybayseq.kernels.lanes import WIDTH
from pybayseq.methods.joint.data import Data

_MENDED = 0.03  # a miss x (spread + 0.25); rescaling may leave 0.3 of that in a probability
_FAR_OFF = 0.6  # in the same units
_WILD = 1.0  # a dispersion at which Laplace's error is uneven; less, as the curves miss by more
_VAGUE = 1.5  # and likewise a variance of a log mean, times that miss
_WIDE, _MANY_READS = 8.0, 20  # under both such a variance and such a count, errors are up to 0.007
_FARTHEST = 3 * SCALES[-1]  # a covariate can put a vague peak far beyond the prior's reach
_COLUMNS = np.array([AT_ZERO, *range(1, WIDTH)])  # the first point is far out, so 0 takes its lane


def refit(
    data: Data, nodes: Floats, log_priors: Floats, kept: Floats, guides: Floats, profiles: Floats
) -> Ints:
    """Correct the rows whose curves may be wrong and whose answer is in doubt.

    `kept` is the share of the difference's precision that the covariates leave, and `guides` are
    from `difference.profiles`. Points far out or far down hardly matter, and change as the nearest
    fitted one does. Returns the rows that are too wild or vague for that.
    """
    miss, spread = profiles[:, MISS], profiles[:, SPREAD]
    missed = miss * (spread + 0.25)
    # Vague curves may be right only at 0: most of all where both they and the covariates matter.
    unchecked = 3 * (1 - kept) * (kept * spread) ** 2 + spread**4 / 20
    cost_of_effect = (profiles[:, CENTRE] / SCALES[-1]) ** 2 / 2  # under even the widest scale
    in_doubt = profiles[:, AT_ZERO] > -np.maximum(9 + cost_of_effect, 5 * miss)
    rows = np.flatnonzero((missed + unchecked > _MENDED) & in_doubt)
    dispersions = np.exp(nodes[rows, guides[rows, WIDTH, 0].astype(int)])
    far_off, wild = missed[rows] > _FAR_OFF, dispersions * np.sqrt(1 + missed[rows]) > _WILD
    _draw_in(profiles, rows[far_off & (spread[rows] > 1)])

    data, nodes, log_priors, old = data[rows], nodes[rows], log_priors[rows], profiles[rows, :WIDTH]
    points = profiles[rows, CENTRE, None] + profiles[rows, SPREAD, None] * COARSE
    wanted = (old > old.max(axis=1, keepdims=True) - 8) & (np.abs(COARSE) < 6)
    wanted[far_off, 1:-1] = True
    first, last = wanted.argmax(axis=1), WIDTH - 1 - wanted[:, ::-1].argmax(axis=1)
    nearest = np.arange(WIDTH).clip(first[:, None], last[:, None])
    points *= wanted
    wanted[:, 0], old[:, 0] = True, profiles[rows, AT_ZERO]

    lanes, guessed = guides[rows[:, None], _COLUMNS].transpose(2, 0, 1)
    far = some, _ = np.nonzero(wanted & far_off[:, None])
    new, lanes[far], typical = _fit_all(data[some], nodes[some], log_priors[some], points[far])
    guessed[far] = typical - (new - old[far])

    chosen = np.arange(len(rows))[:, None], np.where(wanted, lanes, lanes[:, :1]).astype(int)
    offsets = points[:, None] * data.membership[:, None]
    change, _, variances = data.shifted(nodes[chosen], offsets)
    change += log_priors[chosen] - guessed
    profiles[rows, :WIDTH] += np.take_along_axis(change, nearest, axis=1)
    profiles[rows, AT_ZERO] += change[:, 0]
    wild |= missed[rows] * variances[:, 0] > _VAGUE
    wide = (variances[:, 0] > _WIDE) | (data.cells.counts.max(axis=1) >= _MANY_READS)
    return np.asarray(rows[wild & wide])


def _draw_in(profiles: Floats, rows: Ints) -> None:
    """Start these afresh nearer to 0: vague curves that are far off may not resolve the prior."""
    centres = profiles[rows, CENTRE]
    profiles[rows, CENTRE] = (centres - (centres / 2).clip(-4, 4)).clip(-_FARTHEST, _FARTHEST)
    profiles[rows, :WIDTH] = 0
    profiles[rows, SPREAD] = np.maximum(np.abs(profiles[rows, CENTRE]) / COARSE[-2], 1.2)


def _fit_all(
    data: Data, nodes: Floats, log_priors: Floats, points: Floats
) -> tuple[Floats, Ints, Floats]:
    """At one difference for each row: the log likelihood, and its guide's lane and value."""
    values = log_priors + data.moved(points).alike(nodes)
    top = values.max(axis=1)
    terms = np.exp(values - top[:, None])
    sums = row_sums(terms)
    lanes = np.rint(terms @ np.arange(WIDTH) / sums).astype(int)
    return top + np.log(sums), lanes, values[np.arange(len(lanes)), lanes]
