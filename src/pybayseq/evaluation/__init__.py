"""Simulations with a known answer, and ways to judge the methods on them and on real data."""

import os
from pathlib import Path

from pybayseq.errors import InputError
from pybayseq.evaluation.checking import Check, check
from pybayseq.evaluation.comparison import Comparison, compare
from pybayseq.evaluation.simulation import Simulation, simulate
from pybayseq.evaluation.studies import Study, study
from pybayseq.io.results import read_record

__all__ = [
    "Check",
    "Comparison",
    "Simulation",
    "Study",
    "check",
    "compare",
    "load",
    "simulate",
    "study",
]


def load(folder: str | os.PathLike[str]) -> Comparison | Check | Study:
    """The result that `compare`, `check` or `study` saved in a folder."""
    record = read_record(folder := Path(folder).expanduser())
    for kind in Comparison, Check, Study:
        if record.get("command") == kind.COMMAND:
            return kind.read(folder, record)
    raise InputError(f"{folder} holds no comparison, check or study. pybayseq.load opens a fit.")
