"""DEGseq's MA-plot method with random sampling (MARS; Wang et al. 2010)."""

import numpy as np
from scipy import special

from pybayseq.arrays import Floats
from pybayseq.methods.classic.technical import technical_method
from pybayseq.model.outcome import Columns

_FEWEST_AGAINST_ZERO = 5  # DEGseq gives no result for fewer reads on one side and none on the other


def _test(a: Floats, b: Floats, n1: float, n2: float) -> Columns:
    """Given the mean A of two binomial log counts, their difference M is about normal.

    With rate p = 2^A / sqrt(n1 n2), its variance in natural logs is 4 (1 - p) / ((n1 + n2) p).
    """
    first, second = np.where(a > 0, a, 0.5) / n1, np.where(b > 0, b, 0.5) / n2
    rate = np.sqrt(first * second)
    z = np.log(second / first) / np.sqrt(4 * (1 - rate) / ((n1 + n2) * rate))
    faint = (np.minimum(a, b) == 0) & (a + b < _FEWEST_AGAINST_ZERO)
    z[faint] = np.nan
    return {
        "pvalue": special.erfc(np.abs(z) / np.sqrt(2)),
        "statistic": z,
        "status": np.array(["ok", "low_count"], dtype=object)[faint.astype(np.intp)],
    }


METHOD = technical_method(
    _test,
    "The reads of each group were pooled, and two groups compared by DEGseq's MA-plot method "
    "with random sampling.",
    "Wang L, Feng Z, Wang X, Wang X, Zhang X (2010). DEGseq: an R package for identifying "
    "differentially expressed genes from RNA-seq data. Bioinformatics 26:136-138.",
)
