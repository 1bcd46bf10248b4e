"""What each feature says of its dispersion, and quadrature nodes for its posterior."""

import math
from typing import NamedTuple

import numpy as np

from pybayseq.arrays import Array, Floats, Ints
from pybayseq.kernels.elementary import exp, log, rough_exp
from pybayseq.kernels.gamma import log_rising, stirling_error
from pybayseq.kernels.jit import inline, kernel, routine
from pybayseq.kernels.joint.grids import FINE, LOG_DISPERSIONS, SCALES, interpolate
from pybayseq.kernels.lanes import (
    WIDTH,
    double,
    lane_numbers,
    largest,
    maximum,
    minimum,
    single,
    splat,
    sqrt,
    total,
    view,
    where,
)
from pybayseq.kernels.rising import sum_rising

_LOWEST, _HIGHEST = LOG_DISPERSIONS[0], LOG_DISPERSIONS[-1]
_FLATTEN, _FLATTEST = 4, 16  # nodes are even in a root of the posterior, to reach into its tails
_WILD, _RULED_OUT = 1.0, 12.0  # a log dispersion, and log odds against it that leave no doubt


class Prior(NamedTuple):
    """The prior of the log dispersion in singles, on an even grid of a multiple of 16 points."""

    log_weights: Array
    """Knots of abundance x grid."""
    interpolation: Array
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


@kernel
def size_terms_at(counts: Floats, dropped: Ints, nodes: Floats) -> Floats:
    """As `size_terms`, at each row's own log dispersions."""
    out = np.zeros_like(nodes)
    for row in range(len(out)):
        r = exp(-view(nodes)[row])
        error = stirling_error(r)
        for i, y in enumerate(counts[row]):
            if i != dropped[row]:
                view(out)[row] += log_rising(splat(y), r, error) - y * view(nodes)[row]
    return out


@routine
def _refine(logs: Floats, interpolation: Array, scratch: Array, out: Array) -> float:
    """Interpolate 16 log likelihoods, less the largest, which is returned."""
    chunks, top = len(out) // WIDTH, largest(view(logs)[0])
    view(scratch)[0] = single(view(logs)[0] - top)
    for chunk in range(chunks):
        view(out)[chunk] = interpolate(scratch, view(interpolation), chunks, chunk)
    return float(top)


