"""The errors that users are expected to meet, and the wording they share."""

from collections.abc import Iterable


class InputError(ValueError):
    """The data cannot be analysed as given. The message names the cause and what to do."""


class UsageError(InputError):
    """The options are wrong, whatever the data."""


def listing(items: Iterable[object], most: int = 8) -> str:
    """Quote the first few items, so that stray spaces show, and count the rest."""
    names = [repr(str(item)) for item in items]
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more
