"""Saving and loading."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pybayseq
from pybayseq import InputError

SAVED = Path(__file__).parent / "saved"
LABELS = dict(zip("ABC", ["NA", "=Å/1", "001"], strict=True))


@pytest.fixture(scope="module")
def data():
    found = pybayseq.simulate("three-groups", features=120, replicates=2, seed=3)
    counts = found.counts.set_axis(["NA", "001", "=x", "NA", *found.counts.index[4:]])
    counts.iloc[5] = 0
    counts = counts.assign(symbol=["a", 1, None] * 40, kind=pd.Categorical(["x", "y"] * 60))
    return counts, found.samples.assign(condition=found.samples["condition"].map(LABELS))


def assert_same(one, other):
    same = {"check_exact": True}
    pd.testing.assert_frame_equal(one.table, other.table, **same)
    pd.testing.assert_frame_equal(one.samples, other.samples, **same)
    pd.testing.assert_frame_equal(one.top(), other.top(), **same)
    pd.testing.assert_frame_equal(one.contrast("NA", "001"), other.contrast("NA", "001"), **same)
    assert (one.posteriors is None) == (other.posteriors is None)
    if one.posteriors is not None:
        pd.testing.assert_frame_equal(one.posteriors, other.posteriors, **same)
    assert (one.options, one.notes, one.warnings) == (other.options, other.notes, other.warnings)


@pytest.mark.parametrize("method", ["joint", "bayseq", "edger-ql"])
def test_a_loaded_fit_is_the_fit(data, method, tmp_path):
    lengths = np.random.default_rng(0).uniform(900, 1000, (120, 6))
    fit = pybayseq.fit(*data, group="condition", method=method, lengths=lengths)
    fit.save(tmp_path / "one")
    pybayseq.load(tmp_path / "one").save(tmp_path / "two")
    assert_same(fit, pybayseq.load(tmp_path / "two"))
    table = pd.read_csv(tmp_path / "one/results.tsv", sep="\t", dtype=str)
    np.testing.assert_array_equal(table["fdr"].astype(float), fit.table["fdr"])
    assert (tmp_path / "one/posteriors.tsv").exists() == (method != "edger-ql")


def test_refusals(data, tmp_path):
    with pytest.raises(InputError, match="no finished results"):
        pybayseq.load(tmp_path)
    pybayseq.fit(*data, group="condition", method="bayseq").save(tmp_path)
    (tmp_path / "fit.npz").write_bytes((tmp_path / "fit.npz").read_bytes()[:500])
    with pytest.raises(InputError, match="damaged"):
        pybayseq.load(tmp_path)
    (tmp_path / "run.json").write_text(json.dumps({"format_version": 2}))
    with pytest.raises(InputError, match="Upgrade"):
        pybayseq.load(tmp_path)


@pytest.mark.parametrize("folder", sorted(SAVED.glob("*/")), ids=lambda path: path.name)
def test_results_of_earlier_releases_open(folder):
    fit = pybayseq.load(folder)
    for table, name in (fit.table, "results"), (fit.contrast("C", "B"), "contrast"):
        saved = pd.read_csv(folder / f"{name}.tsv", sep="\t", index_col=0)
        numbers = saved.dropna(axis=1, how="all").select_dtypes("number")
        pd.testing.assert_frame_equal(table[numbers.columns], numbers, check_dtype=False, atol=1e-4)
