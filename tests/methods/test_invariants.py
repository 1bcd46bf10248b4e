"""What holds for every method, on easy tables and on hard ones."""

import multiprocessing
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pybayseq
from pybayseq.methods import METHODS, find_method
from tests import datasets

MANY_GROUPS = ["joint", "bayseq", "edger-ql", "deseq2", "loglinear"]
CASES = [(method, (3, 3)) for method in METHODS] + [(method, (2, 3, 2)) for method in MANY_GROUPS]
every_case = pytest.mark.parametrize(("method", "replicates"), CASES)
seeds = st.integers(0, 10_000)


def fit(counts, sheet, method, **options):
    return pybayseq.fit(counts, sheet, group="group", method=method, **options)


def evidence(result):
    return result.table["pvalue" if result.posteriors is None else "prob_de"]


def almost_only_zeros(rng, shape):
    return rng.poisson(0.05, shape)


def huge(rng, shape):
    means = 10 ** rng.uniform(0, 12, (shape[0], 1)) * np.ones(shape)
    return np.minimum(datasets.draw(rng, means, 10 ** rng.uniform(-9, 0, (shape[0], 1))), 1e12)


def sizes_far_apart(rng, shape):
    sizes = rng.permutation(np.geomspace(1, 1000, shape[1]))
    return datasets.draw(rng, np.exp(rng.normal(0, 2, (shape[0], 1))) * sizes, 0.1)


def identical_replicates(rng, shape):
    return np.repeat(rng.poisson(np.exp(rng.normal(3, 2, (shape[0], 1)))), shape[1], axis=1)


def no_pattern_at_all(rng, shape):
    return np.floor(10 ** rng.uniform(-4, 9, shape))


@every_case
@pytest.mark.parametrize(
    "table", [almost_only_zeros, huge, sizes_far_apart, identical_replicates, no_pattern_at_all]
)
@settings(max_examples=3)
@given(seeds)
def test_every_row_comes_back_sound(method, replicates, table, seed):
    membership = np.repeat(np.arange(len(replicates)), replicates)
    values = table(np.random.default_rng(seed), (400, len(membership))).astype(float)
    counts, sheet = datasets.labelled(values, membership, batch=np.arange(len(membership)) % 2)
    adjusted = seed % 2 and "adjust" in find_method(method).honours
    result = fit(counts, sheet, method, adjust="batch" if adjusted else None)
    for found in result.table, result.contrast("B", "A"):
        assert len(found) == 400
        assert found["status"].str.len().min() > 0
        good = found[found["status"] == "ok"]
        probability = good["pvalue" if result.posteriors is None else "prob_de"]
        assert probability.between(0, 1).all()
        assert np.isfinite(good.filter(regex="^log2fc")).all(axis=None)
    assert (result.table["status"][~values.any(axis=1)] == "all_zero").all()
    assert result.top()["fdr"].dropna().is_monotonic_increasing
    if result.posteriors is not None:
        posteriors = result.posteriors[values.any(axis=1)]
        assert (posteriors >= 0).all(axis=None)
        np.testing.assert_allclose(posteriors.sum(axis=1), 1)


@every_case
@settings(max_examples=2)
@given(seeds)
def test_order_and_threads_do_not_matter(method, replicates, seed):
    counts, sheet, _ = datasets.experiment(replicates, features=2500, seed=seed)
    shuffled = counts.sample(frac=1, random_state=seed).sample(frac=1, axis=1, random_state=seed)
    expected = fit(counts, sheet, method, threads=1).table
    pd.testing.assert_frame_equal(
        fit(counts, sheet, method, threads=3).table, expected, check_exact=True
    )
    found = fit(shuffled, sheet[::-1], method).table.loc[expected.index]
    pd.testing.assert_frame_equal(found, expected, rtol=1e-6, atol=1e-7)


@every_case
def test_relabelling_only_relabels(method, replicates):
    counts, sheet, _ = datasets.experiment(replicates)
    renamed = sheet.assign(group=sheet["group"].map({"A": "z", "B": "y", "C": "x"}))
    first, second = fit(counts, sheet, method), fit(counts, renamed, method)
    np.testing.assert_allclose(evidence(first), evidence(second), atol=1e-5)
    np.testing.assert_allclose(
        first.contrast("B", "A")["log2fc"], second.contrast("y", "z")["log2fc"], atol=1e-5
    )


@pytest.mark.parametrize("method", ["joint", "bayseq"])
def test_a_common_factor_in_library_sizes_does_not_matter(method):
    counts, sheet, _ = datasets.experiment((2, 3, 2))
    first, second = (fit(counts, sheet, method, library_sizes=sheet["size"] * x) for x in (1, 3e7))
    pd.testing.assert_frame_equal(first.table, second.table, rtol=1e-5, atol=1e-6)


def default_fit(seed):
    return evidence(fit(*datasets.experiment(features=3000, seed=seed)[:2], "joint", threads=2))


@pytest.mark.skipif(sys.platform != "linux", reason="fork is Linux's")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_fits_run_side_by_side_in_threads_and_forks():
    expected = [default_fit(seed) for seed in range(4)]
    with ThreadPoolExecutor(4) as threads:
        np.testing.assert_array_equal(list(threads.map(default_fit, range(4))), expected)
    with multiprocessing.get_context("fork").Pool(2) as forks:
        np.testing.assert_array_equal(forks.map(default_fit, range(4)), expected)
