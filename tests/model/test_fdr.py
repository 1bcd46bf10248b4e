import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from pybayseq.model import fdr


def test_rates_of_a_short_list_with_a_tie_and_a_gap():
    probability = np.array([0.5, 0.9, np.nan, 1.0, 0.9])
    np.testing.assert_allclose(fdr.bayesian_fdr(probability), [0.175, 0.2 / 3, np.nan, 0, 0.2 / 3])
    np.testing.assert_allclose(fdr.bayesian_fwer(probability), [0.595, 0.19, np.nan, 0, 0.19])
    np.testing.assert_allclose(fdr.holm(np.array([0.04, 0.01, 0.03])), [0.06, 0.03, 0.06])


@given(st.lists(st.floats(0, 1), min_size=1))
def test_benjamini_hochberg_is_scipys(values):
    expected = stats.false_discovery_control(values)
    np.testing.assert_allclose(fdr.benjamini_hochberg(np.array(values)), expected, atol=1e-12)
