import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pybayseq import InputError, simulate
from pybayseq.errors import UsageError
from pybayseq.evaluation.rates import draw_rates, rates_of


def means_and_counts(sim):
    """Each cell's expected count by the stated truth, for designs centred on the rate."""
    half = np.outer(sim.truth["log2fc"], np.where(sim.samples["condition"] == "B", 0.5, -0.5))
    means = np.outer(sim.truth["rate"], sim.samples["library_size"]) * 2**half
    return means, sim.counts.to_numpy()


def test_random_dispersion_counts_are_negative_binomial_around_the_stated_truth():
    sim = simulate(features=40_000, changed=0.5, rates=[1e-3])
    means, counts = means_and_counts(sim)
    z = (counts - means) / np.sqrt(means + sim.truth[["dispersion"]].to_numpy() * means**2)
    assert z.mean() == pytest.approx(0, abs=0.01)
    assert z.var() == pytest.approx(1, abs=0.02)
    assert sim.truth["dispersion"].mean() == pytest.approx(0.85 * 0.5, rel=0.02)
    shares = sim.truth["log2fc"].round(9).value_counts(normalize=True).to_dict()
    assert shares == pytest.approx({0: 0.5, 3: 0.25, -3: 0.25}, abs=0.01)
    assert sim.samples["library_size"].between(30_000, 90_000).all()


@pytest.mark.parametrize("dispersion", [0, 0.95])
def test_fixed_dispersion_raises_half_the_features_in_the_second_group(dispersion):
    sim = simulate("fixed-dispersion", dispersion=dispersion)
    rates = (sim.counts / sim.samples["library_size"]).T.groupby(sim.samples["condition"]).mean()
    means = rates.T.groupby(sim.truth["changed"]).mean().to_numpy()
    np.testing.assert_allclose(means, [[2e-4, 2e-4], [2e-4, 8e-4]], rtol=0.03)
    first = sim.counts["A1"]
    assert (first.var() - first.mean()) / first.mean() ** 2 == pytest.approx(dispersion, abs=0.06)


def test_three_groups_has_500_of_each_pattern_at_the_stated_levels():
    truth = simulate("three-groups", replicates=2).truth
    assert truth["pattern"].value_counts().to_dict() == {
        "A=B=C": 8000,
        **dict.fromkeys(["A=B|C", "A=C|B", "A|B=C", "A|B|C"], 500),
    }
    apart = truth[truth["pattern"] == "A=B|C"]
    np.testing.assert_allclose(apart[["log2fc_B", "log2fc_C"]].abs(), [[0, 3]] * 500)
    levels = truth[truth["pattern"] == "A|B|C"].filter(like="log2fc").assign(a=0)
    np.testing.assert_allclose(np.diff(np.sort(levels)), np.log2(2 * np.sqrt(8)))
    assert len(levels.round(6).drop_duplicates()) == 6


@pytest.mark.parametrize("changed", [0, 0.1, 0.5])
def test_four_samples_shares_library_sizes_between_technical_replicates(changed):
    sim = simulate("four-samples", changed=changed)
    assert sim.truth["changed"].mean() == changed
    assert list(sim.samples.groupby("condition")["library_size"].nunique()) == [1, 1]
    expected = (sim.truth["rate"] * 2 ** sim.truth["log2fc"]).sum() * sim.samples["library_size"]
    assert sim.counts["B2"].sum() == pytest.approx(expected["B2"], rel=0.01)


@given(
    st.sampled_from(["random-dispersion", "fixed-dispersion", "three-groups"]),
    st.integers(1, 40),
    st.integers(1, 12),
    st.floats(0, 1),
    st.integers(0, 2**40),
)
def test_a_seed_fixes_a_simulation_of_any_size(design, features, replicates, changed, seed):
    settings = {"features": features, "replicates": replicates, "changed": changed, "seed": seed}
    first, second = simulate(design, **settings), simulate(design, **settings)
    pd.testing.assert_frame_equal(first.counts, second.counts)
    assert list(first.counts.columns) == sorted(first.samples.index)
    assert first.truth["changed"].sum() == round(changed * features)
    assert list(first.truth["changed"]) == ["|" in name for name in first.truth["pattern"]]


def test_thinning_changes_only_what_the_truth_says():
    real = simulate(features=2000, replicates=6, rates=[2e-3])
    sim = simulate(
        "thinning", counts=real.counts, samples=real.samples, group="condition", within="B", fold=4
    )
    assert sorted(sim.samples["source"]) == [f"B{i}" for i in range(1, 7)]
    before, after = real.counts[sim.samples["source"]].to_numpy(), sim.counts.to_numpy()
    lowered = np.outer(sim.truth["log2fc"], np.repeat([1, -1], 3)) > 0
    assert lowered.any(axis=1).sum() == sim.truth["changed"].sum() == 200
    np.testing.assert_array_equal(after[~lowered], before[~lowered])
    assert after[lowered].sum() / before[lowered].sum() == pytest.approx(0.25, rel=0.03)
    with pytest.raises(InputError, match="need 14 real replicates"):
        simulate("thinning", counts=real.counts, replicates=7)


def test_rates_are_shares_of_the_rows_with_three_counts():
    table = pd.DataFrame({"x": [10, 1, 2], "y": [5, 1, 1]}, index=list("abc"))
    np.testing.assert_allclose(rates_of(table), [3 / 20, 15 / 20])
    with pytest.raises(InputError, match="3 or more"):
        rates_of(table.loc[["b"]])


def test_built_in_rates_follow_the_sage_tags(shared):
    real = rates_of(shared / "data/zhang_sage/counts.tsv.gz")
    built_in, levels = draw_rates(None, 10**5, np.random.default_rng(0)), [0.5, 0.75, 0.9, 0.99]
    np.testing.assert_allclose(np.quantile(built_in, levels), np.quantile(real, levels), rtol=0.1)


@pytest.mark.parametrize(
    ("design", "settings", "message"),
    [
        ("nope", {}, "Choose from"),
        ("four-samples", {"replicates": 3}, "does not take replicates"),
        ("random-dispersion", {"dispersion": 0.1}, "does not take dispersion"),
        ("random-dispersion", {"changed": 10}, "from 0 to 1"),
        ("random-dispersion", {"fold": float("nan")}, "fold must be"),
        ("random-dispersion", {"features": 10**7, "replicates": 100}, "at most"),
        ("thinning", {}, "needs counts"),
    ],
)
def test_bad_settings_are_refused(design, settings, message):
    with pytest.raises(UsageError, match=message):
        simulate(design, **settings)
