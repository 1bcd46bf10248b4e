"""What a command prints when it ends."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

    from pybayseq.model.analysis import Analysis

_MOST_ROWS = 10
_NAMES = ("gene_name", "symbol", "gene_symbol", "name")


def say(*paragraphs: str) -> None:
    """Print paragraphs, with any control character in the user's text made visible."""
    text = "\n\n".join(filter(None, paragraphs))
    print("".join(x if x.isprintable() or x == "\n" else repr(x)[1:-1] for x in text))


def format_table(table: "pd.DataFrame", *, index: bool = True) -> str:
    """Indented columns: text to the left, and numbers, rounded for reading, to the right."""
    labels = [table.index.get_level_values(i) for i in range(table.index.nlevels * index)]
    columns = []
    for column in (*labels, *(column for _, column in table.items())):
        cells = ["" if column.name is None else str(column.name), *map(_cell, column.tolist())]
        align = str.rjust if column.dtype.kind in "iuf" else str.ljust
        columns.append([align(cell, max(map(len, cells))) for cell in cells])
    return "\n".join("  " + "  ".join(row).rstrip() for row in zip(*columns, strict=True))


def called(fit: "Analysis") -> int:
    """The number of features called at the fit's FDR."""
    return int((fit.table["fdr"] <= fit.options.fdr).sum())


def summarize(fit: "Analysis") -> list[str]:
    """The paragraphs that describe one fit."""
    table = fit.table
    others = table["status"].value_counts().drop("ok", errors="ignore")
    statuses = ", ".join(f"{number:,} {status}" for status, number in others.items())
    return [
        f"Method {fit.options.method}: {len(table):,} features"
        f"{f' ({statuses})' if statuses else ''}, {len(fit.samples):,} samples.",
        _groups(fit),
        "\n".join(f"Note: {note}" for note in fit.notes),
        f"{called(fit):,} features differ at an FDR of {fit.options.fdr * 100:g}%.\n"
        + fit.direction,
        _expected(fit),
        _top(fit),
        "\n".join(f"Warning: {warning}" for warning in fit.warnings),
    ]


def _groups(fit: "Analysis") -> str:
    sizes = fit.samples.groupby("group", sort=False)["library_size"].agg(["size", "min", "max"])
    sizes["library sizes"] = [f"{a:,.0f} to {b:,.0f}" for _, a, b in sizes.to_numpy()]
    return format_table(sizes.rename(columns={"size": "samples"})[["samples", "library sizes"]])


def _expected(fit: "Analysis") -> str:
    if fit.expected is None:
        return ""
    more = len(fit.expected) - _MOST_ROWS
    rest = f"\n  and {more:,} rarer patterns" if more > 0 else ""
    shown = fit.expected.iloc[:_MOST_ROWS].round().astype(int).to_frame()
    return f"Expected number of features with each pattern:\n{format_table(shown)}{rest}"


def _top(fit: "Analysis") -> str:
    top = fit.top(n=_MOST_ROWS)
    names = [x for x in fit.experiment.counts.features if str(x).lower() in _NAMES][:1]
    changes = [x for x in fit.experiment.design.comparisons if len(fit.groups) <= 4]
    wanted = [*names, "mean", *changes, "prob_de", "pvalue", "fdr", "order"]
    return f"Top features:\n{format_table(top[[x for x in wanted if x in top]])}"


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return "" if value != value else f"{value:,.0f}" if abs(value) >= 999.5 else f"{value:.3g}"
    return f"{value:,}" if type(value) is int else "" if value is None else str(value)
