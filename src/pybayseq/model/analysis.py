"""A finished analysis: the value that is saved, loaded and drawn."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Real

import numpy as np
import pandas as pd

from pybayseq.arrays import Floats, Ints
from pybayseq.errors import InputError, UsageError
from pybayseq.model import fdr as rates
from pybayseq.model import tables
from pybayseq.model.experiment import Experiment
from pybayseq.model.outcome import Outcome
from pybayseq.model.patterns import parse_pattern, pattern_names
from pybayseq.options import Options


@dataclass(frozen=True, eq=False, repr=False)
class Analysis:
    experiment: Experiment
    options: Options
    outcome: Outcome

    @cached_property
    def table(self) -> pd.DataFrame:
        """One row for each input feature, in input order, indexed by id."""
        return tables.results_table(self.experiment, self.outcome.columns, range(len(self.groups)))

    @cached_property
    def samples(self) -> pd.DataFrame:
        """Each sample's group, total count, library size and size factor."""
        return tables.samples_table(self.experiment)

    @cached_property
    def posteriors(self) -> pd.DataFrame | None:
        """Features x patterns; None for a method that gives p-values."""
        found = self.outcome.posteriors
        return None if found is None else tables.posteriors_table(self.experiment, found)

    @cached_property
    def leading_patterns(self) -> pd.DataFrame | None:
        """Each feature's likely patterns, one to a row; None for a method that gives p-values."""
        found = self.outcome.posteriors
        return None if found is None else tables.leading_table(self.experiment, found)

    @cached_property
    def expected(self) -> pd.Series[float] | None:
        """The expected number of features with each pattern, largest first."""
        if (found := self.outcome.posteriors) is None:
            return None
        names = pd.Index(pattern_names(found.patterns, self.groups), name="pattern")
        numbers = pd.Series(found.expected(), names, name="expected")
        return numbers.sort_values(ascending=False, kind="stable")

    @property
    def normalized(self) -> pd.DataFrame:
        """Counts divided by size factors (and by relative lengths, if they vary by sample)."""
        return pd.DataFrame(self.experiment.normalized, self.table.index, self.samples.index)

    @property
    def groups(self) -> tuple[str, ...]:
        return self.experiment.design.groups

    @property
    def reference(self) -> str:
        return self.groups[self.experiment.design.reference]

    @property
    def direction(self) -> str:
        """Which way the fold changes run, as a sentence."""
        if stated := self.outcome.learned.get("direction"):
            return str(stated)
        others = [group for group in self.groups if group != self.reference]
        name, top = ("log2fc", others[0]) if len(others) == 1 else ("log2fc_<group>", "<group>")
        return f"{name} is log2({top} / {self.reference}): positive means higher in {top}."

    @property
    def notes(self) -> tuple[str, ...]:
        """What was decided on the user's behalf."""
        return (*self.experiment.counts.notes, *self.outcome.notes)

    @property
    def warnings(self) -> tuple[str, ...]:
        """Reasons not to trust the result."""
        return self.outcome.warnings

    def top(
        self,
        pattern: str | Sequence[str] | None = None,
        *,
        fdr: float | None = None,
        fwer: float | None = None,
        n: int | None = None,
    ) -> pd.DataFrame:
        """Features ranked by a pattern, a sum of patterns or (by default) any difference.

        `prob` is the probability ranked by. `fdr` and `fwer` are the false discovery rate and the
        family-wise error of the list that ends at each row; the keywords cut the list by them.
        """
        table, prob = self.table, None
        if self.outcome.posteriors is None and pattern is None:
            table = table.assign(fwer=rates.holm(table["pvalue"].to_numpy()))
        else:
            prob = table["prob_de"].to_numpy() if pattern is None else self.probability(pattern)
            table = table.assign(
                prob=prob, fdr=rates.bayesian_fdr(prob), fwer=rates.bayesian_fwer(prob)
            )
        table = table.iloc[self.ranked(prob)]
        for column, level in ("fdr", fdr), ("fwer", fwer):
            if level is not None:
                if not isinstance(level, Real) or not 0 <= float(level) <= 1:
                    raise UsageError(f"{column} must be a number from 0 to 1, not {level!r}.")
                table = table[table[column] <= level]
        return table.iloc[:n]

    def ranked(self, probability: Floats | None) -> Ints:
        """Rows with a result, by this probability or else by p-value; then by odds and change."""
        columns = self.outcome.columns
        key = columns["pvalue"] if probability is None else -probability
        changes = ["log2fc"] if "log2fc" in columns else self.experiment.design.comparisons
        size = sum((np.abs(columns[x]) for x in changes if x in columns), np.zeros(len(key)))
        odds = columns.get("log_odds", size)  # tells apart probabilities that round to 1
        return np.lexsort((-size, -odds, key))[: np.count_nonzero(~np.isnan(key))]

    def probability(self, pattern: str | Sequence[str]) -> Floats:
        """Each feature's probability of a pattern, or of any of several."""
        if (found := self.outcome.posteriors) is None:
            raise UsageError(f"Method {self.options.method} gives p-values, not patterns.")
        chosen = np.zeros(len(found.patterns), dtype=bool)
        for text in [pattern] if isinstance(pattern, str) else pattern:
            match = (found.patterns == parse_pattern(text, self.groups)).all(axis=1)
            if found.index is None and not match.any():
                raise InputError(f"The pattern {text!r} is not among those that were fitted.")
            chosen |= match
        return found.sum_over(chosen)
