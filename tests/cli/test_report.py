"""`pybayseq report`, and what the pages say for a manuscript."""

import html
import json
import re
import shlex
from pathlib import Path

import pandas as pd
import pytest

import pybayseq
from pybayseq.cli import main
from pybayseq.report import fit_page
from tests.report.examples import tables

INPUTS = ["my counts.tsv", "--samples", "sheet.tsv", "--group", "condition", "--out", "out"]
FLAGS = {
    "run": [
        *("--method", "deseq2", "--adjust", "batch", "--reference=-b,$c", "--no-outliers"),
        *("--where", "condition!=z", "--fdr", "0.1", "--controls", "gene50,gene51,gene52"),
    ],
    "compare": ["--methods", "bayseq,edger-ql"],
    "check": ["--method", "edger-ql", "--trials", "2", "--seed", "3"],
}


@pytest.fixture(autouse=True)
def _inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    counts, sheet = tables(["it's", "-b,$c", "z"], replicates=4, features=150)
    counts.to_csv("my counts.tsv", sep="\t")
    sheet.to_csv("sheet.tsv", sep="\t")


def page(folder="out"):
    return Path(folder, "report.html").read_text("utf-8")


@pytest.mark.parametrize("command", FLAGS)
def test_the_page_comes_back_the_same_and_its_command_reproduces_it(command):
    assert main([command, *INPUTS, *FLAGS[command]]) == 0
    first = page()
    Path("out/report.html").unlink()
    assert main(["report", "out"]) == 0
    assert page() == first

    program, *words = shlex.split(html.unescape(re.search("<pre>(.*?)</pre>", first)[1]))
    assert (program, main(words)) == ("pybayseq", 0)
    assert page("reproduced") == first


def test_each_fit_of_by_gets_a_page_with_its_name():
    assert main(["run", *INPUTS, "--method", "bayseq", "--by", "batch", "--no-report"]) == 0
    assert main(["report", "out"]) == 0
    for day in "day0", "day1":
        assert f"<h1>{day}: 3 groups" in page(f"out/{day}")


def test_the_methods_name_the_release_that_computed_the_result():
    assert main(["run", *INPUTS, "--method", "bayseq", "--no-report"]) == 0
    record = json.loads(Path("out/run.json").read_text())
    Path("out/run.json").write_text(json.dumps({**record, "package_version": "0.0.9"}))
    assert main(["report", "out"]) == 0
    assert "analysed with pybayseq 0.0.9 (method bayseq)" in page()


def test_a_failure_while_drawing_leaves_the_folder_as_it_was(monkeypatch):
    assert main(["run", *INPUTS, "--method", "bayseq"]) == 0
    before = {path: path.read_bytes() for path in Path("out").iterdir()}
    monkeypatch.setattr(fit_page, "render", None)
    with pytest.raises(TypeError):
        main(["report", "out"])
    assert {path: path.read_bytes() for path in Path("out").iterdir()} == before

    assert main(["run", *INPUTS, "--method", "edger-ql"]) == 0
    saved = pd.read_csv("out/results.tsv", sep="\t")
    assert len(saved) == len(pybayseq.load("out").table) == 150
    assert "pvalue" in saved
    assert not Path("out/report.html").exists()  # the old page would describe other results


def test_a_folder_without_results_is_refused(capsys):
    assert main(["report", "."]) == 1
    assert "no finished results" in capsys.readouterr().err
