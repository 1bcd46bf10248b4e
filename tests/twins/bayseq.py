"""Equations 3 and 4 of the paper, evaluated directly."""

import numpy as np
from scipy import optimize, special


def rate(y, sizes, dispersion):
    """Maximum likelihood, or the convention for a set of zeros."""
    if not y.any():
        return optimize.brentq(
            lambda m: np.log1p(m * sizes).sum() - np.log(2), 0, 1 / sizes.min(), xtol=1e-300
        )

    def score(m):
        return ((y - m * sizes) / (1 + dispersion * m * sizes)).sum()

    return optimize.brentq(score, 0, 2 * (y / sizes).max(), xtol=1e-300, rtol=1e-12)


def dispersion(y, sizes, groups):
    def excess(log_phi):
        phi, deviance = np.exp(log_phi), 0
        for group in np.unique(groups):
            u, size = y[groups == group], sizes[groups == group]
            if u.any():
                mean = rate(u, size, phi) * size
                logged = np.log1p((u - mean) / (mean + 1 / phi))
                deviance += 2 * (special.xlogy(u, u / mean) - (u + 1 / phi) * logged).sum()
        return deviance - (len(y) - 1)

    if len(y) == 1 or excess(-60) <= 0:
        return 0.0
    if excess(np.log(100)) > 0:
        return 100.0
    return np.exp(optimize.brentq(excess, -60, np.log(100), xtol=1e-10))


def log_marginals(counts, sizes, rates, dispersions, rows):
    """For these rows, over the prior with one point for each rate and dispersion."""
    poisson = dispersions[:, None] == 0
    r = 1 / np.where(poisson, 1, dispersions[:, None])
    out = []
    for row in rows:
        y, mean = counts[row], rates[:, None] * sizes[row]
        choose = -np.log(y + r) - special.betaln(r, y + 1)
        negative_binomial = choose - r * np.log1p(mean / r) - y * np.log1p(r / mean)
        limit = y * np.log(mean) - mean - special.gammaln(y + 1)
        out.append(special.logsumexp(np.where(poisson, limit, negative_binomial).sum(axis=1)))
    return np.array(out) - np.log(len(rates))


def posteriors(counts, sizes, groups, patterns, priors, *, per_set=False, rows=None):
    """Rows x patterns. `sizes` is one for each sample or for each cell."""
    sizes = np.broadcast_to(sizes, counts.shape)
    rows = range(len(counts)) if rows is None else rows
    known = {}

    def dispersions(inside):
        return np.array(
            [
                dispersion(y[inside], s[inside], groups[inside])
                for y, s in zip(counts, sizes, strict=True)
            ]
        )

    shared = dispersions(groups >= 0)

    def marginal(inside):
        if (key := inside.tobytes()) not in known:
            phi = dispersions(inside) if per_set else shared
            y, size = counts[:, inside], sizes[:, inside]
            rates = np.array([rate(*row) for row in zip(y, size, phi, strict=True)])
            known[key] = log_marginals(y, size, rates, phi, rows)
        return known[key]

    logs = [sum(marginal(p[groups] == number) for number in set(p)) for p in patterns]
    return special.softmax(np.transpose(logs) + np.log(priors), axis=1)
