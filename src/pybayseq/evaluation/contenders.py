"""The methods to set against each other. `edger:dispersion=common` names one with an option."""

from collections.abc import Iterable
from dataclasses import asdict

from pybayseq.errors import UsageError
from pybayseq.io.keywords import build
from pybayseq.methods import METHODS, find_method
from pybayseq.options import Options

_OWN_OPTIONS = (
    "normalize",
    "dispersion",
    "trend",
    "sharing",
    "test",
    "pattern_priors",
    "structure",
    "outliers",
    "independent_filtering",
)
_SWITCHES = {"true": True, "false": False}
_MOST_METHODS = 20  # overlaps are counted for every subset


def method_list(methods: str | Iterable[str]) -> list[str]:
    """The names in order, once each, with `all` spelled out. A bad one is refused."""
    asked = [methods] if isinstance(methods, str) else methods
    names = list(dict.fromkeys(x for name in asked for x in (METHODS if name == "all" else [name])))
    if not 0 < len(names) <= _MOST_METHODS:
        raise UsageError(f"Name from 1 to {_MOST_METHODS} methods, not {len(names)}.")
    for name in names:
        options = with_method(Options(), name)
        find_method(options.method).check(options)
    return names


def with_method(options: Options, name: str) -> Options:
    """The options, with the method and any settings that its name carries."""
    method, *settings = name.split(":")
    keywords = {**asdict(options), "method": method}
    for setting in settings:
        key, _, value = setting.partition("=")
        if key not in _OWN_OPTIONS or not value:
            raise UsageError(
                f"Cannot read the method {name!r}. Write METHOD or METHOD:OPTION=VALUE, where the "
                f"option is one of {', '.join(_OWN_OPTIONS)}."
            )
        keywords[key] = _SWITCHES.get(value.lower(), value)
    return build(Options, keywords)
