"""The course that every method with p-values takes: learn dispersions, then test."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pybayseq.errors import UsageError
from pybayseq.kernels.pool import Pool
from pybayseq.methods.base import Method
from pybayseq.methods.classic.comparison import Comparison, comparison_of, pair
from pybayseq.methods.classic.features import Features, Placement, features_of
from pybayseq.model.experiment import Experiment
from pybayseq.model.fdr import benjamini_hochberg
from pybayseq.model.outcome import Columns, Outcome
from pybayseq.options import Options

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
    by_id: Callable[[Options], bool] = lambda _: False
    """Whether equal counts under different ids can get different results."""

    def method(self, **described: Any) -> Method:
        """The method that follows this course, given the other fields of a `Method`."""
        return Method(fit=self.fit, contrast=self.contrast, **described)

    def fit(self, experiment: Experiment, options: Options, pool: Pool) -> Outcome:
        comparison = comparison_of(experiment.design, options, two_groups=self.two_groups)
        features, placement = features_of(experiment, pool, by_id=self.by_id(options))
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
        features, placement = features_of(experiment, pool, by_id=self.by_id(options))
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


def as_stated(features: Features, dispersion: float, options: Options) -> Learned:
    """Take the user's dispersion for every feature."""
    if unused := sorted(options.given() & {"trend", "sharing"}):
        raise UsageError(f"A stated dispersion leaves nothing for {' or '.join(unused)} to do.")
    warning = (
        f"The dispersion was stated as {dispersion:g}, not measured, so the result is exploratory: "
        "its p-values are only as good as that number."
    )
    return Learned(features.knowing(dispersion=dispersion), {}, (), (warning,))
