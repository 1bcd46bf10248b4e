import numpy as np
import pandas as pd
import pytest

import pybayseq
from pybayseq import InputError
from tests import datasets


def fit(counts, sheet, **options):
    return pybayseq.fit(counts, sheet, group="group", **options)


def false_share(table, changed):
    called = (table["fdr"] <= 0.05).to_numpy()
    return (called & ~changed).sum() / called.sum()


@pytest.fixture(scope="module")
def own_model():
    """A fit to 20,000 features drawn from the model, and their true log2 fold changes."""
    rng = np.random.default_rng(3)
    groups, n = np.repeat([0, 1], 4), 20_000
    change = rng.normal(0, rng.choice([0.55, 1.1], n)) * (rng.random(n) < 0.3)
    means = np.exp(rng.normal(4, 1.5, (n, 1)) + np.outer(change, groups - 0.5))
    values = datasets.draw(rng, means, np.exp(rng.normal(-2.7, 0.7, (n, 1))))
    return fit(*datasets.labelled(values, groups)), change / np.log(2)


def test_probabilities_are_calibrated(own_model):
    result, change = own_model
    table = result.contrast("B", "A", threshold=1).assign(change=change).dropna()
    events = {
        "prob_de": table.change != 0,
        "prob_up": table.change > 0,
        "prob_beyond": table.change.abs() > 1,
    }
    for column, happened in events.items():
        bins = pd.cut(table[column], [-1, 0.1, 0.3, 0.7, 0.9, 1])
        gaps = (happened - table[column]).groupby(bins, observed=True).mean()
        assert gaps.abs().max() < 0.05, (column, gaps)


def test_intervals_cover(own_model):
    result, change = own_model
    covered = (result.table["log2fc_low"] <= change) & (change <= result.table["log2fc_high"])
    assert 0.93 < covered[change != 0].mean() < 0.97


def test_against_zeros_the_fold_change_rises_with_the_reads_and_stays_near_its_bound():
    counts, sheet, _ = datasets.experiment(features=2000)
    reads = 10.0 ** np.arange(1, 6)
    counts.iloc[:5] = np.rint(np.outer(reads, np.repeat([0, 1], 3) * sheet["size"]))
    table = fit(counts, sheet).table[:5]
    assert table["log2fc"].is_monotonic_increasing
    np.testing.assert_allclose(table["log2fc"], np.log2(3 * reads), atol=2.5)


def test_effects_grow_with_dispersion_only_where_they_do(own_model):
    rng = np.random.default_rng(0)
    groups, dispersions = np.repeat([0, 1], 4), np.exp(rng.normal(-4, 1.3, 4000))
    change = rng.normal(0, 4 * np.sqrt(dispersions)) * (rng.random(4000) < 0.3)
    values = datasets.draw(rng, np.exp(6 + np.outer(change, groups - 0.5)), dispersions[:, None])
    result = fit(*datasets.labelled(values, groups))
    assert result.outcome.learned["effect_prior"]["growth"] == 0.5
    assert own_model[0].outcome.learned["effect_prior"]["growth"] == 0
    assert false_share(result.table, change != 0) < 0.07
    pd.testing.assert_frame_equal(result.contrast("B", "A"), result.table, rtol=1e-7, atol=1e-9)


def test_effects_all_of_one_size_keep_the_stated_rate():
    rng = np.random.default_rng(0)
    groups, change = np.repeat([0, 1], 20), np.log(2) * rng.choice([0] * 18 + [-1, 1], 10_000)
    means = np.exp(rng.normal(4, 1.5, (10_000, 1)) + np.outer(change, groups))
    table = fit(*datasets.labelled(datasets.draw(rng, means, 0.05), groups)).table
    assert false_share(table, change != 0) < 0.065


