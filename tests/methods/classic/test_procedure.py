"""What holds for every method that gives p-values."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pybayseq
from pybayseq.errors import InputError, UsageError

TWO_GROUPS = ["edger", "deseq", "degseq", "fisher", "chisq"]
LINEAR = ["edger-ql", "deseq2", "logistic", "loglinear"]
METHODS = TWO_GROUPS + LINEAR


def table(groups, rows=300, seed=0):
    """The first 30 features are eight times as high in the last group."""
    random = np.random.default_rng(seed)
    means = np.exp(random.normal(4, 1.5, (rows, 1)) + random.normal(0, 0.3, len(groups)))
    means[:30, np.array(list(groups)) == groups[-1]] *= 8
    counts = random.poisson(means * random.gamma(20, 0.05, means.shape))
    counts[-1] = 0
    return pd.DataFrame(counts).add_prefix("s").rename(index=lambda i: f"g{i}")


def fit(counts, groups, method, **options):
    return pybayseq.fit(counts, groups=list(groups), method=method, **options)


def check_sound(found):
    counted, ok = found[found["status"] != "all_zero"], found[found["status"] == "ok"]
    assert set(found["status"]) <= {"ok", "all_zero", "low_count", "outlier"}
    assert np.isfinite(ok.select_dtypes("number")).all(axis=None)
    assert np.isfinite(counted.filter(like="log2fc")).all(axis=None)
    assert ((ok["pvalue"] >= 0) & (ok["pvalue"] <= ok["fdr"] + 1e-12) & (ok["fdr"] <= 1)).all()
    assert found.loc[found["status"] != "ok", "fdr"].isna().all()


@pytest.mark.parametrize("method", METHODS)
def test_finds_the_changes_and_their_direction(method):
    found = fit(table("AAABBB"), "AAABBB", method).table
    check_sound(found)
    assert (found["order"][:30] == "B>A").mean() > 0.7
    assert found["log2fc"][:30].median() == pytest.approx(3, abs=0.9)
    assert (found["order"][found["fdr"] > 0.05] == "").all()
    assert found["status"].iloc[-1] == "all_zero"
    columns = [x for x in found.columns if x not in ("log2fc_low", "log2fc_high")]
    assert columns[4:8] == ["log2fc", "pvalue", "fdr", "order"]


@pytest.mark.parametrize("method", METHODS)
def test_row_order_and_threads_change_nothing(method):
    counts = table("AABBB", rows=15_000) // 20
    first = fit(counts, "AABBB", method, threads=1).table
    second = fit(counts.sample(frac=1, random_state=1), "AABBB", method, threads=3).table
    pd.testing.assert_frame_equal(first, second.loc[first.index], rtol=1e-7, atol=1e-9)


@pytest.mark.parametrize("method", METHODS)
def test_a_contrast_repeats_the_table_or_turns_it_round(method, tmp_path):
    counts = table("A" * 7 + "B" * 7)
    counts.iloc[40, 2] *= 200
    fit(counts, "A" * 7 + "B" * 7, method).save(tmp_path / "out")
    found = pybayseq.load(tmp_path / "out")
    pd.testing.assert_frame_equal(found.contrast("B", "A"), found.table)
    turned = found.contrast("A", "B")
    np.testing.assert_allclose(turned["log2fc"], -found.table["log2fc"], atol=1e-8)
    np.testing.assert_allclose(turned["pvalue"], found.table["pvalue"], rtol=1e-6)
    assert list(turned["order"]) == list(found.table["order"])


@pytest.mark.parametrize("method", METHODS)
def test_a_pooled_contrast_is_a_relabelling(method):
    counts = table("AABBCC")
    pooled = fit(counts, "AABBCC", method, contrast="C|A=B")
    plain = fit(counts, "XXXXCC", method).table
    pd.testing.assert_frame_equal(pooled.table[["log2fc", "pvalue"]], plain[["log2fc", "pvalue"]])
    assert pooled.direction.startswith("log2fc is log2(A=B / C)")
    assert set(pooled.table["order"][:30]) - {""} == {"C>A=B"}
    within = pooled.contrast("B", "A")
    check_sound(within)
    assert within["log2fc"].median() == pytest.approx(0, abs=0.2)
    turned = fit(counts, "AABBCC", method, contrast="C|A=B", reference="B")
    assert turned.direction.startswith("log2fc is log2(C / A=B)")


@pytest.mark.parametrize("method", LINEAR)
def test_all_groups_at_once_with_a_batch(method):
    counts = table("AAABBBCCC")
    counts.iloc[100:200, ::3] *= 6
    sheet = pd.DataFrame({"g": list("AAABBBCCC"), "batch": list("xyz" * 3)}, counts.columns)
    found = pybayseq.fit(counts, sheet, group="g", adjust=["batch"], method=method)
    check_sound(found.table)
    assert (found.table["fdr"][:30] < 0.05).mean() > 0.7
    assert (found.table["pvalue"][30:] < 0.01).mean() < 0.05
    np.testing.assert_allclose(found.contrast("C", "A")["log2fc"], found.table["log2fc_C"])
    assert (found.contrast("B", "A")["fdr"] < 0.05).sum() < 5


@pytest.mark.parametrize("method", ["edger-ql", "deseq2", "loglinear"])
def test_lengths_that_differ_between_samples_are_offsets(method):
    counts = pybayseq.read(table("AAABBB"))
    lengths = np.ones(counts.shape)
    lengths[:30, 3:] = 8
    found = fit(replace(counts, lengths=lengths), "AAABBB", method).table
    assert found["log2fc"][:30].median() == pytest.approx(0, abs=0.2)


@st.composite
def hard_tables(draw):
    groups = draw(st.sampled_from(["AABB", "ABBB", "AAABBB", "AABBC", "A" * 7 + "B" * 8]))
    random = np.random.default_rng(draw(st.integers(0, 10_000)))
    shape = (draw(st.sampled_from([22, 60, 300])), len(groups))
    level = draw(st.sampled_from([0.02, 1, 100, 1e9]))
    sizes = draw(st.sampled_from([1, 30])) ** random.choice([-1.0, 0, 1], len(groups))
    means = level * sizes * np.exp(random.normal(0, draw(st.sampled_from([0, 2])), (shape[0], 1)))
    phi = draw(st.sampled_from([1e-12, 0.1, 10]))
    counts = random.poisson(np.minimum(means * random.gamma(1 / phi, phi, shape), 1e12)) * 1.0
    counts *= random.random(shape) > draw(st.sampled_from([0, 0.5]))
    counts[np.arange(22), np.arange(22) % len(groups)] += draw(st.sampled_from([1, 6]))
    if draw(st.booleans()) and draw(st.booleans()):  # identical replicates
        counts = (
            counts[:, [groups.index(x) for x in groups]] + (np.arange(len(counts)) < 22)[:, None]
        )
    if draw(st.booleans()):
        counts *= random.uniform(0.2, 1, shape)
    return pd.DataFrame(counts).add_prefix("s"), groups, draw(st.booleans())


@pytest.mark.parametrize("method", METHODS)
@settings(max_examples=60)
@given(hard_tables())
def test_hard_tables_give_sound_results(method, case):
    counts, groups, adjusted = case
    batches = ["xy"[i % 2] for i in range(len(groups))]
    sheet = pd.DataFrame({"g": list(groups), "batch": batches}, counts.columns)
    options = (
        {"adjust": ["batch"] if adjusted else None} if method in LINEAR else {"contrast": "A|B"}
    )
    found = pybayseq.fit(counts, sheet, group="g", method=method, as_counts=True, **options)
    check_sound(found.table)
    check_sound(found.contrast(groups[-1], "A"))


@pytest.mark.parametrize("method", TWO_GROUPS)
def test_three_groups_need_a_contrast(method):
    with pytest.raises(UsageError, match="Name a contrast"):
        fit(table("AABBCC"), "AABBCC", method)


@pytest.mark.parametrize("method", ["edger", "deseq", *LINEAR])
def test_no_replicates_are_refused(method):
    with pytest.raises(InputError, match="No group has replicates"):
        fit(table("AB"), "AB", method)


@pytest.mark.parametrize(
    ("method", "dispersion"), [("edger", "0.05"), ("deseq", "blind"), ("deseq2", "0.05")]
)
def test_no_replicates_by_explicit_choice_are_exploratory(method, dispersion):
    found = fit(table("AB"), "AB", method, dispersion=dispersion)
    check_sound(found.table)
    assert "exploratory" in found.warnings[0]
    assert found.table["pvalue"][:30].median() < 0.1 * found.table["pvalue"][30:].median()


@pytest.mark.parametrize(
    ("method", "options", "message"),
    [
        ("edger", {"contrast": "A|B|C"}, "two sides"),
        ("edger", {"contrast": "A|B", "reference": "C"}, "not in the contrast"),
        ("edger", {"contrast": "A|B", "dispersion": "-1"}, "tagwise, common or a number"),
        ("edger", {"contrast": "A|B", "test": "wald"}, "Choose from"),
        ("deseq", {"contrast": "A|B", "dispersion": "0.1", "trend": "local"}, "nothing for trend"),
        ("deseq2", {"dispersion": "nan"}, "a number from 0 to 100"),
        ("deseq2", {"test": "wald"}, "compares two groups"),
        ("loglinear", {"dispersion": "0.1"}, "cannot honour"),
    ],
)
def test_options_that_cannot_be_honoured_are_refused(method, options, message):
    with pytest.raises(UsageError, match=message):
        fit(table("AABBCC"), "AABBCC", method, **options)


@pytest.mark.parametrize("method", METHODS)
def test_a_group_of_zeros_gives_a_finite_change_of_the_right_sign(method):
    counts = table("AAAABBBB")
    counts.iloc[:, 4:] *= 20
    counts.iloc[50] = counts.iloc[52:].sum() // 300 * (np.arange(8) < 4)
    counts.iloc[51] = [0, 0, 0, 0, 2, 1, 3, 1]
    found = fit(counts, "AAAABBBB", method).table
    assert found["pvalue"].iloc[50] < 1e-4
    assert -20 < found["log2fc"].iloc[50] < -5
    assert found["log2fc"].iloc[51] > 0 or method == "deseq2"  # R's floor on means can turn it


def test_deseq_borrows_the_dispersion_of_the_replicated_group():
    found = fit(table("AAAB"), "AAAB", "deseq", dispersion="per-condition")
    np.testing.assert_array_equal(*found.outcome.state["by_group"].T)
    assert found.table["dispersion"].median() == pytest.approx(0.06, abs=0.03)
    assert (found.table["fdr"][:30] < 0.05).mean() > 0.7


def test_deseq2_flags_or_replaces_an_outlier_unless_told_not_to():
    for groups, status in ("AAAABBBB", "outlier"), ("A" * 7 + "B" * 7, "ok"):
        counts = table(groups)
        counts.iloc[50] = [100] * (len(groups) - 1) + [50_000]
        guarded = fit(counts, groups, "deseq2").table.iloc[50]
        plain = fit(counts, groups, "deseq2", outliers=False, independent_filtering=False).table
        assert guarded["status"] == status
        assert abs(guarded["log2fc"]) < 1 or status == "outlier"
        assert plain["log2fc"].iloc[50] > 5
        assert set(plain["status"]) == {"ok", "all_zero"}


def test_edger_breaks_ties_by_id_even_where_ids_repeat():
    random = np.random.default_rng(0)
    means = np.exp(random.normal(0, 1.5, (2000, 1))) * random.gamma(2, 0.5, (2000, 4))
    counts = pd.DataFrame(random.poisson(means)).add_prefix("s")
    counts.index = [f"g{i % 700}" for i in range(len(counts))]
    order = random.permutation(len(counts))
    found = fit(counts, "AABB", "edger").table
    shuffled = fit(counts.iloc[order], "AABB", "edger").table
    pd.testing.assert_frame_equal(shuffled, found.iloc[order], check_exact=True)
    # Equal counts under different ids stand at different places in the moving average.
    equal = (counts == [1, 0, 0, 0]).all(axis=1)
    assert found["dispersion"][equal].nunique() > 1


@pytest.mark.parametrize("seed", range(5))
def test_edger_ql_calls_no_single_read_in_a_sparse_paired_design(seed):
    # Such rows have no residual df, and they are most of the table.
    random = np.random.default_rng(seed)
    means = np.exp(random.normal(-4.5, 2, (60_000, 1))) * random.gamma(5, 0.2, (60_000, 4))
    counts = pd.DataFrame(random.poisson(means)).add_prefix("s")
    sheet = pd.DataFrame({"g": list("AABB"), "pair": list("xyxy")}, counts.columns)
    found = pybayseq.fit(counts, sheet, group="g", adjust=["pair"], method="edger-ql").table
    assert found["pvalue"][counts.sum(axis=1).to_numpy() == 1].min() > 0.1
