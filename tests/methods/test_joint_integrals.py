"""The fast integrals of method `joint` against brute force, to 0.01 in posterior."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from pybayseq.kernels.joint.grids import COMPONENTS, HUMPS, MIXING, SCALES
from pybayseq.kernels.pool import Pool
from pybayseq.methods.joint import dispersions, listed, pairs, scoring, unlisted
from pybayseq.methods.joint.data import Data
from pybayseq.methods.joint.dispersions import GRID, DispersionPrior
from pybayseq.methods.joint.model import Model
from pybayseq.methods.joint.scoring import Scorer
from pybayseq.methods.joint.structure import Structure
from pybayseq.methods.rows import Rows
from pybayseq.model.design import Design
from pybayseq.model.families import partitions
from tests import datasets
from tests.twins import gridded, sampled
from tests.twins import joint as twin

SIZES_OF_EFFECTS = np.array([2, 4, 4, 2, 1]) / 13
MIXTURE = np.append(1, SIZES_OF_EFFECTS)


def indicators(batch):
    """Against the last level, which has counts where the first group has none."""
    return np.eye(max(batch) + 1)[batch, :-1]


def make_model(replicates, median, level, *, rows, batch=None, zeros=True, signal=2, spread=0.7):
    """Rows near the threshold of evidence, the first third of them with a group of zeros.

    The prior of the log dispersion is Normal, with this `median` and `spread`.
    """
    rng = np.random.default_rng(len(replicates) + sum(replicates))
    groups = np.repeat(np.arange(len(replicates)), replicates)
    sizes = np.exp(rng.normal(0, 0.4, len(groups)))
    weights = np.exp(-0.5 * ((GRID - np.log(median)) / spread) ** 2)
    weights = np.where(weights > 1e-3, weights, 0) / weights.sum()
    error = np.sqrt((median + np.exp(-level)) / replicates[0])
    logs = level + rng.normal(0, min(signal * error, 1), (rows, len(replicates)))[:, groups]
    counts = datasets.draw(rng, np.exp(logs) * sizes, np.full((rows, 1), median))
    counts[: rows // 3 * zeros, : replicates[0]] = 0
    counts = counts[counts.any(axis=1)]
    x = np.empty((len(groups), 0)) if batch is None else indicators(batch)
    repeats, kind = np.ones(len(counts)), np.arange(len(counts))
    design = Design(tuple(map(str, replicates)), 0, groups, x)
    structure = Structure.of_sizes(np.zeros(len(groups)), len(replicates))
    data = Data.of(Rows(counts, sizes[None], repeats, kind), design, structure)
    prior = DispersionPrior(np.array([0.0, 1]), np.array([weights, weights]) + 1e-40, len(groups))
    logs = dispersions.likelihoods(data, Pool())
    return Model(data, repeats, kind, prior, logs), weights


def redesigned(model, structure, covariates=None):
    """The same rows and prior."""
    cells, groups = model.data.cells, model.data.membership
    x = np.empty((len(groups), 0)) if covariates is None else covariates
    design = Design(tuple(map(str, set(groups))), 0, groups, x)
    data = Data.of(Rows(cells.counts, cells.sizes, model.repeats, model.kind), design, structure)
    return replace(model, data=data, likelihoods=dispersions.likelihoods(data, Pool()))


def smooth_prior(model, median, spread=0.7):
    """As learned priors are, with no dispersion ruled out."""
    model.prior.weights[:] = np.exp(-0.5 * ((GRID - np.log(median)) / spread) ** 2) + 1e-5


def model_of_counts(counts, replicates, covariates, median, spread):
    model, _ = make_model(list(replicates), median, 5.0, rows=1)
    model.prior.weights[:] = np.exp(-0.5 * ((GRID - np.log(median)) / spread) ** 2) + 1e-40
    data = model.data.with_cells(counts=np.array(counts, float))
    model = replace(model, data=data, repeats=np.ones(len(data)), kind=np.arange(len(data)))
    structure = Structure.of_sizes(np.zeros(sum(replicates)), len(replicates))
    return redesigned(model, structure, covariates.astype(float))


def two_group_posteriors(model, weights, levels, **covariate):
    """Of no difference: fast, and by brute force."""
    data = model.data
    inputs = data.cells.sizes[0], data.membership, weights, levels
    slow = [twin.two_groups(y, *inputs, **covariate) for y in data.cells.counts]
    profiles = pairs.pair_profiles(model, [(0, 1)], Pool())[0][:, 0]
    alike, apart = pairs.component_likelihoods(profiles, len(MIXING), Pool())
    sizes = [*SIZES_OF_EFFECTS, *SIZES_OF_EFFECTS, *[1 / len(HUMPS)] * len(HUMPS)]
    prior = np.outer([0.2, 0.8], sizes) / 6
    return (
        alike / (alike + np.einsum("wcr,wc->r", apart, prior)),
        np.array([alike / (alike + (halves * prior).sum()) for alike, halves in slow]),
    )


def assert_same_two_group_posteriors(model, weights, levels, **covariate):
    fast, slow = two_group_posteriors(model, weights, levels, **covariate)
    assert np.ptp(slow) > 0.2
    np.testing.assert_allclose(fast, slow, atol=0.01)


def with_batch(batch, slopes):
    """The twins' keywords for a batch, with each level's effect on the grid `slopes`."""
    x = indicators(batch)
    offsets = np.array(list(product(slopes, repeat=x.shape[1]))) @ x.T
    log_priors = -offsets.var(axis=1) * x.shape[1] / (2 * 3**2)
    kept = log_priors > -7
    log_priors += np.log(list(product(np.gradient(slopes), repeat=x.shape[1]))).sum(axis=1)
    return {"offsets": offsets[kept], "log_priors": log_priors[kept]}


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
    model, weights = make_model([len(batch) // 2] * 2, median, level, rows=6, batch=batch)
    covariate = with_batch(batch, np.arange(-18, 18, 0.3))
    assert_same_two_group_posteriors(model, weights, np.arange(-22, 14, 0.1), **covariate)


@pytest.mark.parametrize("level", [0.0, np.log(50)])
@pytest.mark.slow
def test_a_group_of_zeros_that_has_a_batch_to_itself(level):
    batch = [0, 0, 1, 1, 1, 1, 1]
    model, weights = make_model((4, 3), 0.4, level, rows=12, batch=batch)
    covariate = with_batch(batch, np.arange(-24, 18, 0.4))
    assert_same_two_group_posteriors(model, weights, np.arange(-22, 18, 0.1), **covariate)


@pytest.mark.parametrize(
    ("batch", "reach"), [([0, 0, 1, 0, 1, 1], 3), (np.repeat([0, 1, 0, 1], [70, 30, 30, 70]), 0.6)]
)
def test_huge_counts_with_a_covariate(batch, reach):
    level, grid = np.log(1e7), reach * np.linspace(-1, 1, 121)
    replicates = [len(batch) // 2] * 2
    model, weights = make_model(replicates, 0.05, level, rows=6, batch=batch, zeros=False, signal=4)
    assert_same_two_group_posteriors(model, weights, level + grid, **with_batch(batch, grid[::3]))


def split_sizes(dips):
    """The weights of the plain and of the dipped scales, if the first few have the dip."""
    dipped = np.arange(len(SCALES)) < dips
    return SIZES_OF_EFFECTS * ~dipped, SIZES_OF_EFFECTS * dipped


def all_patterns(model):
    return np.array(list(partitions(model.data.membership.max() + 1)))


def one_against_the_rest(k):
    patterns = np.eye(k + 1, k, -1, dtype=int)
    patterns[1] = 1 - patterns[1]
    return patterns


def shape_priors(patterns):
    """Even odds of no difference, and the rest shared equally between the shapes of pattern."""
    shapes = listed._shapes(patterns[1:])
    return np.append(1, 1 / np.bincount(shapes)[shapes] / (shapes.max() + 1))


def listed_posteriors(model, patterns, dips=0, priors=1):
    priors = priors * np.ones(len(patterns))
    scorer, components = Scorer(model, patterns), np.concatenate(split_sizes(dips))
    scores = scorer.score(slice(None), components, priors)
    values = scorer.mix(slice(None), scores, components, priors) * priors
    return values / values.sum(axis=1, keepdims=True)


def pattern_posteriors(model, weights, levels, dips=0, **covariate):
    """Fast, and by brute force."""
    data, (plain, dipped) = model.data, split_sizes(dips)
    patterns = all_patterns(model)
    inputs = data.cells.sizes[0], data.membership, weights, levels, patterns
    slow = [
        twin.many_groups(y, *inputs, **covariate) @ plain
        + (twin.three_groups_dipped(y, *inputs) @ dipped if dips else 0)
        for y in data.cells.counts
    ]
    return listed_posteriors(model, patterns, dips), slow / np.sum(slow, axis=1, keepdims=True)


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
    np.testing.assert_allclose(
        *pattern_posteriors(model, weights, np.arange(-20, 16, 0.08)), atol=0.01
    )


def test_a_group_of_zeros_at_a_small_dispersion_and_the_narrowest_scale():
    model, weights = make_model((2, 2, 2), 0.01, 1.5, rows=9, signal=0.5, spread=0.3)
    data, patterns = model.data[:3], all_patterns(model)
    inputs = data.cells.sizes[0], data.membership, weights, np.arange(-20, 16, 0.05), patterns
    slow = np.array([twin.many_groups(y, *inputs)[:, 0] for y in data.cells.counts])
    fast = Scorer(model, patterns).score(slice(3), np.ones(COMPONENTS))[..., 0]
    np.testing.assert_allclose(fast / fast[:, :1], slow / slow[:, :1], rtol=0.03)


@pytest.mark.parametrize("groups", [3, 4, 5])
def test_a_group_of_zeros_beside_counts_of_1e7(groups):
    model, weights = make_model([2] * groups, 0.1, np.log(1e7), rows=6, spread=0.5)
    found = pattern_posteriors(model, weights, np.arange(-22, 30, 0.12))
    np.testing.assert_allclose(*found, atol=0.01)


@pytest.mark.parametrize(("median", "level"), [(0.03, 1.5), (0.5, 3.0)])
@pytest.mark.slow
def test_three_groups_with_the_usual_dip(median, level):
    model, weights = make_model((3, 2, 3), median, level, rows=4)
    found = pattern_posteriors(model, weights, np.arange(-18, 10, 0.06), dips=1)
    np.testing.assert_allclose(*found, atol=0.01)


def test_three_well_counted_groups_with_every_dip():
    model, weights = make_model((3, 2, 3), 0.01, 6.0, rows=4, zeros=False)
    found = pattern_posteriors(model, weights, np.arange(3, 9, 0.03), dips=len(SCALES))
    np.testing.assert_allclose(*found, atol=0.01)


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
    model, weights = make_model(replicates, 0.05, level, rows=3, batch=batch)
    covariate = with_batch(batch, np.arange(-6, 6, 0.2))
    found = pattern_posteriors(model, weights, np.arange(-14, 12, 0.14), **covariate)
    np.testing.assert_allclose(*found, atol=0.01)


@pytest.mark.parametrize(("median", "level"), [(0.05, 0.5), (0.4, 4.0)])
@pytest.mark.slow
def test_groups_that_meet_only_through_a_third(median, level):
    batch = [0, 0, 1, 1, 0, 0, 0, 1, 1, 1]
    model, weights = make_model((4, 3, 3), median, level, rows=3, batch=batch)
    covariate = with_batch(batch, np.arange(-18, 18, 0.25))
    found = pattern_posteriors(model, weights, np.arange(-20, 16, 0.16), **covariate)
    np.testing.assert_allclose(*found, atol=0.01)


def test_a_dispersion_prior_with_a_second_peak():
    """Real tables have one at the largest dispersion, from rows with reads in a single sample."""
    model, weights = make_model((3, 3), 0.2, 0.0, rows=24)
    weights[-2:] = 0.15
    model.prior.weights[:] = weights + 1e-40
    assert_same_two_group_posteriors(model, weights, np.arange(-24, 200, 0.07))


def test_many_groups_with_huge_dispersions():
    model, weights = make_model((3, 3, 3), 4.0, 0.5, rows=9, spread=1.5)
    found = pattern_posteriors(model, weights, np.arange(-20, 50, 0.12))
    np.testing.assert_allclose(*found, atol=0.01)


def model_of_design(design, median, level, rows):
    """`design` lists each sample's batch, group by group."""
    replicates, batch = list(map(len, design.split())), [int(x) for x in design if x.isdigit()]
    return make_model(replicates, median, level, rows=rows, batch=batch)[0]


