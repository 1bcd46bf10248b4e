"""AnnData, 10x matrices and pseudobulk."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from pybayseq import InputError, fit, read
from pybayseq.api import prepare
from pybayseq.io import annotated, cells

anndata = pytest.importorskip("anndata")
h5py = pytest.importorskip("h5py")


@pytest.fixture
def adata():
    random = np.random.default_rng(0)
    obs = pd.DataFrame(
        {
            "donor": random.choice(["d1", "d2", "d3"], 400),
            "state": random.choice(["a/b", "c"], 400),
            "kind": random.choice(["B", "T"], 400),
            "mito": random.random(400),
        },
        index=[f"cell{i}" for i in range(400)],
    )
    var = pd.DataFrame({"symbol": [f"S{i}" for i in range(40)]}, [f"g{i}" for i in range(40)])
    return anndata.AnnData(random.poisson(0.7, (400, 40)).astype(np.float32), obs, var)


def sums(adata, *keys):
    table = adata.to_df().groupby([adata.obs[x].astype(str) for x in keys]).sum().astype(float)
    return table.set_axis([x if isinstance(x, str) else ".".join(x) for x in table.index]).T


def assert_sums(counts, expected):
    pd.testing.assert_frame_equal(
        counts.table, expected, check_like=True, check_column_type=False, check_index_type=False
    )


@pytest.mark.parametrize("stored", [False, True])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix, sparse.csc_array])
def test_cells_are_summed_by_sample_and_type(adata, form, stored, tmp_path, monkeypatch):
    monkeypatch.setattr(cells, "_VALUES_AT_ONCE", 500)
    expected, source = sums(adata, "kind", "donor", "state"), adata
    adata.layers["counts"], adata.X = form(adata.X), np.log1p(adata.X)
    if stored:
        adata.write_h5ad(source := tmp_path / "cells.h5ad")
    found = read(source, sample_column=["donor", "state"], by="kind", layer="counts")
    assert_sums(found, expected)
    assert list(found.samples) == ["donor", "state", "kind", "n_cells"]
    assert found.samples["n_cells"].astype(int).sum() == 400
    with pytest.raises(InputError, match=r"normalised or logged.*'counts'"):
        read(source, sample_column="donor")
    with pytest.raises(InputError, match="no layer 'x'"):
        read(source, layer="x")


def test_a_file_cut_short(adata, tmp_path):
    adata.write_h5ad(path := tmp_path / "cells.h5ad")
    path.write_bytes(path.read_bytes()[:-1000])
    with pytest.raises(InputError, match="Cannot read"):
        read(path)


def test_raw_has_its_own_features(adata):
    adata.raw = adata
    assert_sums(read(adata[:, :5], sample_column="donor", layer="raw"), sums(adata, "donor"))


def test_cells_are_not_taken_for_replicates(adata):
    with pytest.raises(InputError, match="not replicates"):
        read(adata)
    assert read(adata, sample_column="obs_names").shape == (40, 400)
    adata.obs["sample"] = adata.obs["donor"]
    assert_sums(read(adata), sums(adata, "donor"))


def test_groups_are_never_summed_together(adata):
    counts, _ = prepare(adata, sample_column="donor", group="state")
    assert_sums(counts, sums(adata, "donor", "state"))
    with pytest.raises(InputError, match="'mito' varies"):
        prepare(adata, sample_column="donor", group="state", adjust="mito")


def test_a_sheet_and_where_select_cells(adata):
    adata.obs.loc["cell0", "kind"] = None
    found = read(adata, {"d1": "x", "D3": "y"}, sample_column="donor", where="kind=T")
    assert_sums(found, sums(adata[adata.obs["kind"] == "T"], "donor")[["d1", "d3"]])
    assert found.samples["group"].to_dict() == {"d1": "x", "d3": "y"}


def test_bulk_samples_and_writing_back(adata, tmp_path):
    bulk = adata[:8].copy()
    bulk.X = bulk.X * 20 + 1
    bulk.obs["state"] = ["a/b", "c"] * 4
    before = bulk.copy()
    result = fit(bulk, group="state", method="bayseq")
    pd.testing.assert_frame_equal(bulk.obs, before.obs)
    same = fit(bulk.to_df().T, bulk.obs, group="state", method="bayseq")
    np.testing.assert_array_equal(result.posteriors, same.posteriors)

    target = bulk[:, ::-1].copy()
    for _ in range(2):
        annotated.write_back(result, target, "de")
    target.write_h5ad(tmp_path / "out.h5ad")
    saved = anndata.read_h5ad(tmp_path / "out.h5ad")
    np.testing.assert_array_equal(saved.var["de_prob_de"][::-1], result.table["prob_de"])
    np.testing.assert_array_equal(saved.varm["de"][::-1], result.posteriors)
    assert list(saved.uns["de"]["patterns"]) == list(result.posteriors)
    bulk.var["de_fdr"] = 1
    with pytest.raises(InputError, match="de_fdr"):
        annotated.write_back(result, bulk, "de")


def test_summing_takes_a_fraction_of_the_matrix():
    rows, each = 50_000, 200
    indices = np.tile(np.arange(each, dtype=np.int32) * 100, rows)
    parts = np.ones(rows * each, np.float32), indices, np.arange(rows + 1) * each
    obs = pd.DataFrame({"sample": pd.Categorical(np.arange(rows) % 8)}, np.arange(rows).astype(str))
    big = anndata.AnnData(sparse.csr_matrix(parts, (rows, 20_000)), obs)
    tracemalloc.start()
    total = read(big).values.sum()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert total == rows * each
    assert peak < 0.5 * (big.X.data.nbytes + big.X.indices.nbytes)


BARCODES = ["AAACCCAAGGAGAGTA-1", "AAACGCTTCAGCCCAG-1", "AAAGAACAGACGACTG-1"]


def tenx(write, name, scale=1):
    features = "E1\tA\tGene Expression\nE2\tB\tGene Expression\nCD3\tCD3\tAntibody Capture\n"
    entries = f"3 3 4\n1 1 {scale}\n2 1 2\n1 3 4\n3 2 90\n"
    write(f"{name}/features.tsv.gz", features)
    write(f"{name}/barcodes.tsv.gz", "\n".join(BARCODES))
    head = "%%MatrixMarket matrix coordinate integer general\n%\n"
    return write(f"{name}/matrix.mtx.gz", head + entries).parent


def test_one_10x_folder_with_a_sheet_of_cells(write):
    folder = tenx(write, "run")
    assert read(folder).values.tolist() == [[1, 0, 4], [2, 0, 0]]
    sheet = pd.DataFrame({"sample": ["x", "y", "x"]}, BARCODES)
    assert read(folder, sheet).table.to_dict("list") == {"x": [5, 2], "y": [0, 0]}
    write("cut/matrix.mtx", "%%MatrixMarket matrix coordinate integer general\n1 1 1\n1 1 7a\0")
    write("cut/genes.tsv", "a\tb"), write("cut/barcodes.tsv", "c")
    with pytest.raises(InputError, match="Cannot read"):
        read(folder.with_name("cut"))
    write("run/barcodes.tsv.gz", BARCODES[0])
    with pytest.raises(InputError, match="1 barcodes"):
        read(folder)


def test_each_10x_folder_is_a_sample(write):
    folders = [tenx(write, f"{x}/outs/filtered_feature_bc_matrix", n) for x, n in ("a1", "b6")]
    for given in folders, [x.parents[1] for x in folders]:
        assert read(given, {"b": "y", "a": "x"}).table.to_dict("list") == {
            "a": [5, 2],
            "b": [10, 2],
        }


def test_10x_hdf5(tmp_path):
    with h5py.File(path := tmp_path / "m.h5", "w") as file:
        for name, values in {
            "data": [1, 2, 4],
            "indices": [0, 1, 0],
            "indptr": [0, 2, 2, 3],
        }.items():
            file[f"GRCh38/{name}"] = values
        for name, text in {"barcodes": BARCODES, "genes": "EF", "gene_names": "AB"}.items():
            file[f"GRCh38/{name}"] = np.array(list(text), "S")
    assert read(path).values.tolist() == [[1, 0, 4], [2, 0, 0]]
