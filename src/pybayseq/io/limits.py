"""The largest inputs that are read. Each limit is well above real use."""

from pybayseq.errors import InputError

MOST_FEATURES = 10_000_000
MOST_SAMPLES = 20_000
MOST_COUNTS = 2_000_000_000  # features x samples: 16 GB as doubles
MOST_COLUMNS = 250_000  # of a file: with samples in rows, each feature is one
MOST_BYTES = 4 * 2**30  # of a table, compressed or not


def check_limit(name: object, found: int, limit: int, unit: str, advice: str) -> None:
    if found > limit:
        raise InputError(f"{name} has more than the limit of {limit:,} {unit}. {advice}")


def check_shape(name: object, features: int, samples: int) -> None:
    """Refuse a table that is too large, before its memory is taken."""
    check_limit(name, features, MOST_FEATURES, "rows", "Leave out the rarest features.")
    advice = "Give a sheet, to pick some or to show that samples are in rows; or sum single cells."
    check_limit(name, samples, MOST_SAMPLES, "samples", advice)
    check_limit(name, features * samples, MOST_COUNTS, "counts", "Analyse part of it.")