def test_the_table_is_the_contrast_and_swapping_changes_only_signs():
    result = fit(*datasets.experiment()[:2])
    forward, back = result.contrast("B", "A"), result.contrast("A", "B")
    pd.testing.assert_frame_equal(forward, result.table, rtol=1e-7, atol=1e-9)
    for ours, theirs in {"log2fc": "log2fc", "log2fc_low": "log2fc_high", "score": "score"}.items():
        np.testing.assert_array_equal(forward[ours], -back[theirs])
    for ours, theirs in {"prob_up": "prob_down", "prob_de": "prob_de", "order": "order"}.items():
        np.testing.assert_array_equal(forward[ours], back[theirs])


def test_one_wild_count_is_not_called():
    counts, sheet, _ = datasets.experiment(features=2000)
    for row, wild in enumerate([1500, 20_000, 1e7]):
        counts.iloc[row] = np.rint(100 * sheet["size"])
        counts.iloc[row, 4] = wild
    table = fit(counts, sheet).table[:3]
    assert list(table["outlier"]) == ["s0004"] * 3
    assert table["prob_de"].max() < 0.2


def test_dropping_a_count_does_not_make_a_call():
    counts, sheet, _ = datasets.experiment([3, 3], features=2000)
    counts.iloc[0] = np.rint([1200, 2, 1000, 3, 1, 4] * sheet["size"])
    counts.iloc[1] = np.rint([1200, 1000, 1100, 300, 1e7, 330] * sheet["size"])
    table = fit(counts, sheet).table
    assert table["prob_de"].iloc[0] < 0.5
    assert list(table["outlier"][:2]) == ["", "s0004"]


def test_a_huge_mean_keeps_its_sign():
    counts, sheet, _ = datasets.experiment()
    counts.iloc[0] = np.rint(np.repeat([200_000, 600_000], 3) * sheet["size"])
    row = fit(counts, sheet).table.iloc[0]
    assert row["log2fc_low"] < np.log2(3) < row["log2fc_high"]
    assert row["order"] == "B>A"


def test_six_zeros_against_thousands_with_many_zeros_is_modest_evidence():
    rng = np.random.default_rng(0)
    groups = np.repeat([0, 1], [4096, 6])
    values = datasets.draw(rng, np.exp(rng.normal(1, 1, (60, 1))) * np.ones(4102), 1.5)
    values[:6, 4096:] *= 5
    values[-1] = datasets.draw(rng, np.full(4102, 1.45), 1.5) * (groups == 0)
    assert np.mean(values[-1] == 0) == pytest.approx(0.46, abs=0.02)
    assert 0.05 < fit(*datasets.labelled(values, groups)).table["prob_de"].iloc[-1] < 0.9


def test_sizes_are_refined_unless_given():
    counts, sheet, _ = datasets.experiment((5, 5), features=3000, level=5.0, changed=0)
    rng = np.random.default_rng(0)
    kept = np.where(np.arange(3000) < 1000, 2 ** -rng.gamma(2, 0.5, 3000), 1)[:, None]
    counts.iloc[:, :5] = rng.binomial(counts.iloc[:, :5].astype(int), kept)

    def error(**options):
        return np.ptp(np.log(fit(counts, sheet, **options).samples["size_factor"] / sheet["size"]))

    assert error() < 0.05 < error(method="bayseq")
    assert fit(counts, sheet, library_sizes="size").samples["library_size"].equals(sheet["size"])
    assert error(controls=list(counts.index[1000:])) < 0.05


def test_shared_variation_that_lines_up_with_the_groups_is_not_called():
    hidden = np.array([-1.5, -1, 0.5, -1, 0, 1.5, -0.5, 1, 1, 0])
    nuisance = np.outer(np.random.default_rng(1).normal(0, 0.4, 3000), hidden)
    counts, sheet, effects = datasets.experiment(
        (5, 5), features=3000, level=5.0, nuisance=nuisance
    )
    changed = effects[:, 0] != effects[:, 1]
    adjusted, plain = fit(counts, sheet), fit(counts, sheet, structure=False)
    assert false_share(adjusted.table, changed) < 0.05 < 0.15 < false_share(plain.table, changed)
    assert (adjusted.table["fdr"] <= 0.05)[changed].mean() > 0.5
    assert adjusted.outcome.learned["structure"]["directions"] >= 1
    assert plain.outcome.learned["structure"]["directions"] == 0


