"""Expression rates for simulations: each feature's expected share of a library."""

from typing import Any

import numpy as np

from pybayseq.api import read
from pybayseq.arrays import Floats
from pybayseq.errors import InputError

FEWEST_COUNTS = 3
# A truncated Pareto law for the 8,647 tags with 3 or more of the 195,160 counts in the SAGE
# libraries of Zhang et al. (1997). validation/fit_rates.py derives the three numbers.
LOWEST, HIGHEST, EXPONENT = 1.281e-05, 0.01998, 1.03


def rates_of(table: Any) -> Floats:
    """The shares of a count table's rows with 3 or more counts. Values all below 1 are rates."""
    values = np.asarray(table, float)[:, None] if np.ndim(table) == 1 else read(table).values
    if not (values.size and np.isfinite(values).all() and values.min() >= 0):
        raise InputError("The table of rates must hold numbers, none missing or negative.")
    totals = values.sum(axis=1)
    if values.max() < 1:
        rates = totals[totals > 0] / values.shape[1]
    else:
        rates = totals[totals >= FEWEST_COUNTS] / totals.sum()
    if not len(rates):
        raise InputError(f"No row of the table of rates has {FEWEST_COUNTS} or more counts.")
    return np.asarray(np.sort(rates))  # so that the order of the rows does not change a simulation


def draw_rates(rates: Floats | None, features: int, rng: np.random.Generator) -> Floats:
    """Draw with replacement from the rates or, without any, from the built-in law."""
    if rates is not None:
        return rng.choice(rates, features)
    survival = rng.uniform((LOWEST / HIGHEST) ** EXPONENT, 1, features)
    return np.asarray(LOWEST * survival ** (-1 / EXPONENT))
