"""What widening each group's curve on its own leaves out of the covariates' effect.

The groups' errors have the covariance D + L L' - X, where D is what the curves show, L is their
leverages and X the diagonal that stands in for L L'. To first order in the difference, a pattern's
log mass gains half of u' (L L' - X) u, less its mean, where u is each group's score at its set's
peak. With three groups that is 0.
"""

from pybayseq.arrays import Bools, Ints
from pybayseq.kernels.jit import inline, routine
from pybayseq.kernels.joint import curves
from pybayseq.kernels.lanes import Lanes, Vectors, double, maximum, minimum, short_loops, single


@routine
def tie_sets(inside: Bools, pooled: Vectors, ties: Vectors, p: int, out: Vectors) -> None:
    """For each set of several groups: L' u, and then the terms that are its own.

    `ties` is one row of `Reduced.ties`, and `pooled` has the sets' curves. The last p + 1 vectors
    of `out` are scratch.
    """
    short_loops()
    count, k = inside.shape
    means = count * (p + 1)
    for s in range(k, count):
        whole, at = curves.load(pooled, s), s * (p + 1)
        rate = whole.rise / (whole.fall * whole.scale)
        own, squares, summed = single(0), single(0), single(1e-15)
        for c in range(p):
            out[at + c] = out[means + c] = 0
        for j in range(k):
            if inside[s, j]:
                curve = curves.load(pooled, j)
                odds = curve.scale * rate
                rest = 1 / (1 + odds)
                score = (curve.rise - curve.fall * odds) * rest
                weight = (curve.rise + curve.fall) * (odds * rest) * rest
                excess, square = ties[j * (p + 1) + p], single(0)
                for c in range(p):
                    leverage = ties[j * (p + 1) + c]
                    out[at + c] += score * leverage
                    out[means + c] += weight * leverage
                    square += leverage * leverage
                own += weight * (excess - square) - excess * score * score
                squares, summed = squares - excess * weight * weight, summed + weight
        for c in range(p):
            squares += out[means + c] * out[means + c]
        out[at + p] = own + squares / summed


@inline
def tie_gain(tied: Vectors, k: int, p: int, sets: Ints, start: int, stop: int) -> Lanes:
    """For the pattern with these sets, in rising order. A first-order term is trusted up to 1."""
    first = start + 0  # signed from the start, or numba may join it with its sum as a float
    while first < stop and sets[first] < k:
        first += 1
    result = single(0)
    for c in range(p + 1):
        value = single(0)
        for i in range(first, stop):
            value += tied[sets[i] * (p + 1) + c]
        result += value * value if c < p else value
    return double(minimum(maximum(0.5 * result, -1), 1))
