"""One file for each sample: htseq-count, STAR, tag lists, and the transcript quantifiers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from pybayseq.arrays import Floats, Ints
from pybayseq.errors import InputError, listing
from pybayseq.io.intake import Intake
from pybayseq.io.limits import check_shape
from pybayseq.io.matrix import STAR_SUMMARY, read_matrix, summary_rows
from pybayseq.io.reading import STRANDS
from pybayseq.io.table import Table, complete
from pybayseq.io.transcripts import sum_by_gene
from pybayseq.model.counts import Counts

QUANTIFIERS = {  # the headings of ids, counts, effective lengths and abundances
    "salmon": ("Name", "NumReads", "EffectiveLength", "TPM"),
    "kallisto": ("target_id", "est_counts", "eff_length", "tpm"),
    "RSEM isoforms": ("transcript_id", "expected_count", "effective_length", "TPM"),
    "RSEM genes": ("gene_id", "expected_count", "effective_length", "TPM"),
}
TABLE = "a table of counts"
_STRANDED = 0.8  # of the reads on one strand: stranded kits give about 0.95, and others 0.5


@dataclass(frozen=True, eq=False)
class Part:
    """What one file holds."""

    name: str
    kind: str
    features: pd.DataFrame
    values: Floats
    """Features x the file's samples, or x STAR's strands, or x counts, lengths and abundances."""
    samples: Sequence[str] = ("",)
    lists_all: bool = True
    """Whether it shows that it lists even the features that were not seen."""


def kind_of(table: Table) -> str:
    for kind, headings in QUANTIFIERS.items():
        if set(headings) <= set(table.names):
            return kind
    starred = len(table.names) == 4 and not table.has_header and len(table) > 4
    return "STAR" if starred and tuple(table.text(0)[:4].to_pylist()) == STAR_SUMMARY else TABLE


def read_part(table: Table, intake: Intake) -> Part:
    if (kind := kind_of(table)) == TABLE:
        counts = read_matrix(table, None, intake)
        lists_all = not counts.values.all() or summary_rows(table.labels(0)).any()
        names = list(counts.samples.index)
        return Part(table.name, kind, counts.features, counts.values, names, lists_all)
    if kind == "STAR":
        table = replace(table, names=["id", *STRANDS])
        table = table.take_rows(~summary_rows(table.labels(0)))
    first, *columns = map(table.names.index, QUANTIFIERS.get(kind, table.names))
    ids = table.labels(first)
    values = complete(table, columns, table.numbers(columns), ids, intake)
    return Part(table.name, kind, pd.DataFrame(index=ids), values)


def combine(parts: Sequence[Part], samples: pd.DataFrame, intake: Intake) -> Counts:
    """The files side by side, with their features matched by id."""
    kind = parts[0].kind
    if other := next((part for part in parts if part.kind != kind), None):
        raise InputError(
            f"{parts[0].name} is {kind} and {other.name} is {other.kind}. Give files of one kind."
        )
    features, rows = _align(parts, intake)
    check_shape("The set of files", len(features), len(samples))

    def stack(columns: slice) -> Floats:
        values, start = np.zeros((len(samples), len(features))), 0
        for part, at in zip(parts, rows, strict=True):
            block = part.values[:, columns].T
            values[start : start + len(block), at] = block
            start += len(block)
        return np.ascontiguousarray(values.T)

    shared = "file_column", "decimal", "missing_as_zero"
    if kind == TABLE:
        intake.reading.allow("these files", *shared, "id_column", "annotations")
        return Counts(stack(slice(None)), features, samples)
    if kind == "STAR":
        intake.reading.allow("STAR's files", *shared, "strand")
        column = STRANDS.index(intake.reading.strand or _strand(parts, intake))
        return Counts(stack(slice(column, column + 1)), features, samples)
    intake.reading.allow(f"{kind} files", *shared, *["tx2gene"] * (kind != "RSEM genes"))
    values, lengths = stack(slice(0, 1)), stack(slice(1, 2))
    if intake.reading.tx2gene is not None:
        features, values, lengths = sum_by_gene(
            features.index, values, lengths, stack(slice(2, 3)), intake
        )
    elif kind != "RSEM genes":
        intake.note("The features are transcripts; give tx2gene (--tx2gene) to sum them by gene.")
    # RSEM gives length 0, and so count 0, to a feature that is shorter than the fragments.
    return Counts(values, features, samples, np.where(lengths == 0, 1, lengths))


def _align(parts: Sequence[Part], intake: Intake) -> tuple[pd.DataFrame, list[Ints | slice]]:
    """All the features, and where each file's rows go among them."""
    first = parts[0]
    if all(part.features.index.equals(first.features.index) for part in parts):
        return first.features, [slice(None)] * len(parts)
    for part in parts:
        if not (ids := part.features.index).is_unique:
            raise InputError(
                f"The files list different features, and {part.name} repeats "
                f"{listing(ids[ids.duplicated()])}, so they cannot be matched. Make ids unique."
            )
    every = pd.concat([part.features for part in parts])
    features = every[~every.index.duplicated()]
    if len(every) == len(features):
        raise InputError(
            f"{first.name} and {parts[1].name} have no feature in common. Give files of counts "
            "from one annotation, and the sample sheet as samples (--samples)."
        )
    if len(every) < len(features) * len(parts):
        if any(part.lists_all for part in parts) and not intake.reading.missing_as_zero:
            short = min(parts, key=lambda part: len(part.features))
            raise InputError(
                f"{short.name} lacks {listing(features.index.difference(short.features.index))}, "
                "which other files have. Is it cut short, or from another annotation? If absent "
                "features were just not seen, set missing_as_zero (--missing-as-zero)."
            )
        intake.note("The files list different features; one that a file lacks counts as zero.")
    return features, [features.index.get_indexer(part.features.index) for part in parts]


def _strand(parts: Sequence[Part], intake: Intake) -> str:
    """The column that the share of reads on each strand calls for."""
    sums = np.array([part.values[:, 1:].sum(axis=0) for part in parts])
    forward = (sums[:, 0] + 0.5) / (sums.sum(axis=1) + 1)
    kinds = np.select([forward > _STRANDED, forward < 1 - _STRANDED], [1, 2], 0)
    shares = f"{forward.min():.0%} to {forward.max():.0%} of reads are on the forward strand"
    strand = STRANDS[kinds[0] if (kinds == kinds[0]).all() else 0]
    if (kinds != kinds[0]).any():
        low, high = parts[forward.argmin()].name, parts[forward.argmax()].name
        shares += f", so the libraries differ in kind ({low} and {high} most)"
    intake.note(f"Used STAR's {strand} counts: {shares}. Set strand (--strand) to choose.")
    return strand
