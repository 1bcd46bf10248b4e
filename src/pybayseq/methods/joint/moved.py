"""Rows of unlisted patterns whose likely patterns may move the dispersion too far for eight nodes.

In those, no difference is in doubt or two groups are far apart. `levels` is from `levels_of`, and
`masses` go as the probabilities of no difference and of each scale.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from pybayseq.arrays import Bools, Floats, Ints
from pybayseq.methods.joint.many import FAR
from pybayseq.methods.joint.model import Fittable, Model
from pybayseq.methods.joint.tied import refits

_UNLIKELY, _LIKELY = 0.003, 0.97  # for no difference, which eight nodes may put ten times too low
_SLIGHT = 0.01  # odds of no difference that draw a few nodes its way

type Refit = Callable[[Ints, Ints, Ints], Floats]
"""`refits`, given its first three arguments."""


def _alike(masses: Floats) -> Floats:
    return np.asarray(masses[:, 0] / (masses.sum(axis=1) + 1e-300) + 1e-300)


def _far_apart(levels: Floats) -> Bools:
    return np.asarray(np.ptp(levels[..., 0], axis=1) > FAR)


def moved(levels: Floats, masses: Floats) -> Bools:
    alike = _alike(masses)
    return ((alike > _UNLIKELY) & (alike < _LIKELY)) | _far_apart(levels)


def spread_nodes(model: Model, rows: Ints, levels: Floats, fittable: Fittable) -> Fittable:
    """Where groups are far apart, let a survey reach the dispersions that join some of them."""
    data, nodes, log_priors = fittable[0], fittable[1].copy(), fittable[2].copy()
    if (far := _far_apart(levels)).any():
        _, nodes[far], log_priors[far] = model.wide_nodes(rows[far], odds=_SLIGHT, copies=2)
    return data, nodes, log_priors


def refitter(
    model: Model,
    rows: Ints,
    rough: Fittable,
    levels: Floats,
    masses: Floats,
    leading: tuple[Ints, Floats],
) -> Refit:
    """At 16 dispersions for the `moved` rows, placed for their `leading` patterns too."""
    chosen = moved(levels, masses)
    if not chosen.any():
        return partial(refits, *rough)
    rows, masses, places = rows[chosen], masses[chosen], chosen.cumsum() - 1
    tilts = model.tilts_for_patterns(rows, leading[0][chosen], leading[1][chosen])
    data, *fine = model.wide_nodes(rows, tilts, _alike(masses))
    halves = [[np.tile(x[:, i::2], 2) for x in fine] for i in range(2)]

    def refit(row: Ints, fit: Ints, patterns: Ints) -> Floats:
        out, some = np.empty((len(row), 2)), chosen[row]
        out[~some] = refits(*rough, row[~some], fit[~some], patterns[~some])
        which = places[row[some]], fit[some], patterns[some]
        out[some] = np.logaddexp(*(refits(data, nodes, logs, *which) for nodes, logs in halves))
        return out

    return refit
