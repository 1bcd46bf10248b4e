"""Equation 3: a set's likelihood, averaged over the prior. Sixteen prior nodes to a vector.

The nodes lie in bands of dispersion, and within a band in order of rate, in chunks of 16. A row
visits only the chunks near its own rate, in the bands that its scatter allows. Within a band, the
gamma functions are a Chebyshev series in the log dispersion; the rest of the log likelihood is
linear in the counts, with coefficients that all rows share.
"""

import math
from typing import NamedTuple

import numpy as np

from pybayseq.arrays import Floats, Ints
from pybayseq.kernels.elementary import log, log1p, rough_exp
from pybayseq.kernels.jit import inline, kernel, routine
from pybayseq.kernels.lanes import (
    WIDTH,
    Lanes,
    Vectors,
    aligned,
    anywhere,
    lane,
    largest,
    maximum,
    splat,
    total,
    vectors,
    view,
)
from pybayseq.kernels.rising import TABULATED, sum_rising

_ANGLES = np.pi * (np.arange(WIDTH)[::-1] + 0.5) / WIDTH
CHEBYSHEV_POINTS = np.cos(_ANGLES)
_TO_SERIES = np.cos(np.outer(_ANGLES, np.arange(WIDTH))) * np.r_[1, [2] * (WIDTH - 1)] / WIDTH
_NEGLIGIBLE = 13.0  # terms this far below the largest, in logs, end a walk

# The vectors of a chunk of nodes. A chunk of terms has the first two, then one for each sample.
LOG_WEIGHT, POSITION, RATE, DISPERSION, FIELDS = range(5)


class Prior(NamedTuple):
    """The prior of one set."""

    nodes: Floats
    """Chunks x FIELDS x 16. POSITION runs from -1 to 1 across a band's log dispersions."""
    terms: Floats
    """From `shared_terms`; empty where each row has sizes of its own."""
    highest: Floats
    """Each chunk's highest rate."""
    starts: Ints
    """Each band's first chunk, and the number of chunks."""
    tables: Floats
    """`rising_tables` at each band's Chebyshev points."""


@routine
def _direct(y: Floats, sizes: Floats, rate: Lanes, dispersion: Lanes) -> Lanes:
    result, log_rate, scale, r = splat(0), log(rate), rate * dispersion, 1 / dispersion
    for i in range(len(y)):
        result += y[i] * log_rate - (y[i] + r) * log1p(scale * sizes[i])
    return result


@kernel
def shared_terms(nodes: Floats, sizes: Floats) -> Floats:
    """For each chunk, the intercept, position and slopes of `_direct` as a function of counts."""
    stride = len(sizes) + 2
    out = aligned(len(nodes) * stride * WIDTH)
    node, term = view(nodes), view(out)
    for chunk in range(len(nodes)):
        rate, dispersion = node[chunk * FIELDS + RATE], node[chunk * FIELDS + DISPERSION]
        log_rate, spread = log(rate), splat(0)
        for i in range(len(sizes)):
            logged = log1p(rate * dispersion * sizes[i])
            term[chunk * stride + 2 + i] = log_rate - logged
            spread += logged
        term[chunk * stride + LOG_WEIGHT] = node[chunk * FIELDS + LOG_WEIGHT] - spread / dispersion
        term[chunk * stride + POSITION] = node[chunk * FIELDS + POSITION]
    return out


@inline
def _chebyshev(series: Floats, degree: int, x: Lanes) -> Lanes:
    """Clenshaw's recurrence."""
    near, far, twice = splat(0), splat(0), x + x
    for term in range(degree, 0, -1):
        near, far = twice * near + (series[term] - far), near
    return x * near + (series[0] - far)


@inline
def _dot(y: Floats, term: Vectors, first: int) -> Lanes:
    even, odd = term[first + LOG_WEIGHT], splat(0)
    for i in range(0, len(y) - 1, 2):
        even += y[i] * term[first + 2 + i]
        odd += y[i + 1] * term[first + 3 + i]
    return even + odd + y[-1] * term[first + 1 + len(y)] if len(y) % 2 else even + odd


@kernel
def set_marginals(
    counts: Floats,
    sizes: Floats,
    samples: Ints,
    rates: Floats,
    bands: Ints,
    prior: Prior,
    rows: Ints,
    out: Floats,
) -> None:
    """The log marginal likelihood of `rows`, less sum(y log size - log y!).

    That constant is the same under every pattern. `rates` and `bands` are the rows' own. It is
    fastest with `rows` in order of band and then rate, since each then visits what the last did.
    """
    n, starts, highest = len(samples), prior.starts, prior.highest
    node, term, table = view(prior.nodes), view(prior.terms), view(prior.tables)
    y, size, series = np.empty(n), np.empty(n), aligned(WIDTH)
    found, to_series, cursors = vectors(len(highest)), view(_TO_SERIES), starts[:-1].copy()
    for row in rows:
        count = 0.0
        for i in range(n):
            y[i], size[i] = counts[row, samples[i]], sizes[min(row, len(sizes) - 1), samples[i]]
            count += y[i]
        # The series' terms fall ninefold each, from about the total count, to below 1e-5.
        degree = min(int(math.log(1e5 * (count + 1)) / math.log(9)), WIDTH - 1)
        best, kept = -np.inf, 0
        for way in (1, -1):
            band = bands[row] + (way - 1) // 2
            while 0 <= band < len(cursors):
                rising, coefficients = sum_rising(y, table, band), splat(0)
                for point in range(WIDTH):
                    coefficients += lane(rising, point) * to_series[point]
                view(series)[0] = coefficients
                while cursors[band] + 1 < starts[band + 1] and highest[cursors[band]] < rates[row]:
                    cursors[band] += 1
                while cursors[band] > starts[band] and highest[cursors[band] - 1] >= rates[row]:
                    cursors[band] -= 1
                before = kept
                for step in (1, -1):
                    chunk, top = cursors[band] + (step - 1) // 2, splat(best)
                    while starts[band] <= chunk < starts[band + 1]:
                        if len(prior.terms):
                            value, x = (
                                _dot(y, term, chunk * (n + 2)),
                                term[chunk * (n + 2) + POSITION],
                            )
                        else:
                            at = chunk * FIELDS
                            value, x = node[at + LOG_WEIGHT], node[at + POSITION]
                            value += _direct(y, size, node[at + RATE], node[at + DISPERSION])
                        value += _chebyshev(series, degree, x)
                        if kept == 0:
                            best = largest(value)
                        if not anywhere(value >= best - _NEGLIGIBLE):
                            break
                        found[kept], top = value, maximum(top, value)
                        kept, chunk = kept + 1, chunk + step
                    best = largest(top)
                if kept == before and 0 <= band + way < len(cursors):
                    # The likelihood has one peak in the dispersion: stop once well past it.
                    r = table[band * (TABULATED + 2) + TABULATED]
                    profile = rising + _direct(y, size, splat(rates[row]), 1 / r)
                    falling = way * (lane(profile, WIDTH - 1) - lane(profile, 0)) < 0
                    if falling and largest(profile) < best - _NEGLIGIBLE / 2:
                        break
                band += way
        terms = splat(0)
        for chunk in range(kept):
            terms += rough_exp(found[chunk] - best)
        out[row] = best + math.log(total(terms))
