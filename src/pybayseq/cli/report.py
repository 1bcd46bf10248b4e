"""`pybayseq report`, and the pages that other commands write."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pybayseq import __version__
from pybayseq.cli.summary import say
from pybayseq.errors import InputError
from pybayseq.io.folder import check_folder, write_folder

if TYPE_CHECKING:
    from pybayseq.evaluation.saved import Saved

REPORT = "report.html"


def report(folder: Path, /) -> None:
    """Write report.html again, from the results saved in a folder.

    Parameters
    ----------
    folder
        What run, compare or check wrote.
    """
    from pybayseq import api, evaluation
    from pybayseq.io.results import read_record

    record = read_record(folder := folder.expanduser())
    if (command := record.get("command", "run")) not in ("run", "compare", "check"):
        raise InputError(f"{folder} is from {command}. Only run, compare and check have a report.")
    result = api.load(folder) if command == "run" else evaluation.load(folder)
    say(write_pages(result, folder, record.get("package_version", "of an unknown version")))


def write_pages(result: Any, folder: Path, version: str = __version__) -> str:
    """Add a result's page to its folder, or one for each fit of `by`; and say where they are."""
    from pybayseq.report import write
    from pybayseq.subsets import Fits

    pages = {Path(REPORT): result}
    if isinstance(result, Fits):
        pages = {Path(name, REPORT): result[label] for label, name in result.folders.items()}
    with write_folder(folder, getattr(result, "COMMAND", "run"), add=True) as staged:
        for path, part in pages.items():
            (staged / path).parent.mkdir(exist_ok=True)
            write(part, staged / path, version=version)
    return f"The {'first ' * (len(pages) > 1)}report is {folder / next(iter(pages))}"


def check_out(out: Path, kind: type[Saved], report: bool) -> None:
    """Refuse a folder that could not take this kind of result, before the work is done."""
    check_folder(out, kind.COMMAND, [*kind.files(), *[REPORT] * report])


def publish(result: Any, out: Path, report: bool, *paragraphs: str) -> None:
    """Save, then draw, so that a failure in drawing costs no result; and print the summary."""
    result.save(out)
    say(
        *paragraphs, f"The tables are in {out}\n{_try_pages(result, out) if report else ''}".strip()
    )


def _try_pages(result: Any, folder: Path) -> str:
    """As `write_pages`, for results just saved: a failure is only a warning."""
    try:
        return write_pages(result, folder)
    except Exception as error:
        print(f"pybayseq: warning: results saved, but no report: {error!r}", file=sys.stderr)
        return ""
