"""The options of an analysis. Each field is a keyword of `fit` and the flag of the same name."""

from dataclasses import dataclass, fields

from pybayseq.errors import UsageError

NORMALIZATIONS = ("tmm", "counted-tmm", "median-ratio", "total", "quantile-sum", "upper-quartile")


@dataclass(frozen=True, kw_only=True)
class Options:
    """What to compare, and how."""

    group: list[str] | None = None
    """The sheet's column of groups. Several columns are crossed."""
    groups: list[str] | None = None
    """Without a sheet: each sample's group, in column order, such as ctl,ctl,ko,ko."""
    reference: str | None = None
    """The group that fold changes are measured from. The first in sorted order by default."""
    adjust: list[str] | None = None
    """Batches, pairs or covariates to allow for. NAME:slope or NAME:category sets the kind."""
    method: str = "joint"
    """joint, bayseq, edger, edger-ql, deseq, deseq2, degseq, logistic, loglinear, fisher, chisq."""
    patterns: list[str] | None = None
    """A list such as A=B|C, or a family: all (default), one-vs-rest, vs-reference, ordered."""
    group_order: list[str] | None = None
    """The groups in order, for the ordered patterns. By default their numbers order them."""
    pattern_priors: list[str] | None = None
    """bic (default) or iterate for bayseq; or one fixed probability for each pattern."""
    contrast: str | None = None
    """For a two-group test among more groups: the sides to compare, such as A=B|C."""
    normalize: str | None = None
    """tmm, counted-tmm, median-ratio, total, quantile-sum or upper-quartile; else the method's."""
    library_sizes: str | None = None
    """The sheet's column of library sizes, used as they are."""
    controls: list[str] | None = None
    """Ids of features known not to change; library sizes come from these alone."""
    lengths: str | None = None
    """The count table's column of feature lengths, a file of them, or none to ignore them."""
    dispersion: str | None = None
    """How the method estimates dispersions, or a fixed value; see the method's documentation."""
    trend: str | None = None
    """The curve of dispersion against mean (deseq, deseq2): parametric, local or mean."""
    sharing: str | None = None
    """Which dispersion deseq tests with: maximum, fit-only or gene-est-only."""
    test: str | None = None
    """Which of the method's tests to use; see the method's documentation."""
    structure: bool | None = None
    """Allow for variation that many features share (joint; on by default)."""
    outliers: bool | None = None
    """Guard against single outlying counts (joint and deseq2; on by default)."""
    independent_filtering: bool | None = None
    """Leave features too faint to be called out of the FDR (deseq2; on by default)."""
    as_counts: bool = False
    """Take the values as counts even though they look normalised or logged."""
    fdr: float = 0.05
    """The false discovery rate at which summaries call a feature."""
    threads: int | None = None
    """Threads to use; all available cores by default. Results do not depend on it."""

    def __post_init__(self) -> None:
        if not 0 < self.fdr < 1:
            raise UsageError(f"fdr must lie between 0 and 1, not {self.fdr}.")
        if self.threads is not None and self.threads < 1:
            raise UsageError(f"threads must be at least 1, not {self.threads}.")
        if self.normalize is not None:
            choose("normalize", self.normalize, NORMALIZATIONS)
        for pair in ("group", "groups"), *(("library_sizes", x) for x in ("normalize", "controls")):
            if set(pair) <= self.given():
                raise UsageError(f"Give {pair[0]} or {pair[1]}, not both.")

    def given(self) -> set[str]:
        """Names of the options that differ from their defaults."""
        return {field.name for field in fields(self) if getattr(self, field.name) != field.default}


def choose(option: str, value: str | None, choices: tuple[str, ...]) -> str:
    """`value` if it is one of the choices, and the first choice if it is None."""
    if value is not None and value not in choices:
        raise UsageError(f"{option} cannot be {value!r}. Choose from: {', '.join(choices)}.")
    return value or choices[0]
