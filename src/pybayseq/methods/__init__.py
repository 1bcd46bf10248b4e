"""The table of methods. Each module defines `METHOD`, a `base.Method`, and loads on first use."""

from importlib import import_module
from typing import TYPE_CHECKING, cast

from pybayseq.options import choose

if TYPE_CHECKING:
    from pybayseq.methods.base import Method

METHODS = {
    "joint": "joint",
    "bayseq": "bayseq",
    "edger": "edger",
    "edger-ql": "edger_ql",
    "deseq": "deseq",
    "deseq2": "deseq2",
    "degseq": "degseq",
    "logistic": "logistic",
    "loglinear": "loglinear",
    "fisher": "fisher",
    "chisq": "chisq",
}


def find_method(name: str) -> Method:
    module = METHODS[choose("method", name, tuple(METHODS))]
    return cast("Method", import_module(f"{__name__}.{module}").METHOD)