@pytest.mark.parametrize("replicates", [(4, 4), (4, 4, 4)])
def test_pairs_are_allowed_for(replicates):
    donor = np.tile(np.arange(4), len(replicates))
    nuisance = np.random.default_rng(1).normal(0, 1, (1500, 4))[:, donor]
    counts, sheet, effects = datasets.experiment(replicates, features=1500, nuisance=nuisance)
    sheet, changed = sheet.assign(donor=donor + 1), np.ptp(effects, axis=1) > 0
    paired, plain = (
        fit(counts, sheet, structure=False, **x).table for x in ({"adjust": "donor"}, {})
    )
    assert false_share(paired, changed) < 0.09
    assert (paired["fdr"] <= 0.05).sum() > 1.5 * (plain["fdr"] <= 0.05).sum()


def test_groups_compared_only_through_a_silent_control_are_left_open():
    counts, sheet, _ = datasets.experiment((4, 3, 3), level=5.0)
    counts.iloc[0] = np.rint(np.repeat([0, 200], [4, 6]) * sheet["size"])
    result = fit(counts, sheet.assign(batch=list("xxyyxxxyyy")), adjust="batch")
    assert result.table["prob_de"].iloc[0] > 0.99
    assert result.contrast("C", "B")["prob_de"].iloc[0] < 0.7


def test_the_many_patterns_with_many_sets_do_not_outweigh_the_data():
    rng, groups = np.random.default_rng(0), np.repeat(range(7), 3)
    effects = datasets.few_sets(rng, 1500, 7)
    counts, sheet = datasets.labelled(
        datasets.draw(rng, np.exp(5 + effects[:, groups]), 0.05), groups
    )
    result = fit(counts, sheet)
    expected = [result.contrast(x, "A")["prob_de"].mean() for x in "BCDEFG"]
    assert np.mean(expected) == pytest.approx(np.mean(effects[:, 1:] != effects[:, :1]), abs=0.02)


@pytest.mark.parametrize(
    ("design", "family"),
    [("01 000 000 000 111 111 111 111", "all"), ("01" + " 00" * 6 + " 11" * 6, "ordered")],
)
@pytest.mark.slow
def test_many_groups_in_batches_that_meet_through_one_keep_the_stated_rate(design, family):
    rng, batch = np.random.default_rng(0), [int(x) for x in design if x.isdigit()]
    groups = np.repeat(range(len(design.split())), [len(x) for x in design.split()])
    effects = datasets.few_sets(rng, 1000, groups[-1] + 1)
    if family == "ordered":
        effects.sort(axis=1)
    means = np.exp(5 + effects[:, groups] + rng.normal(0, 0.7, (1000, 2))[:, batch])
    counts, sheet = datasets.labelled(datasets.draw(rng, means, 0.05), groups)
    result = fit(
        counts, sheet.assign(batch=np.array(["x", "y"])[batch]), adjust="batch", patterns=family
    )
    across = result.contrast(sheet["group"].iloc[-1], sheet["group"].iloc[3])
    assert (result.table["fdr"] <= 0.05).sum() > 150
    assert false_share(result.table, np.ptp(effects, axis=1) > 0) < 0.08
    assert false_share(across, effects[:, 1] != effects[:, -1]) < 0.1


def test_the_names_of_batches_do_not_matter():
    counts, sheet, _ = datasets.experiment((3, 3, 3), features=300, level=1.0)
    first, second = (
        fit(counts, sheet.assign(batch=list(names * 3)), adjust="batch").posteriors
        for names in ("xyz", "zxy")
    )
    np.testing.assert_allclose(first, second, atol=0.002)


def test_lengths_that_differ_between_samples_are_offsets():
    counts, sheet, _ = datasets.experiment(changed=0.1, level=6.0)
    lengths = np.full(counts.shape, 1000.0)
    lengths[0, 3:] = 8000
    counts.iloc[0] = np.rint(lengths[0] * sheet["size"])
    assert fit(counts, sheet).table["prob_de"].iloc[0] > 0.99
    assert fit(counts, sheet, lengths=lengths).table["prob_de"].iloc[0] < 0.1


