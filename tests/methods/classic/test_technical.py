"""The tests for technical replicates, and the checks of overdispersion."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import pybayseq
from pybayseq.kernels.pool import Pool
from pybayseq.methods import overdispersion

GROUPS = list("AAABBB")


def fit(phi, method="chisq", rows=2000, **options):
    random = np.random.default_rng(0)
    means = np.exp(random.normal(3.5, 1.5, (rows, 1))) * [1, 2, 0.5, 1, 3, 1]
    counts = random.poisson(means * random.gamma(1 / phi, phi, means.shape))
    table = pd.DataFrame(counts).add_prefix("s")
    return pybayseq.fit(table, groups=GROUPS, method=method, **options)


@pytest.mark.parametrize(
    ("method", "twin"),
    [("fisher", stats.fisher_exact), ("chisq", lambda x: stats.chi2_contingency(x, False))],
)
def test_pooled_tables_match_scipy(method, twin):
    found = fit(0.1, method, rows=60)
    pooled = found.experiment.counts.values.reshape(-1, 2, 3).sum(axis=2).astype(int)
    expected = [twin([row, pooled.sum(axis=0) - row]).pvalue for row in pooled]
    np.testing.assert_allclose(found.table["pvalue"], expected, rtol=1e-6)


def test_degseq_gives_uniform_pvalues_for_poisson_counts_of_equal_depth():
    counts = pd.DataFrame(np.random.default_rng(0).poisson(300, (3000, 2)), columns=["a", "b"])
    counts.iloc[:2] = [[0, 4], [0, 5]]
    found = pybayseq.fit(counts, groups=["A", "B"], method="degseq")
    assert list(found.table["status"][:2]) == ["low_count", "ok"]
    assert stats.kstest(found.table["pvalue"][2:], "uniform").statistic < 0.04
    assert "Nothing here can check" in found.warnings[0]


@pytest.mark.parametrize("method", ["fisher", "chisq", "degseq"])
def test_they_say_when_their_pvalues_do_not_hold(method):
    assert "do not hold" in fit(0.05, method).warnings[0]
    assert fit(1e-12, method).warnings == ()


def test_chi_square_check_is_calibrated_and_matches_scipy():
    experiment = fit(1e-12).experiment
    found = overdispersion.chi_square_test(experiment, Pool())
    assert stats.kstest(found["pvalue"][found["df"] > 0], "uniform").pvalue > 0.01
    row = np.flatnonzero(found["df"] == 4)[0]
    counts, sizes = experiment.counts.values[row].reshape(2, 3), experiment.exposure.reshape(2, 3)
    expected = sizes * (counts.sum(axis=1) / sizes.sum(axis=1))[:, None]
    twin = stats.chisquare(counts.ravel(), expected.ravel(), ddof=1)
    assert found["pvalue"][row] == pytest.approx(twin.pvalue)
    assert set(found["status"][found["df"] == 0]) <= {"low_count", "all_zero"}


def test_likelihood_ratio_matches_a_direct_maximisation():
    experiment = fit(0.2, rows=40).experiment
    found = overdispersion.likelihood_ratio_test(experiment, Pool())
    sizes = experiment.exposure.reshape(2, 3)
    for row, counts in enumerate(experiment.counts.values.reshape(-1, 2, 3)):
        rates = (counts.sum(axis=1) / sizes.sum(axis=1))[:, None]

        def loss(x, counts=counts, rates=rates):
            size, means = np.exp(-x[0]), sizes * rates * np.exp(x[1:, None])
            return -stats.nbinom.logpmf(counts, size, size / (size + means)).sum()

        best = optimize.minimize(loss, [-2, 0, 0], bounds=[(-14, 5), (-3, 3), (-3, 3)], tol=1e-12)
        gain = max(0, -best.fun - stats.poisson.logpmf(counts, sizes * rates).sum())
        assert found["statistic"][row] == pytest.approx(2 * gain, abs=1e-3)


@pytest.mark.parametrize(("phi", "expected"), [(1e-12, False), (0.05, True)])
def test_verdict_of_the_likelihood_ratio_test(phi, expected):
    found = overdispersion.likelihood_ratio_test(fit(phi).experiment, Pool())
    assert overdispersion.poisson_verdict(found["pvalue"]).overdispersed is expected
