"""The GLM and its likelihoods against their formulas in NumPy and SciPy."""

import numpy as np
import pytest
from scipy import special, stats

from pybayseq.kernels.classic.likelihood import conditional_likelihood
from pybayseq.kernels.pool import Pool
from pybayseq.methods.classic.features import Features
from pybayseq.methods.classic.glm import Model, unit_deviances

GROUPS = np.array([0, 0, 0, 1, 1, 1, 1, 2, 2, 2, 2])
COVARIATES = np.column_stack([np.arange(11) % 2, np.sin(np.arange(11)), np.arange(11) % 3 == 0])
MODELS = [Model.of_groups(GROUPS), Model(GROUPS, COVARIATES)]


def features(lowest=3, rows=37):
    random = np.random.default_rng(0)
    exposure = np.exp(random.normal(0, 0.7, (rows, 11)))
    means = exposure * np.exp(random.uniform(lowest, 9, (rows, 1)))
    counts = random.poisson(means * random.gamma(4, 0.25, means.shape)) * 1.0
    return Features(counts, exposure, np.ones(rows, int), np.ones(11), 0, Pool())


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("phi", [0, 0.2, 30])
def test_the_score_vanishes_at_the_fit(model, phi):
    block = features(lowest=-1, rows=200)
    fitted = model.fit(block, phi)
    predicted = block.exposure * np.exp(fitted.coefficients @ model.matrix.T)
    np.testing.assert_allclose(fitted.means, predicted, rtol=1e-12, atol=1e-30)
    score = (block.counts - fitted.means) / (1 + phi * fitted.means) @ model.matrix
    np.testing.assert_allclose(score, 0, atol=1e-8)


@pytest.mark.parametrize("model", MODELS)
def test_a_floor_gives_the_fixed_point_of_floored_least_squares(model):
    block = features(lowest=-3, rows=200)
    fitted = model.fit(block, 0.3, floor=0.5)
    floored = np.maximum(fitted.means, 0.5)
    residual = np.log(floored / fitted.means) + block.counts / floored - 1
    np.testing.assert_allclose(fitted.weights(0.5) * residual @ model.matrix, 0, atol=1e-7)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("logistic", [False, True])
def test_moments_make_pearsons_statistic_its_degrees_of_freedom(model, logistic):
    block = features()
    sizes = block.exposure * 1e5
    block = Features(block.counts, sizes, block.repeats, np.ones(11), 0, Pool())
    fitted = model.fit(block, 0.0, logistic=logistic, moments=True)
    mu, phi = fitted.means, fitted.dispersion[:, None]
    inflation = 1 + phi * (sizes - 1 if logistic else mu)
    variance = mu * (1 - logistic * mu / sizes) * inflation
    pearson = ((block.counts - mu) ** 2 / variance).sum(axis=1)
    np.testing.assert_allclose(pearson, model.residual_df, rtol=1e-6)
    np.testing.assert_allclose((block.counts - mu) / inflation @ model.matrix, 0, atol=1e-5)


@pytest.mark.parametrize("model", MODELS)
def test_variances_and_leverages(model):
    weights, x = features().exposure, model.matrix
    inverses = np.linalg.inv(np.einsum("ri,ij,ik->rjk", weights, x, x))
    expected = np.einsum("ij,rjk,ik->ri", x, inverses, x)
    np.testing.assert_allclose(model.leverages(weights), weights * expected, rtol=1e-9)


@pytest.mark.parametrize("model", MODELS)
def test_likelihood_with_cox_and_reids_adjustment(model):
    block, phis = features(lowest=0), [1e-4, 0.05, 1.0, 40.0]
    y, mu, x = block.counts, model.fit(block, 0.2).means + 0.1, model.matrix
    expected = np.column_stack(
        [
            stats.nbinom.logpmf(y, 1 / phi, 1 / (1 + phi * mu)).sum(axis=1)
            - np.linalg.slogdet(np.einsum("ri,ij,ik->rjk", mu / (1 + phi * mu), x, x))[1] / 2
            for phi in phis
        ]
    )
    found = model.likelihood(y, mu, np.tile(phis, (len(y), 1)))
    np.testing.assert_allclose(np.diff(found), np.diff(expected), atol=1e-7)


def test_conditional_likelihood():
    y, phis = features(lowest=-2).counts * 0.9, np.array([1e-4, 0.05, 1.0, 40.0])
    expected = np.zeros((len(y), 4))
    for group in range(3):
        part, size = y[:, group == GROUPS, None], 1 / phis
        n = part.shape[1]
        expected += special.gammaln(part + size).sum(axis=1) - n * special.gammaln(size)
        expected += special.gammaln(n * size) - special.gammaln(part.sum(axis=1) + n * size)
    found = np.empty(expected.shape)
    conditional_likelihood(y, GROUPS, np.bincount(GROUPS), phis, found)
    np.testing.assert_allclose(np.diff(found), np.diff(expected), atol=1e-7)


@pytest.mark.parametrize(
    ("phi", "log_pmf"),
    [
        (0.0, stats.poisson.logpmf),
        (0.25, lambda y, mu: stats.nbinom.logpmf(y, 4, 4 / (4 + mu))),
        (-1 / 50, lambda y, mu: stats.binom.logpmf(y, 50, mu / 50)),
    ],
)
def test_unit_deviances(phi, log_pmf):
    y, mu = np.meshgrid([0.0, 1, 7, 49, 50], [0.01, 3, 49])
    found = unit_deviances(y, mu, np.array([[phi]]))
    np.testing.assert_allclose(found, 2 * (log_pmf(y, y) - log_pmf(y, mu)), atol=1e-11)


@pytest.mark.parametrize("model", MODELS)
def test_moments_converge_on_wild_rows(model):
    random = np.random.default_rng(1)
    exposure = 30.0 ** random.choice([-1, 0, 1], (1, 11))
    counts = random.poisson(1e6 * exposure * random.gamma(0.1, 10, (500, 11))) + 1.0
    block = Features(counts, exposure, np.ones(500, int), np.ones(11), 0, Pool())
    fitted = model.fit(block, 0.0, moments=True)
    variance = fitted.means * (1 + fitted.dispersion[:, None] * fitted.means)
    pearson = ((counts - fitted.means) ** 2 / variance).sum(axis=1)
    np.testing.assert_allclose(pearson, model.residual_df, rtol=1e-4)
