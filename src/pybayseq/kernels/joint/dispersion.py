"""What each feature says of its dispersion, and quadrature nodes for its posterior."""

import math
from typing import NamedTuple

import numpy as np

from pybayseq.arrays import Array, Floats, Ints
from pybayseq.kernels.elementary import log, rough_exp
from pybayseq.kernels.jit import kernel, routine
from pybayseq.kernels.joint.grids import FINE, LOG_DISPERSIONS, interpolate
from pybayseq.kernels.lanes import (
    WIDTH,
    aligned,
    double,
    lane_numbers,
    largest,
    maximum,
    single,
    splat,
    total,
    vectors,
    view,
    where,
)
from pybayseq.kernels.rising import sum_rising

_LOWEST, _HIGHEST = LOG_DISPERSIONS[0], LOG_DISPERSIONS[-1]
_FLATTEN, _FLATTEST = 4, 16  # cells are even in a root of the posterior, to reach into its tails


class Prior(NamedTuple):
    """The prior of the log dispersion, on an even grid whose length is a multiple of 16."""

    log_weights: Floats
    """Knots of abundance x grid."""
    interpolation: Floats
    """16 x grid: from `LOG_DISPERSIONS` to the grid."""


@kernel
def size_terms(counts: Floats, dropped: Ints, table: Floats, out: Floats) -> None:
    """Rows x 16: the sum of log_rising(y, r) + y log r at `LOG_DISPERSIONS`, tabled in `table`."""
    for row in range(len(out)):
        y, count = counts[row], 0.0
        for i in range(len(y)):
            count += y[i] if i != dropped[row] else 0
        value = sum_rising(y[dropped[row] + 1 :], view(table), 0) - count * view(LOG_DISPERSIONS)[0]
        view(out)[row] = value + sum_rising(y[: max(dropped[row], 0)], view(table), 0)


@routine
def _log_posterior(prior: Prior, likelihood: Floats, place: float, out: Floats) -> float:
    """Write it up to a constant, and return its peak. `place` is the abundance, in knots."""
    chunks, knot = len(out) // WIDTH, min(int(place), len(prior.log_weights) - 2)
    weights, peak = view(prior.log_weights), splat(-np.inf)
    for chunk in range(chunks):
        below, above = weights[knot * chunks + chunk], weights[(knot + 1) * chunks + chunk]
        value = interpolate(likelihood, view(prior.interpolation), chunks, chunk)
        value += below + (place - knot) * (above - below)
        view(out)[chunk], peak = value, maximum(peak, value)
    return float(largest(peak))