@pytest.mark.parametrize("groups", [3, 5, 8])
def test_statements_of_order_hold(groups):
    counts, sheet, effects = datasets.experiment([3] * groups, features=400, changed=0.5)
    result = fit(counts, sheet)
    holds = []
    for order, effect in zip(result.table["order"], effects, strict=True):
        tiers = [
            {effect[ord(x) - 65] for x in tier.split("=")} for tier in order.split(">") if tier
        ]
        if tiers:
            holds.append(
                all(len(t) == 1 for t in tiers) and (np.diff([min(t) for t in tiers]) < 0).all()
            )
    assert len(holds) > 100
    assert np.mean(holds) > 0.94
    np.testing.assert_allclose(result.posteriors.dropna().sum(axis=1), 1)
    assert false_share(result.contrast("C", "B"), effects[:, 1] != effects[:, 2]) < 0.1


@pytest.mark.parametrize("family", ["one-vs-rest", "vs-reference", "ordered"])
def test_families_work_for_fifty_groups(family):
    counts, sheet, _ = datasets.experiment([2] * 50, features=40, changed=0)
    counts.iloc[0] = np.rint(np.repeat([100] * 49 + [3000], 2) * sheet["size"])
    row = fit(counts, sheet, patterns=family).table.iloc[0]
    assert row["pattern"] == "=".join(f"G{j:02}" for j in range(49)) + "|G49"


@pytest.mark.parametrize(("k", "batches"), [(30, False), (100, False), (30, True)])
def test_a_pattern_of_very_many_sets_keeps_the_stated_rate(k, batches):
    rng, groups = np.random.default_rng(0), np.repeat(range(k), 2)
    spreads = rng.choice([0, 0.2, 0.4], 800, p=[0.7, 0.2, 0.1])
    means = np.exp(rng.normal(4, 1, (800, 1)) + rng.normal(0, spreads, (k, 800)).T[:, groups])
    values = datasets.draw(rng, means, np.exp(rng.normal(-2.7, 0.6, (800, 1))))
    counts, sheet = datasets.labelled(values, groups)
    apart = "|".join(sheet["group"].unique())
    if batches:
        sheet["batch"] = list("xy" + "x" * k + "y" * (k - 2))
    table = fit(counts, sheet, patterns=[apart], adjust="batch" if batches else None).table
    assert (table["fdr"] <= 0.05).sum() > 100
    assert false_share(table, spreads > 0) < 0.08


@pytest.mark.parametrize(("k", "family"), [(60, "one-vs-rest"), (20, "ordered")])
def test_an_idle_batch_adds_no_evidence_to_faint_rows_of_many_groups(k, family):
    rng, groups = np.random.default_rng(0), np.repeat(range(k), 2)
    means = np.exp(rng.uniform(-1.5, 1, (60, 1)) + 0 * groups)
    means[:20, -2:] *= 20
    counts, sheet = datasets.labelled(datasets.draw(rng, means, 0.1), groups, size=1.0)
    sheet["batch"] = rng.choice(["x", "y"], 2 * k)
    plain, adjusted = (
        fit(counts, sheet, patterns=family, library_sizes="size", adjust=x).table["prob_de"]
        for x in (None, "batch")
    )
    assert adjusted.to_numpy() == pytest.approx(plain.to_numpy(), abs=0.15)


@pytest.mark.parametrize("family", ["one-vs-rest", pytest.param("ordered", marks=pytest.mark.slow)])
def test_families_work_for_many_groups_in_unbalanced_batches(family):
    counts, sheet, _ = datasets.experiment([2] * 80, features=24, changed=0)
    counts.iloc[0] = np.rint(np.repeat([1e5] * 79 + [3e6], 2) * sheet["size"])
    sheet["batch"] = list("xy" + "x" * 78 + "y" * 80)
    row = fit(counts, sheet, patterns=family, adjust="batch", library_sizes="size").table.iloc[0]
    assert row["pattern"] == "=".join(f"G{j:02}" for j in range(79)) + "|G79"
    assert row["prob_pattern"] > 0.9


