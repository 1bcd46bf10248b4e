"""`pybayseq run`."""

from pathlib import Path
from typing import TYPE_CHECKING

from pybayseq.cli.arguments import CountFiles, OptionFlags, Out, ReadingFlags, Sheet, keywords
from pybayseq.cli.report import REPORT, publish
from pybayseq.cli.summary import describe, describe_each
from pybayseq.io.folder import check_folder

if TYPE_CHECKING:
    from pybayseq.result import Fit
    from pybayseq.subsets import Fits


def run(
    counts: CountFiles = None,
    /,
    *,
    samples: Sheet = None,
    out: Out,
    report: bool = True,
    scheduler: str | None = None,
    options: OptionFlags = None,
    reading: ReadingFlags = None,
) -> None:
    """Find the features that differ between groups.

    Parameters
    ----------
    report
        Write report.html beside the tables.
    scheduler
        With --by: the address of a Dask scheduler on which to run the fits.
    """
    from pybayseq.api import fit
    from pybayseq.io.results import FILES

    by = reading and reading.by
    check_folder(out, "run", ["results.tsv", "run.json"] if by else [*FILES, *[REPORT] * report])
    result = fit(counts, samples, progress=True, scheduler=scheduler, **keywords(options, reading))
    finish(result, out, report)


def finish(result: Fit | Fits, out: Path, report: bool, *remarks: str) -> None:
    """`publish`, with the summary of a fit."""
    from pybayseq.subsets import Fits

    paragraphs = describe_each(result) if isinstance(result, Fits) else describe(result)
    publish(result, out, report, *paragraphs, *remarks)
