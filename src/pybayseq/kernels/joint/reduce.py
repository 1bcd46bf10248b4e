"""Reduce each feature's counts to a curve for each set, with the covariates integrated out."""

from typing import NamedTuple

import numpy as np

from pybayseq.arrays import Floats, Ints
from pybayseq.kernels.elementary import exp, log1p, rough_exp, rough_log
from pybayseq.kernels.jit import inline, kernel
from pybayseq.kernels.joint import curves
from pybayseq.kernels.joint.curves import Curve
from pybayseq.kernels.joint.newton import Covariates, State, newton_step, solve_lower
from pybayseq.kernels.lanes import (
    Lanes,
    Vectors,
    anywhere,
    largest,
    maximum,
    minimum,
    short_loops,
    splat,
    total,
    vectors,
    view,
    where,
)

_STEPS = 40


class Cells(NamedTuple):
    """Rows of counts."""

    counts: Floats
    sizes: Floats
    """1 x samples, or like `counts`."""
    dropped: Ints
    """Each row's outlying sample, or -1."""
    starts: Floats
    """Rows x p: where the search for the coefficients starts, before their prior shrinks them."""


class Reduced(NamedTuple):
    """The last axis of each array but `starts` is the 16 dispersions."""

    curves: Floats
    """Rows x sets x `curves.SLOTS`, each to a scale of its own."""
    kept: Floats
    """Rows x comparisons x their sets: the share of each one's precision that covariates leave."""
    ties: Floats
    """Rows x sets x sets: the covariance that covariates add to the log rates. It may be empty."""
    values: Floats
    """Rows: the log likelihood, integrated over flat log rates and, by Laplace's method, over the
    coefficients; less the terms log_rising(y, r) + y log r - log y!, and a constant."""
    starts: Floats
    """Rows x p: `Cells.starts` from the dispersion of largest `values + tilts`."""


@inline
def _rescale(x: Floats, n: int, base: Vectors, scale: Vectors, coefficients: Vectors) -> None:
    short_loops()
    for i in range(0, n, 4):  # four samples for each load of a coefficient
        e0, e1, e2, e3 = splat(0), splat(0), splat(0), splat(0)
        for c in range(len(x)):
            e0, e1 = e0 + x[c, i] * coefficients[c], e1 + x[c, i + 1] * coefficients[c]
            e2, e3 = e2 + x[c, i + 2] * coefficients[c], e3 + x[c, i + 3] * coefficients[c]
        scale[i], scale[i + 1], scale[i + 2], scale[i + 3] = e0, e1, e2, e3
    for i in range(n):
        scale[i] = base[i] * rough_exp(scale[i])


@inline
def _unseen(x: Floats, sets: Ints, dropped: int, q: int, r: Lanes, state: State) -> Curve:
    """The curve of a set of zeros. It also sets that set's variance and leverage."""
    p, fall, expected, height = len(x), splat(0), splat(0), splat(0)
    for i in range(len(sets)):
        if sets[i] == q and i != dropped:
            fall, expected = fall + r, expected + r * state.scale[i]
    rate, state.variance[q] = curves.FAR_SIDE / expected, 1 / fall
    for i in range(len(sets)):
        if sets[i] == q and i != dropped:
            height -= r * log1p(rate * state.scale[i])
            for c in range(p):
                state.leverage[q * p + c] += x[c, i] / curves.FAR_SIDE * r * rate * state.scale[i]
    return curves.unseen_curve(fall, rate, height)


@inline
def _matched(
    y: Floats, sets: Ints, q: int, r: Lanes, rate: Lanes, scale: Vectors, valued: bool
) -> tuple[Curve, Lanes]:
    """The curve with set q's first three derivatives at `rate`, and if `valued` its log mass."""
    score, low, high, mass, product = splat(0), splat(0), splat(0), splat(0), splat(1)
    for i in range(len(y)):
        if sets[i] == q:
            odds = rate * scale[i]
            rest = 1 / (1 + odds)
            weight = (y[i] + r) * odds * rest * rest
            score += (y[i] - r * odds) * rest
            low, high = low + weight * rest, high + weight * rest * odds
            if valued:
                product *= rest  # one log serves many samples
                if anywhere(product < 1e-200):
                    mass, product = mass + r * rough_log(product), splat(1)
                if y[i] > 0:
                    mass += y[i] * rough_log(odds * rest)
    low = maximum(low, (low + high) * (low + high) * (1 / curves.MOST_RISE))
    rise, fall = (low + high) * (low + high) / low, (low + high) * (low + high) / high
    score = minimum(maximum(score, -rise / 2), fall / 2)
    curve = Curve(rise + score, fall - score, high / (low * rate), splat(0))
    if valued:  # the height at `rate`, the climb from there to the peak, and the peak's width
        mass += r * rough_log(product) + curves.log_width(curve.rise, curve.fall)
        mass += curve.rise * rough_log(curve.rise / rise)
        mass += curve.fall * rough_log(curve.fall / fall)
    return curve, mass


@inline
def _laplace(covariates: Covariates, r: Lanes, coefficients: Vectors, factor: Vectors) -> Lanes:
    """The coefficients' log prior density at the peak, and the log of the peak's width."""
    short_loops()
    p, result, product = len(covariates.values), splat(0), splat(1)
    for c in range(p):
        pull = covariates.relative_precision[c] * (r + 1)
        product *= factor[c * p + c] * factor[c * p + c] * where(pull > 0, pull, 1)
        if c % 8 == 7 or c == p - 1:
            result, product = result + rough_log(product), splat(1)
        pull *= coefficients[c]
        for d in range(p):
            pull += covariates.precision[c, d] * coefficients[d]
        result -= pull * coefficients[c]
    return result / 2


