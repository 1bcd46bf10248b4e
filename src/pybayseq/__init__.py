"""Differential expression for sequencing counts.

The public names load on first use, so that the command line starts without numpy or numba.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from pybayseq.errors import InputError

if TYPE_CHECKING:
    from pybayseq import plot
    from pybayseq.api import fit, load, read
    from pybayseq.evaluation import check, compare, simulate, study
    from pybayseq.result import Fit
    from pybayseq.subsets import Fits

__version__ = "0.1.0"
__all__ = [
    "Fit",
    "Fits",
    "InputError",
    "check",
    "compare",
    "fit",
    "load",
    "plot",
    "read",
    "simulate",
    "study",
]

_HOMES = {
    "Fit": "result",
    "Fits": "subsets",
    **dict.fromkeys(["fit", "load", "read"], "api"),
    **dict.fromkeys(["check", "compare", "simulate", "study"], "evaluation"),
}


def __getattr__(name: str) -> Any:
    if name == "plot":
        return import_module("pybayseq.plot")
    if name in _HOMES:
        return getattr(import_module(f"pybayseq.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'pybayseq' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
