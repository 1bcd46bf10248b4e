"""Cell Ranger's matrices: a folder of Matrix Market files, or one HDF5 file."""

import csv
import io
import re
from pathlib import Path

import pandas as pd
from scipy import sparse

from pybayseq.errors import InputError, listing
from pybayseq.io.annotated import HDF5_ERRORS, needs_extra
from pybayseq.io.cells import Cells
from pybayseq.io.delimited import decode
from pybayseq.io.intake import Intake, unreadable

_FIELDS = ("id", "gene_name", "feature_type")
_GENES = "Gene Expression"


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
    from scipy.io import mminfo, mmread

    prefix = re.sub(r"matrix\.mtx(\.gz)?$", "", path.name)

    def rows(*kinds: str) -> list[list[str]]:
        beside = [path.with_name(f"{prefix}{x}.tsv{end}") for x in kinds for end in (".gz", "")]
        file = next((x for x in beside if x.exists()), beside[0])
        text = decode(intake.read_bytes(file), file).decode()
        return list(filter(None, csv.reader(io.StringIO(text), delimiter="\t")))

    with unreadable(path, "a 10x matrix", OSError, EOFError, ValueError, OverflowError, csv.Error):
        features = pd.DataFrame(rows("features", "genes")).iloc[:, : len(_FIELDS)]
        barcodes = [row[0] for row in rows("barcodes")]
        intake.record(path)
        height, width, entries = mminfo(path)[:3]
        if (height, width) != (len(features), len(barcodes)) or not 0 < entries <= height * width:
            raise InputError(
                f"{path} is {height:,} x {width:,} with {entries:,} counts, but there are "
                f"{len(features):,} features and {len(barcodes):,} barcodes beside it. Give the "
                "three files of one run."
            )
        matrix = sparse.csr_array(mmread(path).T)
    return matrix, barcodes, features.set_axis(_FIELDS[: features.shape[1]], axis=1)


def _hdf5(path: Path, intake: Intake) -> tuple[sparse.csr_array, list[str], pd.DataFrame]:
    with needs_extra(path):
        import h5py
    intake.record(path)
    with unreadable(path, "a 10x matrix", *HDF5_ERRORS), h5py.File(path, "r") as file:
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
