"""What Laplace's method misses, by importance sampling: slow, but right for any shape of posterior.

In whitened axes z, the log posterior falls from its peak by |z|^2 / 2 and, for each sample, by

    (y + r) (log(1 + s (e^t - 1)) - s t) - w t^2 / 2,

where t is the move in its log odds, s is odds / (1 + odds) at the peak, and w is its weight. That
is the same with -t and 1 - s, so the smaller s is taken, which rounds better.
"""

import math
from functools import cache
from itertools import count, islice
from statistics import NormalDist

import numpy as np

from pybayseq.arrays import Array, Floats
from pybayseq.kernels.elementary import log1p, rough_exp, rough_log
from pybayseq.kernels.jit import allocating
from pybayseq.kernels.joint.algebra import dot
from pybayseq.kernels.joint.curves import Curve, log_width
from pybayseq.kernels.joint.newton import State
from pybayseq.kernels.joint.skew import Whitened
from pybayseq.kernels.lanes import (
    WIDTH,
    Lanes,
    double,
    maximum,
    minimum,
    short_loops,
    single,
    single_vectors,
    splat,
    sqrt,
    view,
    where,
)

_WIDER = 1.2  # than Laplace's Normal, which is too narrow along a one-sided effect


@cache
def points_for(samples: int, axes: int) -> Array:
    """Samples x axes x 16 singles, from a t distribution with 4 degrees of freedom.

    They are Kronecker's even sequence, from a different start in each lane.
    """
    primes = (x for x in count(2) if all(x % d for d in range(2, math.isqrt(x) + 1)))
    steps = np.sqrt(list(islice(primes, axes + 2)))[:, None]
    starts = np.random.default_rng(0).random((axes + 2, WIDTH))
    even = (starts + np.arange(samples)[:, None, None] * steps) % 1
    normal = np.vectorize(NormalDist().inv_cdf)(even[:, 2:])
    return np.asarray(normal / np.sqrt(-np.log(even[:, :1] * even[:, 1:2]) / 2), np.float32)


@allocating
def sampled_error(
    y: Floats, r: Lanes, p: int, state: State, level: Curve, fit: Whitened, points: Array
) -> Lanes:
    """As `laplace_error`, for p coefficients. `fit` has their effects and means."""
    short_loops()
    n, axes, result = len(y), p + 1, splat(0)
    effects, terms, z = single_vectors(n * axes), single_vectors(3 * n), single_vectors(axes)
    for i in range(n):
        odds = single(state.rate[0] * state.scale[i])
        for at in range(i * axes, (i + 1) * axes):
            effects[at] = where(odds > 1, -fit.effects[at], fit.effects[at])
        terms[3 * i] = minimum(odds, 1) / (1 + odds)
        terms[3 * i + 1] = single(y[i] + r if state.sets[i] == 0 else splat(0))
        terms[3 * i + 2] = fit.weights[i] / 2
    deviation = single(sqrt(state.variance[0]))
    left, right = 1 / (level.rise * deviation), 1 / (level.fall * deviation)
    for k in range(len(points)):
        point = view(points[k])
        for c in range(p):
            z[c] = point[c + 1] * _WIDER + fit.means[c]
        stretch = where(point[0] > 0, right, left) * abs(point[0])  # to the level's own tails
        z[p] = point[0] * (1 + stretch / 2)
        logs = (2 + axes / 2) * log1p(dot(point, 0, point, 0, axes) / 4) - dot(z, 0, z, 0, axes) / 2
        for i in range(n):
            t, share = dot(effects, i * axes, z, 0, axes), terms[3 * i]
            rise = log1p(share * (rough_exp(minimum(t, 80)) - 1)) + maximum(t - 80, 0)
            logs += terms[3 * i + 2] * t * t - terms[3 * i + 1] * (rise - share * t)
        result += double(rough_exp(logs) * (1 + stretch))
    volume = axes / 2 * math.log(2) - math.lgamma(2 + axes / 2) + p * math.log(_WIDER)
    result *= double(deviation) * math.sqrt(2 * math.pi) / len(points)
    return rough_log(result) + volume - double(log_width(level.rise, level.fall))