def fast_posteriors(model, dips):
    """Of all patterns."""
    if model.data.membership[-1] > 1:
        return listed_posteriors(model, all_patterns(model), dips)
    profiles = pairs.pair_profiles(model, [(0, 1)], Pool())[0][:, 0]
    alike, apart = pairs.component_likelihoods(profiles, COMPONENTS, Pool())
    values = np.column_stack([alike, np.concatenate(split_sizes(dips)) @ apart.mean(axis=0)])
    return values / values.sum(axis=1, keepdims=True)


def sampling_errors(model, dips=(1,), samples=1024):
    """Numbers of dips x rows: the largest error in a pattern's posterior."""
    patterns, errors = all_patterns(model), []
    slow = [sampled.likelihoods(model, row, patterns, samples) for row in range(len(model))]
    for count in dips:
        values = slow @ np.concatenate(split_sizes(count))
        values /= values.sum(axis=1, keepdims=True)
        errors.append(np.abs(fast_posteriors(model, count) - values).max(axis=1))
    return np.array(errors)


@pytest.mark.parametrize(
    ("design", "median", "level"),
    [
        ("012345 012346", 0.4, 1.0),
        ("00 00 00", 0.4, 2.0),
        ("01234 01234 01234", 0.05, 0.0),
        ("01234 001 223 44", 0.4, 3.0),
    ],
)
@pytest.mark.slow
def test_many_covariates_and_every_dip(design, median, level):
    model = model_of_design(design, median, level, rows=3)
    assert sampling_errors(model, dips=(1, len(SCALES))).max() < 0.01


