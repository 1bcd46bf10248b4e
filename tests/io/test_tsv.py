"""The TSV writer."""

import csv

import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from pybayseq.io import tsv


def written(table, path, **options):
    tsv.write_tsv(table, path, **options)
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file, delimiter="\t"))


@given(st.lists(st.floats(allow_nan=False), min_size=1))
def test_floats_keep_every_digit(tmp_path_factory, values):
    rows = written(pd.DataFrame({"x": values}), tmp_path_factory.getbasetemp() / "t.tsv")
    assert [float(row[1]) for row in rows[1:]] == values


def test_text_is_unchanged(tmp_path, monkeypatch):
    monkeypatch.setattr(tsv, "_BLOCK", 3)
    monkeypatch.setattr(tsv, "_BLOCKS_AT_ONCE", 2)
    text = ["NA", "001", "1e5", "1-Mar", "WT=1", "Ångström", "-", "+;+", "-1e5", 'a"\tb\n', '"q"']
    table = pd.DataFrame(
        {"a\tb": text, "n": pd.array([None, *range(10)])}, pd.Index(text, name="id")
    )
    numbers = ["", *map(str, range(10))]
    expected = [["id", "a\tb", "n"], *map(list, zip(text, text, numbers, strict=True))]
    assert written(table, tmp_path / "t.tsv") == expected


def test_formulas_are_inert(tmp_path):
    text = ["=1+1", "@SUM(A1)", "+cmd|' /c x'!A0", "-2+SUM(1)", " =A1"]
    rows = written(pd.DataFrame(np.array([text] * 5).T, text, text), tmp_path / "t.tsv")
    assert rows[0][1:] == [f"'{x}" for x in text]
    assert rows[1:] == [[f"'{x}"] * 6 for x in text]


def test_no_index_and_no_rows(tmp_path):
    table = pd.DataFrame({"a": [True], "b": [np.nan]})
    assert written(table, tmp_path / "t.tsv", index=False) == [["a", "b"], ["True", ""]]
    assert written(table[:0], tmp_path / "t.tsv", index=False) == [["a", "b"]]
