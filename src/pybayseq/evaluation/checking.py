"""`check`: can the result on these data be trusted?"""

from dataclasses import asdict, dataclass, replace
from functools import partial
from itertools import cycle, islice
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from pybayseq.analyze import analyze
from pybayseq.api import prepare
from pybayseq.errors import UsageError
from pybayseq.evaluation import findings as told
from pybayseq.evaluation.findings import Finding
from pybayseq.evaluation.misfits import OUTLYING, find_corrections, given_labelling
from pybayseq.evaluation.saved import Saved
from pybayseq.evaluation.simulation import check_range
from pybayseq.evaluation.trials import ABUNDANCES, find_splits, run_trial
from pybayseq.io.keywords import takes
from pybayseq.io.progress import show_progress
from pybayseq.io.reading import Reading
from pybayseq.jobs import Scheduler, counting, run_jobs
from pybayseq.kernels.pool import Pool, Progress, thread_count
from pybayseq.methods.overdispersion import chi_square_test, likelihood_ratio_test
from pybayseq.model.summary import summarize
from pybayseq.options import Options
from pybayseq.result import Fit


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Check(Saved):
    COMMAND = "check"

    verdict: str
    findings: pd.DataFrame
    """By topic: `status` (ok, warning, unknown) and `text`."""
    samples: pd.DataFrame
    """By sample: `group`, `library_size`, `distance` from its replicates, that as a `ratio` to the
    usual, the group that it `fits`, and a `flag` (outlier, swapped, mislabelled, or empty)."""
    distances: pd.DataFrame
    """Samples x samples: the root mean square log2 difference."""
    overdispersion: pd.DataFrame | None
    """By feature: `mean`, `dispersion`, and two tests against Poisson counts: the likelihood
    ratio's `pvalue`, and Pearson's `chisq_pvalue` for features with enough counts."""
    trials: pd.DataFrame | None
    """By trial: `kind` (shuffled, thinned), `samples`, `called`, `changed`, `found`, `fdp`."""
    power: pd.DataFrame | None
    """By the `least_mean` of a bin of abundance: `changed`, `found` and `power` over all trials."""
    called: int
    """The number of features called with the real labels."""
    fold: float
    sentences: tuple[str, ...]
    """What was compared and what was found with the real labels."""
    notes: tuple[str, ...]
    options: dict[str, Any]
    arguments: dict[str, Any]
    """The inputs and keywords beside `options`, from which the command can be repeated."""
    inputs: dict[str, str]

    def __repr__(self) -> str:
        rows = self.findings.itertuples()
        return "\n".join([self.verdict, *(f"{x} [{status}]: {text}" for x, status, text in rows)])


@takes(Options, Reading)
def check(
    counts: Any = None,
    samples: Any = None,
    *,
    trials: int = 20,
    fold: float = 2,
    seed: int = 0,
    scheduler: Scheduler = None,
    progress: bool | Progress = False,
    **keywords: Any,
) -> Check:
    """Test the samples, and the method on these samples. The other keywords are those of `fit`.

    There are up to `trials` fits with shuffled labels, and as many with `fold` changes added.
    """
    check_range("trials", trials, 1, 10_000)
    check_range("seed", seed, 0)
    if not isinstance(fold, Real) or not 1 < fold < np.inf:
        raise UsageError(f"fold must be a number above 1, not {fold!r}.")
    data, options = prepare(counts, samples, **keywords)
    with show_progress(progress) as report:
        fit = analyze(data, options, report)
        sample_table, distances, findings = _check_samples(fit)
        scores = _run_trials(fit, trials, fold, seed, scheduler, report)
    called, tests, power = int((fit.table["fdr"] <= options.fdr).sum()), None, None

    findings["overdispersion"] = told.too_few("a group with two or more")
    if fit.experiment.design.residual_df > 0:
        tests = _overdispersion(fit)
        findings["overdispersion"] = told.overdispersion(tests, options.method)
    findings["shuffled labels"] = findings["thinning"] = told.too_few(
        "a group of four or, with a method that takes adjust, two residual degrees of freedom "
        "beyond the real design and a made-up label"
    )
    if scores is not None:
        shuffled, thinned = (scores[scores["kind"] == kind] for kind in ("shuffled", "thinned"))
        power = _power(thinned)
        findings["shuffled labels"] = told.shuffled(shuffled, called, options)
        findings["thinning"] = told.thinning(thinned, power, fold, options)
        scores = scores[["kind", "samples", "called", "changed", "found", "fdp"]]
    summary = summarize(fit)
    if summary.warnings:
        findings["the fit"] = Finding(told.WARNING, " ".join(summary.warnings))
    return Check(
        verdict=told.verdict(findings),
        findings=pd.DataFrame(list(findings.values()), pd.Index(list(findings), name="topic")),
        samples=sample_table,
        distances=distances,
        overdispersion=tests,
        trials=scores,
        power=power,
        called=called,
        fold=fold,
        sentences=(summary.compared, summary.found),
        notes=summary.notes,
        options=asdict(options),
        inputs=data.sources,
        arguments=data.arguments | {"trials": int(trials), "fold": float(fold), "seed": int(seed)},
    )