def extreme_model(groups, samples, covariate, median, levels):
    """Three rows at each of `levels`: near the threshold, with a group of zeros, and nearly so."""
    rng = np.random.default_rng([groups, samples, len(covariate), round(100 * median)])
    model, _ = make_model([samples] * groups, median, 5.0, rows=1)
    group, place = model.data.membership, np.tile(np.arange(samples), groups)
    x = {
        "none": np.empty((len(group), 0)),
        "even batch": place[:, None] % 2,
        "uneven batch": place[:, None] < samples * np.array([[2], [0], [3], [1]])[group % 4] // 4,
        "slope": rng.normal(group / groups)[:, None],
    }[covariate]
    effects = rng.normal(0, 2.5 * np.sqrt(median / samples), (3 * len(levels), groups))[:, group]
    means = np.repeat(levels, 3)[:, None] * np.exp(effects) * model.data.cells.sizes
    counts = datasets.draw(rng, means, median).astype(float)
    counts[1::3, :samples] = counts[2::3, :samples] = 0
    counts[2::3, 0] = 2
    return model_of_counts(counts[counts.any(axis=1)], [samples] * groups, x, median, 1)


@pytest.mark.parametrize(
    ("design", "counts", "median", "spread"),
    [
        ("100 000 110", [802, 0, 0, 0, 0, 0, 0, 0, 0], 0.2, 1),
        ("11 00 0102", [302, 862, 0, 0, 0, 0, 0, 0], 0.05, 1),
        ("0000 000 00 00", [0, 0, 0, 0, 0, 0, 0, 0, 0, 42621793, 0], 0.23, 0.7),
        ("001 1211", [10707, 0, 0, 23770, 0, 8333, 8634], 0.08, 0.9),
        ("0111 112", [0, 0, 0, 0, 0, 27, 0], 0.13, 1.1),
    ],
)
def test_reads_in_so_few_samples_that_every_effect_is_one_sided(design, counts, median, spread):
    replicates, batch = list(map(len, design.split())), [int(x) for x in design if x.isdigit()]
    model = model_of_counts([counts], replicates, indicators(batch), median, spread)
    assert sampling_errors(model, samples=2048).max() < 0.01


