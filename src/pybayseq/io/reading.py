"""How to read the inputs. Each field is a keyword of `read` and `fit`, and a flag."""

from dataclasses import dataclass, fields

from pybayseq.errors import UsageError
from pybayseq.options import choose

STRANDS = ("unstranded", "forward", "reverse")
DECIMAL_MARKS = {"point": ".", "comma": ","}
_ANY_INPUT = {"where", "by", "sample_column", "exact_labels"}


@dataclass(frozen=True, kw_only=True)
class Reading:
    """Where the counts and samples are, when the files do not make that plain."""

    where: list[str] | None = None
    """Keep the samples with COLUMN=VALUE (or VALUE,VALUE) in the sheet; COLUMN!=VALUE drops."""
    by: str | None = None
    """A column of the sheet or of the cells, such as cell type: one analysis for each value."""
    sample_column: list[str] | None = None
    """The sheet's column of sample names. For single cells: the column(s) to sum cells by."""
    file_column: str | None = None
    """The sheet's column that names each sample's file of counts."""
    id_column: str | None = None
    """The count table's column of feature ids. The first by default."""
    annotations: list[str] | None = None
    """Columns of numbers in the count table that describe features and are not samples."""
    decimal: str | None = None
    """point or comma: the decimal mark, where numbers such as 1,234 leave it in doubt."""
    missing_as_zero: bool = False
    """Count as zero an empty cell, or a feature that a sample's file does not list."""
    exact_labels: bool = False
    """Labels that differ only in case, spacing or a last stop, such as Aa and aa, are distinct."""
    tx2gene: str | None = None
    """A table of transcript ids and gene ids, to sum salmon, kallisto or RSEM output by gene."""
    strand: str | None = None
    """STAR's column: unstranded, forward or reverse. Chosen from the counts by default."""
    layer: str | None = None
    """The AnnData layer that holds raw counts, or raw for .raw. X by default."""

    def __post_init__(self) -> None:
        if self.strand is not None:
            choose("strand", self.strand, STRANDS)
        if self.decimal is not None:
            choose("decimal", self.decimal, tuple(DECIMAL_MARKS))

    def given(self) -> set[str]:
        """Names of the options that are set."""
        return {field.name for field in fields(self) if getattr(self, field.name) != field.default}

    def allow(self, inputs: str, *names: str) -> None:
        """Refuse the options that would be ignored for this kind of input."""
        if refused := sorted(self.given() - _ANY_INPUT - set(names)):
            raise UsageError(f"{', '.join(refused)} cannot apply to {inputs}. Leave that out.")
