"""Drive a fit's page as a reader would."""

import numpy as np
import pandas as pd
import pytest

from pybayseq.report import explorer
from tests.report.examples import (
    AWKWARD_GROUPS,
    AWKWARD_IDS,
    SCRIPT,
    awkward,
    checked,
    compared,
    fitted,
)


def listed(page):
    return page.locator("#table tbody tr[data-row] td:first-child").all_text_contents()


def downloaded(page):
    with page.expect_download() as download:
        page.click("#download")
    return pd.read_csv(download.value.path(), sep="\t", index_col=0)


def drawn_counts(page):
    return page.evaluate(
        "document.querySelector('#feature-counts').data.slice(0, -1).flatMap(x => [...x.y])"
    )


def test_search_sort_filter_pick_and_download(open_page):
    fit = fitted()
    page = open_page(fit)
    assert listed(page) == list(fit.top(n=15).index)

    page.fill("#search", "GENE39")
    assert set(listed(page)) == {"gene39", *(f"gene39{i}" for i in range(10))}
    page.fill("#search", "gene7, gene123 gene8")
    assert set(listed(page)) == {"gene7", "gene8", "gene123"}

    page.click("#table td:text-is('gene7')")
    assert page.text_content("#feature-name") == "gene7"
    assert drawn_counts(page) == pytest.approx(fit.normalized.loc["gene7"].tolist(), rel=1e-4)
    likeliest = page.locator("#feature-patterns tbody tr").first
    assert likeliest.locator(".badge").all_text_contents() == ["a", "a", "b"]
    share = float(likeliest.locator("b").text_content().strip(">%"))
    assert share == pytest.approx(100 * fit.posteriors.loc["gene7", "A=B|C"], abs=1)

    page.fill("#search", "")
    page.select_option("#fdr-filter", "0.01")
    table, expected = downloaded(page), fit.top(fdr=0.01)
    assert list(table.index) == list(expected.index)
    assert list(table.columns) == list(fit.table.columns)
    assert list(table["order"]) == list(expected["order"])
    np.testing.assert_allclose(table["fdr"], expected["fdr"], rtol=1e-12, atol=1e-15)
    np.testing.assert_allclose(table["log2fc_C"], expected["log2fc_C"], rtol=1e-3)

    page.select_option("#list-filter", label="A ≠ B = C")
    table, expected = downloaded(page), fit.top("A|B=C", fdr=0.01)
    assert len(table) > 5
    assert list(table.index) == list(expected.index)
    np.testing.assert_allclose(table["pattern_fdr"], expected["fdr"], rtol=1e-12, atol=1e-15)

    page.click("#table th:has-text('mean')")
    page.wait_for_selector("#table th[aria-sort]")
    assert listed(page) == list(expected.sort_values("mean").index[:15])

    page.fill("#search", "nothing like it")
    assert "No feature passes" in page.text_content("#table")


def test_a_pattern_leads_to_its_features(open_page):
    fit = fitted()
    page = open_page(fit)
    page.click("tr[title='A|B=C']")
    page.wait_for_selector("body[data-drawn]")
    views, expected = page.locator("[data-of=pattern]:visible"), fit.top("A|B=C", fdr=0.05)
    heatmap = views.locator(".chart").last
    labels = heatmap.locator(".ytick text").all_text_contents()
    assert set(labels) == set(expected.index)

    heatmap.scroll_into_view_if_needed()
    label = heatmap.locator(".ytick text").nth(3).bounding_box()
    page.mouse.click(label["x"] + label["width"] + 60, label["y"] + label["height"] / 2, delay=100)
    assert page.text_content("#feature-name") == labels[3]

    views.locator("[data-list]").click()
    assert listed(page) == list(expected.index[:15])
    with page.expect_download() as download:
        views.locator("[data-save=svg]").last.click()
    assert labels[0] in download.value.path().read_text()


def test_labels_stay_text(open_page):
    fit = awkward()
    page = open_page(fit)
    page.select_option("[data-choose=colouring]", label=SCRIPT)
    page.wait_for_selector("body[data-drawn]")
    drawn = set(page.locator(".chart text").all_text_contents())
    assert {*AWKWARD_GROUPS, *fit.samples.index, *AWKWARD_IDS[2:]} <= drawn
    for name in AWKWARD_IDS:
        page.fill("#search", name)
        assert listed(page) == [name]
        page.click("#table tbody tr")
        assert page.text_content("#feature-name") == name
    page.evaluate("Plotly.Fx.hover('feature-counts', [{curveNumber: 0, pointNumber: 0}])")
    assert page.text_content("#feature-counts .hovertext").startswith(fit.samples.index[0])
    assert page.evaluate("window.ran") is None
    assert page.locator("main img, main u, main script").count() == 0

    page.fill("#search", "")
    ids = set(downloaded(page).index)
    assert ids >= {SCRIPT, "<i>é</i>", '\'=1+"2"'}  # a spreadsheet must not run the last


@pytest.mark.parametrize("keywords", [{"groups": "AB", "fold": 1}, {"groups": "ABCDE"}])
def test_everything_is_drawn_and_fits_a_phone(open_page, keywords):
    page = open_page(fitted(**keywords), width=360 if "fold" in keywords else 1366)
    page.set_viewport_size({"width": 360, "height": 800})
    page.wait_for_selector("#model figure:last-child svg[width='318']")
    assert page.locator(".chart:visible").count() >= 12
    assert page.locator(".chart:visible:not(:has(.main-svg))").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert ("No feature was called" in page.text_content("main")) == ("fold" in keywords)


def test_past_its_budget_the_page_says_what_it_leaves_out(open_page, monkeypatch):
    monkeypatch.setattr(explorer, "_MOST_CELLS", 2_000)
    monkeypatch.setattr(explorer, "_MOST_COUNTS", 60)
    fit = fitted("AB")
    page = open_page(fit)
    kept = downloaded(page)
    assert list(kept.index) == list(fit.top().index[: len(kept)])
    assert f"strongest {len(kept)} of 400" in page.text_content("#table-note")
    page.fill("#search", kept.index[-1])
    page.click(f"#table td:text-is('{kept.index[-1]}')")
    assert "the counts of the 10 strongest" in page.text_content("#feature")


def test_a_comparison_lists_each_overlap(open_page):
    comparison = compared()
    page = open_page(comparison, width=360)
    assert page.locator(".chart:has(.main-svg)").count() == 3
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    for row, number in enumerate(comparison.overlaps["features"][:2]):
        page.click(f"tr[data-list='{row}']")
        table = downloaded(page)
        assert len(table) == number
        for method in comparison.methods:
            assert set(table[f"{method}_fdr"] <= 0.05) == {comparison.overlaps[method][row]}


@pytest.mark.parametrize(("replicates", "charts"), [(5, 6), (1, 2)])
def test_a_check_shows_what_it_could_measure(open_page, replicates, charts):
    check = checked(replicates)
    page = open_page(check)
    assert page.text_content(".lead") == check.verdict
    assert page.locator(".finding p").all_text_contents() == list(check.findings["text"])
    assert page.locator(".chart:has(.main-svg)").count() == charts
    flagged = page.locator(".frame tbody td:first-child").all_text_contents()
    assert set(flagged) == ({"s0", "s9"} if replicates > 1 else set())
