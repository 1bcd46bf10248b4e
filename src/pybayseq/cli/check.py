"""`pybayseq check`."""

from textwrap import fill, indent

from pybayseq.cli.arguments import CountFiles, OptionFlags, Out, ReadingFlags, Sheet, keywords
from pybayseq.cli.report import REPORT, try_pages
from pybayseq.cli.summary import say
from pybayseq.io.folder import check_folder


def check(
    counts: CountFiles = None,
    /,
    *,
    samples: Sheet = None,
    out: Out,
    trials: int = 20,
    fold: float = 2,
    seed: int = 0,
    scheduler: str | None = None,
    report: bool = True,
    options: OptionFlags = None,
    reading: ReadingFlags = None,
) -> None:
    """Ask whether the result on these data can be trusted.

    Parameters
    ----------
    trials
        The number of fits with shuffled labels, and of fits with changes added.
    fold
        The size of the changes that are added.
    seed
        Fixes the trials.
    scheduler
        The address of a Dask scheduler on which to run the trials.
    report
        Write report.html beside the tables.
    """
    from pybayseq import evaluation

    check_folder(out, "check", [*evaluation.Check.files(), *[REPORT] * report])
    result = evaluation.check(
        counts,
        samples,
        trials=trials,
        fold=fold,
        seed=seed,
        scheduler=scheduler,
        progress=True,
        **keywords(options, reading),
    )
    result.save(out)
    page = try_pages(result, out) if report else ""
    findings = (
        f"{topic.capitalize()}: {status}\n{indent(fill(text, 96, break_on_hyphens=False), '  ')}"
        for topic, status, text in result.findings.itertuples()
    )
    say("\n".join(result.sentences), *findings, result.verdict, f"The tables are in {out}", page)
