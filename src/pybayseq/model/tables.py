"""Assemble the tables that users see."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from pybayseq.model.experiment import Experiment
from pybayseq.model.fdr import bayesian_fdr, benjamini_hochberg
from pybayseq.model.outcome import Columns
from pybayseq.model.patterns import pattern_names
from pybayseq.model.posteriors import Posteriors

_MOST_COLUMNS = 250
_LEAST_LISTED = 0.01


def results_table(experiment: Experiment, columns: Columns, groups: Sequence[int]) -> pd.DataFrame:
    """Annotations, status, the means of these groups, and a method's columns with their FDR."""
    means, design = experiment.group_means, experiment.design
    weights = design.replicates[list(groups)]
    table = {
        "status": np.array(["all_zero", "ok"], dtype=object)[means.any(axis=1).astype(np.intp)],
        "mean": (means[:, list(groups)] * weights).sum(axis=1) / weights.sum(),
        **{f"mean_{design.groups[j]}": means[:, j] for j in groups},
    }
    for name, values in columns.items():
        table[name] = values
        if name in ("prob_de", "pvalue") and "fdr" not in columns:
            table["fdr"] = (bayesian_fdr if name == "prob_de" else benjamini_hochberg)(values)
    features = experiment.counts.features
    notes = {f"{x}_input" if x in table else x: features[x].array for x in features.columns}
    return pd.DataFrame({**notes, **table}, index=features.index.rename("id"))


def samples_table(experiment: Experiment) -> pd.DataFrame:
    """Each sample's group and sizes, then the sheet's other columns."""
    design, sheet = experiment.design, experiment.counts.samples
    table = pd.DataFrame(
        {
            "group": np.array(design.groups, dtype=object)[design.membership],
            "total": experiment.counts.values.sum(axis=0),
            "library_size": experiment.library_sizes,
            "size_factor": experiment.size_factors,
        },
        index=sheet.index.rename("sample"),
    )
    if "group" in sheet and list(sheet["group"]) == list(table["group"]):
        sheet = sheet.drop(columns="group")
    return table.join(sheet.rename(columns={name: f"{name}_input" for name in table.columns}))


def posteriors_table(experiment: Experiment, posteriors: Posteriors) -> pd.DataFrame:
    """Features x patterns; of too many patterns, the commonest and a last column for the rest."""
    groups, ids = experiment.design.groups, experiment.counts.features.index.rename("id")
    if posteriors.index is None:
        return pd.DataFrame(
            posteriors.values, ids, pattern_names(posteriors.patterns, groups), copy=True
        )
    kept = np.argsort(-posteriors.expected(), kind="stable")[:_MOST_COLUMNS]
    column = np.full(len(posteriors.patterns), len(kept))
    column[kept] = np.arange(len(kept))
    values = np.zeros((len(ids), len(kept) + 1))
    np.add.at(values, (np.arange(len(ids))[:, None], column[posteriors.index]), posteriors.values)
    values[np.isnan(posteriors.values[:, 0])] = np.nan
    values[:, -1] = (1 - values[:, :-1].sum(axis=1)).clip(0)
    return pd.DataFrame(values, ids, [*pattern_names(posteriors.patterns[kept], groups), "other"])


def leading_table(experiment: Experiment, posteriors: Posteriors) -> pd.DataFrame:
    """One row for each feature and pattern with a probability of 1% or more."""
    rows, columns = np.nonzero(posteriors.values >= _LEAST_LISTED)
    values = posteriors.values[rows, columns]
    chosen = columns if posteriors.index is None else posteriors.index[rows, columns]
    names = np.array(pattern_names(posteriors.patterns, experiment.design.groups), dtype=object)
    ids = experiment.counts.features.index.rename("id")[rows]
    table = pd.DataFrame({"pattern": names[chosen], "probability": values}, index=ids)
    return table.iloc[np.lexsort((-values, rows))]