def test_zeros_beside_counts_of_1e7_in_unbalanced_batches():
    """The data then have next to no curvature along one effect, and rounding can make it less."""
    counts = datasets.draw(np.random.default_rng(0), np.full((200, 11), 1e7), 0.15)
    counts[:, :3] = 0
    batch = np.array([[1, 0, 1, 1, 0, 1, 0, 0, 0, 1, 0]]).T
    model = model_of_counts(counts, [3, 4, 4], batch, 0.15, 1)
    assert_as_refitted(model, all_patterns(model))


@pytest.mark.parametrize("sloped", [False, True])
def test_one_huge_count_that_takes_the_largest_dispersion(sloped):
    """With the slope, the one fit also puts no difference a hundred times too low."""
    if sloped:
        slope = "23 11 -3 -3 0 13 -12 8 -12 -8 12 12 -3 5 18 9 4 15 -4 16 6 19 27 7 -5 -3 12 -3 8"
        x = np.array(f"{slope} 7 7 21 7 24 18 11 5".split(), float)[:, None] / 10
        model = model_of_counts(4011346 * np.eye(37)[[12]], [10, 3, 12, 12], x, 0.048, 1.235)
    else:
        x = np.empty((42, 0))
        model = model_of_counts(121361 * np.eye(42)[[11]], [12, 10, 11, 9], x, 0.064, 0.97)
    assert sampling_errors(model, samples=512).max() < 0.01


