import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.spatial import KDTree

from pybayseq.report.chart import Cloud
from pybayseq.report.pack import rounded, thin


@given(arrays(float, 20, elements=st.floats(1e-30, 1e30)), st.sampled_from([-1, 1]))
def test_rounding_keeps_four_digits(values, sign):
    np.testing.assert_allclose(rounded(sign * values), sign * values, rtol=1 / 65_000)


def test_rounding_keeps_what_is_not_a_number():
    values = np.array([np.nan, -np.nan, np.inf, -np.inf, 0])
    np.testing.assert_array_equal(rounded(values), values)


def test_thinning_leaves_a_point_near_every_point():
    x, y = np.random.default_rng(0).standard_t(3, (2, 100_000))
    (kept,) = thin([Cloud(x, y, rows=np.arange(len(x)))], False, False)
    assert len(kept.x) < 5_000
    np.testing.assert_array_equal(kept.x, x[kept.rows])
    scaled = np.column_stack([x / np.ptp(x), y / np.ptp(y)])
    assert KDTree(scaled[kept.rows]).query(scaled, p=np.inf)[0].max() <= 1 / 90
