"""The settings of a study: the papers' own, or a grid of the user's values."""

from collections.abc import Iterable
from itertools import product
from typing import Any

from pybayseq.errors import UsageError
from pybayseq.evaluation.simulation import DESIGNS, check_settings
from pybayseq.io.keywords import is_collection
from pybayseq.options import choose

PAPERS: dict[str, dict[str, list[Any]]] = {
    "random-dispersion": {"replicates": [2, 5], "fold": [4, 8]},
    "fixed-dispersion": {"dispersion": [0.17, 0.42, 0.95]},
    "three-groups": {"replicates": [2, 5]},
    "four-samples": {"changed": [0, 0.1, 0.5]},
}
"""What the papers vary in each design."""
_VARIED = ("replicates", "fold", "changed", "dispersion")


def list_settings(designs: Iterable[str], given: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """The keywords of `simulate` by the name of each setting, such as `three-groups fold=4`.

    Each given value goes to the designs that take it, and one that none takes is refused.
    """
    designs = [choose("designs", design, tuple(DESIGNS)) for design in designs]
    if refused := [name for name in given if not any(name in DESIGNS[x] for x in designs)]:
        raise UsageError(f"{', '.join(refused)} cannot apply to {', '.join(designs)}.")
    settings = {}
    for design in designs:
        taken = {name: value for name, value in given.items() if name in DESIGNS[design]}
        grid = PAPERS.get(design, {}) | {
            x: _numbers(x, taken.pop(x)) for x in _VARIED if x in taken
        }
        for values in product(*grid.values()):
            varied = dict(zip(grid, values, strict=True))
            check_settings(varied | taken)
            name = " ".join([design, *(f"{key}={value:g}" for key, value in varied.items())])
            settings[name] = {"design": design, **varied, **taken}
    return settings


def _numbers(name: str, value: Any) -> list[float]:
    """Whole numbers as int, so that 4 and 4.0 name one setting."""
    try:
        numbers = [float(x) for x in (value if is_collection(value) else [value])]
    except TypeError, ValueError:
        numbers = []
    if not numbers:
        raise UsageError(f"{name} must be a number or a list of numbers, not {value!r}.")
    return [int(x) if x.is_integer() else x for x in numbers]
