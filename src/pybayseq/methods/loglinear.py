"""The overdispersed log-linear model of Lu et al. (2005): variance mu (1 + phi mu)."""

from pybayseq.methods.classic.overdispersed import Overdispersed
from pybayseq.methods.classic.procedure import LINEAR_MODEL, Procedure

_MODEL = Overdispersed(logistic=False)
METHOD = Procedure(_MODEL.learn, _MODEL.test).method(
    honours=LINEAR_MODEL | {"test"},
    description=(
        "Each feature was tested in an overdispersed log-linear model, with a dispersion estimated "
        "from that feature alone."
    ),
    citations=(
        "Lu J, Tomfohr JK, Kepler TB (2005). Identifying differential expression in multiple SAGE "
        "libraries: an overdispersed log-linear model approach. BMC Bioinformatics 6:165.",
    ),
)
