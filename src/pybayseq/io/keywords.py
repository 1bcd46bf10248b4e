"""Turn the Python values given to `fit` into options that hold only text and plain numbers."""

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import fields
from difflib import get_close_matches
from inspect import Parameter, signature
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from pybayseq.errors import UsageError, listing
from pybayseq.model.patterns import spellings


def takes[Function: Callable[..., Any]](*classes: type) -> Callable[[Function], Function]:
    """Show the fields of these dataclasses in a function's signature, in place of `**keywords`."""

    def decorate(function: Function) -> Function:
        own = signature(function)
        named = [p for p in own.parameters.values() if p.kind != p.VAR_KEYWORD]
        named += [
            Parameter(field.name, Parameter.KEYWORD_ONLY, default=field.default)
            for settings in classes
            for field in fields(settings)
        ]
        function.__dict__["__signature__"] = own.replace(parameters=named)
        return function

    return decorate


def refuse_unknown(keywords: Iterable[str], *classes: type) -> None:
    """Refuse a keyword that is no field of these dataclasses, and suggest the nearest."""
    known = [field.name for settings in classes for field in fields(settings)]
    for name in keywords:
        if name not in known:
            near = get_close_matches(name, known, 1)
            advice = f"Did you mean {near[0]!r}?" if near else f"There are: {', '.join(known)}."
            raise UsageError(f"There is no option {name!r}. {advice}")


def build[Settings](settings: type[Settings], keywords: Mapping[str, Any]) -> Settings:
    """The dataclass, from those of the keywords that are its fields."""
    values = {}
    for field in fields(settings):  # type: ignore[arg-type]
        if (value := keywords.get(field.name)) is not None:
            special = _SPECIAL.get(field.name)
            values[field.name] = (
                special(value) if special else _plain(field.name, field.type, value)
            )
    return settings(**values)


def is_collection(value: Any) -> bool:
    return pd.api.types.is_list_like(value) and not isinstance(value, os.PathLike)


def _plain(name: str, kind: Any, value: Any) -> Any:
    if kind == list[str] | None:
        if not (items := _items(value)) and name == "controls":
            raise UsageError("controls is empty. Give the ids of features, or leave it out.")
        return [str(item) for item in items] or None
    if kind in (str, str | None) and not is_collection(value):
        return str(value)
    if kind in (bool, bool | None) and isinstance(value, bool | np.bool_):
        return bool(value)
    if kind in (int, int | None) and isinstance(value, Integral):
        return int(value)
    if kind in (float, float | None) and isinstance(value, Real):
        return float(value)
    wanted = getattr(kind, "__args__", [kind])[0].__name__
    raise UsageError(f"{name} must be a single {wanted}, not {value!r:.60}.")


def _items(value: Any) -> list[Any]:
    return list(value) if is_collection(value) else [value]


def _pattern(sets: Any) -> str:
    """The name of a pattern that may be given as lists of labels: [["A", "B"], ["C"]]."""
    if not is_collection(sets):
        return str(sets)
    members = [[str(label) for label in _items(one)] for one in sets]
    labels = [label for one in members for label in one]
    spelled = dict(zip(labels, spellings(labels), strict=True))
    return "|".join("=".join(spelled[label] for label in one) for one in members)


def _priors(priors: Any) -> list[str]:
    labelled = isinstance(priors, pd.Series) and not pd.api.types.is_integer_dtype(priors.index)
    if labelled or isinstance(priors, Mapping):
        return [f"{_pattern(pattern)}:{value}" for pattern, value in priors.items()]
    return [str(value) for value in _items(priors)]


def _conditions(where: Any) -> list[str]:
    if not isinstance(where, Mapping):
        return [str(condition) for condition in _items(where)]
    wanted = {column: _items(values) for column, values in where.items()}
    if empty := [column for column, values in wanted.items() if not values]:
        raise UsageError(f"where lists no value of {listing(empty)}, so it would keep no sample.")
    return [f"{column}={x}" for column, values in wanted.items() for x in values]


_SPECIAL: dict[str, Callable[[Any], Any]] = {
    "patterns": lambda patterns: [_pattern(pattern) for pattern in _items(patterns)],
    "contrast": _pattern,
    "pattern_priors": _priors,
    "where": _conditions,
}
