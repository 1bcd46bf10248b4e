"""The data behind the page's table of features, within a budget that keeps the page usable."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from pybayseq.arrays import Ints
from pybayseq.model.analysis import Analysis
from pybayseq.model.summary import name_column
from pybayseq.report.pack import rounded
from pybayseq.report.views.feature import likely_patterns
from pybayseq.report.views.patterns import HEAT_ROWS
from pybayseq.report.views.ranking import Ranking, badge, by_size

LEVELS = (0.001, 0.01, 0.05, 0.1, 0.2)
_MOST_CELLS = 16_000_000  # of the table: a million features of two groups
_MOST_COUNTS = 1_500_000
_MOST_DETAILED = 100_000
_ANNOTATION_WIDTH = 100  # characters a row; featureCounts' lists of exons run to thousands
_EXACT = ("prob_de", "pvalue", "fdr")


def table_data(table: pd.DataFrame, order: Ints, shown: Sequence[str]) -> dict[str, Any]:
    """Any table of features, with its rows in `order`; of too many, the first ones.

    `position` gives each original row's place, by which charts name their features.
    """
    order = order[: _MOST_CELLS // (1 + table.shape[1])]
    position = np.full(len(table), -1)
    position[order] = np.arange(len(order))
    ids = {"name": "id", "shown": True, "values": table.index[order].astype(str).tolist()}
    columns = [_column(str(x), column.iloc[order], x in shown) for x, column in table.items()]
    return {"columns": [ids, *columns], "position": position, "total": len(table)}


def _column(name: str, column: pd.Series[Any], shown: bool) -> dict[str, Any]:
    entry: dict[str, Any] = {"name": name, "shown": shown}
    if column.dtype.kind not in "iuf":
        codes, levels = pd.factorize(column)
        return {**entry, "levels": ["", *map(str, levels)], "codes": codes + 1}
    values = column.to_numpy(float, na_value=np.nan)
    exact = name.endswith(_EXACT) or np.array_equal(values, np.rint(values), equal_nan=True)
    return {**entry, "values": values if exact else rounded(values), "numeric": True}


def annotations(features: pd.DataFrame) -> list[int]:
    """The positions of the annotation columns that fit the budget, narrowest first."""
    some = features.iloc[:: 1 + len(features) // 1000]
    widths = np.array([column.astype(str).str.len().fillna(0).mean() for _, column in some.items()])
    order = np.argsort(widths, kind="stable")
    return sorted(order[np.cumsum(widths[order]) <= _ANNOTATION_WIDTH].tolist())


def explorer(fit: Analysis, overall: Ranking, patterns: list[Ranking]) -> dict[str, Any]:
    """The results table with its strongest features first, their counts, and patterns' lists."""
    features = fit.experiment.counts.features
    notes = list(fit.table.columns[annotations(features)])
    table = fit.table[[*notes, *fit.table.columns[features.shape[1] :]]]
    changes = list(fit.experiment.design.comparisons) if len(fit.groups) <= 3 else []
    name = name_column(fit) or next((x for x in notes if table[x].dtype.kind not in "iuf"), "")
    shown = [name, "mean", "log2fc", *changes, *_EXACT, "order"]
    order = np.concatenate([overall.order, np.flatnonzero(np.isnan(overall.fdr))])
    data = table_data(table, order, shown)
    loosest = max(*LEVELS, fit.options.fdr)
    return {
        **data,
        "name": name_column(fit),
        "lists": [_list(ranking, loosest) for ranking in patterns],
        "details": _details(
            fit, np.concatenate([*(x.drawn(HEAT_ROWS)[0] for x in patterns), order])
        ),
    }


def _list(ranking: Ranking, loosest: float) -> dict[str, Any]:
    """A pattern's list as far as any filter reaches, and at least the features that are drawn."""
    assert ranking.probability is not None
    length = np.count_nonzero((ranking.fdr <= loosest) | (ranking.probability >= 0.5))
    rows = ranking.order[: max(int(length), 100)]
    probability = rounded(ranking.probability[rows])
    return {"name": ranking.name, "rows": rows, "prob": probability, "fdr": ranking.fdr[rows]}


def _details(fit: Analysis, wanted: Ints) -> dict[str, Any]:
    """What picking a feature shows, for as many of these rows as the budget allows."""
    counts, exposure = fit.experiment.counts.values, fit.experiment.exposure
    rows = np.sort(pd.unique(wanted)[: min(_MOST_DETAILED, _MOST_COUNTS // counts.shape[1])])
    details = {
        "rows": rows,
        "counts": counts[rows].astype(np.float32),
        "exposure": rounded(exposure if len(exposure) == 1 else exposure[rows]),
    }
    if (posteriors := fit.outcome.posteriors) is None:
        return details
    which, probability = likely_patterns(posteriors, rows)
    which = np.where(probability >= 0.005, which, -1)  # what would show as 0% is left out
    used, codes = np.unique(which.clip(0), return_inverse=True)
    return {
        **details,
        "badges": [badge(number) for number in range(len(fit.groups))],
        "sets": by_size(posteriors.patterns[used], fit.experiment.design.reference),
        "patterns": codes.reshape(which.shape),
        "probabilities": rounded(np.where(which < 0, 0, probability)),
    }
