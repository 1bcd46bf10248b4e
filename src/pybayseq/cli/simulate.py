"""`pybayseq simulate`."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated

from cyclopts import Group, Parameter

from pybayseq.cli.arguments import Out
from pybayseq.cli.summary import say


@dataclass(frozen=True, kw_only=True)
class Sources:
    """The flags that `simulate` and `study` share."""

    features: int | None = None
    """The number of features; 10,000 by default."""
    rates: Path | None = None
    """A count table to take expression rates from, in place of the built-in distribution."""
    counts: Path | None = None
    """For thinning: a count table with real replicates of one condition."""
    samples: Path | None = None
    """For thinning: the sheet of that table."""
    group: str | None = None
    """For thinning: the sheet's column of groups."""
    within: str | None = None
    """For thinning: the group whose replicates to use."""
    seed: int = 0
    """Fixes the random draws."""


SourceFlags = Annotated[Sources | None, Parameter(name="*", group=Group("Data", sort_key=1))]


def simulate(
    design: str = "random-dispersion",
    *,
    out: Out,
    replicates: int | None = None,
    fold: float | None = None,
    changed: float | None = None,
    dispersion: float | None = None,
    sources: SourceFlags = None,
) -> None:
    """Write counts, a sample sheet and the truth. A setting left out has the paper's value.

    Parameters
    ----------
    design
        random-dispersion, fixed-dispersion, three-groups, four-samples or thinning.
    replicates
        The number of samples in each group.
    fold
        The size of the changes: the papers' b.
    changed
        The share of features that differ, from 0 to 1.
    dispersion
        For fixed-dispersion: the dispersion of every feature.
    """
    from pybayseq import evaluation

    result = evaluation.simulate(
        design,
        replicates=replicates,
        fold=fold,
        changed=changed,
        dispersion=dispersion,
        **asdict(sources or Sources()),
    )
    result.save(out)
    say(result.summary, f"counts.tsv, samples.tsv and truth.tsv are in {out}")