@inline
def _precisions_kept(
    compared: Ints, x: Covariates, state: State, drift: Floats, unit: Lanes, out: Vectors, at: int
) -> None:
    """Give each set a share of the variance that covariates and drift add to their differences.

    Shares are in proportion to the sets' own variances, which is exact for two. But the user's
    covariates may blur one comparison far more than another, so there they are fitted by least
    squares, which is exact for three. A set that lies between the others gets a negative share.
    """
    short_loops()
    p, m, own, whole, moved = len(x.values), len(compared), splat(0), splat(0), 0.0
    for j, q in enumerate(compared):
        out[at + j], own, moved = 0, own + state.variance[q], moved + drift[q]
    for c in range(p):
        mean = splat(0)
        for q in compared:
            mean += state.leverage[q * p + c] * (1 / m)
        for j, q in enumerate(compared):
            square = (state.leverage[q * p + c] - mean) * (state.leverage[q * p + c] - mean)
            out[at + j], whole = out[at + j] + square, whole + square
    even = m == 2 or p == 0 or x.relative_precision[0] > 0
    for j, q in enumerate(compared):
        if even:
            out[at + j] = own / (own + whole * (m / (m - 1)) + moved * unit)
        else:
            extra = (m * out[at + j] - whole * (1 / (m - 1))) * (1 / (m - 2)) + drift[q] * unit
            out[at + j] = 1 / maximum(1 + extra / state.variance[q], 0.1)


@kernel
def reduce_rows(
    cells: Cells,
    covariates: Covariates,
    sets: Ints,
    comparisons: Ints,
    drift: Floats,
    nodes: Floats,
    offsets: Floats,
    tilts: Floats,
    tolerance: float,
    out: Reduced,
) -> None:
    """Fit one rate to each set (`sets` gives each sample's) at each row's 16 log dispersions.

    Each row of `comparisons` lists some sets, whose log rates also vary by chance: by `drift`, in
    units of 1 / (1 + 1 / dispersion). `offsets` is empty, or rows x samples x 16 to add to the log
    sizes. Without `tilts`, the last two results are skipped. A set of zeros has its best rate at 0,
    where it says nothing of the coefficients.
    """
    short_loops()
    (p, padded), n, m = covariates.values.shape, len(sets), out.curves.shape[1]
    used, count, base, valued = np.full(padded, -1), np.empty(m), vectors(n), len(tilts) > 0
    scale, rate, coefficients, shrinkage = vectors(padded), vectors(m), vectors(p), vectors(p)
    variance, leverage, factor = vectors(m), vectors(m * p), vectors(p * p)
    scratch = vectors(m), vectors(p), vectors(padded), vectors(padded)
    state = State(used, scale, rate, coefficients, variance, leverage, factor, *scratch)
    results, kept = view(out.curves), view(out.kept)
    for row in range(len(nodes)):
        y, sizes = cells.counts[row], cells.sizes[min(row, len(cells.sizes) - 1)]
        dispersion, dropped = exp(view(nodes)[row]), cells.dropped[row]
        r = 1 / dispersion
        for q in range(m):
            count[q], rate[q] = 0, 0
        for i in range(n):
            base[i] = scale[i] = dispersion * sizes[i]
            if len(offsets):
                base[i] = scale[i] = base[i] * rough_exp(view(offsets)[row * n + i])
            count[sets[i]] += y[i] if i != dropped else 0
        reads, fewest = 1e-9, np.inf
        for q in range(m):
            reads, fewest = reads + count[q], min(fewest, count[q])
        noise = (r + 1) * (dispersion + n / reads)
        for c in range(p):
            shrinkage[c] = 1 + covariates.relative_precision[c] * noise
            coefficients[c] = cells.starts[row, c] / shrinkage[c]
        if p:
            _rescale(covariates.values, n, base, scale, coefficients)
        for i in range(n):
            if i != dropped:
                rate[sets[i]] += scale[i]
        for q in range(m):
            rate[q] = count[q] * dispersion / rate[q]
        for i in range(n):
            used[i] = sets[i] if i != dropped and count[sets[i]] > 0 else -1

        # The more reads and samples, the nearer to quadratic the likelihood, and the better a step.
        enough = tolerance * max(1, min(fewest / 50, n * n / 50))
        for _ in range(_STEPS):
            gain = newton_step(y, covariates, m, r, state)
            if p:
                _rescale(covariates.values, n, base, scale, coefficients)
            if not anywhere(gain > enough):
                break

        value = _laplace(covariates, r, coefficients, factor) if valued else splat(0)
        for q in range(m):
            if count[q] > 0:
                curve, mass = _matched(y, used, q, r, rate[q], scale, valued)
            else:
                curve, mass = _unseen(covariates.values, sets, dropped, q, r, state), splat(0)
            curves.store(results, row * m + q, curve)
            if len(comparisons) or len(out.ties):
                solve_lower(factor, p, p, leverage, q * p)
            value += mass
        for i in range(m * m if len(out.ties) else 0):
            tie = splat(0)
            for c in range(p):
                tie += leverage[i // m * p + c] * leverage[i % m * p + c]
            view(out.ties)[row * m * m + i] = tie
        for i in range(len(comparisons)):
            at = (row * len(comparisons) + i) * comparisons.shape[1]
            _precisions_kept(comparisons[i], covariates, state, drift, 1 / (1 + r), kept, at)
        if valued:
            view(out.values)[row] = value
            value += view(tilts)[row]
            best = where(value == largest(value), 1, 0)
            best /= total(best)
            for c in range(p):
                out.starts[row, c] = total(best * coefficients[c] * shrinkage[c])