def test_all_patterns_of_thirteen_groups_are_refused():
    with pytest.raises(InputError, match="one-vs-rest, vs-reference, ordered"):
        fit(*datasets.experiment([2] * 13, features=30)[:2])


@pytest.mark.parametrize("method", ["joint", "bayseq"])
def test_a_sparse_table_of_unequal_depths_gives_no_calls(method):
    rng = np.random.default_rng(0)
    means = np.exp(rng.normal(0, 1.5, (10_000, 1))) * np.repeat([1, 0.25], 4)
    counts, sheet = datasets.labelled(datasets.draw(rng, means, 0.05), np.repeat([0, 1], 4))
    assert (fit(counts, sheet, method=method).table["fdr"] <= 0.05).sum() < 5


def test_shallow_samples_are_not_shared_variation():
    counts, sheet, _ = datasets.experiment(features=2000, level=6.0)
    counts.iloc[:, 3:] = np.random.default_rng(0).binomial(counts.iloc[:, 3:].astype(int), 0.05)
    assert fit(counts, sheet).outcome.learned["structure"]["directions"] == 0


def test_a_copied_sample_draws_a_warning_and_costs_no_calls():
    counts, sheet, _ = datasets.experiment(features=2000)
    before, after = fit(counts, sheet), fit(counts.assign(s0001=counts["s0000"]), sheet)
    assert not before.warnings
    assert "'s0000' and 's0001' have identical counts" in after.warnings[0]
    assert (after.table["fdr"] <= 0.05).sum() > 0.8 * (before.table["fdr"] <= 0.05).sum()


def test_a_single_read_is_not_called_however_many_features_differ():
    counts, sheet, _ = datasets.experiment((3, 3, 3), changed=1, level=6.0)
    counts.iloc[0] = [1, 0, 0, 0, 0, 0, 0, 0, 0]
    probability = fit(counts, sheet).table["prob_de"]
    assert probability.iloc[0] < 0.1 < 0.99 < probability.median()


@pytest.mark.parametrize("family", ["one-vs-rest", "vs-reference", "ordered"])
def test_a_family_does_not_dictate_a_contrast(family):
    counts, sheet, effects = datasets.experiment([3] * 5, features=1500, changed=0.4)
    table = fit(counts, sheet, patterns=family).contrast("D", "B")
    assert false_share(table, effects[:, 1] != effects[:, 3]) < 0.08
    assert (table["fdr"] <= 0.05).sum() > 200


def test_faint_controls_draw_a_warning():
    counts, sheet, _ = datasets.experiment()
    faint = (counts.min(axis=1) - 3).abs().idxmin()
    assert "control features have only" in fit(counts, sheet, controls=[faint]).warnings[0]


def test_a_level_is_a_probability():
    with pytest.raises(InputError, match="fdr must be a number from 0 to 1"):
        fit(*datasets.experiment()[:2]).top(fdr=5)


def test_on_off_features_of_huge_counts_in_many_groups():
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(8), 2)
    values = datasets.draw(rng, np.exp(rng.uniform(3, 25, (300, 1))) * np.ones(16), 0.001)
    values[:60, groups == 0] = 0
    result = fit(*datasets.labelled(values, groups))
    assert (result.table["pattern"][:60] == "A|B=C=D=E=F=G=H").all()
    assert result.table["prob_pattern"].between(0, 1).all()


def test_among_tight_replicates_a_larger_change_has_a_larger_score():
    rng, groups = np.random.default_rng(0), np.repeat([0, 1], 3)
    change = np.append(np.repeat([1.0, 3, 5, 7, 9], 40), np.zeros(1800))
    values = datasets.draw(rng, np.exp(16 - np.outer(change, groups)), 0.01)
    scores = fit(*datasets.labelled(values, groups)).table["score"][:200]
    assert (np.diff(np.median(-scores.to_numpy().reshape(5, 40), axis=1)) > 0).all()
