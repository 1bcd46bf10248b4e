"""Features that vary more between replicates tend to change more between groups.

So a row's prior of effects is stretched by (its dispersion / the typical one)^growth. The
dispersion comes from within the groups, so it says nothing of the difference itself.
"""

import numpy as np

from pybayseq.arrays import Floats
from pybayseq.kernels.joint.difference import STRETCH
from pybayseq.kernels.joint.grids import COMPONENTS
from pybayseq.kernels.pool import Pool
from pybayseq.methods.joint.model import Model
from pybayseq.methods.joint.pairs import component_likelihoods
from pybayseq.methods.joint.weights import USUAL
from pybayseq.methods.mixture import Mixture

_GROWTHS = (0.0, 0.25, 0.5)  # at the last, effects are in proportion to the replicates' spread
_MOST_STRETCH = 4.0
_LEARNED_FROM = 4096  # rows


def relative_dispersions(model: Model, dispersions: Floats) -> Floats:
    """Over the median of the better-counted half of the rows, and at least 1."""
    levels = model.data[:_LEARNED_FROM].abundance
    typical = np.median(dispersions[:_LEARNED_FROM][levels >= np.median(levels)])
    return np.asarray(np.maximum(dispersions / typical, 1))


def stretch(profiles: Floats, relative: Floats, growth: float) -> None:
    profiles[:, STRETCH] = np.minimum(relative**growth, _MOST_STRETCH)


def learn_growth(model: Model, profiles: Floats, relative: Floats, pool: Pool) -> float:
    """The one that fits a sample of rows best, if that beats none by log(features)."""
    sample, repeats = profiles[:_LEARNED_FROM].copy(), model.repeats[:_LEARNED_FROM]
    extra = np.append(np.sqrt(repeats.sum()), [1 / len(USUAL)] * len(USUAL))
    fits, weights = [], None
    for growth in _GROWTHS:
        stretch(sample, relative[:_LEARNED_FROM], growth)
        alike, apart = component_likelihoods(sample, COMPONENTS, pool)
        mixture = Mixture(np.vstack([alike, apart[:, USUAL].mean(axis=0)]).T, repeats, pool)
        weights, fit = mixture.newton(extra, weights)
        fits.append(fit)
        if fit < max(fits):
            break
    return _GROWTHS[int(np.argmax(fits))] if max(fits) - fits[0] > np.log(repeats.sum()) else 0.0
