from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from pybayseq.evaluation import scores

ROWS = st.lists(
    st.tuples(st.sampled_from([0, 0.1, 1, np.nan]), st.booleans()), min_size=1, max_size=6
)


@given(ROWS)
def test_ties_count_as_the_mean_over_all_their_orders(rows):
    doubts, positive = map(np.array, zip(*rows, strict=True))
    orders = (np.array(order) for order in permutations(range(len(rows))))
    found = [positive[x[np.argsort(doubts[x], kind="stable")]].cumsum() for x in orders]
    sizes = np.arange(1, len(rows) + 1)
    np.testing.assert_allclose(scores.positives_in_top(doubts, positive, sizes), np.mean(found, 0))


def test_the_area_is_the_mann_whitney_statistic():
    rng = np.random.default_rng(0)
    positive = rng.random(300) < 0.3
    doubts = rng.integers(0, 10, 300) - 2.0 * positive
    wins = stats.mannwhitneyu(doubts[~positive], doubts[positive]).statistic
    expected = wins / positive.sum() / (~positive).sum()
    assert scores.area_under_roc(doubts, positive) == pytest.approx(expected)


def test_roc_curves_of_a_perfect_a_blind_and_a_mixed_ranking():
    positive, rates = np.array([True, True, False, False]), np.array([0, 0.25, 0.5, 1])
    for doubts, expected in [
        ([1, 2, 3, 4], [1, 1, 1, 1]),
        ([1, 1, 1, 1], rates),
        ([1, 3, 2, 4], [0.5, 0.5, 1, 1]),
    ]:
        found = scores.true_positive_rates(np.array(doubts, float), positive, rates)
        np.testing.assert_allclose(found, expected)
