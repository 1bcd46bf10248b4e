"""A folder of results is replaced all at once or not at all, and others' files are safe."""

import errno
import itertools
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from pybayseq import InputError
from pybayseq.io import folder as module
from pybayseq.io.folder import check_folder, restore, write_folder

OLD = {"a.tsv": "old", "stale.tsv": "old", "part/b.tsv": "old", "run.json": "old"}
NEW = {"a.tsv": "new", "fresh.tsv": "new", "other/b.tsv": "new", "run.json": "new"}
KILLED = """
import os, pathlib, sys
from pybayseq.io.folder import write_folder
steps, replace = iter(range(int(sys.argv[2]), -1, -1)), os.replace
os.replace = lambda *paths: replace(*paths) if next(steps) else os._exit(9)
with write_folder(pathlib.Path(sys.argv[1]), "run") as staged:
    (staged / "other").mkdir()
    for name in sys.argv[3:]:
        (staged / name).write_text("new")
"""


def save(folder, files, command="run", add=False):
    with write_folder(folder, command, add=add) as staged:
        for name, text in files.items():
            (staged / name).parent.mkdir(exist_ok=True)
            (staged / name).write_text(text)


def content(folder):
    names = (x.relative_to(folder).as_posix() for x in folder.rglob("*") if x.is_file())
    return {name: (folder / name).read_text() for name in names if name[0] != "."}


def test_a_rerun_removes_only_its_own_stale_files(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    save(tmp_path, {"c.tsv": "compared"}, "compare")
    save(tmp_path, OLD)
    save(tmp_path, {"report.html": "old"}, add=True)
    assert content(tmp_path).items() > OLD.items()
    save(tmp_path, NEW)
    assert content(tmp_path) == NEW | {"notes.txt": "mine", "c.tsv": "compared"}
    assert not (tmp_path / "part").exists()


@pytest.mark.parametrize("earlier", [{}, OLD])
def test_a_foreign_or_edited_file_is_never_overwritten(tmp_path, earlier):
    save(tmp_path, earlier)
    (tmp_path / "a.tsv").write_text("mine")
    with pytest.raises(InputError, match=r"'a\.tsv'"):
        check_folder(tmp_path, "run", ["a.tsv"])
    with pytest.raises(InputError, match=r"'a\.tsv'"):
        save(tmp_path, NEW)
    assert content(tmp_path) == earlier | {"a.tsv": "mine"}


def test_a_manifest_cannot_reach_outside_its_folder(tmp_path):
    (mine := tmp_path / "mine.txt").write_text("mine")
    save(out := tmp_path / "out", OLD)
    listed = dict.fromkeys(["../mine.txt", str(mine)], module.checksum(mine))
    (out / ".pybayseq-run.json").write_text(json.dumps(listed))
    save(out, {"new.tsv": "new"})
    assert mine.read_text() == "mine"


def test_a_file_is_no_folder(tmp_path):
    (tmp_path / "out").write_text("mine")
    with pytest.raises(InputError, match="not a folder"):
        save(tmp_path / "out" / "deeper", NEW)


def test_a_failed_first_run_leaves_nothing(tmp_path):
    with pytest.raises(TypeError):
        save(tmp_path / "out", {"a.tsv": "new", "b.tsv": None})
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("error", [KeyboardInterrupt(), OSError(errno.ENOSPC, "full")])
def test_an_error_at_any_step_leaves_the_earlier_files(tmp_path, monkeypatch, error):
    save(tmp_path, OLD)
    replace = Path.replace
    for step in itertools.count():
        calls = itertools.count()

        def failing(source, target, calls=calls, step=step):
            if next(calls) == step:
                raise error
            return replace(source, target)

        monkeypatch.setattr(Path, "replace", failing)
        try:
            save(tmp_path, NEW)
            break
        except type(error):
            assert content(tmp_path) == OLD
    assert step > len(OLD) + len(NEW)
    assert content(tmp_path) == NEW


def test_a_kill_at_any_step_never_looks_finished_and_is_undone(tmp_path):
    save(tmp_path, OLD)
    environment = {"PYTHONPATH": str(Path(module.__file__).parents[2])}
    for step in itertools.count():
        command = [sys.executable, "-c", KILLED, tmp_path, str(step), *NEW]
        if not subprocess.run(command, env=environment, check=False).returncode:
            break
        assert content(tmp_path) in (OLD, NEW) or "run.json" not in content(tmp_path)
        restore(tmp_path)
        assert content(tmp_path) == OLD
        assert step < 20
    assert step > len(OLD) + len(NEW)
    assert content(tmp_path) == NEW


def test_writers_take_turns(tmp_path):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(save, [tmp_path] * 20, [OLD, NEW] * 10))
    assert content(tmp_path) in (OLD, NEW)
