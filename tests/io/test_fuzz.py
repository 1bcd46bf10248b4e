"""Whatever is in a file, reading it gives a table or an `InputError`."""

import csv
import io
import os
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from pybayseq import InputError, read
from pybayseq.api import prepare
from pybayseq.io.tsv import write_tsv

many = settings(max_examples=int(os.environ.get("FUZZ_EXAMPLES", "150")))
COUNTS = b"gene\tname\ta\tb\tc\ng1\tx\t1\t2\t3\ng2\ty\t4\t5.5\t6\ng3\tz\t7\t8\t9\n"
SHEET = b"sample,group,file\na,x,1.txt\nb,x,2.txt\nc,y,1.txt\n"
SALMON = b"Name\tLength\tEffectiveLength\tTPM\tNumReads\nt1\t9\t8\t1\t2\nt2\t9\t7\t0\t0\n"
STAR = b"".join(
    b"%s\t9\t1\t8\n" % x for x in b"N_unmapped N_multimapping N_noFeature N_ambiguous g h".split()
)
HTSEQ = b"g1\t1\ng2\t0\n__no_feature\t5\n"
MARKET = b"%%MatrixMarket matrix coordinate integer general\n2 2 2\n1 1 5\n2 2 7\n"
WORDS = [*"\t\t\n\n\r,;. \"#'-e01ab/\x00é²", "", "gene", "NA", "inf", "1e999", "1,234", "Total"]
pieces = st.lists(st.sampled_from(WORDS), max_size=25).map(lambda x: "".join(x).encode())


@st.composite
def damaged(draw, original):
    content = draw(st.sampled_from([original, original, original, b""]))
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.integers(0, len(content)))
        end = start + draw(st.sampled_from([0, 1, 2, 5, 20, len(content)]))
        content = content[:start] + draw(pieces | st.binary(max_size=2)) + content[end:]
    return content


