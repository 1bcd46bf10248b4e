"""`pybayseq compare`."""

from pathlib import Path

from pybayseq.cli.arguments import CountFiles, OptionFlags, Out, ReadingFlags, Sheet, keywords
from pybayseq.cli.report import REPORT, try_pages
from pybayseq.cli.summary import format_table, say
from pybayseq.io.folder import check_folder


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
    result.save(out)
    page = try_pages(result, out) if report else ""
    say(
        "\n".join(result.sentences),
        format_table(result.summary),
        "\n".join(f"Note: {note}" for note in result.notes),
        "\n".join(f"Warning: {warning}" for warning in result.warnings),
        f"The tables are in {out}",
        page,
    )
