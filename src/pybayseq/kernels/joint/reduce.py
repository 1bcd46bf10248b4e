"""Reduce each feature's counts to a curve for each set, with the covariates integrated out."""

from typing import NamedTuple

from pybayseq.arrays import Array, Floats, Ints
from pybayseq.kernels.elementary import exp, log1p, rough_log
from pybayseq.kernels.jit import inline, kernel
from pybayseq.kernels.joint import curves
from pybayseq.kernels.joint.algebra import solve_lower
from pybayseq.kernels.joint.curves import Curve
from pybayseq.kernels.joint.fitting import Cells, fit_row, fit_space
from pybayseq.kernels.joint.newton import Covariates, State
from pybayseq.kernels.lanes import (
    Lanes,
    Vectors,
    anywhere,
    double,
    largest,
    maximum,
    minimum,
    rounded,
    short_loops,
    single,
    splat,
    total,
    view,
    where,
)


class Reduced(NamedTuple):
    """The last axis of each array but `starts` is the 16 dispersions."""

    curves: Array
    """Rows x sets x `curves.SLOTS` of singles, each to a scale of its own."""
    kept: Floats
    """Rows x comparisons x their sets: the share of each one's precision that covariates leave."""
    ties: Array
    """Rows or none x sets x (p + 1) singles, for one comparison of all the sets: their leverages in
    whitened axes, and the variance that `kept` adds for those."""
    values: Floats
    """Rows: the log likelihood, integrated over flat log rates and, by Laplace's method, over the
    coefficients; less the terms log_rising(y, r) + y log r - log y!, and a constant."""
    starts: Floats
    """Rows x p: `Cells.starts` from the dispersion of largest `values + tilts`."""


@inline
def _unseen(x: Floats, sets: Ints, dropped: int, q: int, r: Lanes, state: State) -> Curve:
    """The curve of a set of zeros. It also sets that set's variance and leverage."""
    p, fall, expected, height = len(x), splat(0), splat(0), splat(0)
    for i in range(len(sets)):
        if sets[i] == q and i != dropped:
            fall, expected = fall + r, expected + r * double(state.scale[i])
    rate, state.variance[q] = curves.FAR_SIDE / expected, rounded(1 / fall, state.rate[q])
    for i in range(len(sets)):
        if sets[i] == q and i != dropped:
            odds = rate * double(state.scale[i])
            height -= r * log1p(odds)
            for c in range(p):
                state.leverage[q * p + c] += x[c, i] * rounded(
                    r * odds / curves.FAR_SIDE, state.rate[q]
                )
    return curves.unseen_curve(single(fall), single(rate), single(height))


@inline
def matched(
    y: Floats, sets: Ints, q: int, r: Lanes, rate: Lanes, scale: Vectors, valued: bool
) -> tuple[Curve, Lanes]:
    """The curve with set q's first three derivatives at `rate`, and if `valued` its log mass."""
    score, low, high, mass, product = splat(0), splat(0), splat(0), splat(0), splat(1)
    for i in range(len(y)):
        if sets[i] == q:
            odds = rate * double(scale[i])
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
    left, right = rise + score, fall - score
    if valued:  # the height at `rate`, the climb from there to the peak, and the peak's width
        mass += r * rough_log(product) + double(curves.log_width(single(left), single(right)))
        mass += left * rough_log(left / rise) + right * rough_log(right / fall)
    curve = Curve(single(left), single(right), single(high / (low * rate)), single(0))
    return curve, mass


@inline
def laplace(covariates: Covariates, state: State) -> Lanes:
    """The coefficients' log prior density at the peak, and the log of the peak's width."""
    short_loops()
    p, result, product = len(covariates.values), splat(0), splat(1)
    coefficients, factor = state.coefficients, state.factor
    for c in range(p):
        pull = state.ridge[c]
        product *= double(factor[c * p + c] * factor[c * p + c] * where(pull > 0, pull, 1))
        if c % 8 == 7 or c == p - 1:
            result, product = result + rough_log(product), splat(1)
        pull *= coefficients[c]
        for d in range(p):
            pull += covariates.precision[c, d] * coefficients[d]
        result -= double(pull * coefficients[c])
    return result / 2


