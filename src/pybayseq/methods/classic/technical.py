"""What the tests for technical replicates share: pooled counts, and a check of their premise."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from pybayseq.arrays import Floats, row_sums
from pybayseq.methods.base import Method
from pybayseq.methods.classic.comparison import Comparison
from pybayseq.methods.classic.features import Features
from pybayseq.methods.classic.procedure import Learned, Procedure
from pybayseq.methods.classic.splits import log_ratio
from pybayseq.methods.overdispersion import pearson_columns, poisson_verdict
from pybayseq.model.experiment import Experiment
from pybayseq.model.outcome import Columns
from pybayseq.options import Options

PooledTest = Callable[[Floats, Floats, float, float], Columns]
"""`pvalue` and more, from the counts of the base and of the other side, and their sizes."""


def technical_method(test: PooledTest, description: str, citation: str) -> Method:
    def test_pools(features: Features, comparison: Comparison, options: Options) -> Columns:
        sizes = trials(features)
        n1, n2 = (float(sizes[side].sum()) for side in comparison.sides)

        def work(block: Features) -> Columns:
            a, b = (row_sums(block.counts.compress(side, axis=1)) for side in comparison.sides)
            return {"log2fc": log_ratio(a, b, (n1, n2))} | test(a, b, n1, n2)

        return features.map("tests", work)

    return Procedure(_check_premise, test_pools, two_groups=True).method(
        honours=frozenset(["contrast"]),
        normalize="total",
        description=description,
        citations=(citation,),
    )


def trials(features: Features) -> Floats:
    """Library sizes as numbers of binomial trials: scaled up together if a count fills its own."""
    sizes = features.library_sizes
    largest = np.maximum(features.counts.max(axis=0), 1)
    return sizes if (largest < sizes).all() else sizes * 2 * (largest / sizes).max()


def as_trials(features: Features) -> Features:
    """The features with numbers of trials as their exposure."""
    return replace(features, exposure=trials(features)[None])


def _check_premise(
    experiment: Experiment, features: Features, comparison: Comparison, options: Options
) -> Learned:
    advice = f"The p-values of method {options.method} allow only for the sampling of reads"
    checked = features.map("replicates", lambda block: pearson_columns(block, comparison.model))
    verdict = poisson_verdict(features.each(checked["pvalue"]))
    if verdict.tested == 0:
        warning = (
            f"{advice}. Nothing here can check that, so they say nothing of biological change."
        )
        return Learned(features, warnings=(warning,))
    overall = {"overdispersed_share": verdict.share}
    if not verdict.overdispersed:
        return Learned(features, overall, notes=(str(verdict),))
    warning = f"{verdict} {advice}, and do not hold here. Use method joint, edger-ql or deseq2."
    return Learned(features, overall, warnings=(warning,))
