"""Sum transcripts by gene (Soneson, Love and Robinson 2015)."""

from typing import Any

import numpy as np
import pandas as pd

from pybayseq.arrays import Floats, Ints
from pybayseq.errors import InputError, listing
from pybayseq.io.intake import Intake
from pybayseq.io.names import letters
from pybayseq.io.table import as_text, read_table

_SPELLINGS = (r"\|.*", r"\.\d+(?=(_PAR_Y)?$)")  # GENCODE's further fields; then versions
_LEAST_KEPT = 0.5  # of the reads: below this, the table is from another annotation


def sum_by_gene(
    ids: pd.Index[Any], counts: Floats, lengths: Floats, abundances: Floats, intake: Intake
) -> tuple[pd.DataFrame, Floats, Floats]:
    """The genes in sorted order, their counts, and their lengths in each sample.

    A gene's length is the mean of its transcripts', weighted by abundance. Where it has none, it is
    the geometric mean of its lengths in the other samples or, failing that, the unweighted mean.
    """
    genes, gene_of = _genes(ids, intake)
    known = np.flatnonzero(gene_of >= 0)
    if len(known) < len(ids):
        lost = counts[gene_of < 0].sum() / max(counts.sum(), 1)
        text = f"{len(ids) - len(known):,} transcripts, with {lost:.1%} of the reads"
        if not len(known) or lost > 1 - _LEAST_KEPT:
            raise InputError(
                f"tx2gene lacks {text}, such as {listing(ids[gene_of < 0], 3)}. Give the table for "
                "the annotation that was quantified."
            )
        intake.note(f"Left out {text}, which tx2gene lacks.")
    order = known[np.argsort(gene_of[known], kind="stable")]
    starts = np.flatnonzero(np.diff(gene_of[order], prepend=-1))

    def total(values: Floats) -> Floats:
        return np.add.reduceat(values[order], starts)

    weight = total(abundances)
    seen = weight > 0
    length = total(abundances * lengths) / np.where(seen, weight, 1)
    typical = np.exp(np.log(np.where(length > 0, length, 1)).sum(axis=1) / seen.sum(axis=1).clip(1))
    plain = total(lengths.mean(axis=1)) / np.diff(starts, append=len(order))
    length = np.where(seen, length, np.where(seen.any(axis=1), typical, plain)[:, None])
    return genes, total(counts), length


def _genes(ids: pd.Index[Any], intake: Intake) -> tuple[pd.DataFrame, Ints]:
    """The genes that have a transcript here, and each transcript's position among them or -1."""
    table = read_table(intake.tables.get("tx2gene", intake.reading.tx2gene), intake, "tx2gene")
    # A header does no harm as a row, and the first row may have been taken for one.
    columns = [pd.Index([x, *table.text(j).to_pylist()]) for j, x in enumerate(table.names)]
    if table.index is not None and table.index.dtype.kind != "i":
        columns.insert(0, pd.Index([str(table.index.name), *as_text(table.index)]))
    if len(columns) < 2:
        raise InputError(f"{table.name} needs two columns: transcript ids and gene ids.")
    at, ids, transcripts = _transcript_column(ids, columns)
    others = {letters(x[0]): x for j, x in enumerate(columns) if j != at}
    gene = next((others[x] for x in ("geneid", "gene") if x in others), columns[at == 0])
    pairs = pd.DataFrame({"transcript": transcripts, "gene": gene})
    if (names := others.get("genename")) is not None and names is not gene:
        pairs["gene_name"] = names
    pairs = pairs[transcripts.isin(ids) & (gene != "")].drop_duplicates(["transcript", "gene"])
    if len(twice := pairs["transcript"][pairs["transcript"].duplicated()]):
        raise InputError(f"{table.name} gives several genes for {listing(twice)}. Keep one each.")
    genes = pairs.drop(columns="transcript").drop_duplicates("gene").set_index("gene").sort_index()
    rows = pd.Index(pairs["transcript"]).get_indexer(ids)
    return genes, np.append(genes.index.get_indexer(pd.Index(pairs["gene"])), -1)[rows]


def _transcript_column(
    ids: pd.Index[str], columns: list[pd.Index[str]]
) -> tuple[int, pd.Index[str], pd.Index[str]]:
    """Which column has most of the ids; and both, shortened only if that matches more of them."""
    best = (-1, 0, ids, columns[0])
    for pattern in (None, *_SPELLINGS):
        if pattern:
            ids, *columns = (x.str.replace(pattern, "", regex=True) for x in (ids, *columns))
        for j, column in enumerate(columns):
            if (found := int(ids.isin(column).sum())) > 2 * best[0]:
                best = (found, j, ids, column)
            if 2 * best[0] >= len(ids):
                return best[1:]
    return best[1:]
