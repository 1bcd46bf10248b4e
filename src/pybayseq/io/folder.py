"""Write a folder of results all at once or not at all, and touch nobody else's files.

Each command keeps a hidden manifest of the files it wrote there, with their checksums. Only a file
that is listed and unchanged is ever replaced or removed. New files are staged in a hidden folder
and swapped in by renames, which are undone if they do not all finish: at once after an error, and
by the next `write_folder` or `restore` after a kill.
"""

import hashlib
import json
import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pybayseq.errors import InputError, listing

_WORK = ".pybayseq-unfinished"
_JOURNAL = "incoming.json"


def checksum(path: Path) -> str:
    """The SHA-256 of a file."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def check_folder(folder: Path, command: str, names: Iterable[str]) -> None:
    """Refuse now, before any long work, a folder that could not take files of these names."""
    folder = folder.expanduser()
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if not nearest.is_dir():
        raise InputError(f"Cannot write to {folder}: {nearest} is not a folder.")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise InputError(f"Cannot write to {folder}: no permission. Choose another folder.")
    restore(folder)
    _refuse_clashes(folder, names, _listed(folder, command))


@contextmanager
def write_folder(folder: Path, command: str, *, add: bool = False) -> Iterator[Path]:
    """Yield an empty folder. What is written there reaches `folder` if the block succeeds.

    It replaces all that `command` wrote there before or, with `add`, joins it.
    """
    check_folder(folder := folder.expanduser(), command, ())
    created = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    with _locked(folder):
        try:
            _undo(folder)
            (staged := folder / _WORK / "new").mkdir(parents=True)
            yield staged
            _swap(folder, command, add)
        finally:
            _undo(folder)
            if created:
                with suppress(OSError):
                    folder.rmdir()  # only if nothing was written


def restore(folder: Path) -> None:
    """Put back the earlier files, if a process was killed while it replaced them."""
    if (folder / _WORK / _JOURNAL).exists():
        with _locked(folder):
            _undo(folder)


def _swap(folder: Path, command: str, add: bool) -> None:
    work, manifest = folder / _WORK, _manifest(command)
    new = {name: checksum(work / "new" / name) for name in _files(work / "new")}
    listed = _listed(folder, command)
    _refuse_clashes(folder, new, listed)
    (work / "new" / manifest).write_text(json.dumps(listed | new if add else new, indent=1))
    outgoing = [x for x in new if (folder / x).exists()]
    outgoing += [x for x in listed if not add and x not in new and _is_ours(folder, x, listed)]
    outgoing += [manifest] * (folder / manifest).exists()
    (work / "draft").write_text(json.dumps([*new, manifest]))
    (work / "draft").replace(work / _JOURNAL)
    _move(reversed(_records_last(outgoing)), folder, work / "old")
    _move(_records_last([*new, manifest]), work / "new", folder)
    (work / _JOURNAL).unlink()
    _prune(folder, outgoing)


def _undo(folder: Path) -> None:
    work = folder / _WORK
    if (work / _JOURNAL).exists():
        incoming = json.loads((work / _JOURNAL).read_text())
        arrived = [
            x for x in incoming if _is_file_in(folder, x) and not (work / "new" / x).exists()
        ]
        _move(reversed(_records_last(arrived)), folder, work / "new")
        _move(_records_last(_files(work / "old")), work / "old", folder)
        (work / _JOURNAL).unlink()
        _prune(folder, arrived)
    shutil.rmtree(work, ignore_errors=True)


def _records_last(names: Iterable[str]) -> list[str]:
    """A folder looks finished by its JSON record, so that leaves first and arrives last."""
    return sorted(names, key=lambda name: (name.endswith(".json"), -name.count("/")))


def _move(names: Iterable[str], source: Path, target: Path) -> None:
    for name in names:
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        (source / name).replace(target / name)


def _prune(folder: Path, names: Iterable[str]) -> None:
    for parent in {Path(name).parent for name in names if "/" in name}:
        with suppress(OSError):
            (folder / parent).rmdir()  # only if empty


def _files(folder: Path) -> list[str]:
    return sorted(x.relative_to(folder).as_posix() for x in folder.rglob("*") if x.is_file())


def _manifest(command: str) -> str:
    return f".pybayseq-{command}.json"


def _listed(folder: Path, command: str) -> dict[str, str]:
    """The checksum of each file that `command` wrote in the folder."""
    try:
        return dict(json.loads((folder / _manifest(command)).read_text()))
    except FileNotFoundError, ValueError, TypeError:
        return {}


def _is_file_in(folder: Path, name: str) -> bool:
    """Whether a file is inside the folder, and not by way of a link or `..`."""
    path = (root := folder.resolve()) / name
    return path.is_file() and path.resolve() == path and path.is_relative_to(root)


def _is_ours(folder: Path, name: str, listed: dict[str, str]) -> bool:
    return name in listed and _is_file_in(folder, name) and checksum(folder / name) == listed[name]


def _refuse_clashes(folder: Path, names: Iterable[str], listed: dict[str, str]) -> None:
    present = (name for name in names if os.path.lexists(folder / name))
    if clashes := [name for name in present if not _is_ours(folder, name, listed)]:
        raise InputError(
            f"{folder} already holds {listing(clashes)}, which this command did not write or which "
            "changed since. Nothing was overwritten. Choose another folder, or move that away."
        )


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Make writers to one folder take turns, where the system has locks."""
    if sys.platform == "win32":
        yield
        return
    import fcntl

    descriptor = os.open(folder, os.O_RDONLY)
    try:
        with suppress(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
