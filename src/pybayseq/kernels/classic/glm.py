"""The one generalised linear model: counts on groups and covariates, a feature a lane."""

from pybayseq.arrays import Floats, Ints
from pybayseq.kernels.classic.linear import factorize, forward
from pybayseq.kernels.classic.negbin import POISSON, half_deviance
from pybayseq.kernels.classic.tiles import load, store
from pybayseq.kernels.elementary import exp, log, log1p
from pybayseq.kernels.jit import kernel, routine
from pybayseq.kernels.lanes import (
    WIDTH,
    Lanes,
    Vectors,
    anywhere,
    maximum,
    minimum,
    splat,
    sqrt,
    vectors,
    where,
)

_MOST_STEPS = 1000
_JOINT_STEPS = 30  # in which phi and the coefficients move together; most rows need under ten
_DECREMENT = 1e-10  # Newton's last step, in squared standard errors; what it leaves is its square
_NO_COUNT = 1e-20  # where a group of zeros starts, and stays
_LEAST_LOG_RATE = -200.0


@routine
def _predict(groups: Ints, covariates: Floats, k: int, beta: Vectors, eta: Vectors) -> Lanes:
    """eta = X beta. Returns its largest magnitude."""
    size = splat(0)
    for i in range(len(groups)):
        value = beta[groups[i]]
        for c in range(covariates.shape[1]):
            value += beta[k + c] * covariates[i, c]
        eta[i] = value
        size = maximum(size, abs(value))
    return size


@routine
def _match_moments(
    n: int, y: Vectors, mu: Vectors, sizes: Vectors, logistic: bool, df: float, phi: Lanes
) -> Lanes:
    """A Newton step towards Pearson's statistic = df, on its reciprocal: concave in phi."""
    pearson, slope = splat(1e-300), splat(1e-300)
    for i in range(n):
        variance = mu[i] * (1 - mu[i] / sizes[i]) if logistic else mu[i]
        extra = sizes[i] - 1 if logistic else mu[i]
        shrink = 1 / (1 + phi * extra)
        term = (y[i] - mu[i]) * (y[i] - mu[i]) * shrink / maximum(variance, 1e-300)
        pearson += term
        slope += term * extra * shrink
    return maximum(phi + (pearson / df - 1) * (pearson / slope), POISSON)


