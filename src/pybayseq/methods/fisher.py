"""Fisher's exact test on each feature's 2 x 2 table of pooled reads."""

import numpy as np

from pybayseq.arrays import Floats
from pybayseq.methods.classic.splits import split_pvalues
from pybayseq.methods.classic.technical import technical_method
from pybayseq.model.outcome import Columns


def _test(a: Floats, b: Floats, n1: float, n2: float) -> Columns:
    """Two binomial counts, given their sum, are hypergeometric whatever their shared rate."""
    a, b, n1, n2 = np.rint(a), np.rint(b), round(n1), round(n2)
    rate = (a + b + 0.5) / (n1 + n2 + 1)
    sides = (a, rate * n1, -1 / n1), (b, rate * n2, -1 / n2)
    return {"pvalue": split_pvalues(*sides, less_likely=True)}


METHOD = technical_method(
    _test,
    "The reads of each group were pooled, and two groups compared by Fisher's exact test.",
    "Fisher RA (1935). The logic of inductive inference. Journal of the Royal Statistical Society "
    "98:39-82.",
)
