import pybayseq
from pybayseq.model.summary import summarize
from tests.report.examples import SCRIPT, awkward, fitted, tables


def test_it_says_what_was_compared_and_found():
    fit = fitted("AB")
    called, text = fit.top(fdr=0.05)["log2fc"], repr(fit)
    assert text.startswith("Compared A (n = 3) and B (n = 3) by method bayseq.")
    assert f"{len(called)} of 400 features" in text
    assert f"5%: {(called > 0).sum()} up and {(called < 0).sum()} down." in text
    assert "log2(B / A)" in text
    assert called.index[0] in text


def test_no_call_is_said_plainly():
    assert summarize(fitted("AB", fold=1)).found.startswith("None of 400 features")


def test_a_shallow_library_is_a_warning():
    counts, sheet = tables(["A", "B"])
    counts["s4"] //= 30
    fit = pybayseq.fit(counts, sheet, group="condition", method="bayseq")
    assert any("'s4' is less than a tenth" in x for x in summarize(fit).warnings)
    assert not summarize(fitted("AB")).warnings


def test_labels_stay_text_in_a_notebook():
    html = awkward()._repr_html_()
    assert "&lt;b&gt;a&amp;amp;&lt;/b&gt;" in html
    assert "<b>" not in html
    assert SCRIPT not in html
