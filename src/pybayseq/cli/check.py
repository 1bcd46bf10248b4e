"""`pybayseq check`."""

from textwrap import fill, indent

from pybayseq.cli.arguments import CountFiles, OptionFlags, Out, ReadingFlags, Sheet, keywords
from pybayseq.cli.report import check_out, publish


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

    check_out(out, evaluation.Check, report)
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
    findings = (
        f"{topic.capitalize()}: {status}\n{indent(fill(text, 96, break_on_hyphens=False), '  ')}"
        for topic, status, text in result.findings.itertuples()
    )
    publish(result, out, report, "\n".join(result.sentences), *findings, result.verdict)
