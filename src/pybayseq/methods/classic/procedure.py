"""The course that every method with p-values takes: learn dispersions, then test."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pybayseq.errors import UsageError
from pybayseq.kernels.pool import Pool
from pybayseq.methods.base import Method, require_features, require_replicates
from pybayseq.methods.classic.comparison import Comparison, comparison_of, pair
from pybayseq.methods.classic.features import Features, Placement, features_of
from pybayseq.model.experiment import Experiment
from pybayseq.model.fdr import benjamini_hochberg
from pybayseq.model.outcome import Columns, Outcome
from pybayseq.options import Options, choose

LINEAR_MODEL = frozenset(["adjust", "contrast", "lengths"])
"""The options that any log-linear model can honour."""
_SHOWN = ("dispersion", "dispersion_raw", "dispersion_trend")


@dataclass(frozen=True, eq=False)
class Learned:
    """What a method learns once. `features.known` is kept, and every test may read it."""

    features: Features
    overall: dict[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class Procedure:
    learn: Callable[[Experiment, Features, Comparison, Options], Learned]
    test: Callable[[Features, Comparison, Options], Columns]
    """Fold changes, `pvalue`, and the method's own `fdr` and statistics, for each row."""
    two_groups: bool = False

    def method(self, **described: Any) -> Method:
        """The method that follows this course, given the other fields of a `Method`."""
        return Method(fit=self.fit, contrast=self.contrast, **described)

    def fit(self, experiment: Experiment, options: Options, pool: Pool) -> Outcome:
        comparison = comparison_of(experiment.design, options, two_groups=self.two_groups)
        features, placement = features_of(experiment, pool)
        learned = self.learn(experiment, features, comparison, options)
        overall = learned.overall
        if options.contrast is not None:
            base, other = map(comparison.label, comparison.compared)
            direction = f"log2fc is log2({other} / {base}): positive means higher in {other}."
            overall = overall | {"direction": direction}
        return Outcome(
            self._columns(learned.features, placement, comparison, options),
            placement.spread(learned.features.known),
            overall,
            learned.notes,
            learned.warnings,
        )

    def contrast(
        self,
        experiment: Experiment,
        options: Options,
        outcome: Outcome,
        first: int,
        second: int,
        pool: Pool,
    ) -> Columns:
        features, placement = features_of(experiment, pool)
        features = features.knowing(**placement.collect(outcome.state))
        return self._columns(features, placement, pair(experiment.design, first, second), options)

    def _columns(
        self, features: Features, placement: Placement, comparison: Comparison, options: Options
    ) -> Columns:
        found = self.test(features, comparison, options)
        if "fdr" not in found:
            found["fdr"] = features.once(benjamini_hochberg(features.each(found["pvalue"])))
        leading = [*(name for name in found if name.startswith("log2fc")), "pvalue", "fdr"]
        columns = {name: found[name] for name in leading}
        if "log2fc" in found:
            base, other = map(comparison.label, comparison.compared)
            way = np.sign(found["log2fc"]).astype(np.intp) * (found["fdr"] <= options.fdr)
            columns["order"] = np.array(["", f"{other}>{base}", f"{base}>{other}"], object)[way]
        shown = {name: features[name] for name in _SHOWN if name in features.known}
        return placement.spread(columns | found | shown)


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


def as_stated(features: Features, dispersion: float, options: Options) -> Learned:
    """Take the user's dispersion for every feature."""
    if unused := sorted(options.given() & {"trend", "sharing"}):
        raise UsageError(f"A stated dispersion leaves nothing for {' or '.join(unused)} to do.")
    warning = (
        f"The dispersion was stated as {dispersion:g}, not measured, so the result is exploratory: "
        "its p-values are only as good as that number."
    )
    return Learned(features.knowing(dispersion=dispersion), {}, (), (warning,))
