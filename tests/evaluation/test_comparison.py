import numpy as np
import pandas as pd
import pytest

import pybayseq
from pybayseq import InputError, compare
from pybayseq.errors import UsageError
from pybayseq.evaluation import load

METHODS = ["bayseq", "edger:dispersion=common", "loglinear"]


@pytest.fixture(scope="module")
def data(deep):
    counts, samples, truth = deep(replicates=2)
    counts = counts.rename(index={"tag1": "=1+1", "tag600": "tag599"})
    return counts, samples, counts.index[truth["changed"]]


@pytest.fixture(scope="module")
def result(data):
    counts, samples, changed = data
    return compare(
        counts,
        samples,
        group="condition",
        methods=METHODS,
        positives=[*changed, "elsewhere"],
        negatives=counts.index.difference(changed),
    )


def test_each_method_has_the_columns_of_its_own_fit(data, result):
    fit = pybayseq.fit(*data[:2], group="condition", method="edger", dispersion="common")
    assert result.table.index.equals(fit.table.index)
    for column in "log2fc", "pvalue", "fdr":
        np.testing.assert_array_equal(result.table[f"{METHODS[1]}_{column}"], fit.table[column])
    assert "bayseq_prob_de" in result.table
    assert "bayseq_pvalue" not in result.table


def test_the_summaries_agree_with_the_joined_table(result):
    calls = {x: result.table[f"{x}_fdr"].to_numpy() <= 0.05 for x in METHODS}
    known = (result.table["known"] == "positive").to_numpy()
    assert result.positives == known.sum() == 120
    assert result.overlaps["features"].sum() == (result.table["called_by"] > 0).sum()
    for name, called in calls.items():
        row = result.summary.loc[name]
        assert (row["positives"], row["negatives"]) == (called[known].sum(), called[~known].sum())
        assert result.overlaps["features"][result.overlaps[name]].sum() == row["called"]
        assert result.shared.loc[name, "bayseq"] == (called & calls["bayseq"]).sum()
        assert result.recovery.loc[150, name] == known[result.table[f"{name}_rank"] <= 150].sum()
    assert result.recovery.loc[120, METHODS[1]] > 90
    assert result.agreement.to_numpy().min() > 0.3
    assert "'elsewhere'" in result.notes[0]


def test_a_saved_comparison_loads_whole(result, tmp_path):
    result.save(tmp_path)
    loaded = load(tmp_path)
    for name, value in vars(result).items():
        if isinstance(value, pd.DataFrame):
            pd.testing.assert_frame_equal(getattr(loaded, name), value)
        else:
            assert getattr(loaded, name) == value
    assert "\n'=1+1\t" in (tmp_path / "table.tsv").read_text()
    (tmp_path / "tables/summary.parquet").unlink()
    with pytest.raises(InputError, match="incomplete or damaged"):
        load(tmp_path)


def test_a_method_that_cannot_take_the_design_is_left_out_only_if_not_named():
    sim = pybayseq.simulate("three-groups", features=200, replicates=2)
    result = compare(sim.counts, sim.samples, group="condition")
    assert result.methods == ("joint", "bayseq", "edger-ql", "deseq2")
    assert [text.split(".")[0] for text in result.warnings[:2]] == [
        "Left out edger",
        "Left out deseq",
    ]
    assert result.recovery is None
    with pytest.raises(InputError, match="compares two groups"):
        compare(sim.counts, sim.samples, group="condition", methods=["bayseq", "edger"])


@pytest.mark.parametrize(
    ("keywords", "error", "message"),
    [
        ({"method": "edger"}, UsageError, "list of methods"),
        ({"methods": "edger"}, UsageError, "two or more"),
        ({"methods": ["edger", "limma"]}, UsageError, "Choose from"),
        ({"methods": ["edger", "deseq:fdr=0.5"]}, UsageError, "OPTION=VALUE"),
        ({"methods": ["edger", "fisher:test=wald"]}, UsageError, "cannot honour"),
        ({"positives": ["TP53"]}, InputError, "same kind of id"),
        ({"positives": "absent.txt"}, InputError, "no file absent.txt"),
        ({"positives": ["tag2"], "negatives": ["tag2"]}, InputError, "both"),
    ],
)
def test_bad_requests_are_refused(data, keywords, error, message):
    with pytest.raises(error, match=message):
        compare(*data[:2], group="condition", **keywords)