@pytest.fixture(scope="module")
def attempt(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fuzz")

    def attempt(files, counts, samples=None, tx2gene=None, **options):
        for name, content in files.items():
            (folder / name).write_bytes(content)
        with suppress(InputError):
            paths = [folder / x for x in counts]
            options["tx2gene"] = tx2gene and folder / tx2gene
            found = read(paths, samples and folder / samples, **options)
            assert found.shape == (len(found.features), len(found.samples))
            assert found.values.dtype == float
            assert found.samples.index.is_unique

    return attempt


@many
@given(damaged(COUNTS), st.sampled_from([None, "s.csv"]))
def test_tables(attempt, counts, sheet):
    attempt({"c.tsv": counts, "s.csv": SHEET}, ["c.tsv"], sheet)


@many
@given(damaged(SHEET), st.sampled_from([["c.tsv"], [], ["1.txt", "2.txt"]]))
def test_sheets(attempt, sheet, counts):
    attempt({"c.tsv": COUNTS, "s.csv": sheet, "1.txt": HTSEQ, "2.txt": HTSEQ}, counts, "s.csv")


@many
@given(st.sampled_from([SALMON, STAR, HTSEQ]), st.data())
def test_files_for_each_sample(attempt, original, data):
    files = {"1.txt": original, "2.txt": original, "genes.tsv": b"t1\tg\nt2\tg\n"}
    name = data.draw(st.sampled_from(sorted(files)))
    files[name] = data.draw(damaged(files[name]))
    attempt(files, ["1.txt", "2.txt"], tx2gene="genes.tsv" if original == SALMON else None)


@many
@given(st.sampled_from(["lengths", "controls"]), damaged(b"gene\tlength\ng1\t9\ng2\t8\ng3\t7\n"))
def test_lengths_and_controls(tmp_path_factory, option, content):
    folder = tmp_path_factory.getbasetemp()
    (folder / "c.tsv").write_bytes(COUNTS), (folder / "option.tsv").write_bytes(content)
    with suppress(InputError):
        counts, options = prepare(folder / "c.tsv", **{option: folder / "option.tsv"})
        assert options.controls or len(counts.lengths) == 3


@many
@given(st.data())
def test_10x(attempt, data):
    files = {"matrix.mtx": MARKET, "features.tsv": b"a\tA\nb\tB\n", "barcodes.tsv": b"x\ny\n"}
    name = data.draw(st.sampled_from(sorted(files)))
    attempt(files | {name: data.draw(damaged(files[name]))}, ["matrix.mtx"])


@pytest.fixture(scope="module")
def binaries(tmp_path_factory):
    """Not HDF5, whose own library can loop for ever on a changed byte."""
    folder = tmp_path_factory.mktemp("binaries")
    table = pd.read_csv(io.BytesIO(COUNTS), sep="\t", index_col=0).drop(columns="name")
    table.to_excel(folder / "c.xlsx"), table.to_parquet(folder / "c.parquet")
    table.to_csv(folder / "c.csv.gz")
    return {path.name: path.read_bytes() for path in sorted(folder.iterdir())}


@many
@given(data=st.data())
def test_binary_files(attempt, binaries, data):
    name = data.draw(st.sampled_from(list(binaries)))
    attempt({name: data.draw(damaged(binaries[name]))}, [name])


@pytest.fixture(scope="module")
def hierarchies(tmp_path_factory):
    """Small HDF5 files."""
    anndata, h5py = pytest.importorskip("anndata"), pytest.importorskip("h5py")
    folder, values = tmp_path_factory.mktemp("hdf5"), sparse.csr_matrix(np.eye(4, 3) + 1)
    cells = pd.DataFrame({"donor": list("xxyy")}, index=list("abcd"))
    anndata.AnnData(values, cells).write_h5ad(folder / "sparse.h5ad")
    anndata.AnnData(values.toarray(), cells).write_h5ad(folder / "dense.h5ad")
    with h5py.File(folder / "10x.h5", "w") as file:
        for name in "data", "indices", "indptr":
            file[f"matrix/{name}"] = getattr(values, name)
        file["matrix/barcodes"] = np.array(list("abcd"), "S")
        for name in "id", "name", "feature_type":
            file[f"matrix/features/{name}"] = np.array(list("efg"), "S")
    return sorted(folder.iterdir())


CHANGES = [
    lambda x: None,
    lambda x: x[:-1],
    lambda x: x[:0],
    lambda x: x[::-1],
    lambda x: x[None],
    lambda x: np.concatenate([x, x]),
    lambda x: np.full(x.shape, b"\xff"),
    *(lambda x, value=value: np.full(x.shape, value) for value in (-2, 0, 1000, np.nan)),
]


@many
@given(data=st.data())
def test_hdf5_files_with_a_wrong_array(attempt, hierarchies, data):
    import h5py

    path, arrays = data.draw(st.sampled_from(hierarchies)), []
    with h5py.File(content := io.BytesIO(path.read_bytes()), "r+") as file:
        file.visititems(lambda key, x: arrays.append(key) if isinstance(x, h5py.Dataset) else None)
        old = file.pop(key := data.draw(st.sampled_from(arrays)))
        if (new := data.draw(st.sampled_from(CHANGES))(old[:])) is not None:
            file.create_dataset(key, data=new).attrs.update(old.attrs)
    options = data.draw(st.sampled_from([{}, {"pseudobulk": "donor"}]))
    attempt({path.name: content.getvalue()}, [path.name], **options)


labels = st.text("abÅ01 ,;\"'/=-.\t", min_size=1, max_size=6).map(lambda x: f"x{x}y")


@many
@given(
    st.lists(labels, min_size=1, max_size=6),
    st.lists(labels, min_size=2, max_size=4, unique=True),
    st.sampled_from("\t,; "),
    st.sampled_from(["\n", "\r\n"]),
)
def test_what_a_csv_writer_wrote_is_read_back(tmp_path_factory, ids, names, separator, end):
    values = np.arange(len(ids) * len(names)).reshape(len(ids), -1) * 137
    path = tmp_path_factory.getbasetemp() / "round.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(
            file, delimiter=separator, lineterminator=end, quoting=csv.QUOTE_NONNUMERIC
        )
        writer.writerows(
            [["gene", *names], *([x, *y] for x, y in zip(ids, values.tolist(), strict=True))]
        )
    expected = pd.DataFrame(values, pd.Index(ids, name="gene"), names, float)
    pd.testing.assert_frame_equal(read(path).table, expected)
    write_tsv(expected, path)
    pd.testing.assert_frame_equal(read(path).table, expected)
