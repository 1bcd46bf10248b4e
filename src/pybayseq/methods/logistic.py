"""The overdispersed logistic model of Baggerly et al. (2004).

A count is a share p of its library's n reads, with variance n p (1 - p) (1 + phi (n - 1)).
"""

from pybayseq.methods.classic.overdispersed import Overdispersed
from pybayseq.methods.classic.procedure import Procedure

_MODEL = Overdispersed(logistic=True)
METHOD = Procedure(_MODEL.learn, _MODEL.test).method(
    honours=frozenset(["adjust", "contrast", "test"]),
    description=(
        "Each feature was tested in an overdispersed logistic model, with a dispersion estimated "
        "from that feature alone."
    ),
    citations=(
        "Baggerly KA, Deng L, Morris JS, Aldaz CM (2004). Overdispersed logistic regression for "
        "SAGE: modelling multiple groups and covariates. BMC Bioinformatics 5:144.",
    ),
)
