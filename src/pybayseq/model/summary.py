"""An analysis in plain sentences, for the prompt, the notebook and the report."""

from dataclasses import dataclass

from pybayseq.errors import listing
from pybayseq.model.analysis import Analysis

_SHALLOW = 0.1  # of the median library size: rarely by design, and often a failed library
_NAMES = ("gene_name", "symbol", "gene_symbol", "name")


@dataclass(frozen=True)
class Summary:
    compared: str
    found: str
    direction: str
    warnings: tuple[str, ...]
    notes: tuple[str, ...]

    def __str__(self) -> str:
        warnings = (f"Warning: {text}" for text in self.warnings)
        return "\n".join([self.compared, self.found, self.direction, *warnings, *self.notes])


def summarize(analysis: Analysis) -> Summary:
    return Summary(
        f"Compared {groups_in_words(analysis)} by method {analysis.options.method}.",
        _found(analysis),
        analysis.direction,
        (*analysis.warnings, *_depth_warnings(analysis)),
        (*analysis.notes, *_breadth_notes(analysis)),
    )


def percent(share: float) -> str:
    """0.05 as 5%, and 0.001 as 0.1%."""
    return f"{100 * share:g}%"


def name_column(analysis: Analysis) -> str | None:
    """The annotation column that gives features the names people know them by, if there is one."""
    columns = analysis.experiment.counts.features.columns
    return next((x for x in columns if str(x).lower() in _NAMES), None)


def groups_in_words(analysis: Analysis) -> str:
    """The groups, with the number of samples in each."""
    groups, sizes = analysis.groups, analysis.experiment.design.replicates
    if len(groups) > 3 and sizes.min() == sizes.max():
        return f"{len(groups)} groups ({', '.join(groups)}; n = {sizes[0]:,} each)"
    *rest, last = (f"{x} (n = {n:,})" for x, n in zip(groups, sizes, strict=True))
    return f"{', '.join(rest)} and {last}"


def _found(analysis: Analysis) -> str:
    table, level = analysis.table, analysis.options.fdr
    called = table["fdr"] <= level
    number, tested = int(called.sum()), int(table["fdr"].notna().sum())
    text = (
        f"{f'{number:,}' if number else 'None'} of {tested:,} features with a result "
        f"differ{'s' if number < 2 else ''} at a false discovery rate of {percent(level)}"
    )
    if number and "log2fc" in analysis.outcome.columns:
        change = table["log2fc"][called]
        text += f": {(change > 0).sum():,} up and {(change < 0).sum():,} down"
    if left := len(table) - tested:
        reasons = table["status"][table["fdr"].isna()].value_counts()
        why = ", ".join(f"{n:,} {x}" if n < left else str(x) for x, n in reasons.items())
        why = why.replace("_", " ")
        text += f". Another {left:,} {'has' if left == 1 else 'have'} no result ({why})"
    return text + "."


def _breadth_notes(analysis: Analysis) -> list[str]:
    fdr = analysis.table["fdr"]
    if 2 * (fdr <= analysis.options.fdr).sum() <= fdr.count():
        return []
    return ["Most features are called, so a call says little by itself: judge by fold change too."]


def _depth_warnings(analysis: Analysis) -> list[str]:
    sizes = analysis.samples["library_size"]
    shallow = sizes.index[sizes < _SHALLOW * sizes.median()]
    if shallow.empty:
        return []
    return [
        f"The library size of {listing(shallow)} is less than a tenth of the median. "
        "Check that the sequencing worked."
    ]