@pytest.mark.parametrize(
    ("groups", "covariate"), [(2, "none"), (2, "uneven batch"), (2, "slope"), (3, "uneven batch")]
)
def test_on_off_features_that_a_wild_dispersion_could_explain(groups, covariate):
    model = extreme_model(groups, 2, covariate, 0.4, [1e4, 1e7])
    assert sampling_errors(model).max() < 0.01


@pytest.mark.parametrize("zeros", ["group", "batch"])
def test_an_effect_that_rests_on_many_zeros(zeros):
    model = extreme_model(3, 20, "uneven batch", 0.1, [1e3])
    x = model.data.covariates.values[:, :60].T
    model.data.cells.counts[:, x[:, 0] == 1] *= zeros == "group"
    model = redesigned(model, Structure.of_sizes(np.zeros(60), 3), x)
    assert sampling_errors(model, samples=512).max() < 0.01


def test_a_slope_that_rests_on_one_faint_sample_among_well_counted_ones():
    slope = np.array([[0.183, 0.116, -0.171, 1.839]]).T
    model = model_of_counts([[320, 382, 130, 1]], [2, 2], slope, 0.203, 1.20)
    assert sampling_errors(model, samples=2048).max() < 0.01


def test_a_slope_that_parts_the_reads_from_the_zeros():
    """The fit with a rate for each group then puts their difference far from where it matters."""
    model, _ = make_model((3, 3), 0.4, 0.0, rows=3, zeros=False)
    counts = np.array([[1.0, 0, 2, 0, 0, 0], [0, 1, 0, 0, 0, 0], [0, 0, 0, 0, 0, 5]])
    model = replace(model, data=model.data.with_cells(counts=counts))
    slope = np.array([[0.12, 0.77, 0.1, -2.13, 0.88, 0.26]]).T
    model = redesigned(model, Structure.of_sizes(np.zeros(6), 2), slope)
    assert sampling_errors(model).max() < 0.01


@pytest.mark.parametrize(("design", "rows"), [("00000 00000", 30), ("0000 000 000", 12)])
@pytest.mark.slow
def test_groups_that_vary_much_along_shared_directions(design, rows):
    model, rng = model_of_design(design, 0.15, 4.0, rows), np.random.default_rng(0)
    groups = model.data.membership
    directions = np.linalg.qr(rng.normal(size=(10, 5)))[0] + groups[:, None] / 4
    scatter = np.exp(rng.normal(0, 0.8, (len(model), 5)) @ directions.T)
    counts = np.rint(model.data.cells.counts * scatter)
    model = replace(model, data=model.data.with_cells(counts=counts))
    shared = Structure(np.zeros(10), directions, np.full(5, 0.2), np.full(groups[-1] + 1, 0.1))
    assert sampling_errors(redesigned(model, shared), samples=512).max() < 0.01


@pytest.mark.slow
def test_shared_variation_that_blurs_one_comparison_most():
    model, rng = model_of_design("000 000 000", 0.05, 5.0, rows=9), np.random.default_rng(0)
    directions = rng.normal(0, 0.3, (9, 2)) + np.outer(model.data.membership == 2, [1, 0])
    model = redesigned(model, Structure(np.zeros(9), directions, np.ones(2), np.full(3, 0.05)))
    assert sampling_errors(model).max() < 0.01


