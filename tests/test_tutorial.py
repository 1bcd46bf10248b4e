import re
import shlex
import sys
from pathlib import Path
from subprocess import run

ROOT = Path(__file__).parents[1]


def test_every_block_of_the_tutorial_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "src"))
    blocks = re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.DOTALL)
    names = {}
    for language, code in blocks:
        if language == "python":
            exec(code, names)
        else:
            for line in code.splitlines():
                run([sys.executable, "-m", *shlex.split(line)], check=True)
    assert "Empty DataFrame" not in capsys.readouterr().out
    for name in "results/report.html", "volcano.png", "checked/report.html", "compared/report.html":
        assert (tmp_path / name).stat().st_size > 10_000
