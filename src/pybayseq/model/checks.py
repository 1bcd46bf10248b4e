"""Refuse values that are not counts, and warn of doubtful ones."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from pybayseq.arrays import Bools, Floats, row_sums
from pybayseq.errors import InputError, listing
from pybayseq.model.counts import Counts

LARGEST_COUNT = 1e15  # doubles hold whole numbers exactly up to 9e15
_FEWEST_CONTROL_READS = 100  # a size is then uncertain by 10% from counting alone
_CELLS_INSPECTED = 2_000_000


def check_counts(counts: Counts, *, as_counts: bool = False) -> None:
    """Raise an `InputError` that names the first cell or the samples at fault."""
    values = counts.values
    if values.size == 0:
        raise InputError(f"The count table is empty: {counts!r}.")
    if not (values.min() >= 0 and values.max() <= LARGEST_COUNT):
        _refuse_cells(counts, np.isnan(values), "is missing", "Fill it in or remove the row.")
        _refuse_cells(counts, values < 0, "is negative", "Give raw counts, not logged values.")
        _refuse_cells(counts, values > LARGEST_COUNT, f"is over {LARGEST_COUNT:g}", "Correct it.")
    empty = counts.samples.index[values.sum(axis=0) == 0]
    if len(empty):
        raise InputError(f"These samples have no counts: {listing(empty)}. Leave them out.")
    if not as_counts and (sign := _sign_of_transformation(values)):
        raise InputError(
            f"The table looks {sign}. The methods need raw or estimated read counts; "
            "if that is what these are, set as_counts (--as-counts)."
        )
    if counts.lengths is not None:
        usable = np.isfinite(counts.lengths) & (counts.lengths > 0)
        if not usable.all():
            ids = listing(counts.features.index[np.flatnonzero(~usable.all(axis=1))])
            raise InputError(f"Lengths must be positive numbers, and those of {ids} are not.")


def _refuse_cells(counts: Counts, bad: Bools, fault: str, advice: str) -> None:
    if number := np.count_nonzero(bad):
        row, column = np.unravel_index(bad.argmax(), bad.shape)
        feature, sample = counts.features.index[int(row)], counts.samples.index[int(column)]
        others = f", as are {number - 1:,} more" if number > 1 else ""
        raise InputError(
            f"The count of feature {feature!r} (row {row + 1:,}) in sample {sample!r} {fault}"
            f"{others}. {advice}"
        )


def _sign_of_transformation(values: Floats) -> str | None:
    """Why these values cannot be counts. Estimated counts are fractional but show none of this."""
    part = values[:: 1 + values.size // _CELLS_INSPECTED]
    if np.array_equal(part, np.rint(part)):
        return None
    if np.allclose(values.sum(axis=0), 1e6, rtol=2e-3):
        return "normalised (TPM or CPM): every sample sums to a million"
    positive = part[part > 0]
    whole = np.mean(positive == np.rint(positive))
    if values.max() < 30 and whole < 0.75:
        return f"logged or scaled: it is fractional, and its largest value is {values.max():.3g}"
    if len(part) >= 100 and _is_rescaled(part):
        return "normalised: each sample is whole numbers times a factor of its own"
    if whole < 0.02 and np.mean(positive < 0.3) > 0.1 and len(positive) < part.size:
        return "normalised (FPKM or the like): few values are whole, and many are far below 1"
    return None


def _is_rescaled(values: Floats) -> bool:
    unit = np.where(values > 0, values, np.inf).min(axis=0)
    multiples = values / unit
    low = multiples[(multiples > 1.5) & (multiples < 20)]
    near_whole = len(low) >= 50 and np.mean(np.abs(low - np.rint(low)) < 0.05) > 0.98
    return bool(near_whole and np.mean(np.abs(unit / np.median(unit) - 1) > 1e-3) >= 0.5)


def doubts_about(counts: Counts, controls: list[str] | None) -> Iterator[str]:
    """Warnings about counts that can be analysed, but perhaps should not be."""
    values, names = counts.values, counts.samples.index
    totals = row_sums(values.T)
    order = totals.argsort(kind="stable")
    for a, b in pairwise(order):
        if totals[a] == totals[b] and np.array_equal(values[:, a], values[:, b]):
            yield (
                f"Samples {names[a]!r} and {names[b]!r} have identical counts. A copy is no "
                "replicate, and makes differences look surer than they are."
            )
            break
    if controls:
        reads = row_sums(values[counts.features.index.astype(str).isin(controls)].T)
        if reads.min() < _FEWEST_CONTROL_READS:
            yield (
                f"The control features have only {reads.min():.0f} reads in "
                f"{names[int(reads.argmin())]!r}, so library sizes are unreliable. Name more."
            )
