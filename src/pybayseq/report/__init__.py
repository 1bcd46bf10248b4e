"""The HTML report: one file that opens offline."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

from pybayseq import __version__


def write(result: object, path: str | os.PathLike[str], *, version: str = __version__) -> None:
    """Write the page of a fit, a comparison or a check; all at once, or not at all.

    `version` is the release of pybayseq that computed the result, for the methods paragraph.
    """
    from pybayseq.report.fit_page import fit_page
    from pybayseq.result import Fit

    if isinstance(result, Fit):
        html = fit_page(result, version)
    else:
        raise TypeError(f"There is no report for a {type(result).__name__}.")
    with TemporaryDirectory(dir=Path(path).parent, prefix=".pybayseq-") as folder:
        (draft := Path(folder, "report.html")).write_text(html, "utf-8")
        draft.replace(path)
