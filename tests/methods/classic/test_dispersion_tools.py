"""The smoothers, maximisers and priors, each against a slow twin or a known answer."""

import numpy as np
import pytest
from scipy import stats

from pybayseq.kernels.pool import Pool
from pybayseq.methods.classic.features import Features
from pybayseq.methods.classic.glm import Fitted, Model
from pybayseq.methods.classic.local_quadratic import local_quadratic
from pybayseq.methods.classic.maximize import maximize, spline_peaks
from pybayseq.methods.classic.smoothing import lowess, moving_average, robust_lowess
from pybayseq.methods.deseq import unbiased
from pybayseq.methods.deseq2.dispersion import _matching_variance
from pybayseq.methods.edger_ql.deviances import DevianceMoments
from pybayseq.methods.edger_ql.prior import moderate


def test_maximize_finds_peaks_and_bounds_from_afar():
    peaks = np.array([1e-12, 1e-5, 0.3, 7.0, 1e4])
    found = maximize(lambda i, x: np.log(x) - x / peaks[i, None], np.full(5, 0.01), 1e-8, 100)
    np.testing.assert_allclose(found, peaks.clip(1e-8, 100), rtol=1e-5)


def test_spline_peaks_are_exact_for_cubics():
    peaks = np.array([-1, 0.3, 4, 6.77, 9.9, 12])
    x = np.arange(11) - peaks[:, None]
    np.testing.assert_allclose(spline_peaks(0.01 * x**3 - x**2), peaks.clip(0, 10), atol=1e-10)


@pytest.mark.parametrize("width", [4, 7])
def test_moving_average_shortens_at_the_ends(width):
    values, at = np.random.default_rng(0).normal(size=(20, 2)), np.arange(20)[::-1]
    expected = [values[max(0, i - (width - 1) // 2) : i + width // 2 + 1].mean(0) for i in at]
    np.testing.assert_allclose(moving_average(values, at, width), expected)


def test_lowess_is_a_weighted_line_through_the_nearest_points():
    random = np.random.default_rng(0)
    x, y = random.random((2, 50))
    expected = []
    for centre in x:
        reach = np.abs(x - centre)
        weights = (1 - (reach / np.sort(reach)[19]) ** 3).clip(0) ** 3
        expected.append(np.polyfit(x - centre, y, 1, w=np.sqrt(weights))[1])
    np.testing.assert_allclose(lowess(x, y, np.ones(50), 0.4, Pool()), expected, atol=1e-6)


def test_robust_lowess_ignores_an_outlier():
    x = np.linspace(0, 1, 100)
    y = x + 0.01 * np.sin(200 * x) + 50 * (np.arange(100) == 40)
    np.testing.assert_allclose(robust_lowess(x, y, np.ones(100, int), 0.5, Pool()), x, atol=0.01)


@pytest.mark.parametrize("gamma", [False, True])
def test_local_quadratic_reproduces_a_quadratic_and_continues_it(gamma):
    x, at = np.linspace(0, 3, 200) ** 2, np.linspace(-1, 11, 30)
    y = 1 + x - 0.1 * x**2
    curve = local_quadratic(x, np.exp(y) if gamma else y, 0.5, weights=x + 1, gamma=gamma)
    np.testing.assert_allclose(curve(at), 1 + at - 0.1 * at**2, atol=1e-3)


@pytest.mark.parametrize("phi", [0.1, 2])
def test_deseqs_bias_correction_undoes_the_bias(phi):
    x = np.random.default_rng(0).gamma(1 / phi, size=(100_000, 4))
    estimate = np.mean(x.var(axis=1, ddof=1) / x.mean(axis=1) ** 2)
    assert unbiased(np.array([estimate]), 4)[0] == pytest.approx(phi, rel=0.01)


@pytest.mark.parametrize("df", [1, 2, 3])
def test_deseq2s_prior_variance_on_few_df(df):
    random = np.random.default_rng(0)
    errors = np.log(random.chisquare(df, 50_000) / df) + random.normal(0, 1.2, 50_000)
    assert _matching_variance(errors, df) == pytest.approx(1.44, rel=0.05)


@pytest.mark.parametrize("phi", [1e-6, 0.02, 0.7, 4])
def test_deviance_moments_match_direct_sums(phi):
    means = np.array([0.001, 0.3, 2, 60, 900])
    y = np.arange(150_000)[:, None]
    logs = stats.nbinom.logpmf(y, 1 / phi, 1 / (1 + phi * means))
    units = 2 * (stats.nbinom.logpmf(y, 1 / phi, 1 / (1 + phi * y)) - logs)
    mean = (np.exp(logs) * units).sum(axis=0)
    variance = (np.exp(logs) * units**2).sum(axis=0) - mean**2
    # Two samples of one group, each with a leverage of a half, and both without a count.
    fitted = Fitted(None, np.repeat(means[:, None], 2, axis=1), None)
    found = DevianceMoments.at(phi).adjust(np.zeros((5, 2)), fitted, Model.of_one_group(2), 1.0)
    expected = 2 * units[0] * 2 * mean / variance, 2 * mean**2 / variance
    np.testing.assert_allclose(found, expected, rtol=2e-3)


def test_moderation_recovers_the_prior_and_spares_outliers():
    random = np.random.default_rng(0)
    abundance, df = random.normal(size=20_000), random.uniform(1, 6, 20_000)
    trend = np.exp(-abundance / 2)
    variances = trend * random.f(df, 12)
    variances[:20] = trend[:20] * 1000
    rows = Features(np.empty((20_000, 0)), np.empty((1, 0)), np.ones(20_000, int), [], 0, Pool())
    found = moderate(rows.knowing(variance=variances, df=df, abundance=abundance))
    assert np.median(found.df) == pytest.approx(12, rel=0.1)
    assert np.median(found.trend / trend) == pytest.approx(1, rel=0.03)
    assert found.df[:20].max() < 1


def test_robust_lowess_follows_rs_round_a_corner():
    x = np.arange(30.0)
    y = 100 - 3 * (x - 8).clip(0) + x / 10 + np.sin(x * x).round(1) / 20
    # lowess(x, y, f = 1/3)$y[7:14]
    from_r = [100.5904, 97.6245, 95.9998, 94.7094, 95.0589, 92.1192, 89.207, 86.2949]
    found = robust_lowess(x, y, np.ones(30, int), 1 / 3, Pool())
    np.testing.assert_allclose(found[6:14], from_r, atol=1e-3)