@kernel
def fit_glm(
    counts: Floats,
    exposure: Floats,
    groups: Ints,
    covariates: Floats,
    logistic: bool,
    floor: float,
    df: float,
    dispersion: Floats,
    coefficients: Floats,
    means: Floats,
) -> None:
    """Fit every row, writing `coefficients` (rows x (k + q)) and `means` (rows x samples).

    The mean is exposure * exp(eta), with variance mu (1 + phi mu); or, if `logistic`, the exposure
    is the number of trials n, and the binomial variance is inflated by 1 + phi (n - 1).
    `dispersion` (rows x 1) holds phi. If `df` is positive, phi is instead solved for along with
    the coefficients, so that Pearson's statistic equals `df`. Means below `floor` count as `floor`
    in the weights and working residuals.

    The log likelihood has |f'''| <= |f''| in each eta, so a Newton step that would move an eta by
    d is sure to gain when cut to 1/2 + log(1 + d), and no line search is needed. A lane that has
    converged is left alone, so that a row's result does not depend on its neighbours.
    """
    n, q = covariates.shape
    p = coefficients.shape[1]
    k = p - q
    y, sizes, eta, mu, weights = vectors(n), vectors(n), vectors(n), vectors(n), vectors(n)
    beta, step, pivots, lower, held = vectors(p), vectors(p), vectors(p), vectors(q * p), vectors(1)
    for start in range(0, len(counts), WIDTH):
        load(counts, start, y)
        if start == 0 or len(exposure) > 1:
            load(exposure, start, sizes)
        load(dispersion, start, held)
        phi = maximum(held[0], POISSON)

        for j in range(p):
            beta[j], step[j] = 0.0, 0.0
        for i in range(n):
            beta[groups[i]] += y[i]
            step[groups[i]] += sizes[i]
        for j in range(k):
            beta[j] = log(maximum(beta[j], _NO_COUNT + floor) / step[j])

        active, decrement, low, high = splat(0) == 0, splat(1), splat(0), splat(1e300)
        for iteration in range(_MOST_STEPS + 1):
            if q == 0:
                for j in range(k):
                    step[j] = exp(beta[j])
            else:
                _predict(groups, covariates, k, beta, eta)
            for i in range(n):
                rate = step[groups[i]] if q == 0 else exp(maximum(eta[i], _LEAST_LOG_RATE))
                mu[i] = sizes[i] * (rate / (1 + rate) if logistic else rate)
            if iteration == _MOST_STEPS or not anywhere(active):
                break

            unsettled = splat(0)
            if df > 0:
                trial = _match_moments(n, y, mu, sizes, logistic, df, phi)
                unsettled = abs(trial - phi) / phi
                if iteration >= _JOINT_STEPS:
                    # Wild rows can cycle. Let their coefficients converge between steps in phi,
                    # and keep those within a bracket.
                    ready = decrement < _DECREMENT
                    low = where(ready & (trial > phi), phi, low)
                    high = where(ready & (trial < phi), phi, high)
                    middle = sqrt(maximum(low, 1e-6 * high) * high)
                    unbracketed = (low == 0) | (high > 1e200)
                    trial = where(ready, where(unbracketed, trial, middle), phi)
                    unsettled = minimum(unsettled, 1 - low / high)
                phi = where(active, trial, phi)

            for j in range(p):
                step[j] = 0.0
            for i in range(n):
                mean = maximum(mu[i], floor)
                if logistic:
                    shrink = 1 / (1 + phi * (sizes[i] - 1))
                    weight = mean * (1 - mean / sizes[i]) * shrink
                else:
                    shrink = 1 / (1 + phi * mean)
                    weight = mean * shrink * (1 + phi * y[i]) * shrink
                score = (y[i] - mean) * shrink
                if anywhere(mu[i] < floor):
                    weight = where(mu[i] < floor, mean * shrink, weight)
                    score += where(mu[i] < floor, weight * log(mean / mu[i]), 0.0)
                weights[i] = weight
                step[groups[i]] += score
                for c in range(q):
                    step[k + c] += score * covariates[i, c]

            factorize(groups, covariates, k, weights, pivots, lower)
            forward(k, q, lower, step)
            decrement = splat(0)
            for j in range(p - 1, -1, -1):
                value = step[j] / pivots[j]
                decrement += value * step[j]
                for c in range(max(j - k + 1, 0), q):
                    value -= lower[c * p + j] * step[k + c]
                step[j] = value
            move = _predict(groups, covariates, k, step, eta)
            share = minimum((0.5 + log1p(move)) / move, 1.0 if iteration < 50 or df > 0 else 0.5)
            for j in range(p):
                beta[j] += where(active, share * step[j], 0.0)
            active = active & ((decrement > _DECREMENT) | (unsettled > 1e-7))

        held[0] = where(phi > POISSON, phi, 0.0)
        store(held, start, dispersion)
        store(beta, start, coefficients)
        store(mu, start, means)


@kernel
def unit_deviances(counts: Floats, means: Floats, dispersion: Floats, out: Floats) -> None:
    """Each cell's deviance. `dispersion` is rows x 1, or 1 x samples if it has a single row."""
    n = counts.shape[1]
    y, mu, phi = vectors(n), vectors(n), vectors(n)
    for start in range(0, len(counts), WIDTH):
        load(counts, start, y)
        load(means, start, mu)
        load(dispersion, start, phi)
        for i in range(n):
            value = phi[min(i, dispersion.shape[1] - 1)]
            value = where(value == 0, POISSON, value)
            y[i] = maximum(2 * half_deviance(y[i], mu[i], value), 0.0)
        store(y, start, out)


@kernel
def variances(
    weights: Floats, groups: Ints, covariates: Floats, contrasts: Floats, out: Floats
) -> None:
    """c' (X'WX)^-1 c for each row c of `contrasts`, into `out` (rows x contrasts)."""
    n, q = covariates.shape
    count, p = contrasts.shape
    w, found = vectors(n), vectors(count)
    z, pivots, lower = vectors(p), vectors(p), vectors(q * p)
    for start in range(0, len(weights), WIDTH):
        load(weights, start, w)
        factorize(groups, covariates, p - q, w, pivots, lower)
        for j in range(p):
            pivots[j] = 1 / pivots[j]
        for index in range(count):
            for j in range(p):
                z[j] = contrasts[index, j]
            forward(p - q, q, lower, z)
            value = splat(0)
            for j in range(p):
                value += z[j] * z[j] * pivots[j]
            found[index] = value
        store(found, start, out)
