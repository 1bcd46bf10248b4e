"""Turn what `check` measured into findings: a status and a few sentences for each topic."""

from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from pybayseq.errors import listing
from pybayseq.evaluation.misfits import OUTLYING, Correction
from pybayseq.evaluation.trials import CHANGED
from pybayseq.methods.overdispersion import poisson_verdict
from pybayseq.model.summary import percent
from pybayseq.options import Options

OK, WARNING, UNKNOWN = "ok", "warning", "unknown"
_POISSON_METHODS = ("degseq", "fisher", "chisq")
_SLACK = 2  # an error rate up to twice the stated one is within what a few trials can tell
_WELL_COUNTED = 10
_MOST_TOLD = 5


class Finding(NamedTuple):
    status: str
    text: str


def too_few(need: str) -> Finding:
    return Finding(UNKNOWN, f"There are too few replicates to tell: this needs {need}.")


def labels(corrections: Sequence[Correction], names: list[str], groups: Sequence[str]) -> Finding:
    def tell(step: Correction) -> str:
        first, *second = (repr(names[sample]) for sample in step.samples)
        if second:
            return f"{first} and {second[0]} swapped"
        return f"{first} in {groups[step.after.membership[step.samples[0]]]!r}"

    if not corrections:
        return Finding(OK, "No swap or move of a label makes the groups clearly tighter.")
    sentences = [
        f"The groups are {'far ' * step.clear}tighter with {tell(step)}"
        + "".join(f" (or, equally, with {tell(other)})" for other in step.equals[:_MOST_TOLD])
        + "."
        for step in corrections[:_MOST_TOLD]
    ]
    if len(corrections) > _MOST_TOLD:
        sentences.append("The table of samples shows more.")
    advice = "Check the records before changing a label: an unrecorded batch can look the same."
    return Finding(WARNING, " ".join([*sentences, advice]))


def outliers(samples: pd.DataFrame) -> Finding:
    ratios = samples["ratio"].dropna().sort_values(ascending=False, kind="stable")
    worst = f"{ratios.index[0]!r}, at {ratios.iloc[0]:.1f} times the usual distance"
    if (far := ratios.index[ratios >= OUTLYING]).empty:
        return Finding(OK, f"No sample is far from its replicates. The farthest is {worst}.")
    return Finding(
        WARNING,
        f"Far from their replicates: {listing(far)}. The farthest is {worst}. See whether the "
        "result holds without them.",
    )


def overdispersion(table: pd.DataFrame, method: str) -> Finding:
    """Pearson's test decides, as it holds its level with few replicates."""
    found = poisson_verdict(table["chisq_pvalue"].to_numpy())
    if not found.tested:
        return Finding(UNKNOWN, "The counts are too low to tell.")
    if not found.overdispersed:
        return Finding(OK, f"{found} A result may hold for these samples and for no others.")
    if method in _POISSON_METHODS:
        return Finding(WARNING, f"{found} The p-values of {method} are too small; use joint.")
    return Finding(OK, f"{found} That is usual, and method {method} allows for it.")


def shuffled(trials: pd.DataFrame, called: int, options: Options) -> Finding:
    false = trials["called"]
    text = (
        f"With made-up labels ({_sizes(trials)}), where every call is false, {false.mean():,.1f} "
        f"features were called on average, and at most {false.max():,}. The real labels give "
        f"{called:,}."
    )
    if called and false.mean() > _SLACK * options.fdr * called:
        advice = "Differences between replicates could account for more of those than is stated."
        return Finding(WARNING, f"{text} {advice}")
    return Finding(OK, text)


def thinning(trials: pd.DataFrame, power: pd.DataFrame, fold: float, options: Options) -> Finding:
    if not trials["called"].any():
        return Finding(
            UNKNOWN,
            f"Nothing was called with {fold:g}-fold changes added ({_sizes(trials)}), so the FDR "
            "cannot be measured, and a feature that is not called may well differ.",
        )
    found, changed = power.loc[_WELL_COUNTED:, ["found", "changed"]].sum()
    rate = trials["fdp"].mean()
    text = (
        f"With {fold:g}-fold changes added to {percent(CHANGED)} of the features "
        f"({_sizes(trials)}), {rate:.1%} of the calls were false, against a stated "
        f"{percent(options.fdr)}."
    )
    if changed:
        share = f"{found / changed:.0%}"
        text += f" Of the changes at a mean count of {_WELL_COUNTED} or more, {share} were found."
    if rate > _SLACK * options.fdr:
        return Finding(WARNING, f"{text} Use a stricter FDR, or adjust for what replicates share.")
    return Finding(OK, text)


def verdict(findings: dict[str, Finding]) -> str:
    warned, unknown = (
        ", ".join(topic for topic, finding in findings.items() if finding.status == status)
        for status in (WARNING, UNKNOWN)
    )
    untested = f" There are too few replicates or counts to check: {unknown}." if unknown else ""
    if warned:
        return f"Do not rely on the result until you have looked at: {warned}.{untested}"
    if unknown:
        return f"Cannot tell whether the result can be trusted.{untested}"
    return "No check found a reason to distrust the result."


def _sizes(trials: pd.DataFrame) -> str:
    low, high = trials["samples"].min(), trials["samples"].max()
    samples = f"{low}" if low == high else f"{low} to {high}"
    return f"{len(trials)} trial{'s' * (len(trials) > 1)} on {samples} samples"
