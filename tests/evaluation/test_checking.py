from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pybayseq
from pybayseq.api import prepare
from pybayseq.evaluation import load
from pybayseq.evaluation.misfits import find_corrections, given_labelling
from pybayseq.evaluation.trials import find_splits
from pybayseq.kernels.pool import Pool
from pybayseq.model.experiment import build_experiment


def check(counts, samples, **keywords):
    defaults = {"group": "condition", "method": "edger-ql", "trials": 2}
    return pybayseq.check(counts, samples, **defaults | keywords)


def flagged(result):
    return result.samples["flag"][result.samples["flag"] != ""].to_dict()


def swap(samples, column, first, second):
    samples = samples.copy()
    samples.loc[[first, second], column] = samples.loc[[second, first], column].to_numpy()
    return samples


def test_sound_data_pass_with_the_stated_error_rate(deep, tmp_path):
    counts, samples, _ = deep(replicates=6)
    result = check(counts, samples, trials=10, fold=4)
    assert set(result.findings["status"]) == {"ok"}
    assert result.verdict.startswith("No check found")
    trials = result.trials.groupby("kind").mean()
    assert trials.loc["shuffled", "called"] < 1
    assert trials.loc["thinned", "changed"] == 60
    assert trials.loc["thinned", "found"] > 50
    assert result.power["found"].sum() == result.trials["found"].sum()
    result.save(tmp_path)
    pd.testing.assert_frame_equal(load(tmp_path).power, result.power)
    assert repr(load(tmp_path)) == repr(result)


def test_order_and_executor_change_nothing(deep):
    counts, samples, _ = deep()
    with ThreadPoolExecutor(1) as executor:
        other = check(counts.iloc[::-1, ::-1], samples.iloc[::-1], scheduler=executor)
    result = check(counts, samples)
    pd.testing.assert_frame_equal(other.trials, result.trials)
    pd.testing.assert_frame_equal(other.samples, result.samples)


def test_wrong_labels_are_named_and_not_called_outliers(deep):
    counts, samples, _ = deep(replicates=8)
    wrong = swap(samples, "condition", "A2", "B5")
    result = check(counts, wrong)
    assert flagged(result) == {"A2": "swapped", "B5": "swapped"}
    assert result.verdict.startswith("Do not rely")
    wrong.loc["A7", "condition"] = "B"
    result = check(counts, wrong)
    assert set(flagged(result)) == {"A2", "A7", "B5"}
    assert result.samples["fits"].to_dict() == samples["condition"].to_dict()


def test_a_noisy_sample_is_an_outlier_even_beside_a_small_group(deep):
    counts, samples, _ = deep(replicates=6, changed=0.05)
    noise = np.random.default_rng(0).lognormal(0, 1.5, len(counts))
    counts["A3"] = (counts["A3"] * noise).round()
    assert flagged(check(counts.iloc[:, :8], samples.iloc[:8])) == {"A3": "outlier"}


@pytest.mark.parametrize("seed", range(3))
def test_no_sample_is_flagged_where_groups_do_not_differ(deep, seed):
    assert flagged(check(*deep(replicates=3, changed=0, seed=seed)[:2])) == {}


def test_replicates_that_cluster_by_a_faint_hidden_factor_are_no_swap(deep):
    counts, samples, _ = deep(replicates=3, changed=0, features=3000)
    rng = np.random.default_rng(0)
    shifts = np.outer(rng.normal(0, 0.1, len(counts)), [1, 1, -1, 1, -1, -1])
    counts[:] = rng.poisson(1000 * np.exp(shifts + rng.normal(0, 0.1, counts.shape)))
    assert flagged(check(counts, samples)) == {}


def test_sound_yeast_replicates_seldom_raise_an_alarm(shared):
    data = pybayseq.read(shared / "data/yeast48/counts.tsv.gz", shared / "data/yeast48/samples.tsv")
    sound = data.samples.query("clean == 'yes' and condition == 'WT'").index
    table, rng, alarms = data.table, np.random.default_rng(1), 0
    for _ in range(100):
        drawn = prepare(table[rng.permutation(sound)[:6]], groups=list("xxxyyy"))
        alarms += bool(find_corrections(given_labelling(build_experiment(*drawn, "tmm", Pool()))))
    assert alarms < 5


