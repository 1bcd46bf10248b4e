import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.spatial.distance import cdist

import pybayseq
from pybayseq.model.patterns import canonical
from pybayseq.report.chart import Cloud, shorten, shorten_all
from pybayseq.report.views import changes, model, patterns, ranking, samples
from tests.report.examples import fitted, tables


@pytest.mark.parametrize(("features", "replicates"), [(700, 3), (60, 25)])
def test_components_and_distances_are_those_of_the_stabilised_counts(features, replicates):
    fit = fitted(features=features, replicates=replicates)
    values = fit.stabilized.to_numpy()
    values = values[np.argsort(-values.var(axis=1))[:500]]
    _, singular, vectors = np.linalg.svd(values - values.mean(axis=1, keepdims=True), False)
    alike = samples.likeness(fit)
    np.testing.assert_allclose(abs(alike.scores), abs(vectors[:2].T * singular[:2]), atol=1e-8)
    np.testing.assert_allclose(alike.shares, singular[:2] ** 2 / (singular**2).sum())
    drawn = samples.distances(alike).layers[0].values
    np.testing.assert_allclose(drawn, cdist(values.T, values.T), atol=1e-5)


def test_components_can_be_coloured_by_what_the_sheet_knows():
    counts, sheet = tables(["A", "B"], replicates=8)
    sheet = sheet.assign(file=sheet.index + ".bam", site="here", age=range(16), gap=["", "x"] * 8)
    fit = pybayseq.fit(counts, sheet, group="condition", method="bayseq")
    assert samples.colourings(fit) == ["batch", "age"]
    points = samples.pca(samples.likeness(fit), "age").layers[2:]
    assert [x.name for x in points] == ["0 to 3", "4 to 7", "8 to 11", "12 to 15"]


def test_each_comparison_is_coloured_by_its_own_evidence():
    fit = fitted()
    table = fit.contrast("B", "A")
    _, up, *_ = changes.ma(changes.change(fit, ("B", "A"))).layers
    assert list(up.rows) == list(np.flatnonzero((table["fdr"] <= 0.05) & (table["log2fc"] > 0)))
    assert len(set(up.rows) & set(range(30))) <= 2  # these differ in C alone
    np.testing.assert_array_equal(up.y, table["log2fc"].iloc[up.rows])


@pytest.mark.parametrize(
    ("groups", "method"), [("ABC", "bayseq"), ("ABC", "joint"), ("ABCDEFGH", "joint")]
)
def test_a_comparison_read_from_the_fit_equals_its_contrast(groups, method):
    fit = fitted(groups, method, features=60, replicates=2)
    for pair in ("C", "A"), ("B", "C"):
        drawn, columns = changes.change(fit, pair).table, ["mean", "log2fc", "prob_de", "fdr"]
        np.testing.assert_allclose(drawn[columns], fit.contrast(*pair)[columns], atol=1e-9)
        called = (fit.contrast(*pair)["fdr"] <= 0.05).sum()
        assert patterns.pairs(fit).layers[0].values[tuple(map(groups.index, pair))] == called


def test_the_axis_says_which_way_the_change_runs():
    fit = pybayseq.fit(*tables(["A", "B"]), group="condition", reference="B", method="bayseq")
    chart = changes.volcano(changes.change(fit))
    assert chart.x.title == "log2(A / B)"
    assert all(np.isfinite(x.y).all() for x in chart.layers if isinstance(x, Cloud))
    assert set(range(30)) <= set(chart.layers[2].rows)
    assert chart.layers[2].name.endswith("down")


def test_an_annotation_is_not_taken_for_a_result():
    counts, sheet = tables(["A", "B"])
    fit = pybayseq.fit(counts.assign(pvalue="old"), sheet, group="condition", method="bayseq")
    assert changes.volcano(changes.change(fit)).y.title.endswith("FDR")


def test_leading_patterns_agree_with_the_fit():
    fit = fitted()
    first, second, *_ = leading = ranking.leading(fit, 10)
    assert (first.name, second.name) == ("A=B|C", "A|B=C")
    assert (first.sentence, second.sentence) == ("C ≠ A = B", "A ≠ B = C")
    for x in leading:
        assert x.expected == pytest.approx(fit.expected[x.name])
        assert list(fit.table.index[x.order[: x.called]]) == list(fit.top(x.name, fdr=0.05).index)


def test_a_profile_shows_the_planted_change():
    chart = patterns.profile(ranking.rank_named(fitted(), "C|A=B"))
    median = next(x for x in chart.layers if getattr(x, "name", "").startswith("b > a"))
    np.testing.assert_allclose(median.y, [-1, -1, 2], atol=0.15)


def test_a_caption_admits_that_nothing_was_called():
    assert "none of them" in patterns.heatmap(ranking.rank(fitted("AB", fold=1))).caption


def test_the_histogram_counts_every_result():
    fit = fitted()
    assert model.histogram(fit).layers[0].y.sum() == fit.table["prob_de"].notna().sum()


@given(arrays(np.int64, 6, elements=st.integers(0, 5)), st.integers(0, 5))
def test_lettering_keeps_the_pattern_and_puts_its_largest_set_first(keys, reference):
    pattern = canonical(keys)
    (numbers,) = ranking.by_size(np.array([pattern]), reference)
    sizes = np.bincount(numbers)
    assert canonical(numbers) == pattern
    assert (np.diff(sizes) <= 0).all()
    assert numbers[reference] == 0 or sizes[numbers[reference]] < sizes[0]


@given(st.text(max_size=50), st.integers(4, 30))
def test_a_short_label_keeps_both_ends(text, most):
    short = shorten(text, most)
    assert len(short) == min(len(text), most)
    assert (short[:1], short[-1:]) == (text[:1], text[-1:])


@given(st.lists(st.text("ab", max_size=30), max_size=5), st.integers(0, 30))
def test_short_labels_can_be_told_apart(middles, shared):
    labels = [f"{'x' * shared}{middle}{'y' * shared}" for middle in middles]
    assert len(set(shorten_all(labels))) == len(set(labels))
