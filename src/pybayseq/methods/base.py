"""The one signature of all methods, and the refusals they share."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pybayseq.arrays import row_sums
from pybayseq.errors import InputError, UsageError
from pybayseq.kernels.pool import Pool
from pybayseq.model.experiment import Experiment
from pybayseq.model.outcome import Columns, Outcome
from pybayseq.options import Options

_EVERY_METHOD = frozenset(
    [
        "group",
        "groups",
        "reference",
        "method",
        "normalize",
        "library_sizes",
        "controls",
        "as_counts",
        "fdr",
        "threads",
    ]
)
FEWEST_FEATURES = 20
BAYSEQ_PAPER = (
    "Hardcastle TJ, Kelly KA (2010). baySeq: empirical Bayesian methods for identifying "
    "differential expression in sequence count data. BMC Bioinformatics 11:422."
)


@dataclass(frozen=True, kw_only=True)
class Method:
    fit: Callable[[Experiment, Options, Pool], Outcome]
    contrast: Callable[[Experiment, Options, Outcome, int, int, Pool], Columns]
    """Columns for log2(first / second), given the two groups' positions."""
    contrast_beyond: (
        Callable[[Experiment, Options, Outcome, int, int, float, Pool], Columns] | None
    ) = None
    """As `contrast`, with the probability of exceeding a log2 fold change."""
    honours: frozenset[str]
    """The options it takes beyond those of every method. `lengths` includes per-cell lengths."""
    normalize: str = "tmm"
    description: str
    """One sentence for a manuscript's methods paragraph."""
    citations: tuple[str, ...]

    def check(self, options: Options) -> None:
        """Refuse the options that this method would ignore."""
        given = options.given() - ({"lengths"} if options.lengths == "none" else set())
        if refused := sorted(given - _EVERY_METHOD - self.honours):
            raise UsageError(
                f"Method {options.method} cannot honour {', '.join(refused)}. "
                "Leave that out, or choose another method."
            )


def require_replicates(experiment: Experiment) -> None:
    """Refuse a design that leaves nothing to measure variation with."""
    design = experiment.design
    if design.replicates.max() == 1:
        raise InputError(
            "No group has replicates, so biological variation cannot be measured. For an "
            "exploratory answer use method deseq with dispersion blind, edger with a stated "
            "dispersion, or (for technical variation only) degseq, fisher or chisq."
        )
    if design.residual_df < 1:
        raise InputError(
            "The groups and the adjusted columns use up all the samples, which leaves no "
            "replicates to measure variation with. Adjust for less, or for a number as NAME:slope."
        )


def require_features(experiment: Experiment) -> None:
    """Refuse a table too short to share information between its features."""
    found = np.count_nonzero(row_sums(experiment.counts.values))
    if found < FEWEST_FEATURES:
        raise InputError(
            f"Too few rows to learn a prior: {found} features have a count, and at least "
            f"{FEWEST_FEATURES} are needed. Give the whole table, or use method loglinear, which "
            "takes each feature alone."
        )
