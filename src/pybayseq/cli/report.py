"""`pybayseq report`."""

from pathlib import Path

from pybayseq.cli.run import REPORT
from pybayseq.cli.summary import say
from pybayseq.io.folder import write_folder


def report(folder: Path, /) -> None:
    """Write report.html again, from the results saved in a folder.

    Parameters
    ----------
    folder
        What run, compare or check wrote.
    """
    from pybayseq.api import load
    from pybayseq.io.results import read_record
    from pybayseq.report import write

    version = read_record(folder)["package_version"]
    result = load(folder)
    with write_folder(folder, "run", add=True) as staged:
        write(result, staged / REPORT, version=version)
    say(f"Open {folder / REPORT}")
