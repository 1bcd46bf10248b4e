"""The HTML report: one file that opens offline."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

from pybayseq import __version__


def write(result: object, path: str | os.PathLike[str], *, version: str = __version__) -> None:
    """Write the page of a fit, a comparison or a check; all at once, or not at all.

    `version` is the release of pybayseq that computed the result, for the methods paragraph.
    """
    html, path = _page(result, version), Path(path).expanduser()
    with TemporaryDirectory(dir=path.parent, prefix=".pybayseq-") as folder:
        (draft := Path(folder, "report.html")).write_text(html, "utf-8")
        draft.replace(path)


def _page(result: object, version: str) -> str:
    """Each kind of result loads only its own views."""
    from pybayseq.result import Fit

    if isinstance(result, Fit):
        from pybayseq.report.fit_page import fit_page

        return fit_page(result, version)

    from pybayseq.evaluation import Check, Comparison
    from pybayseq.report.evaluation_pages import check_page, comparison_page

    if isinstance(result, Comparison):
        return comparison_page(result, version)
    if isinstance(result, Check):
        return check_page(result, version)
    raise TypeError(f"A report needs a fit, a comparison or a check, not {type(result).__name__}.")
