"""`pybayseq study`."""

from dataclasses import asdict

from pybayseq.cli.arguments import Out
from pybayseq.cli.simulate import SourceFlags, Sources
from pybayseq.cli.summary import format_table, say
from pybayseq.io.folder import check_folder, write_folder


def study(
    *,
    out: Out,
    designs: list[str] | None = None,
    methods: list[str] | None = None,
    runs: int = 100,
    replicates: list[int] | None = None,
    fold: list[float] | None = None,
    changed: list[float] | None = None,
    dispersion: list[float] | None = None,
    threads: int | None = None,
    scheduler: str | None = None,
    sources: SourceFlags = None,
) -> None:
    """Score the methods on many simulations, and draw the papers' figures.

    After an interrupt, the same command resumes.

    Parameters
    ----------
    designs
        Any of random-dispersion, fixed-dispersion, three-groups, four-samples and thinning.
        By default the first four or, with --counts, thinning.
    methods
        Names such as joint,edger:dispersion=common. All by default.
    runs
        The number of simulations of each setting.
    replicates
        Numbers of samples in each group, such as 2,5. Lists of settings are crossed.
    fold
        Sizes of the changes.
    changed
        Shares of features that differ.
    dispersion
        For fixed-dispersion: the dispersions.
    threads
        Runs at a time on this machine; one for each core by default.
    scheduler
        The address of a Dask scheduler on which to run instead.
    """
    from pybayseq import evaluation
    from pybayseq.plot.study import FIGURES, draw

    check_folder(out, "study", [f"{name}.png" for name in FIGURES])
    result = evaluation.study(
        designs,
        methods=methods or "all",
        runs=runs,
        replicates=replicates,
        fold=fold,
        changed=changed,
        dispersion=dispersion,
        out=out,
        threads=threads,
        scheduler=scheduler,
        progress=True,
        **asdict(sources or Sources()),
    )
    with write_folder(out, "study", add=True) as staged:
        draw(result, staged)
    tables = (
        f"{name}\n{format_table(rows.iloc[:, 1:].dropna(axis=1, how='all'), index=False)}"
        for name, rows in result.scores.groupby("setting", sort=False)
    )
    say(f"Means over {runs:,} runs.", *tables, f"The tables and pictures are in {out}")
