"""`pybayseq compare`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from pybayseq.cli.arguments import ANALYSIS, CountFiles, Out, ReadingFlags, Sheet, keywords
from pybayseq.cli.report import check_out, publish
from pybayseq.cli.summary import format_table, labelled
from pybayseq.options import Options


@dataclass(frozen=True, kw_only=True)
class SharedOptions(Options):
    """The options that all the methods get. There is no flag for one method."""

    method: Annotated[str, Parameter(parse=False)] = Options.method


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
    options: Annotated[SharedOptions | None, ANALYSIS] = None,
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

    check_out(out, evaluation.Comparison, report)
    result = evaluation.compare(
        counts,
        samples,
        methods=methods,
        positives=positives,
        negatives=negatives,
        progress=True,
        **keywords(options, reading),
    )
    remarks = labelled("Note", result.notes), labelled("Warning", result.warnings)
    publish(
        result, out, report, "\n".join(result.sentences), format_table(result.summary), *remarks
    )
