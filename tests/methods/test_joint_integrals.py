"""The fast integrals of method `joint` against brute force, to 0.01 in posterior."""

import numpy as np
import pytest

from pybayseq.kernels.joint.grids import HUMPS, MIXING, SCALES
from pybayseq.kernels.pool import Pool
from pybayseq.methods.joint import dispersions, pairs, unlisted
from pybayseq.methods.joint.data import Data
from pybayseq.methods.joint.dispersions import GRID, DispersionPrior
from pybayseq.methods.joint.model import Model
from pybayseq.methods.joint.scoring import Scorer
from pybayseq.methods.joint.structure import Structure
from pybayseq.methods.rows import Rows
from pybayseq.model.design import Design
from pybayseq.model.families import partitions
from tests import datasets
from tests.twins import joint as twin

SIZES_OF_EFFECTS = np.array([2, 4, 4, 2, 1]) / 13


def make_model(replicates, median, level, *, rows, covariate=None, zeros=True):
    """Rows near the threshold of evidence, the first third of them with a group of zeros."""
    rng = np.random.default_rng(len(replicates) + sum(replicates))
    groups = np.repeat(np.arange(len(replicates)), replicates)
    sizes = np.exp(rng.normal(0, 0.4, len(groups)))
    weights = np.exp(-0.5 * ((GRID - np.log(median)) / 0.7) ** 2)
    weights = np.where(weights > 1e-3, weights, 0) / weights.sum()
    error = np.sqrt((median + np.exp(-level)) / replicates[0])
    logs = level + rng.normal(0, min(2 * error, 1), (rows, len(replicates)))[:, groups]
    counts = datasets.draw(rng, np.exp(logs) * sizes, np.full((rows, 1), median))
    counts[: rows // 3 * zeros, : replicates[0]] = 0
    counts = counts[counts.any(axis=1)]
    x = np.empty((len(groups), 0)) if covariate is None else np.array(covariate, float)[:, None]
    repeats, kind = np.ones(len(counts)), np.arange(len(counts))
    design = Design(tuple(map(str, replicates)), 0, groups, x)
    structure = Structure.of_sizes(np.zeros(len(groups)), len(replicates))
    data = Data.of(Rows(counts, sizes[None], repeats, kind), design, structure)
    prior = DispersionPrior(np.array([0.0, 1]), np.array([weights, weights]) + 1e-40, len(groups))
    logs = dispersions.likelihoods(data, Pool())
    return Model(data, repeats, kind, prior, logs), weights


def assert_same_two_group_posteriors(model, weights, levels, **covariate):
    data = model.data
    slow = [
        twin.two_groups(y, data.cells.sizes[0], data.membership, weights, levels, **covariate)
        for y in data.cells.counts
    ]
    fast = pairs.component_likelihoods(
        pairs.pair_profiles(model, [(0, 1)], Pool())[0][:, 0], len(MIXING), Pool()
    )
    prior = (
        np.outer([0.2, 0.8], [*SIZES_OF_EFFECTS, *SIZES_OF_EFFECTS, *[1 / len(HUMPS)] * len(HUMPS)])
        / 6
    )
    fast = fast[0] / (fast[0] + np.einsum("wcr,wc->r", fast[1], prior))
    slow = np.array([alike / (alike + (halves * prior).sum()) for alike, halves in slow])
    assert np.ptp(slow) > 0.2
    np.testing.assert_allclose(fast, slow, atol=0.01)


@pytest.mark.parametrize(
    ("replicates", "median", "level"),
    [
        ((2, 2), 0.03, 1.0),
        ((2, 2), 0.5, 2.5),
        ((3, 6), 0.2, 0.0),
        ((5, 1), 2.0, 2.0),
        ((2, 2), 2.0, 3.0),
    ],
)
def test_two_groups_with_low_counts_and_zeros(replicates, median, level):
    model, weights = make_model(replicates, median, level, rows=15)
    assert_same_two_group_posteriors(
        model, weights, np.arange(-24, 100 if median > 1 else 16, 0.035)
    )


@pytest.mark.parametrize(
    ("replicates", "level", "reach"),
    [((3, 3), np.log(1e7), 3), ((100, 100), 3.0, 0.5), ((100, 100), np.log(1e7), 0.5)],
)
def test_two_groups_with_high_counts_or_many_samples(replicates, level, reach):
    model, weights = make_model(replicates, 0.05, level, rows=10, zeros=False)
    assert_same_two_group_posteriors(model, weights, level + reach * np.linspace(-1, 1, 201))


@pytest.mark.parametrize(
    ("batch", "median", "level"),
    [([0, 1, 0, 1], 0.3, 2.0), ([1, 0, 0, 0, 0, 0, 1, 1, 1, 1], 0.05, 1.0)],
)
def test_two_groups_with_a_covariate(batch, median, level):
    model, weights = make_model([len(batch) // 2] * 2, median, level, rows=6, covariate=batch)
    covariate = {
        "covariate": np.array(batch),
        "precision": 1 / 36,
        "slopes": np.arange(-18, 18, 0.3),
    }
    assert_same_two_group_posteriors(model, weights, np.arange(-22, 14, 0.1), **covariate)


PLAIN = np.append(SIZES_OF_EFFECTS, 0 * SCALES)


def listed_posteriors(model, patterns):
    scorer, block = Scorer(model, patterns), slice(None)
    values = scorer.score(block, PLAIN) @ PLAIN
    if scorer.needs_refits:
        scorer.refit(block, PLAIN, np.ones(len(patterns)), values)
    return values / values.sum(axis=1, keepdims=True)


def assert_same_pattern_posteriors(model, weights, levels, **covariate):
    data = model.data
    patterns = np.array(list(partitions(data.membership.max() + 1)))
    inputs = data.cells.sizes[0], data.membership, weights, levels, patterns
    slow = np.array([twin.many_groups(y, *inputs, **covariate) for y in data.cells.counts])
    slow = slow @ SIZES_OF_EFFECTS
    np.testing.assert_allclose(
        listed_posteriors(model, patterns), slow / slow.sum(axis=1, keepdims=True), atol=0.01
    )


@pytest.mark.parametrize(
    ("replicates", "median", "level"),
    [
        ((2, 2, 2), 0.03, 1.5),
        ((3, 3, 3), 0.5, 3.0),
        ((3, 2, 1, 3), 0.1, 0.0),
        ((2, 2, 2, 2, 2), 0.1, 2.5),
    ],
)
def test_many_groups(replicates, median, level):
    model, weights = make_model(replicates, median, level, rows=6)
    assert_same_pattern_posteriors(model, weights, np.arange(-20, 16, 0.08))


@pytest.mark.parametrize(
    ("replicates", "batch", "level"),
    [
        ((2, 2, 2), [0, 1, 0, 1, 0, 1], 3.0),
        ((3, 3, 3), [0, 0, 0, 0, 1, 1, 1, 1, 1], 4.0),
        ((3, 2, 3), [0, 0, 1, 1, 1, 0, 1, 0], 1.5),
        ((2, 2, 2, 2), [0, 0, 0, 1, 0, 1, 1, 1], 4.0),
    ],
)
def test_many_groups_with_a_covariate(replicates, batch, level):
    model, weights = make_model(replicates, 0.05, level, rows=3, covariate=batch)
    covariate = {
        "covariate": np.array(batch),
        "precision": np.var(batch) / 9,
        "slopes": np.arange(-6, 6, 0.2),
    }
    assert_same_pattern_posteriors(model, weights, np.arange(-14, 12, 0.14), **covariate)


def test_sums_over_the_graph_equal_sums_over_the_list():
    model, _ = make_model([4] * 5, 0.05, 4.0, rows=9)
    lattice = unlisted._Lattice(model, *unlisted._graph(5, None))
    weights = np.ones((len(lattice.inside), len(SCALES)))
    _, totals, shares, paths, path_values = lattice.sums(slice(0, len(model)), weights, search=True)
    patterns = np.array(list(partitions(5)))
    expected = listed_posteriors(model, patterns)
    whole = (totals[:, 0] + totals[:, 1:] @ SIZES_OF_EFFECTS)[:, None]

    together = (
        SIZES_OF_EFFECTS @ shares @ (lattice.inside[:, 1] * lattice.inside[:, 3]) + totals[:, 0]
    )
    np.testing.assert_allclose(
        together / whole[:, 0], expected @ (patterns[:, 1] == patterns[:, 3]), atol=0.01
    )
    found = (
        (unlisted._patterns(paths, lattice.inside)[:, :, None] == patterns)
        .all(axis=3)
        .argmax(axis=2)
    )
    leading = np.take_along_axis(expected, found, axis=1)
    np.testing.assert_allclose(path_values @ SIZES_OF_EFFECTS / whole, leading, atol=0.01)
    np.testing.assert_array_equal(leading.max(axis=1), expected[:, 1:].max(axis=1))
