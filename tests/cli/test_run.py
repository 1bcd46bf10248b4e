"""`run`, `demo`, and what all commands share."""

import hashlib
import json
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import pybayseq
import pybayseq.report
from pybayseq.cli import main
from pybayseq.methods import METHODS

DATA = pybayseq.simulate("three-groups", features=100, replicates=2, seed=2)
RUN = ["run", "counts.tsv", "--method", "bayseq", "--out", "out"]
SHEET = ["--samples", "samples.tsv", "--group", "condition"]
ENVIRONMENT = {**os.environ, "PYTHONPATH": str(Path(pybayseq.__file__).parents[1])}


@pytest.fixture(autouse=True)
def _inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    DATA.counts.to_csv("counts.tsv", sep="\t")
    DATA.samples.assign(kind="x").to_csv("samples.tsv", sep="\t")


def files():
    return {path.name: path.read_bytes() for path in Path("out").iterdir()}


def python(code, **options):
    command = [sys.executable, "-c", code]
    return subprocess.Popen(command, env=ENVIRONMENT, text=True, stdout=-1, stderr=-1, **options)


def test_run_writes_results_and_a_summary(capsys):
    assert main([*RUN, *SHEET, "--reference", "B"]) == 0
    fit = pybayseq.fit(DATA.counts, DATA.samples, group="condition", method="bayseq", reference="B")
    pd.testing.assert_frame_equal(pybayseq.load("out").table, fit.table)
    printed = capsys.readouterr().out
    for part in "library sizes", "/ B)", "A=B|C", fit.top().index[0], "report.html":
        assert part in printed
    record = json.loads(files()["run.json"])
    assert (
        record["inputs"]["counts.tsv"]
        == hashlib.sha256(Path("counts.tsv").read_bytes()).hexdigest()
    )
    assert record["arguments"] == {"counts": ["counts.tsv"], "samples": "samples.tsv"}
    assert (record["format_version"], record["options"]["reference"]) == (1, "B")
    assert "report.html" in files()
    assert main([*RUN, *SHEET, "--no-report"]) == 0
    assert "report.html" not in files()


def test_lists_take_commas_or_repeats():
    assert main([*RUN, "--no-report", "--groups", r"-1,-1,a\,b", r"--groups=a\,b, [1],[1]"]) == 0
    assert pybayseq.load("out").groups == ("-1", "[1]", "a,b")


def test_by(capsys):
    assert main([*RUN, *SHEET, "--by", "kind"]) == 0
    assert "for each kind" in capsys.readouterr().out
    assert Path("out/x/report.html").exists()
    assert main([*RUN, *SHEET, "--no-report"]) == 0
    assert not Path("out/x").exists()


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ([*RUN, "--groups", "a,b"], 1, "2 values for 6 samples"),
        ([*RUN, "--samples", "absent.tsv", "--group", "x"], 1, "no file absent.tsv"),
        ([*RUN, "--samples", "samples.tsv", "--group", "x\x1b"], 1, r"no column 'x\x1b'"),
        ([*RUN[:-1], "counts.tsv", *SHEET], 1, "not a folder"),
        (RUN, 2, "--group"),
        ([*RUN[:2], "samples.tsv", *RUN[2:], "--group", "condition"], 2, "(--samples)"),
        ([*RUN[:2], "samples.tsv", *RUN[2:], "--missing-as-zero"], 1, "no feature in common"),
        ([*RUN, *SHEET, "--fdr", "2"], 2, "between 0 and 1"),
        ([*RUN, *SHEET, "--fdr", "x"], 2, "fdr"),
        ([*RUN, *SHEET, "--colour"], 2, "--colour"),
        ([*RUN, *SHEET, "--adjust"], 2, "--adjust"),
        ([*RUN[:-2], *SHEET], 2, "--out"),
        (["run", "counts.tsv", "--method", "x", "--out", "out"], 2, "joint, bayseq"),
        (["walk"], 2, "walk"),
    ],
)
def test_errors_are_one_line_and_write_nothing(arguments, status, message, capsys):
    assert main(arguments) == status
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not Path("out").exists()


@pytest.mark.parametrize("by", [[], ["--by", "kind"]])
def test_a_tilde_is_the_home_folder(by, tmp_path, monkeypatch):
    for variable in "HOME", "USERPROFILE":
        monkeypatch.setenv(variable, str(tmp_path))
    (DATA.counts.iloc[:, :1] + 100).rename(columns={"A1": "length"}).to_csv("lengths.csv")
    Path("controls.txt").write_text("\n".join(DATA.counts.index[50:]))
    tables = ["--lengths=~/lengths.csv", "--controls=~/controls.txt", "--samples=~/samples.tsv"]
    assert main([*RUN[:-1], "~/out", *tables, "--group", "condition", *by]) == 0
    assert main(["report", "~/out"]) == 0
    assert list(Path("out").rglob("report.html"))
    assert not Path("~").exists()


def test_a_failed_report_costs_no_results(monkeypatch, capsys):
    monkeypatch.setattr(pybayseq.report, "write", None)
    assert main([*RUN, *SHEET]) == 0
    assert "no report" in capsys.readouterr().err
    assert pybayseq.load("out").groups == ("A", "B", "C")


def test_help_imports_nothing_heavy():
    code = """
import sys
from pybayseq.cli import main
assert main(["--help"]) == main(["run", "--help"]) == 0
heavy = {"numpy", "pandas", "numba", "scipy", "matplotlib", "pyarrow"}
sys.exit(" ".join(heavy & set(sys.modules)))
"""
    assert python(code).communicate()[1] == "\n"


def test_a_later_run_of_any_method_does_not_start_the_compiler():
    runs = [
        ["run", "counts.tsv", *SHEET, "--out", "out", "--no-report", "--method", x] for x in METHODS
    ]
    runs = [runs[0], *([*run, "--where", "condition=A,condition=B"] for run in runs)]
    assert not any(map(main, runs))
    process = python(
        "import sys; from pybayseq.cli import main;"
        f"sys.exit(any(map(main, {runs})) or 'numba.np.linalg' in sys.modules)"
    )
    _, errors = process.communicate()
    assert process.returncode == 0, errors


def test_compiling_is_announced_once(capsys):
    import numba

    from pybayseq.io.progress import COMPILING, show_progress

    with show_progress(True):
        numba.njit(lambda: 1)(), numba.njit(lambda: 2)()
    assert capsys.readouterr().err == COMPILING + "\n"


def test_demo(capsys):
    assert main(["demo", "--out", "out", "--no-report"]) == 0
    assert "are among them" in capsys.readouterr().out
    assert pybayseq.load("out").groups == ("A", "B", "C")
