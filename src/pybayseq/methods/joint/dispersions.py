"""Learn how dispersion varies with abundance, and integrate each feature's dispersion out."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from pybayseq.arrays import Floats
from pybayseq.kernels.joint import dispersion as kernels
from pybayseq.kernels.joint.grids import FINE, LOG_DISPERSIONS, lagrange
from pybayseq.kernels.lanes import WIDTH
from pybayseq.kernels.pool import Pool, block_size
from pybayseq.kernels.rising import rising_tables
from pybayseq.methods.joint.data import Data

GRID = np.linspace(LOG_DISPERSIONS[0], LOG_DISPERSIONS[-1], FINE)
_LEARNED_FROM = 30_000  # rows; 5,000 would move the calls of a small experiment by several percent
_ROWS_PER_KNOT, _MOST_KNOTS, _BINS_PER_KNOT = 300, 12, 6
_SMOOTHING = 0.04  # standard deviation, in log dispersion, of the blur after each EM step
_BORROWED = 20  # features' worth of its neighbours' distribution that each knot gets
_STRIDE = 0.9  # each step goes this much further than EM would; up to 1 is stable
_ROUNDS, _SLOW_DF = 20, 10


def likelihoods(data: Data, pool: Pool) -> Floats:
    """Rows x 16: the log likelihood at `LOG_DISPERSIONS`, with a free rate for every group.

    Without covariates that is the likelihood conditional on the groups' totals. With them, each
    row's best coefficients are left in `data` as the start of later fits.
    """
    out = np.empty((len(data), WIDTH))

    def work(block: slice) -> None:
        part = data[block]
        part.guess_starts()
        nodes, out[block] = on_grid(part)
        found = part.reduce(nodes, tilts=out[block], rough=True)
        out[block] += found.values
        part.cells.starts[:] = found.starts

    pool.map("dispersions", work, len(out), block_size(2 * data.cost))
    return out


def likelihoods_alike(data: Data) -> Floats:
    """As `likelihoods`, with one rate for all groups."""
    (nodes, terms), sets = on_grid(data), np.zeros_like(data.membership)
    return terms + data.reduce(nodes, sets=sets, tilts=terms, rough=True).values


def on_grid(data: Data) -> tuple[Floats, Floats]:
    """Rows x `LOG_DISPERSIONS`, and the terms of the log likelihood there that fits leave out."""
    terms = np.empty((len(data), WIDTH))
    kernels.size_terms(data.cells.counts, data.cells.dropped, _table(), terms)
    return np.tile(LOG_DISPERSIONS, (len(data), 1)), terms


@cache
def _table() -> Floats:
    return rising_tables(np.exp(-LOG_DISPERSIONS)[None])


@dataclass(frozen=True)
class DispersionPrior:
    knots: Floats
    """Abundances, rising."""
    weights: Floats
    """Knots x `GRID`."""
    samples: int

    @classmethod
    def learn(
        cls, logs: Floats, levels: Floats, repeats: Floats, samples: int, df: int
    ) -> DispersionPrior:
        """Smoothed EM (Silverman and others 1990), from a flat start.

        With few degrees of freedom each step moves little, so there are more steps and less blur.
        """
        order = levels[:_LEARNED_FROM].argsort(kind="stable")
        logs, levels, repeats = logs[order], levels[order], repeats[order]
        count = int(np.clip(len(levels) // _ROWS_PER_KNOT, 2, _MOST_KNOTS))
        knots = np.quantile(levels, np.linspace(0.02, 0.98, count)) + 1e-9 * np.arange(count)
        # Rows of like abundance form a bin, whose prior is a blend of two knots'.
        ends = np.linspace(0, len(levels), min(_BINS_PER_KNOT * count, len(levels)) + 1).astype(int)
        places = np.interp(levels[(ends[:-1] + ends[1:]) // 2], knots, np.arange(count))
        blends = np.maximum(1 - np.abs(places[:, None] - np.arange(count)), 0)
        fine = kernels.fine_likelihoods(logs, lagrange(np.linspace(0, WIDTH - 1, FINE)))
        slowness = 1 + _SLOW_DF / df
        spill = _SMOOTHING**2 / slowness / (2 * (GRID[1] - GRID[0]) ** 2)
        blur = spill * (np.eye(FINE, k=1) + np.eye(FINE, k=-1))
        blur += np.diag(1 - blur.sum(axis=1))
        near = np.exp(-np.abs(np.subtract.outer(np.arange(count), np.arange(count))))
        weights = np.full((count, FINE), 1 / FINE)
        for _ in range(round(_ROUNDS * slowness)):
            priors = (blends @ weights).astype(np.float32)
            counts = blends.T @ kernels.expected_counts(fine, repeats, ends, priors)
            counts += (_BORROWED * _shares(near @ counts) + 0.1 / FINE) / slowness
            shares = _shares(counts)
            weights = _shares((shares * (shares / weights) ** _STRIDE) @ blur)
        return cls(knots, weights, samples)

    def quantiles(self, shares: list[float]) -> Floats:
        """Knots x shares, as dispersions."""
        passed = self.weights.cumsum(axis=1) - self.weights / 2
        return np.exp([np.interp(shares, row, GRID) for row in passed])

    def _places(self, levels: Floats) -> Floats:
        return np.asarray(np.interp(levels, self.knots, np.arange(len(self.knots))))

    @cached_property
    def _grid(self) -> kernels.Prior:
        """On a grid that resolves the likelihood of so many samples.

        Its ends also hold the mass of the half cells by which those of `GRID` reach further.
        """
        step = 0.7 * np.sqrt(2 / self.samples)
        size = max(FINE, WIDTH * int(np.ceil(np.ptp(GRID) / step / WIDTH)))
        grid = np.linspace(GRID[0], GRID[-1], size)
        logs = np.array([np.interp(grid, GRID, np.log(row * FINE / size)) for row in self.weights])
        logs[:, [0, -1]] += np.log((1 + (size - 1) / (FINE - 1)) / 2)
        return kernels.Prior(logs.astype(np.float32), lagrange(np.linspace(0, WIDTH - 1, size)))

    def evidence(self, logs: Floats, levels: Floats) -> Floats:
        """Each row's log likelihood, integrated over the prior."""
        out = np.empty(len(logs))
        kernels.log_evidence(self._grid, logs, self._places(levels), out)
        return out

    def nodes(self, data: Data, logs: Floats, copies: int) -> tuple[Floats, Floats]:
        """Rows x 16 log dispersions and log weights, for each row's posterior."""
        nodes, weights = np.empty_like(logs), np.empty_like(logs)
        kernels.posterior_nodes(
            self._grid,
            logs,
            self._places(data.abundance),
            data.cells.counts,
            copies,
            nodes,
            weights,
        )
        return nodes, weights


def _shares(counts: Floats) -> Floats:
    return np.asarray(counts / counts.sum(axis=1, keepdims=True))