@pytest.mark.parametrize("groups", [2, 3])
def test_a_single_read_is_no_evidence_where_variation_is_shared(groups):
    """Over the samples that it might fall in, its odds for any pattern average 1."""
    n, rng = 3 * groups, np.random.default_rng(0)
    model, _ = make_model([3] * groups, 1.0, 0.0, rows=n, spread=1.5)
    singles = model.data.with_cells(counts=np.eye(n), sizes=np.ones((1, n)))
    model = replace(model, data=singles, repeats=np.ones(n), kind=np.arange(n))
    directions = np.linalg.qr(rng.normal(size=(n, 4)))[0]
    shared = Structure(
        np.zeros(n), directions, np.array([0.1, 0.2, 0.3, 0.5]), np.full(groups, 0.7)
    )
    model = redesigned(model, shared)
    if groups == 2:
        profiles = pairs.pair_profiles(model, [(0, 1)], Pool())[0][:, 0]
        alike, apart = pairs.component_likelihoods(profiles, COMPONENTS, Pool())
        odds = apart.mean(axis=0)[:2] / alike
    else:
        scores = Scorer(model, np.array(list(partitions(3)))).score(
            slice(None), np.ones(COMPONENTS)
        )
        odds = (scores[:, 1:, :2] / scores[:, :1, :2]).T
    np.testing.assert_allclose(odds.mean(axis=-1), 1, atol=0.02)


@pytest.mark.slow
def test_six_groups_in_batches_that_meet_through_one():
    model = model_of_design("01 00 00 00 11 11", 0.05, 4.0, rows=2)
    assert sampling_errors(model, samples=128).max() < 0.01


@pytest.mark.parametrize("design", ["00 00 00 00 00", "01 00 00 11 11"])
def test_a_list_of_patterns_that_none_of_the_rows_has(design):
    model = model_of_design(design, 0.02, 5.0, rows=3)
    counts = np.rint(model.data.cells.counts * np.repeat([1, 3, 8, 2, 20], 2)) + 3
    model.prior.weights[:] += 1e-4
    model = replace(model, data=model.data.with_cells(counts=counts))
    model = replace(model, likelihoods=dispersions.likelihoods(model.data, Pool()))
    patterns = np.array([[0, 0, 0, 0, 0], [0, 0, 1, 1, 1], [0, 0, 0, 0, 1]])
    slow = [sampled.likelihoods(model, row, patterns) for row in range(len(model))]
    slow = slow @ np.concatenate(split_sizes(0))
    slow /= slow.sum(axis=1, keepdims=True)
    assert slow.max(axis=1).min() < 0.9
    np.testing.assert_allclose(listed_posteriors(model, patterns), slow, atol=0.01)


@pytest.mark.slow
def test_shared_variation_that_ties_five_groups():
    model, rng = model_of_design("00 00 00 00 00", 0.05, 5.0, rows=3), np.random.default_rng(0)
    directions = rng.normal(0, 0.3, (10, 2)) + np.outer(model.data.membership > 2, [0.7, 0])
    model = redesigned(model, Structure(np.zeros(10), directions, np.ones(2), np.full(5, 0.2)))
    assert sampling_errors(model, samples=256).max() < 0.01


def sets_held(patterns, inside):
    """Patterns x sets."""
    members = patterns[:, None, :, None] == np.arange(patterns.shape[1])
    return (members == inside[:, :, None]).all(axis=2).any(axis=2)


def lattice_and_list(model, order, seed=None):
    """A lattice with its weights, and its patterns with their priors and the sets they hold."""
    k, patterns = model.data.membership.max() + 1, all_patterns(model)
    lattice = unlisted._Lattice(model, k, order)
    if order:
        steps = np.count_nonzero(np.diff(patterns[:, order]), axis=1)
        patterns = patterns[steps == patterns.max(axis=1)]
    own = 1 if seed is None else np.random.default_rng(seed).lognormal(size=len(lattice.base))
    weights = lattice._prior(np.outer(lattice.base * own, np.ones(len(SCALES))))[0]
    holds = sets_held(patterns, lattice.inside)
    return (
        lattice,
        weights,
        patterns,
        np.append(1, np.exp(holds[1:] @ np.log(weights[:, 0]))),
        holds,
    )


def refitted_posteriors(model, patterns, priors, dips):
    """From a fit of each pattern at each scale, and at each dispersion of the grid."""
    values = [gridded.likelihoods(model, row, patterns) for row in range(len(model))]
    values = values @ np.concatenate(split_sizes(dips)) * priors
    return values / values.sum(axis=1, keepdims=True)


def assert_as_refitted(model, patterns):
    priors = np.append(len(patterns) - 1, np.ones(len(patterns) - 1))
    slow = refitted_posteriors(model, patterns, priors, dips=1)
    np.testing.assert_allclose(listed_posteriors(model, patterns, 1, priors), slow, atol=0.01)


