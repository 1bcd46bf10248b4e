import re
from dataclasses import asdict

import pandas as pd
import pytest

import pybayseq
from pybayseq.methods import METHODS
from pybayseq.report import write
from pybayseq.report.manuscript import methods_paragraph, reproduction
from tests.report.examples import fitted, tables


@pytest.mark.parametrize("method", METHODS)
def test_every_method_has_a_page_that_cites_each_work_once(method, tmp_path):
    fit = fitted("AB", method)
    paragraph, references = methods_paragraph(fit, "1.2.3")
    cited = {int(x) for run in re.findall(r"\[([\d, ]+)\]", paragraph) for x in run.split(",")}
    assert cited == set(range(1, len(references) + 1))
    assert len(set(references)) == len(references) >= 1
    assert ("Benjamini" in paragraph) == ("pvalue" in fit.table)
    write(fit, tmp_path / "report.html")
    assert ("<h3>P-values</h3>" in (tmp_path / "report.html").read_text()) == (
        "pvalue" in fit.table
    )
    assert [x.name for x in tmp_path.iterdir()] == ["report.html"]


def test_tables_in_memory_give_a_python_call_that_reproduces_the_fit():
    counts, samples = tables(["A", "B"])
    sizes = counts.sum()
    fit = pybayseq.fit(counts, samples, group="condition", method="bayseq", library_sizes=sizes)
    call = reproduction("run", fit.experiment.counts.arguments, asdict(fit.options))
    names = {"pybayseq": pybayseq, "counts": counts, "samples": samples, "library_sizes": sizes}
    pd.testing.assert_frame_equal(eval(call, names).table, fit.table)
