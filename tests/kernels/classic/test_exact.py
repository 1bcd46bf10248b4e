import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy import special, stats

from pybayseq.methods.classic.splits import split_pvalues


def by_enumeration(first, second, less_likely):
    """The slow twin: the probability of every split, from SciPy."""
    (a, mean_a, _), (b, mean_b, _) = first, second
    splits = np.arange(a + b + 1)
    logs = sum(
        stats.nbinom.logpmf(k, 1 / phi, 1 / (1 + phi * mean))
        if phi
        else stats.poisson.logpmf(k, mean)
        for k, (_, mean, phi) in ((splits, first), (splits[::-1], second))
    )
    mass = special.softmax(logs)
    if less_likely:
        # On a flat peak of large counts, SciPy's own rounding cannot say which splits tie.
        gaps = np.abs(logs - logs[a])
        assume(a + b < 2000 or not ((gaps > 0) & (gaps < 1e-8)).any())
        return mass[logs <= logs[a] + 1e-10].sum()
    if a * mean_b == b * mean_a:
        return 1.0
    return min(1, 2 * (mass[a:] if a * mean_b > b * mean_a else mass[: a + 1]).sum())


def ours(first, second, less_likely):
    first = (np.array([float(first[0])]), *first[1:])
    return split_pvalues(first, second, less_likely=less_likely)[0]


counts = st.one_of(st.integers(0, 40), st.integers(0, 2000), st.integers(0, 60_000))
dispersions = st.sampled_from([0, 1e-4, 0.003, 0.05, 0.4, 0.9, 1.5, 8])


@settings(max_examples=300)
@given(counts, counts, st.floats(0.02, 0.98), dispersions, dispersions)
def test_doubled_tail_matches_enumeration(a, b, share, phi_a, phi_b):
    sides = (a, (a + b + 1) * share, phi_a), (b, (a + b + 1) * (1 - share), phi_b)
    assert ours(*sides, False) == pytest.approx(by_enumeration(*sides, False), rel=1e-7, abs=1e-290)


@settings(max_examples=300)
@given(counts, counts, st.integers(1, 5), st.integers(1, 5), dispersions)
def test_sum_of_less_likely_outcomes_matches_enumeration(a, b, n1, n2, phi):
    mean = (a + b + 1) / (n1 + n2)
    sides = (a, n1 * mean, phi / n1), (b, n2 * mean, phi / n2)
    assert ours(*sides, True) == pytest.approx(by_enumeration(*sides, True), rel=1e-7, abs=1e-290)


@settings(max_examples=200)
@given(counts, counts, counts, counts)
def test_binomial_sides_give_fishers_test(a, b, rest_a, rest_b):
    n1, n2 = a + rest_a + 1, b + rest_b + 1
    sides = (a, 0.3 * n1, -1 / n1), (b, 0.3 * n2, -1 / n2)
    expected = stats.fisher_exact([[a, n1 - a], [b, n2 - b]]).pvalue
    assert ours(*sides, True) == pytest.approx(expected, rel=1e-6, abs=1e-250)


@pytest.mark.parametrize("phi", [1e-4, 0.1, 3])
def test_a_trillion_reads_split_like_a_beta_variable(phi):
    a, b = 1e12, 1.03e12
    expected = 2 * stats.beta.cdf(a / (a + b), 1 / phi, 1 / phi)
    assert ours((a, 1e12, phi), (b, 1e12, phi), False) == pytest.approx(expected, rel=1e-5)


def test_a_trillion_poisson_reads_split_like_a_normal_variable():
    a, b = 1e12, 1e12 + 5e6
    expected = 2 * stats.norm.sf((b - a) / np.sqrt(a + b))
    assert ours((a, 1e12, 0), (b, 1e12, 0), True) == pytest.approx(expected, rel=1e-4)
