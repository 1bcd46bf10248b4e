"""`pybayseq run`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

from pybayseq.cli.arguments import CountFiles, OptionFlags, Out, ReadingFlags, Sheet, keywords
from pybayseq.cli.summary import describe, describe_each, say
from pybayseq.io.folder import check_folder, write_folder

if TYPE_CHECKING:
    from pybayseq.result import Fit
    from pybayseq.subsets import Fits

REPORT = "report.html"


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


def finish(result: "Fit | Fits", out: Path, report: bool, *remarks: str) -> None:
    """Save, then draw, so that a failure in drawing costs no result; and print the summary."""
    from pybayseq.subsets import Fits

    result.save(out)
    place = f"The results are in {out / 'results.tsv'}"
    if isinstance(result, Fits):
        paragraphs = describe_each(result)
        pages = {Path(result.folders[label], REPORT): fit for label, fit in result.items()}
        place += ", and in a folder for each"
    else:
        paragraphs, pages = describe(result), {Path(REPORT): result}
    if report and _draw(pages, out):
        place += f"\nThe {'first ' * (len(pages) > 1)}report is {out / next(iter(pages))}"
    say(*paragraphs, *remarks, place)


def _draw(pages: dict[Path, "Fit"], out: Path) -> bool:
    try:
        from pybayseq.report import write

        with write_folder(out, "run", add=True) as staged:
            for path, fit in pages.items():
                (staged / path).parent.mkdir(exist_ok=True)
                write(fit, staged / path)
    except Exception as error:
        print(f"pybayseq: warning: results saved, but no report: {error!r}", file=sys.stderr)
        return False
    return True