def _check_samples(fit: Fit) -> tuple[pd.DataFrame, pd.DataFrame, dict[str, Finding]]:
    """Labels come first, so that a swapped sample is not also called an outlier."""
    design, table = fit.experiment.design, fit.samples[["group", "library_size"]]
    labelling = given_labelling(fit.experiment)
    distances = pd.DataFrame(labelling.distances, table.index, list(table.index))
    findings = {"labels": told.too_few("two residual degrees of freedom, as in 2 against 2")}
    flags, fits = np.full(len(table), "", object), design.membership.copy()
    if design.residual_df >= 2:
        corrections = find_corrections(labelling)
        findings["labels"] = told.labels(corrections, list(table.index), design.groups)
        for correction in corrections:
            labelling = correction.after
            for step in *correction.equals, correction:
                moved = list(step.samples)
                flags[moved] = "swapped" if len(moved) == 2 else "mislabelled"
                fits[moved] = step.after.membership[moved]
    distance, ratio = labelling.remoteness
    testable = design.residual_df >= (3 if design.replicates.max() < 3 else 2)
    flags[testable & (ratio >= OUTLYING) & (flags == "")] = "outlier"
    groups = np.array(design.groups, object)
    table = table.assign(distance=distance, ratio=ratio, fits=groups[fits], flag=flags)
    findings["outliers"] = (
        told.outliers(table) if testable else told.too_few("a group of three, or three of two")
    )
    return table, distances, findings


def _overdispersion(fit: Fit) -> pd.DataFrame:
    pool = Pool(thread_count(fit.options.threads))
    test = likelihood_ratio_test(fit.experiment, pool)
    return fit.table[["mean"]].assign(
        dispersion=test["dispersion"],
        pvalue=test["pvalue"],
        chisq_pvalue=chi_square_test(fit.experiment, pool)["pvalue"],
    )


def _run_trials(
    fit: Fit, number: int, fold: float, seed: int, scheduler: Scheduler, report: Progress | None
) -> pd.DataFrame | None:
    rng = np.random.default_rng(seed)
    if not (splits := find_splits(fit.experiment, fit.options.method, number, rng)):
        return None
    reused = islice(cycle(splits), number)
    trials = [*splits, *(replace(x, fold=fold, seed=int(rng.integers(2**63))) for x in reused)]
    scores = run_jobs(
        partial(run_trial, fit.experiment, fit.options),
        trials,
        scheduler=scheduler,
        threads=fit.options.threads if scheduler is None else None,
        done=counting(report, "trials", len(trials)),
    )
    return pd.DataFrame(scores, pd.RangeIndex(1, len(trials) + 1, name="trial")).assign(
        kind=["shuffled" if trial.fold == 1 else "thinned" for trial in trials],
        samples=[len(trial.columns) for trial in trials],
    )


def _power(trials: pd.DataFrame) -> pd.DataFrame:
    sums = {x: [trials[f"{x}_{low}"].sum() for low in ABUNDANCES] for x in ("changed", "found")}
    table = pd.DataFrame(sums, pd.Index(ABUNDANCES, name="least_mean"))
    return table.assign(power=table["found"] / table["changed"])