@routine
def _lower(logs: Array) -> float:
    """Subtract the largest, and return it."""
    peak = view(logs)[0]
    for chunk in range(1, len(logs) // WIDTH):
        peak = maximum(peak, view(logs)[chunk])
    for chunk in range(len(logs) // WIDTH):
        view(logs)[chunk] -= largest(peak)
    return float(largest(peak))


@routine
def _log_posterior(
    prior: Prior, likelihood: Floats, place: float, scratch: Array, out: Array
) -> float:
    """Write it less its peak, and return the peak. `place` is the abundance, in knots."""
    chunks, knot = len(out) // WIDTH, min(int(place), len(prior.log_weights) - 2)
    weights, top = view(prior.log_weights), _refine(likelihood, prior.interpolation, scratch, out)
    for chunk in range(chunks):
        below, above = weights[knot * chunks + chunk], weights[(knot + 1) * chunks + chunk]
        view(out)[chunk] += below + (place - knot) * (above - below)
    return top + _lower(out)


@kernel
def log_evidence(prior: Prior, likelihoods: Floats, places: Floats, out: Floats) -> None:
    """Each row's likelihood, integrated over the prior."""
    logs, scratch = np.empty_like(prior.log_weights[0]), np.empty(WIDTH, np.float32)
    for row in range(len(out)):
        peak, terms = _log_posterior(prior, likelihoods[row], places[row], scratch, logs), single(0)
        for chunk in range(len(logs) // WIDTH):
            terms += rough_exp(view(logs)[chunk])
        out[row] = peak + math.log(total(terms))


@routine
def _flatten(posterior: Array, counts: Floats, sparing: bool, roots: Array, flat: Array) -> float:
    """Undo the log of the `posterior`, write two of its roots, and return the sum of the flatter.

    The further apart the counts, the less likely is any effect that explains them, and the further
    up its tail a dispersion may do as well. So such rows take higher roots, unless their replicates
    make a wild dispersion less likely still. If nodes are few, `sparing` keeps them from
    dispersions that the counts' Poisson noise would drown, which are all alike.
    """
    low, high, mass, moment = np.inf, 0.0, single(0), single(0)
    for y in counts:
        low, high = min(low, y), max(high, y)
    gap = math.log((high + 1) / (low + 1))
    wild = posterior[int((_WILD - _LOWEST) / (_HIGHEST - _LOWEST) * len(flat))]
    doubt = min((wild + (gap / SCALES[-1]) ** 2 / 2 + _RULED_OUT) / 4, 1)
    upper = max(min(gap, _FLATTEST) * doubt, _FLATTEN)
    for chunk in range(len(flat) // WIDTH):
        view(flat)[chunk] = logs = view(posterior)[chunk]
        view(roots)[chunk] = rough_exp(maximum(logs * (0.5 + 1 / upper), -50))
        view(posterior)[chunk] = terms = rough_exp(logs)
        mass, moment = mass + terms, moment + terms * (chunk * WIDTH + single(lane_numbers()))
    middle, mass = total(moment) / total(mass), single(0)
    for chunk in range(len(flat) // WIDTH):
        power = where(chunk * WIDTH + lane_numbers() > middle, 1 / upper, 1 / _FLATTEN)
        view(flat)[chunk] = rough_exp(view(flat)[chunk] * single(power))
        if sparing:
            cell = single(chunk * WIDTH + lane_numbers())
            noise = rough_exp(-_LOWEST - cell * ((_HIGHEST - _LOWEST) / (len(flat) - 1)))
            worth = 1 / sqrt(1 + noise / (high + 1))
            view(flat)[chunk] *= worth
            view(roots)[chunk] *= worth
        mass += view(flat)[chunk]
    return float(total(mass))


@inline
def _sharpened(posterior: Array, cell: int) -> float:
    """A cell's mass, less the blur that spreading it evenly over the cell adds to the tails."""
    own, last = posterior[cell], len(posterior) - 1
    around = posterior[max(cell - 1, 0)] + posterior[min(cell + 1, last)]
    return max(own - (around - own - own) * np.float32(1 / 24), own * np.float32(0.5))  # type: ignore[no-any-return]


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

    The strata are even in `_flatten`'s flatter root. A node's weight is its stratum's mass, which
    holds even if the posterior has two peaks. It lies at the stratum's mean under the other root,
    which suits both the patterns that leave the posterior as it is and those that tilt it.
    """
    size, count = prior.log_weights.shape[1], WIDTH // copies
    space = np.empty((3, size), np.float32)
    posterior, roots, flat = space[0], space[1], space[2]
    strata = single(where(lane_numbers() < count, lane_numbers(), lane_numbers() - count))
    for row in range(len(places)):
        _log_posterior(prior, likelihoods[row], places[row], roots, posterior)
        share = _flatten(posterior, counts[row], copies > 1, roots, flat) / count
        weight, mass, moment, start = single(0), single(0), single(0), strata * share
        for cell in range(size):
            inverse = np.float32(1) / flat[cell]
            left = minimum(maximum(start * inverse, 0), 1)
            right = minimum(maximum((start + share) * inverse, 0), 1)
            part, start = (right - left) * roots[cell], start - flat[cell]
            weight, mass = weight + (right - left) * _sharpened(posterior, cell), mass + part
            moment += part * (left + right + (2 * cell - 1))
        view(nodes)[row] = _LOWEST + double(moment / mass) * ((_HIGHEST - _LOWEST) / (2 * size - 2))
        view(weights)[row] = double(log(weight / total(weight)))


@kernel
def fine_likelihoods(logs: Floats, interpolation: Array) -> Array:
    """Rows x 64 singles from rows x 16 logs: each over its row's peak, and at least e^-50."""
    out, scratch = np.empty((len(logs), FINE), np.float32), np.empty(WIDTH, np.float32)
    for row in range(len(logs)):
        _refine(logs[row], interpolation, scratch, out[row])
        _lower(out[row])
    for chunk in range(out.size // WIDTH):
        view(out)[chunk] = rough_exp(maximum(view(out)[chunk], -50))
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
