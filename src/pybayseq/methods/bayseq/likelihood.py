"""Equations 3 and 4 for every set of groups, on the distinct rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pybayseq.arrays import Floats, Ints
from pybayseq.kernels.bayseq import estimates
from pybayseq.kernels.bayseq.marginals import Prior, set_marginals
from pybayseq.kernels.pool import Pool, block_size
from pybayseq.methods.bayseq.prior import arrange_prior
from pybayseq.methods.rows import Rows

_SETS_AT_ONCE = 4  # their priors are arranged side by side, and held in memory together


@dataclass(frozen=True)
class _Set:
    samples: Ints
    rates: Floats
    bands: Ints
    order: Ints
    prior: Prior


def quasi_dispersions(rows: Rows, bounds: Ints, groups: Sequence[int], pool: Pool) -> Floats:
    """Each row's dispersion, from the replicates in these groups."""
    out, chosen = np.empty(len(rows)), np.array(groups)

    def work(block: slice) -> None:
        estimates.dispersions(rows.counts[block], rows.sizes_of(block), bounds, chosen, out[block])

    pool.map("dispersions", work, len(rows), block_size(30 * bounds[-1]))
    return out


def log_marginals(
    rows: Rows, bounds: Ints, sets: Sequence[tuple[int, ...]], shared: Floats | None, pool: Pool
) -> Floats:
    """Sets x rows, up to a constant for each cell. Without `shared`, dispersions are per set."""
    out = np.empty((len(sets), len(rows)))
    for first in range(0, len(sets), _SETS_AT_ONCE):
        batch = slice(first, first + _SETS_AT_ONCE)
        step = f"likelihoods, set {first + 1} of {len(sets)}" if first else "likelihoods"
        _integrate(rows, _prepare(rows, bounds, sets[batch], shared, pool), out[batch], step, pool)
    return out


def _prepare(
    rows: Rows, bounds: Ints, sets: Sequence[tuple[int, ...]], shared: Floats | None, pool: Pool
) -> list[_Set]:
    samples = [np.concatenate([np.arange(bounds[j], bounds[j + 1]) for j in s]) for s in sets]
    spreads = [quasi_dispersions(rows, bounds, s, pool) if shared is None else shared for s in sets]
    rates = np.empty((len(sets), len(rows)))

    def estimate(block: slice) -> None:
        for members, spread, out in zip(samples, spreads, rates, strict=True):
            counts, sizes = rows.counts[block], rows.sizes_of(block)
            estimates.set_rates(counts, sizes, members, spread[block], out[block])

    def arrange(block: slice) -> _Set:
        i, weights = block.start, rows.repeats / rows.repeats.sum()
        prior, bands = arrange_prior(rates[i], spreads[i], weights, rows.sizes[:, samples[i]])
        order = np.argsort(np.log(rates[i]) + 1e3 * bands)
        return _Set(samples[i], rates[i], bands, order, prior)

    pool.map("rates", estimate, len(rows), block_size(20 * bounds[-1]))
    return pool.map("priors", arrange, len(sets), 1)


def _integrate(rows: Rows, sets: list[_Set], out: Floats, step: str, pool: Pool) -> None:
    def work(block: slice) -> None:
        for s, row in zip(sets, out, strict=True):
            chosen = s.order[block]
            set_marginals(
                rows.counts, rows.sizes, s.samples, s.rates, s.bands, s.prior, chosen, row
            )

    cost = sum(2000 + 100 * len(s.samples) for s in sets)
    pool.map(step, work, len(rows), block_size(cost))