def test_a_copied_sample_is_no_replicate(deep):
    counts, samples, _ = deep()
    status, text = check(counts.assign(A4=counts["A2"]), samples).findings.loc["the fit"]
    assert status == "warning"
    assert "'A2' and 'A4' have identical counts" in text


def test_trials_without_a_call_do_not_vouch_for_the_fdr(deep):
    result = check(*deep()[:2], fold=1.01, fdr=0.001)
    assert result.findings.loc["thinning", "status"] == "unknown"


def test_a_method_that_ignores_overdispersion_fails_the_trials():
    sim = pybayseq.simulate(features=600, replicates=6, rates=[1e-3])
    status = check(sim.counts, sim.samples, method="chisq").findings["status"]
    assert set(status[["overdispersion", "shuffled labels", "thinning"]]) == {"warning"}


@pytest.mark.parametrize(
    ("replicates", "method", "known"),
    [
        (1, "fisher", []),
        (2, "edger-ql", ["labels", "overdispersion"]),
        (3, "edger", ["labels", "outliers", "overdispersion"]),
    ],
)
def test_too_few_replicates_are_said_to_be_too_few(deep, replicates, method, known):
    result = check(*deep(replicates=replicates)[:2], method=method)
    findings = result.findings.drop("the fit", errors="ignore")
    assert list(findings.index[findings["status"] != "unknown"]) == known
    assert "too few replicates" in result.verdict
    assert result.trials is None


def test_trials_keep_the_options_that_still_apply(deep):
    counts, samples, _ = deep(replicates=6)
    batch = np.tile([1, 1, 1, 8, 8, 8], 2)
    counts.iloc[300:] *= batch
    keywords = {"reference": "B", "library_sizes": "library_size", "trials": 6, "fold": 4}
    sheet = samples.assign(batch=batch)
    adjusted, blind = (check(counts, sheet, adjust=x, **keywords) for x in ("batch", None))
    power = [x.trials["found"].sum() / x.trials["changed"].sum() for x in (adjusted, blind)]
    assert power[0] > 0.85 > 0.7 > power[1]


@given(st.lists(st.integers(1, 6), min_size=2, max_size=4), st.sampled_from(["edger", "deseq2"]))
def test_made_up_labels_cut_evenly_across_the_real_groups(sizes, method):
    labels = np.repeat(list("ABCD")[: len(sizes)], sizes)
    counts = pd.DataFrame(np.ones((3, len(labels)), int), list("xyz")).add_prefix("s")
    experiment = build_experiment(*prepare(counts, groups=labels), "total", Pool())
    splits = find_splits(experiment, method, 5, np.random.default_rng(0))
    assert splits or max(sizes) < 4
    for split in splits:
        table = pd.crosstab(labels[split.columns], split.sides).to_numpy()
        assert np.abs(table[:, 0] - table[:, 1]).max() <= 1
        assert table.sum() - len(table) - 1 >= 2
        assert len(table) == 1 or method == "deseq2"


def test_the_worst_yeast_replicates_are_found(shared):
    folder = shared / "data/yeast48"
    result = check(folder / "counts.tsv.gz", folder / "samples.tsv", trials=1)
    assert flagged(result) == dict.fromkeys(["Snf2_rep06", "Snf2_rep13", "WT_rep21"], "outlier")


@pytest.mark.parametrize(
    ("name", "column", "pair", "equal"),
    [
        ("arab", "treatment", ["mock1", "hrcc2"], []),
        ("mammary", "group", ["MCL1.DG", "MCL1.DI"], ["MCL1.DH", "MCL1.DJ"]),
    ],
)
def test_swapped_labels_are_found_in_real_data(shared, name, column, pair, equal):
    counts = pybayseq.read(shared / "data" / name / "counts.tsv.gz")
    samples = pd.read_csv(shared / "data" / name / "samples.tsv", sep="\t", index_col=0)
    assert flagged(check(counts, samples, group=column, trials=1)) == {}
    result = check(counts, swap(samples, column, *pair), group=column, trials=1)
    assert flagged(result) == dict.fromkeys(pair + equal, "swapped")
