"""`pybayseq run`."""

from pathlib import Path
from typing import TYPE_CHECKING

from pybayseq.cli.arguments import CountFiles, OptionFlags, Out, ReadingFlags, Sheet, keywords
from pybayseq.cli.summary import say, summarize
from pybayseq.errors import InputError
from pybayseq.io.folder import check_folder, write_folder

if TYPE_CHECKING:
    from pybayseq.result import Fit

REPORT = "report.html"


def run(
    counts: CountFiles = None,
    /,
    *,
    samples: Sheet = None,
    out: Out,
    report: bool = True,
    options: OptionFlags = None,
    reading: ReadingFlags = None,
) -> None:
    """Find the features that differ between groups.

    Parameters
    ----------
    report
        Write report.html beside the tables.
    """
    from pybayseq.api import fit
    from pybayseq.io.results import FILES

    check_folder(out, "run", [*FILES, *[REPORT] * report])
    finish(fit(counts, samples, progress=True, **keywords(options, reading)), out, report)


def finish(fit: "Fit", out: Path, report: bool) -> None:
    """Save, then draw, so that a failure in drawing costs no result; and print the summary."""
    fit.save(out)
    try:
        if report:
            from pybayseq.report import write

            with write_folder(out, "run", add=True) as staged:
                write(fit, staged / REPORT)
    except Exception as error:
        raise InputError(
            f"The results are saved in {out}, but the report could not be written: {error!r}."
        ) from error
    start = f"; open {out / REPORT}" if report else ""
    say(*summarize(fit), f"The results are in {out / 'results.tsv'}{start}")