@inline
def _precisions_kept(
    compared: Ints, x: Covariates, state: State, drift: Floats, unit: Lanes, out: Vectors, at: int
) -> None:
    """Give each set a share of the variance that covariates and drift add to their differences.

    For two, shares are in proportion to their own variances. For more, covariates may blur one
    comparison far more than another, so the shares are fitted by least squares, which is exact for
    three. A set that lies between the others gets a negative share.
    """
    short_loops()
    p, m, own, whole, moved = len(x.values), len(compared), splat(0), splat(0), 0.0
    for j, q in enumerate(compared):
        out[at + j], own, moved = 0, own + double(state.variance[q]), moved + drift[q]
    for c in range(p):
        mean = 0.0
        for q in compared:
            mean += state.leverage[q * p + c] * (1 / m)
        for j, q in enumerate(compared):
            square = double((state.leverage[q * p + c] - mean) * (state.leverage[q * p + c] - mean))
            out[at + j], whole = out[at + j] + square, whole + square
    for j, q in enumerate(compared):
        if m == 2:
            out[at + j] = own / (own + whole * (m / (m - 1)) + moved * unit)
        else:
            extra = (m * out[at + j] - whole * (1 / (m - 1))) * (1 / (m - 2)) + drift[q] * unit
            out[at + j] = 1 / maximum(1 + extra / double(state.variance[q]), 0.1)


@kernel
def reduce_rows(
    cells: Cells,
    covariates: Covariates,
    sets: Ints,
    comparisons: Ints,
    drift: Floats,
    nodes: Floats,
    tilts: Floats,
    tolerance: float,
    out: Reduced,
) -> None:
    """Fit one rate to each set (`sets` gives each sample's) at each row's 16 log dispersions.

    Each row of `comparisons` lists some sets, whose log rates also vary by chance: by `drift`, in
    units of 1 / (1 + 1 / dispersion). Without `tilts`, the last two results are skipped. A set of
    zeros has its best rate at 0, where it says nothing of the coefficients.
    """
    short_loops()
    p, m, valued = len(covariates.values), out.curves.shape[1], len(tilts) > 0
    fit, results, kept = fit_space(covariates, m), view(out.curves), view(out.kept)
    state, count, _, shrinkage, _ = fit
    used, scale, rate, coefficients, _, _, leverage, factor = state[:8]
    for row in range(len(nodes)):
        y, dispersion, dropped = cells.counts[row], exp(view(nodes)[row]), cells.dropped[row]
        r = 1 / dispersion
        fit_row(cells, row, covariates, sets, dispersion, nodes[:0], tolerance, fit)
        value = laplace(covariates, state) if valued else splat(0)
        for q in range(m):
            if count[q] > 0:
                curve, mass = matched(y, used, q, r, double(rate[q]), scale, valued)
            else:
                curve, mass = _unseen(covariates.values, sets, dropped, q, r, state), splat(0)
            curves.store(results, row * m + q, curve)
            if len(comparisons):
                solve_lower(factor, 0, p, p, leverage, q * p)
            value += mass
        for i in range(len(comparisons)):
            at = (row * len(comparisons) + i) * comparisons.shape[1]
            _precisions_kept(comparisons[i], covariates, state, drift, 1 / (1 + r), kept, at)
        for q in range(m * (len(out.ties) > 0)):
            at = (row * m + q) * (p + 1)
            for c in range(p):
                view(out.ties)[at + c] = single(leverage[q * p + c])
            added = double(state.variance[q]) * (1 / kept[row * m + q] - 1)
            view(out.ties)[at + p] = single(added - drift[q] / (1 + r))
        if valued:
            view(out.values)[row] = value
            value += view(tilts)[row]
            best = where(value == largest(value), 1, 0)
            best /= total(best)
            for c in range(p):
                out.starts[row, c] = total(best * double(coefficients[c] * shrinkage[c]))