def unlisted_errors(model, order=None):
    """Each row's largest error in a pattern that is kept, and in a pair; against fits of all."""
    lattice, weights, patterns, priors, holds = lattice_and_list(model, order)
    slow = refitted_posteriors(model, patterns, priors, dips=0)
    totals, shares, paths, values = lattice.summer(weights, MIXTURE)(slice(None))[1]
    whole = (totals @ MIXTURE)[:, None]
    alike = totals[:, :1] / whole - slow[:, :1]
    kept = (
        (unlisted._patterns(paths, lattice.inside)[:, :, None] == patterns)
        .all(axis=3)
        .argmax(axis=2)
    )
    misses = (values @ SIZES_OF_EFFECTS / whole - np.take_along_axis(slow, kept, 1)) * (kept > 0)
    sets = SIZES_OF_EFFECTS @ shares / whole - slow[:, 1:] @ holds[1:]
    pairs = alike[:, :, None] + np.einsum("rs,si,sj->rij", sets, *[lattice.inside] * 2)
    return np.abs(np.hstack([alike, misses])).max(axis=1), np.abs(pairs).max(axis=(1, 2))


@pytest.mark.parametrize("design", ["01 00 00 00 11 11 11 11", "01 01 01 01 01 01 01 01"])
@pytest.mark.parametrize(
    ("order", "rows"),
    [pytest.param(None, 6, marks=pytest.mark.slow), ([3, 0, 1, 7, 2, 6, 5, 4], 30)],
)
def test_eight_faint_groups_in_batches(design, order, rows):
    model = model_of_design(design, 0.1, 1.5, rows)
    assert unlisted_errors(model, order)[0].max() < 0.01


def test_a_group_of_zeros_beside_nine_that_a_larger_dispersion_joins():
    model = model_of_design("000 " * 10, 0.05, 8.0, rows=6)
    smooth_prior(model, 0.05)
    assert unlisted_errors(model, list(range(10)))[0].max() < 0.01


def test_a_runner_up_of_two_sets_that_needs_a_larger_dispersion_than_the_leader():
    counts = [0, 0, 0, 78, 23, 37, 72, 147, 60, 45, 61, 67, 40, 16, 25]
    counts += [37, 52, 64, 91, 72, 137, 61, 62, 48, 53, 54, 70, 90, 29, 30]
    model = model_of_counts([counts], [3] * 10, indicators([0, 1, 2] * 10), 0.04, 0.7)
    smooth_prior(model, 0.04)
    patterns = np.cumsum([(0, *steps) for steps in product((0, 1), repeat=9)], axis=1)
    priors = shape_priors(patterns)
    slow = refitted_posteriors(model, patterns, priors, dips=1)
    np.testing.assert_allclose(listed_posteriors(model, patterns, 1, priors), slow, atol=0.01)


@pytest.mark.parametrize("design", ["01 " * 30, "01 " + "00 11 " * 14 + "00"])
def test_a_group_of_zeros_against_the_rest_of_thirty_in_batches(design):
    batch = [int(x) for x in design if x.isdigit()]
    model, _ = make_model([2] * 30, 0.1, np.log(5), rows=60, batch=batch, signal=0.7)
    assert_as_refitted(model, one_against_the_rest(30))


@pytest.mark.parametrize("design", ["000 " * 14, "011 111 000 " * 6])
def test_faint_rows_that_no_listed_pattern_fits_but_for_a_larger_dispersion(design):
    model = model_of_design(design, 0.05, 0.0, rows=30)
    smooth_prior(model, 0.05)
    assert_as_refitted(model, one_against_the_rest(len(design.split())))


def test_rows_that_share_a_vector_score_as_they_do_alone():
    model, _ = make_model([2] * 6, 0.1, 3.0, rows=15, batch=[0, 1] * 6)
    model.data.cells.counts[8::2] *= 1000
    patterns, every = all_patterns(model), np.ones(COMPONENTS)
    together, alone = Scorer(model, patterns), Scorer(model, patterns)
    each = np.vstack([alone.score(slice(row, row + 1), every) for row in range(len(model))])
    shares = (
        x / x.sum(axis=(1, 2), keepdims=True) for x in (together.score(slice(None), every), each)
    )
    np.testing.assert_allclose(*shares, rtol=0.03, atol=1e-5)
    np.testing.assert_allclose(together._misses, alone._misses, rtol=1e-4)


