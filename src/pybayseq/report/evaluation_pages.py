"""Choose the views that the pages of a comparison and of a check show."""

from typing import Any

import numpy as np

from pybayseq.evaluation import Check, Comparison
from pybayseq.report.explorer import annotations, table_data
from pybayseq.report.manuscript import reproduction
from pybayseq.report.render import render
from pybayseq.report.views import check as check_views
from pybayseq.report.views import comparison as comparison_views


def comparison_page(comparison: Comparison, version: str) -> str:
    table, methods = comparison.table, list(comparison.methods)
    calls = table[[f"{x}_fdr" for x in methods]].to_numpy() <= comparison.fdr
    ranks = table[[f"{x}_rank" for x in methods]].fillna(len(table)).to_numpy()
    order = np.lexsort((ranks.sum(axis=1), -calls.sum(axis=1)))
    names = comparison_views.overlap_names(comparison)
    overlaps = comparison.overlaps[methods].to_numpy(bool)[: len(names)]
    masks = {name: (calls == row).all(axis=1) for name, row in zip(names, overlaps, strict=True)}
    masks |= {"Any method": calls.any(axis=1)}
    if "known" in table:
        masks["Known positives"] = table["known"].to_numpy() == "positive"

    first = list(table.columns).index("mean")
    notes = list(table.columns[annotations(table.iloc[:, :first])])
    shown = [*notes[:1], "known", "called_by", *(f"{x}_fdr" for x in methods)]
    data: dict[str, Any] = table_data(table[[*notes, *table.columns[first:]]], order, shown)
    data["lists"] = [{"rows": order[mask[order]]} for mask in masks.values()]
    return render(
        "comparison.html",
        {"table": data},
        comparison=comparison,
        version=version,
        lists=list(masks),
        every=int(calls.all(axis=1).sum()),
        some=int(calls.any(axis=1).sum()),
        overlaps=list(zip(overlaps, comparison.overlaps["features"], strict=False)),
        views=comparison_views,
        command=reproduction("compare", comparison.arguments, comparison.options),
    )


def check_page(check: Check, version: str) -> str:
    return render(
        "check.html",
        {},
        check=check,
        version=version,
        flagged=check.samples[check.samples["flag"] != ""],
        views=check_views,
        command=reproduction("check", check.arguments, check.options),
    )