@kernel
def log_evidence(prior: Prior, likelihoods: Floats, places: Floats, out: Floats) -> None:
    """Each row's likelihood, integrated over the prior."""
    logs = aligned(prior.log_weights.shape[1])
    for row in range(len(out)):
        peak, terms = _log_posterior(prior, likelihoods[row], places[row], logs), splat(0)
        for chunk in range(len(logs) // WIDTH):
            terms += rough_exp(view(logs)[chunk] - peak)
        out[row] = peak + math.log(total(terms))


@routine
def _flatten(logs: Floats, peak: float, counts: Floats, roots: Floats, flat: Floats) -> float:
    """Write the posterior's square root, and the density of cells; return the sum of that.

    The further apart the counts, the less likely is any effect that explains them, and the further
    up its tail a dispersion may do as well. So that side takes a higher root.
    """
    low, high, mass, moment = np.inf, 0.0, splat(0), splat(0)
    for y in counts:
        low, high = min(low, y), max(high, y)
    upper = min(max(math.log((high + 1) / (low + 1)), _FLATTEN), _FLATTEST)
    for chunk in range(len(logs) // WIDTH):
        view(roots)[chunk] = root = double(rough_exp(single(view(logs)[chunk] - peak) * 0.5))
        mass, moment = mass + root * root, moment + root * root * (chunk * WIDTH + lane_numbers())
    middle, mass = total(moment) / total(mass), splat(0)
    for chunk in range(len(logs) // WIDTH):
        power = where(chunk * WIDTH + lane_numbers() > middle, 1 / upper, 1 / _FLATTEN)
        view(flat)[chunk] = double(rough_exp(single((view(logs)[chunk] - peak) * power)))
        mass += view(flat)[chunk]
    return float(total(mass))


@kernel
def posterior_nodes(
    prior: Prior,
    likelihoods: Floats,
    places: Floats,
    counts: Floats,
    copies: int,
    nodes: Floats,
    weights: Floats,
) -> None:
    """Rows x 16 log dispersions and log weights: 16 / `copies` nodes, repeated side by side.

    A node's weight is the mass of its cell, which holds even if the posterior has two peaks. It
    lies at the cell's mean under the posterior's square root. That suits both a pattern that leaves
    the posterior as it is, and one whose likelihood rises as fast as the posterior falls.
    """
    size, count = prior.log_weights.shape[1], WIDTH // copies
    logs, roots, flat, at = aligned(size), aligned(size), aligned(size), np.empty(count)
    for row in range(len(places)):
        peak = _log_posterior(prior, likelihoods[row], places[row], logs)
        share, cell, passed = _flatten(logs, peak, counts[row], roots, flat) / count, 0, 0.0
        for node in range(count):
            while passed + flat[cell] < (node + 0.5) * share:
                passed, cell = passed + flat[cell], cell + 1
            at[node] = cell + ((node + 0.5) * share - passed) / flat[cell]
        start = 0.0
        for node in range(count):
            end = (at[node] + at[node + 1]) / 2 if node < count - 1 else size - 1e-9
            weight, mass, moment = 0.0, 0.0, 0.0
            for cell in range(int(start), int(end) + 1):
                left, right = max(start, cell), min(end, cell + 1)
                part = (right - left) * roots[cell]
                weight, mass = weight + part * roots[cell], mass + part
                moment += part * (left + right - 1)
            for copy in range(node, WIDTH, count):
                nodes[row, copy] = _LOWEST + moment / mass * (_HIGHEST - _LOWEST) / (2 * size - 2)
                weights[row, copy] = weight
            start = end
        view(weights)[row] = log(view(weights)[row] / total(view(weights)[row]))


@kernel
def fine_likelihoods(logs: Floats, interpolation: Floats) -> Array:
    """Rows x 64 singles from rows x 16 logs: each over its row's peak, and at least e^-50."""
    out, chunks = np.empty((len(logs), FINE), np.float32), FINE // WIDTH
    values = vectors(chunks)
    for row in range(len(logs)):
        peak = splat(-np.inf)
        for chunk in range(chunks):
            values[chunk] = interpolate(logs[row], view(interpolation), chunks, chunk)
            peak = maximum(peak, values[chunk])
        top = largest(peak)
        for chunk in range(chunks):
            view(out)[row * chunks + chunk] = rough_exp(maximum(single(values[chunk] - top), -50))
    return out


@kernel
def expected_counts(likelihoods: Array, repeats: Floats, ends: Ints, priors: Array) -> Array:
    """Bins x 64: the posteriors from `fine_likelihoods`, summed from each end to the next."""
    out = np.empty_like(priors)
    table, weights, sums = view(likelihoods), view(priors), view(out)
    for at in range(0, 4 * len(priors), 4):
        w0, w1, w2, w3 = weights[at], weights[at + 1], weights[at + 2], weights[at + 3]
        s0, s1, s2, s3 = single(0), single(0), single(0), single(0)
        for row in range(ends[at // 4], ends[at // 4 + 1]):
            a, b, c, d = table[4 * row], table[4 * row + 1], table[4 * row + 2], table[4 * row + 3]
            scale = repeats[row] / total((a * w0 + b * w1) + (c * w2 + d * w3))
            s0, s1, s2, s3 = s0 + scale * a, s1 + scale * b, s2 + scale * c, s3 + scale * d
        sums[at], sums[at + 1], sums[at + 2], sums[at + 3] = s0 * w0, s1 * w1, s2 * w2, s3 * w3
    return out
