import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import quad

import pybayseq
from pybayseq.model.stabilize import find_knee, stabilize


def fit_of(dispersion, seed=0):
    mean = np.geomspace(2, 20_000, 3000)[:, None] * np.ones(8)
    size = 1 / dispersion
    values = np.random.default_rng(seed).negative_binomial(size, size / (size + mean))
    counts = pd.DataFrame(values, [f"g{i}" for i in range(len(mean))], list("stuvwxyz"))
    return pybayseq.fit(counts, groups=list("AAAABBBB"), method="bayseq")


@given(st.floats(0.1, 1e4), st.floats(1, 1e3))
def test_it_is_the_integral_of_one_over_the_standard_deviation(knee, count):
    integral, _ = quad(lambda m: (m * (knee + m)) ** -0.5, 0.5, count)
    low, high = stabilize(np.array([0.5, count]), knee)
    assert high - low == pytest.approx(integral / np.log(2), rel=1e-6)
    assert stabilize(np.array(1e12), knee) == pytest.approx(np.log2(1e12), abs=1e-6)


@pytest.mark.parametrize("dispersion", [0.005, 0.05])
def test_the_spread_is_the_same_at_every_mean(dispersion):
    fit = fit_of(dispersion)
    assert find_knee(fit.experiment) == pytest.approx(1 / dispersion, rel=0.25)
    spread = np.sqrt(fit.stabilized.var(axis=1).to_numpy().reshape(10, -1).mean(axis=1))
    assert spread.max() / spread.min() < 1.25
    assert fit.stabilized.index.equals(fit.table.index)
    assert fit.stabilized.columns.equals(fit.samples.index)
