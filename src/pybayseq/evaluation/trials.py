"""Trials with a known answer, made from the user's own samples.

Made-up labels that cut across the real groups leave nothing to find. Thinning then adds changes.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from pybayseq.analyze import analyze
from pybayseq.arrays import Ints
from pybayseq.evaluation.recipes import thin
from pybayseq.evaluation.scores import false_share
from pybayseq.jobs import checkpoint
from pybayseq.methods import find_method
from pybayseq.model.counts import Counts
from pybayseq.model.experiment import Experiment
from pybayseq.options import Options

CHANGED = 0.1
ABUNDANCES = (0, 1, 10, 100, 1000)
"""The lower ends of the bins of mean count in which power is measured."""
_WANTED_DF, _FEWEST_DF = 3, 2
_ATTEMPTS = 20  # for each split wanted


@dataclass(frozen=True, eq=False)
class Trial:
    columns: Ints
    """The samples used."""
    sides: Ints
    """Their made-up labels, 0 or 1."""
    fold: float = 1
    """The size of the changes to add; 1 for none."""
    seed: int = 0


def find_splits(
    experiment: Experiment, method: str, wanted: int, rng: np.random.Generator
) -> list[Trial]:
    """Up to `wanted` distinct ways to label samples so that no real difference lies between sides.

    A method that can adjust gets two real groups, or as many more as leave three residual degrees
    of freedom, each divided evenly. Any other gets one group of four or more, halved.
    """
    design, adjusts = experiment.design, "adjust" in find_method(method).honours
    usable = np.flatnonzero(design.replicates >= (2 if adjusts else 2 + _FEWEST_DF))
    splits: dict[frozenset[frozenset[int]], Trial] = {}
    for _ in range(_ATTEMPTS * wanted if len(usable) else 0):
        columns = np.empty(0, np.int64)
        for number, group in enumerate(rng.permutation(usable)[: None if adjusts else 1], 1):
            columns = np.r_[columns, rng.permutation(np.flatnonzero(design.membership == group))]
            sides, rest = np.arange(len(columns)) % 2, design.matrix[columns]
            rank = np.linalg.matrix_rank(np.column_stack([rest, sides]))
            if number >= 2 and len(columns) - rank >= _WANTED_DF:
                break
        if len(columns) - rank >= _FEWEST_DF and rank > np.linalg.matrix_rank(rest):
            key = frozenset(frozenset(columns[sides == side]) for side in (0, 1))
            splits.setdefault(key, Trial(columns, sides))
        if len(splits) == wanted:
            break
    return list(splits.values())


def run_trial(experiment: Experiment, options: Options, trial: Trial) -> dict[str, float]:
    """What is called, and how much of that is right: in all, and in each bin of abundance."""
    counts, options = _relabelled(experiment, options, trial)
    changed = np.zeros(counts.shape[0], bool)
    if trial.fold > 1:
        values, rng = counts.values.copy(), np.random.default_rng(trial.seed)
        free = np.flatnonzero(~counts.features.index.astype(str).isin(options.controls or []))
        free = free[np.argsort(counts.features.index.to_numpy(str)[free], kind="stable")]
        thinned, kept = thin(values[free], trial.sides, CHANGED, trial.fold, rng)
        changed[free] = kept.min(axis=1) < 1
        values[free[changed[free]]] = thinned[changed[free]]
        counts = replace(counts, values=values)
    called = analyze(counts, options, checkpoint).table["fdr"].to_numpy() <= options.fdr
    means = experiment.group_means @ experiment.design.replicates / experiment.counts.shape[1]
    bins = np.digitize(means, ABUNDANCES) - 1
    scores = {"called": int(called.sum()), "fdp": false_share(called, changed)}
    for name, mask in ("changed", changed), ("found", changed & called):
        numbers = np.bincount(bins[mask], minlength=len(ABUNDANCES))
        scores[name] = int(mask.sum())
        scores |= {f"{name}_{low}": int(x) for low, x in zip(ABUNDANCES, numbers, strict=True)}
    return scores


def _relabelled(experiment: Experiment, options: Options, trial: Trial) -> tuple[Counts, Options]:
    """The trial's samples, and the user's options less those that name real groups."""
    design, counts = experiment.design, experiment.counts.take_samples(trial.columns)
    sheet = pd.DataFrame({"side": trial.sides}, counts.samples.index)
    adjust = []
    if len(set(real := design.membership[trial.columns])) > 1:
        sheet["real"], adjust = real, ["real:category"]
    for number, covariate in enumerate(design.covariates[trial.columns].T):
        if np.ptp(covariate) > 0:
            sheet[f"x{number}"] = covariate
            adjust.append(f"x{number}:{'category' if len(set(covariate)) == 2 else 'slope'}")
    if options.library_sizes:
        sheet["size"] = counts.samples[options.library_sizes]
    learned = [x for x in options.pattern_priors or [] if x.isalpha()]  # not fixed probabilities
    return replace(counts, samples=sheet.astype(str)), replace(
        options,
        group=["side"],
        groups=None,
        reference=None,
        adjust=adjust or None,
        patterns=None,
        group_order=None,
        pattern_priors=learned or None,
        contrast=None,
        library_sizes=options.library_sizes and "size",
        as_counts=True,
        threads=1,
    )
