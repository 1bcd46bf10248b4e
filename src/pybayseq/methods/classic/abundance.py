"""The average abundance along which the two edgeR methods smooth dispersions."""

from dataclasses import replace

import numpy as np

from pybayseq.arrays import Floats
from pybayseq.methods.classic.features import Features
from pybayseq.methods.classic.glm import Model, with_prior_count

_PRIOR_COUNT = 2.0


def log_abundance(features: Features, dispersion: float) -> Floats:
    """The log mean of one group of all samples, after adding two reads to an average library.

    It is edgeR's average log counts per million but for scale and origin, which no use depends on.
    """
    model = Model.of_one_group(features.counts.shape[1])

    def work(block: Features) -> dict[str, Floats]:
        sizes = replace(block, exposure=block.exposure / np.mean(block.exposure, 1, keepdims=True))
        fitted = model.fit(with_prior_count(sizes, _PRIOR_COUNT), dispersion)
        return {"abundance": fitted.coefficients[:, 0]}

    return features.map("abundances", work)["abundance"]
