"""The arguments that several commands share."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Group, Parameter

from pybayseq.io.reading import Reading
from pybayseq.options import Options

CountFiles = Annotated[
    list[Path] | None,
    Parameter(
        help="A count table, one file for each sample, an .h5ad file or 10x folders. "
        "Leave out if the sheet names the files."
    ),
]
Sheet = Annotated[Path | None, Parameter(help="The sample sheet: one row for each sample.")]
Out = Annotated[Path, Parameter(help="The folder to write. Other files in it are left alone.")]
ANALYSIS = Parameter(name="*", group=Group("Analysis", sort_key=1))
OptionFlags = Annotated[Options | None, ANALYSIS]
ReadingFlags = Annotated[Reading | None, Parameter(name="*", group=Group("Reading", sort_key=2))]


def keywords(*flags: Options | Reading | None) -> dict[str, Any]:
    """The flags that were given, as keywords for `fit` or `prepare`."""
    return {k: v for x in flags if x for k, v in asdict(x).items() if k in x.given()}