@pytest.mark.parametrize("batch", [None, [0, 1] * 6])
@pytest.mark.parametrize(("median", "level"), [(0.02, 6.0), (0.1, 2.0), (0.4, 0.0)])
def test_guesses_move_no_probability_even_if_the_priors_were_off(batch, median, level):
    model, _ = make_model([2] * 6, median, level, rows=90, batch=batch, signal=3)
    patterns, components = all_patterns(model), np.concatenate(split_sizes(2))
    priors, scorer = shape_priors(patterns) / 2, Scorer(model, patterns)
    rough = priors * np.random.default_rng(0).lognormal(0, 0.7, len(priors))
    full, guessed = (
        scorer.score(slice(None), components, x) @ components * priors for x in (None, rough)
    )
    assert not np.allclose(full, guessed, rtol=0.01, atol=0)
    np.testing.assert_allclose(*(x.T / x.sum(axis=1) for x in (full, guessed)), atol=0.004)


@pytest.mark.parametrize("design", ["000 000 000 000 000", "001 000 000 111 111"])
@pytest.mark.parametrize(("median", "level"), [(0.2, 1.0), (0.01, 5.0), (2e-4, 14.0)])
def test_singles_give_the_posteriors_of_doubles(design, median, level, monkeypatch):
    model = model_of_design(design, median, level, rows=24)
    patterns = all_patterns(model)

    def posteriors():
        return listed_posteriors(model, patterns, 1), refitted_posteriors(model, patterns, 1, 1)

    usual = posteriors()
    monkeypatch.setattr(Data, "sharpness", lambda _, nodes: np.full(len(nodes), np.inf))
    np.testing.assert_allclose(usual, posteriors(), atol=0.002)


def test_a_survey_of_every_row_stands_in_for_a_large_graph(monkeypatch):
    monkeypatch.setattr(unlisted, "_SLOW_GRAPH", 0)
    monkeypatch.setattr(unlisted, "path_sums", None)
    model = model_of_design("012 " * 6, 0.05, 4.0, rows=6)
    assert unlisted_errors(model)[0].max() < 0.01


def test_five_groups_in_balanced_batches_at_a_large_dispersion():
    model = model_of_design("012 " * 5, 0.4, 8.0, rows=30)
    assert_as_refitted(model, all_patterns(model))


@pytest.mark.parametrize("order", [None, [3, 0, 1, 7, 2, 6, 5, 4]])
def test_a_survey_of_the_tree_equals_its_sum_over_the_list(order, monkeypatch):
    monkeypatch.setattr(unlisted, "mend", lambda *_: None)  # each corrects the tree in its own way
    monkeypatch.setattr(unlisted, "spread_nodes", lambda *given: given[-1])
    monkeypatch.setattr(scoring, "anchor", lambda *_: None)
    model = model_of_design("000 000 000 001 111 112 222 222", 0.05, 4.0, rows=6)
    lattice, weights, patterns, priors, holds = lattice_and_list(model, order, seed=0)
    totals, shares, paths, path_values = lattice.summer(weights, MIXTURE)(slice(None))[1]
    whole = (totals @ MIXTURE)[:, None]

    expected = Scorer(model, patterns).score(slice(None), np.ones(COMPONENTS))[..., : len(SCALES)]
    expected = expected @ SIZES_OF_EFFECTS * priors
    expected /= expected.sum(axis=1, keepdims=True)

    np.testing.assert_allclose(totals[:, :1] / whole, expected[:, :1], atol=0.002)
    np.testing.assert_allclose(
        SIZES_OF_EFFECTS @ shares / whole, expected[:, 1:] @ holds[1:], atol=0.002
    )
    best = (path_values @ SIZES_OF_EFFECTS).argmax(axis=1)
    found = unlisted._patterns(paths, lattice.inside)[np.arange(len(best)), best]
    np.testing.assert_array_equal(found, patterns[1:][expected[:, 1:].argmax(axis=1)])


def test_sums_over_the_graph_equal_sums_over_the_list():
    model, _ = make_model([4] * 5, 0.05, 4.0, rows=9)
    lattice = unlisted._Lattice(model, 5, None)
    weights = np.ones((len(lattice.inside), len(SCALES)))
    totals, shares, paths, path_values = lattice.summer(weights, MIXTURE)(slice(None))[1]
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
