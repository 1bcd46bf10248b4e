"""What a command prints when it ends."""

from collections.abc import Iterable
from math import isnan
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

    from pybayseq.model.analysis import Analysis
    from pybayseq.subsets import Fits

_MOST_ROWS = 10


def say(*paragraphs: str) -> None:
    """Print the paragraphs that are not empty."""
    print(visible("\n\n".join(filter(None, paragraphs))))


def visible(text: str) -> str:
    """The text with any control character from the user's files spelled out."""
    return "".join(x if x.isprintable() or x == "\n" else repr(x)[1:-1] for x in text)


def format_table(table: pd.DataFrame, *, index: bool = True) -> str:
    """Indented columns: text to the left, and numbers, rounded for reading, to the right."""
    from pybayseq.io.tsv import columns_of

    columns = []
    for column in columns_of(table, index):
        cells = ["" if column.name is None else str(column.name), *map(_cell, column.tolist())]
        align = str.rjust if column.dtype.kind in "iuf" else str.ljust
        columns.append([align(cell, max(map(len, cells))) for cell in cells])
    return "\n".join("  " + "  ".join(row).rstrip() for row in zip(*columns, strict=True))


def describe(fit: Analysis) -> list[str]:
    """The paragraphs that describe one fit."""
    from pybayseq.model.summary import summarize

    summary = summarize(fit)
    return [
        f"{summary.compared}\n{_groups(fit)}",
        labelled("Note", summary.notes),
        f"{summary.found}\n{summary.direction}",
        _expected(fit),
        _top(fit),
        labelled("Warning", summary.warnings),
    ]


def describe_each(fits: Fits) -> list[str]:
    """The paragraphs that describe the fits for each value of a column."""
    from pybayseq.model.summary import percent, summarize

    first = next(iter(fits.values()))
    summaries = {label: summarize(fit) for label, fit in fits.items()}
    common = [x for x in first.notes if all(x in fit.notes for fit in fits.values())]
    table = fits.summary.loc[list(fits), ["samples", "called", "folder"]]
    return [
        f"One analysis for each {fits.by}, by method {first.options.method}, with features called "
        f"at a false discovery rate of {percent(first.options.fdr)}:\n{format_table(table)}",
        "\n".join(dict.fromkeys(summary.direction for summary in summaries.values())),
        labelled("Note", common),
        labelled(
            "Note", (f"{k}: {n}" for k, x in fits.items() for n in x.notes if n not in common)
        ),
        labelled("Warning", (f"{k}: {n}" for k, x in summaries.items() for n in x.warnings)),
        "\n".join(f"Skipped {label}: {reason}" for label, reason in fits.skipped.items()),
    ]


def labelled(heading: str, sentences: Iterable[str]) -> str:
    """A line for each sentence, after the heading."""
    return "\n".join(f"{heading}: {sentence}" for sentence in sentences)


def _groups(fit: Analysis) -> str:
    sizes = fit.samples.groupby("group", sort=False)["library_size"].agg(["size", "min", "max"])
    sizes["library sizes"] = [f"{a:,.0f} to {b:,.0f}" for _, a, b in sizes.to_numpy()]
    return format_table(sizes.rename(columns={"size": "samples"})[["samples", "library sizes"]])


def _expected(fit: Analysis) -> str:
    if fit.expected is None:
        return ""
    more = len(fit.expected) - _MOST_ROWS
    rest = f"\n  and {more:,} rarer patterns" if more > 0 else ""
    shown = fit.expected.iloc[:_MOST_ROWS].round().astype(int).to_frame()
    return f"Expected number of features with each pattern:\n{format_table(shown)}{rest}"


def _top(fit: Analysis) -> str:
    from pybayseq.model.summary import name_column

    top = fit.top(n=_MOST_ROWS)
    changes = [x for x in fit.experiment.design.comparisons if len(fit.groups) <= 4]
    wanted = [name_column(fit), "mean", *changes, "prob_de", "pvalue", "fdr", "order"]
    return f"Top features:\n{format_table(top[[x for x in wanted if x in top]])}"


def _cell(value: Any) -> str:
    from pybayseq.result import brief

    if isinstance(value, float):
        return "" if isnan(value) else brief(value)
    if type(value) is int:  # a bool is no number here
        return f"{value:,}"
    return "" if value is None else str(value)
