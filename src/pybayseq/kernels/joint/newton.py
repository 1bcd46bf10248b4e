"""Newton's method for one feature's log rates, one to a set, and its covariates' coefficients.

The rates' block of the information is diagonal, so only its p x p Schur complement is factored.
The fit is in the precision of the covariates' values.
"""

from typing import NamedTuple

from pybayseq.arrays import Array, Floats, Ints
from pybayseq.kernels.elementary import rough_exp
from pybayseq.kernels.jit import routine
from pybayseq.kernels.joint.algebra import factorize, solve_lower
from pybayseq.kernels.lanes import Lanes, Vectors, maximum, short_loops

_LONGEST_STEP = 1.5  # on a logistic curve, steps over 2.2 can diverge


class Covariates(NamedTuple):
    """Their coefficients are Normal about 0, with the two precisions summed."""

    values: Array
    """p x samples, with zeros up to a multiple of 16 samples."""
    precision: Floats
    """p x p."""
    relative_precision: Floats
    """p: a diagonal, in units of 1 + 1 / dispersion, for effects that scale with the dispersion."""


class State(NamedTuple):
    """One feature's fit."""

    sets: Ints
    """Each sample's set; -1 if it is left out, or its set has no count."""
    scale: Vectors
    """Each sample's odds, which are dispersion x mean, at a rate of 1."""
    rate: Vectors
    coefficients: Vectors
    ridge: Vectors
    """What each lane adds to the diagonal of `Covariates.precision`."""
    variance: Vectors
    """Of each set's log rate, were the coefficients known."""
    leverage: Vectors
    """Sets x p: the weighted means of the covariates."""
    factor: Vectors
    """p x p: the Cholesky factor of the coefficients' information, with its diagonal inverted."""
    score: Vectors
    gradient: Vectors
    cell_score: Vectors
    cell_weight: Vectors


@routine
def newton_step(y: Floats, covariates: Covariates, m: int, r: Lanes, state: State) -> Lanes:
    """Take one step, for m sets at size r = 1 / dispersion. Returns twice the gain it expects."""
    short_loops()
    x, precision, _ = covariates
    sets, scale, rate, coefficients, ridge, variance, cross, factor = state[:8]
    score, gradient, pull, weight = state[8:]
    p = len(x)
    for q in range(m):
        score[q], variance[q] = 0, 1e-30
        for c in range(p):
            cross[q * p + c] = 0
    for i in range(len(y)):
        pull[i] = weight[i] = 0
        if sets[i] >= 0:
            odds = rate[sets[i]] * scale[i]
            rest = 1 / (1 + odds)
            pull[i], weight[i] = (y[i] - r * odds) * rest, (y[i] + r) * odds * rest * rest
            score[sets[i]] += pull[i]
            variance[sets[i]] += weight[i]
    for c in range(p):
        slope = -ridge[c] * coefficients[c]
        for d in range(p):
            factor[c * p + d] = precision[c, d]
            slope -= precision[c, d] * coefficients[d]
        factor[c * p + c] += ridge[c]
        for block in range((len(y) + 3) // 4):  # four samples for each load and store of the sums
            i = 4 * block
            x0, x1, x2, x3 = x[c, i], x[c, i + 1], x[c, i + 2], x[c, i + 3]
            if x0 != 0 or x1 != 0 or x2 != 0 or x3 != 0:
                slope += x0 * pull[i] + x1 * pull[i + 1] + x2 * pull[i + 2] + x3 * pull[i + 3]
                w0, w1, w2, w3 = (
                    x0 * weight[i],
                    x1 * weight[i + 1],
                    x2 * weight[i + 2],
                    x3 * weight[i + 3],
                )
                for d in range(c + 1):
                    first = factor[c * p + d] + x[d, i] * w0 + x[d, i + 1] * w1
                    factor[c * p + d] = first + x[d, i + 2] * w2 + x[d, i + 3] * w3
                if sets[i] == sets[i + 1] == sets[i + 2] == sets[i + 3] >= 0:
                    cross[sets[i] * p + c] += (w0 + w1) + (w2 + w3)
                else:
                    run = 0.0
                    for j in range(i, i + 4):
                        run += x[c, j] * weight[j]
                        if sets[j] >= 0 and (j == i + 3 or sets[j] != sets[j + 1]):
                            cross[sets[j] * p + c], run = cross[sets[j] * p + c] + run, 0.0
        gradient[c] = slope

    gain, longest = 0.0, _LONGEST_STEP
    for q in range(m):
        variance[q] = 1 / variance[q]
        gain += score[q] * score[q] * variance[q]
        for c in range(p - 1, -1, -1):
            mean = cross[q * p + c] * variance[q]
            gradient[c] -= mean * score[q]
            for d in range(c + 1):
                factor[c * p + d] -= mean * cross[q * p + d]
            cross[q * p + c] = mean
    factorize(factor, p)
    solve_lower(factor, 0, p, p, gradient, 0)
    for c in range(p - 1, -1, -1):
        step = gradient[c]
        gain += step * step
        for d in range(c + 1, p):
            step -= factor[d * p + c] * gradient[d]
        gradient[c] = step * factor[c * p + c]
        longest = maximum(longest, abs(gradient[c]))
    for q in range(m):
        step = score[q] * variance[q]
        for c in range(p):
            step -= cross[q * p + c] * gradient[c]
        score[q], longest = step, maximum(longest, abs(step))
    share = _LONGEST_STEP / longest
    for q in range(m):
        rate[q] *= rough_exp(share * score[q])
    for c in range(p):
        coefficients[c] += share * gradient[c]
    return gain
