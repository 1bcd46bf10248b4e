import numpy as np
import pytest
from scipy import special

from pybayseq.kernels.classic.quantiles import match_quantiles


@pytest.mark.parametrize("phi", [0, 1e-4, 0.02, 0.5, 20])
def test_matches_scipys_gamma_and_normal_quantiles(phi):
    random = np.random.default_rng(0)
    means = np.exp(random.uniform(-4, 9, (501, 7)))
    counts = random.poisson(means * random.gamma(1 / (phi + 0.01), phi + 0.01, means.shape)) * 1.0
    scales = np.array([0.001, 0.1, 0.7, 1, 1.4, 10, 1000 if phi else 11])
    found = np.empty(means.shape)
    match_quantiles(counts, means, scales, np.full((501, 1), float(phi)), found)

    after = means * scales
    a, b = means / (1 + phi * means), after / (1 + phi * after)
    lower, upper = special.gammainc(a, counts / means * a), special.gammaincc(a, counts / means * a)
    gamma = (
        np.where(lower < upper, special.gammaincinv(b, lower), special.gammainccinv(b, upper)) / b
    )
    expected = after * (gamma + 1 + (counts / means - 1) * np.sqrt(a / b)) / 2
    sound = (np.minimum(lower, upper) > 1e-300) | (counts == 0)
    assert sound.mean() > 0.99
    np.testing.assert_allclose(found[sound], expected[sound], rtol=1e-6, atol=1e-7)
