"""`simulate`, `compare`, `check` and `study`."""

from pathlib import Path

import pandas as pd
import pytest

import pybayseq
from pybayseq.cli import main
from pybayseq.evaluation import load

DATA = ["sim/counts.tsv", "--samples", "sim/samples.tsv", "--group", "condition"]


@pytest.fixture(autouse=True)
def _simulated(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(["simulate", "--features", "300", "--seed", "4", "--out", "sim"]) == 0


def test_simulate_writes_what_the_function_returns():
    sim = pybayseq.simulate(features=300, seed=4)
    for name in "counts", "samples", "truth":
        written = pd.read_csv(f"sim/{name}.tsv", sep="\t", index_col=0)
        pd.testing.assert_frame_equal(written, getattr(sim, name), check_dtype=False)
    assert main(["simulate", "four-samples", "--fold", "2", "--out", "other"]) == 2
    assert not Path("other").exists()


def test_compare_writes_tables_and_a_report(capsys):
    Path("known.txt").write_text("tag1\ntag2\tnote\n\n")
    flags = ["--methods", "bayseq,edger", "--positives", "known.txt", "--out", "out"]
    assert main(["compare", *DATA, *flags]) == 0
    assert (load("out").methods, load("out").positives) == (("bayseq", "edger"), 2)
    assert "out/report.html" in capsys.readouterr().out
    assert main(["compare", *DATA, *flags, "--no-report"]) == 0
    assert not Path("out/report.html").exists()


def test_compare_refuses_one_method_even_the_default(capsys):
    assert main(["compare", *DATA, "--method", "joint", "--out", "out"]) == 2
    assert "--methods" in capsys.readouterr().err


def test_known_ids_are_read_as_a_spreadsheet_saves_them():
    Path("known.csv").write_text("gene,why\r\ntag1 ,qPCR\r\ntag2,\r\n", "utf-16")
    keywords = {"group": "condition", "methods": ["bayseq", "edger"], "positives": "known.csv"}
    result = pybayseq.compare("sim/counts.tsv", "sim/samples.tsv", **keywords)
    assert result.positives == 2
    result.save("out")
    with pytest.raises(pybayseq.InputError, match=r"evaluation\.load"):
        pybayseq.load("out")


def test_check_prints_its_verdict_and_spares_another_commands_files(capsys):
    flags = [*DATA, "--method", "loglinear", "--trials", "2"]
    assert main(["check", *flags, "--out", "out"]) == 0
    assert load("out").verdict in capsys.readouterr().out
    assert Path("out/report.html").exists()
    sheet = Path("sim/samples.tsv").read_bytes()
    assert main(["check", *flags, "--out", "sim"]) == 1
    assert Path("sim/samples.tsv").read_bytes() == sheet


def test_study_draws_the_pictures_that_its_designs_allow(capsys):
    flags = ["--methods", "bayseq,edger,loglinear", "--features", "300", "--runs", "1"]
    assert main(["study", *flags, "--out", "out"]) == 0
    assert len(list(Path("out").glob("*.png"))) == 6
    assert "four-samples changed=0.5" in capsys.readouterr().out
    assert main(["study", *flags, "--designs", "fixed-dispersion", "--out", "out"]) == 0
    assert [path.name for path in Path("out").glob("*.png")] == ["roc.png"]
