"""Correct a survey's sums by fitting a sample of its patterns one by one.

The sample grows in steps. Two patterns show which of a row's fits matter, sixteen how much the
survey's error varies in those, and that how many more they need. Where no difference is in doubt,
a rare large error matters most, so the second step is up to three times as long.
"""

from collections.abc import Callable

import numpy as np

from pybayseq.arrays import Floats, Ints
from pybayseq.kernels.joint.draws import Draws
from pybayseq.kernels.joint.grids import SCALES
from pybayseq.kernels.joint.lattice import Sums
from pybayseq.kernels.joint.tree import RUNGS

_FIRST, _SECOND = 2.0, 16.0
_ERROR = 0.003  # the standard error to aim for, in probability
_NEGLIGIBLE = 1e-4  # a fit's probability, which the first step may put a hundredfold too low
_TEMPER = 2 / 3  # so that a pattern which the survey overrates does not take the whole sample
_DISTINCT = np.diff(RUNGS, prepend=-1) > 0  # the last fit has one scale twice
Exact = Callable[[Ints, Ints, Ints], Floats]
"""From rows, fits and lists of sets, to the logs of those patterns' terms at the fit's 2 scales."""


def draws_for(rows: int, k: int) -> Draws:
    *shape, slots = rows, len(RUNGS), 4096 // k
    sets = np.empty((*shape, slots, k), np.int16)
    return Draws(sets, np.zeros((*shape, 2, slots)), np.zeros((*shape, slots)))


def mend(sums: Sums, draws: Draws, exact: Exact, alike: Floats, mixture: Floats | None) -> None:
    """`alike` is the log likelihood of no difference, and `mixture` its prior and each scale's.

    Without that the sample stays at its first step, which is enough for averages over rows.
    """
    sample = _Sample(sums.totals[:, 1 + RUNGS], draws, exact, alike)
    if mixture is not None:
        masses = sample.masses(mixture).sum(axis=2)
        apart = masses.sum(axis=1, keepdims=True)
        counts = np.where(masses > _NEGLIGIBLE, _SECOND * (1 + 8 * apart * (1 - apart)), _FIRST)
        sample.take(counts)
        spreads = (sample.masses(mixture) * sample.errors()).sum(axis=2)
        sample.take(counts := np.maximum(counts, counts * (spreads / (2 * _ERROR)) ** 2))

    factors = _sum(sample.true) / _sum(sample.rough)
    sums.totals[:] = np.column_stack([sample.alike, _by_scale(_sum(sample.true))])
    sums.shares[:] *= _by_scale(factors)[:, :, None]
    misses = (sample.true - factors * sample.rough) * _DISTINCT[:, :, None]
    row, fit, slot = np.nonzero(misses[:, :, 0])
    draw, place = np.nonzero((sets := draws.sets[row, fit, slot]) >= 0)
    where = row[draw, None], RUNGS[fit[draw]], sets[draw, place, None]
    np.add.at(sums.shares, where, misses[row, fit, :, slot][draw])

    if mixture is not None:
        leading, totals = sums.path_values, sums.totals[:, None, 1:]
        leading *= _by_scale(factors)[:, None]
        masses = (leading / (totals + 1e-300))[:, :, RUNGS] * sample.masses(mixture)[:, None]
        row, place, fit = np.nonzero(masses.sum(axis=3) * counts[:, None] / _SECOND > _ERROR)
        logs = exact(row, fit, sums.paths[row, place]) - sample.units[row, None]
        leading[row[:, None], place[:, None], RUNGS[fit]] = np.exp(logs)
        leading /= np.maximum(leading.sum(axis=1, keepdims=True) / (totals + 1e-300), 1)


class _Sample:
    """Arrays are rows x fits x 2 scales x slots."""

    def __init__(self, surveyed: Floats, draws: Draws, exact: Exact, alike: Floats) -> None:
        self._surveyed, self._draws, self._exact, self._alike = surveyed, draws, exact, alike
        masses = draws.boosts * (draws.values[:, :, 0] + draws.values[:, :, 1])
        masses **= _TEMPER
        self._shares, self._logs = masses / _sum(masses), np.full(draws.values.shape, -np.inf)
        self.take(np.full(surveyed.shape[:2], _FIRST))

    def take(self, counts: Floats) -> None:
        """A systematic sample of about so many from each fit's draws."""
        (sets, values, boosts), logs = self._draws, self._logs
        dues = np.minimum(self._shares * counts[:, :, None], 1)
        taken = np.diff(np.rint(dues.cumsum(axis=2)), prepend=0) > 0
        row, fit, slot = np.nonzero(taken & np.isinf(logs[:, :, 0]))
        logs[row, fit, :, slot] = self._exact(row, fit, sets[row, fit, slot])
        boosts = (taken * boosts / (dues + 1e-300))[:, :, None]
        boosts = boosts * (self._surveyed[..., None] / _sum(boosts * values))
        self.rough = boosts * values
        """Each draw's part of the survey's sums."""
        held = boosts > 0
        self.units = np.maximum(logs.max(axis=(1, 2, 3), where=held, initial=-np.inf), self._alike)
        self.true = boosts * np.exp(logs - self.units[:, None, None, None], 0 * boosts, where=held)
        """And of the true sums. They and `alike` are in units of exp(`units`)."""
        self.alike = np.exp(self._alike - self.units)

    def masses(self, mixture: Floats) -> Floats:
        """Each scale's posterior probability."""
        masses = _sum(self.true)[..., 0] * mixture[1 + RUNGS] * _DISTINCT
        wholes = masses.sum(axis=(1, 2)) + mixture[0] * self.alike
        return np.asarray(masses / wholes[:, None, None])

    def errors(self) -> Floats:
        """The relative standard error of each scale's true sum."""
        misses = self.true / _sum(self.true) - self.rough / _sum(self.rough)
        return np.asarray(np.linalg.norm(misses, axis=3))


def _sum(values: Floats) -> Floats:
    return np.asarray(values.sum(axis=-1, keepdims=True) + 1e-300)


def _by_scale(values: Floats) -> Floats:
    return values.reshape(len(values), -1)[:, : len(SCALES)]
