"""`pybayseq compare`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

from pybayseq.cli.arguments import CountFiles, OptionFlags, Out, ReadingFlags, Sheet, keywords
from pybayseq.cli.run import REPORT
from pybayseq.cli.summary import format_table, say
from pybayseq.io.folder import check_folder, write_folder

if TYPE_CHECKING:
    from pybayseq.evaluation import Check, Comparison


def compare(
    counts: CountFiles = None,
    /,
    *,
    samples: Sheet = None,
    out: Out,
    methods: list[str] | None = None,
    positives: Path | None = None,
    negatives: Path | None = None,
    report: bool = True,
    options: OptionFlags = None,
    reading: ReadingFlags = None,
) -> None:
    """Run several methods on one data set, and see where they agree.

    Parameters
    ----------
    methods
        Names such as joint,edger:dispersion=common, or all. By default joint, bayseq, edger,
        edger-ql, deseq and deseq2, as far as they can take the design.
    positives
        A file of the ids of features known to differ, one to a line.
    negatives
        A file of the ids of features known not to differ.
    report
        Write report.html beside the tables.
    """
    from pybayseq import evaluation

    check_folder(out, "compare", [*evaluation.Comparison.files(), *[REPORT] * report])
    result = evaluation.compare(
        counts,
        samples,
        methods=methods,
        positives=positives,
        negatives=negatives,
        progress=True,
        **keywords(options, reading),
    )
    place = publish(result, out, report)
    say(
        "\n".join(result.sentences),
        format_table(result.summary),
        "\n".join(f"Note: {note}" for note in result.notes),
        "\n".join(f"Warning: {warning}" for warning in result.warnings),
        place,
    )


def publish(result: "Comparison | Check", out: Path, report: bool) -> str:
    """Save, then draw, so that a failure in drawing costs no result; and say where things are."""
    result.save(out)
    place = f"The tables are in {out}"
    if report:
        try:
            from pybayseq.report import write

            with write_folder(out, result.COMMAND, add=True) as staged:
                write(result, staged / REPORT)
            place += f"\nThe report is {out / REPORT}"
        except Exception as error:
            print(f"pybayseq: warning: results saved, but no report: {error!r}", file=sys.stderr)
    return place
