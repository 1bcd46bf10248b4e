"""Cell Ranger's matrices: a folder of Matrix Market files, or one HDF5 file."""

import csv
import io
import re
from itertools import zip_longest
from pathlib import Path

import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv
from scipy import sparse

from pybayseq.arrays import Array
from pybayseq.errors import InputError, listing
from pybayseq.io.annotated import needs_extra
from pybayseq.io.cells import Cells
from pybayseq.io.delimited import decode
from pybayseq.io.intake import Intake, unreadable

_FIELDS = ("id", "gene_name", "feature_type")
_GENES = "Gene Expression"
_BANNER = rb"(?i)%%MatrixMarket +matrix +coordinate +(integer|real) +general"


def read_tenx(path: Path, intake: Intake) -> Cells:
    """`path` is the .h5 file, or the matrix.mtx beside its features and barcodes."""
    matrix, barcodes, features = (_hdf5 if path.suffix.lower() == ".h5" else _market)(path, intake)
    genes = (features.get("feature_type", pd.Series(index=features.index)) == _GENES).to_numpy()
    if genes.any() and not genes.all():
        others = listing(features["feature_type"][~genes].unique())
        intake.note(f"Left out the features of type {others}, which are not gene expression.")
        matrix, features = matrix[:, genes], features[genes]
    return Cells(str(path), matrix, pd.DataFrame(index=barcodes), features.set_index("id"))


def _market(path: Path, intake: Intake) -> tuple[sparse.csr_array, list[str], pd.DataFrame]:
    prefix = re.sub(r"matrix\.mtx(\.gz)?$", "", path.name)

    def rows(*kinds: str) -> list[list[str]]:
        beside = [path.with_name(f"{prefix}{x}.tsv{end}") for x in kinds for end in (".gz", "")]
        file = next((x for x in beside if x.exists()), beside[0])
        text = decode(intake.read_bytes(file), file).decode()
        return list(filter(None, csv.reader(io.StringIO(text), delimiter="\t")))

    with unreadable(path, "a 10x matrix", OSError, ValueError, csv.Error, pa.ArrowException):
        columns = zip_longest(*rows("features", "genes"), fillvalue="")
        features = pd.DataFrame(dict(zip(_FIELDS, columns, strict=False)))
        barcodes = [row[0] for row in rows("barcodes")]
        intake.record(path)
        (height, width, number), (gene, cell, count) = _entries(path)
        if (height, width, number) != (len(features), len(barcodes), len(count)) or not number:
            raise InputError(
                f"{path} should have {number:,} counts of {height:,} features in {width:,} cells, "
                f"but there are {len(count):,} counts, {len(features):,} features and "
                f"{len(barcodes):,} barcodes. Give the three files of one run, whole."
            )
        matrix = sparse.csr_array((count, (cell - 1, gene - 1)), shape=(width, height))
    return matrix, barcodes, features


def _entries(path: Path) -> tuple[list[int], list[Array]]:
    """The stated sizes, and the columns of triples. SciPy's reader crashes on a damaged file."""
    types = {"gene": pa.int32(), "cell": pa.int32(), "count": pa.float32()}
    with io.BufferedReader(pa.input_stream(path)) as file:
        lines = iter(lambda: file.readline(2**16), b"")
        if not re.match(_BANNER, next(lines, b"")):
            raise ValueError("it is not a general sparse matrix in the Matrix Market format")
        sizes = next((x for x in lines if x.strip() and not x.startswith(b"%")), b"").split()
        table = arrow_csv.read_csv(
            file,
            arrow_csv.ReadOptions(column_names=list(types), use_threads=False),
            arrow_csv.ParseOptions(delimiter=" "),
            arrow_csv.ConvertOptions(column_types=types, null_values=[]),
        )
    return list(map(int, sizes)), [column.to_numpy() for column in table.columns]


def _hdf5(path: Path, intake: Intake) -> tuple[sparse.csr_array, list[str], pd.DataFrame]:
    with needs_extra(path):
        import h5py
    intake.record(path)
    with unreadable(path, "a 10x matrix", Exception), h5py.File(path, "r") as file:
        if len(file) != 1:
            raise InputError(f"{path} holds {listing(file)}, not one matrix from Cell Ranger.")
        (group,) = file.values()
        fields = ["genes", "gene_names"]  # before Cell Ranger 3
        if "features" in group:
            fields = ["features/id", "features/name", "features/feature_type"]
        features = {k: group[x].asstr()[:] for k, x in zip(_FIELDS, fields, strict=False)}
        barcodes = list(group["barcodes"].asstr()[:])
        parts = group["data"][:], group["indices"][:], group["indptr"][:]
        matrix = sparse.csr_array(parts, shape=(len(barcodes), len(features["id"])))
        matrix.check_format()
        return matrix, barcodes, pd.DataFrame(features)
