"""The designs and options that the methods with p-values refuse."""

import math

from pybayseq.errors import UsageError
from pybayseq.methods.base import require_features, require_replicates
from pybayseq.methods.classic.comparison import Comparison
from pybayseq.model.experiment import Experiment
from pybayseq.options import Options, choose


def require_sharing(experiment: Experiment, comparison: Comparison) -> None:
    """Refuse an experiment from which no trend in the dispersions can be learned."""
    require_residuals(experiment, comparison)
    require_features(experiment)


def require_residuals(experiment: Experiment, comparison: Comparison) -> None:
    """Refuse a design without replicates. Groups that a contrast pools count as replicates."""
    if comparison.model.residual_df < 1:
        require_replicates(experiment)


def check_wald(options: Options, other: str, comparison: Comparison) -> None:
    """The `test` option is wald, which takes two groups, or the method's other test."""
    choose("test", options.test, ("wald", other))
    if options.test == "wald" and len(comparison.changes) > 1:
        raise UsageError("Test wald compares two groups. Name a contrast, or leave test out.")


def stated_dispersion(options: Options, choices: tuple[str, ...]) -> float | None:
    """The `dispersion` option as a number, or None if it is absent or one of the choices."""
    if options.dispersion is None or options.dispersion in choices:
        return None
    try:
        value = float(options.dispersion)
    except ValueError:
        value = math.nan
    if not 0 <= value <= 100:
        allowed = " or ".join(filter(None, [", ".join(choices), "a number from 0 to 100"]))
        raise UsageError(
            f"For method {options.method}, dispersion cannot be {options.dispersion!r}. "
            f"Give {allowed} (the square of the biological coefficient of variation)."
        )
    return value
