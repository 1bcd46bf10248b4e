import numpy as np
import pandas as pd
import pytest

import pybayseq
from tests import datasets
from tests.twins import bayseq as twin


def fit(counts, sheet, **options):
    return pybayseq.fit(counts, sheet, group="group", method="bayseq", **options)


def assert_matches_twin(result, *, per_set=False, rows=None):
    experiment, posteriors = result.experiment, result.outcome.posteriors
    lengths = experiment.counts.lengths
    expected = twin.posteriors(
        experiment.counts.values,
        experiment.size_factors * (1 if lengths is None else lengths),
        experiment.design.membership,
        posteriors.patterns,
        list(result.outcome.learned["pattern_priors"].values()),
        per_set=per_set,
        rows=rows,
    )
    np.testing.assert_allclose(posteriors.values[rows or slice(None)], expected, atol=0.002)


@pytest.mark.parametrize(
    ("replicates", "level"), [((3, 3), 0.0), ((2, 1, 3), 4.0), ((20, 20), 3.0), ((3, 3), 14.0)]
)
def test_matches_direct_evaluation(replicates, level):
    counts, sheet, _ = datasets.experiment(replicates, features=500, level=level)
    assert_matches_twin(fit(counts, sheet), rows=range(0, 500, 4))


def test_dispersion_per_set_and_fractional_counts():
    counts, sheet, _ = datasets.experiment((3, 1, 2), features=120)
    assert_matches_twin(fit(counts * 0.97, sheet, dispersion="per-set"), per_set=True)


@pytest.mark.parametrize("columns", [1, 6])
def test_lengths_scale_the_rates(columns):
    counts, sheet, _ = datasets.experiment(features=200)
    lengths = np.random.default_rng(0).uniform(200, 5000, (200, 1)) * np.linspace(1, 1.3, columns)
    assert_matches_twin(fit(counts, sheet, lengths=lengths.squeeze()))


def test_iterated_priors_are_the_mean_posteriors():
    counts, sheet, _ = datasets.experiment((2, 2, 2))
    result = fit(counts, sheet, pattern_priors="iterate")
    priors = pd.Series(result.outcome.learned["pattern_priors"])
    np.testing.assert_allclose(result.posteriors.mean(), priors, atol=1e-6)


def test_fixed_priors_set_the_odds():
    counts, sheet, _ = datasets.experiment(level=0.0)
    even, rare = (fit(counts, sheet, pattern_priors=p).posteriors for p in ([0.5, 0.5], [0.9, 0.1]))
    np.testing.assert_allclose(even["A|B"] / even["A=B"], 9 * rare["A|B"] / rare["A=B"])
    named = fit(counts, sheet, pattern_priors={"B|A": 0.1, "A=B": 0.9})
    pd.testing.assert_frame_equal(named.posteriors, rare)


def test_order_names_the_best_pattern_from_high_to_low():
    counts, sheet, _ = datasets.experiment((3, 3, 3))
    counts.iloc[0] = np.rint(np.repeat([100, 100, 3000], 3) * sheet["size"])
    counts.iloc[1] = np.rint(np.repeat([300, 9000, 10], 3) * sheet["size"])
    assert list(fit(counts, sheet).table["order"][:2]) == ["C>A=B", "B>A>C"]


@pytest.mark.parametrize("rule", ["bic", "iterate"])
@pytest.mark.parametrize(
    ("data", "name"), [("paper_sim", "sim"), ("mob_srna", "mob"), ("pasilla", "pasilla")]
)
def test_matches_r(shared, data, name, rule):
    reference = pd.read_csv(shared / f"reference/bayseq_{name}.tsv.gz", sep="\t")
    result = pybayseq.fit(
        shared / f"data/{data}/counts.tsv.gz",
        shared / f"reference/bayseq_{name}_samples.tsv",
        group="condition",
        method="bayseq",
        library_sizes="libsize",
        pattern_priors=rule,
    )
    columns = [column for column in reference if column.startswith(rule)]
    errors = np.abs([result.probability(c.partition(":")[2]) - reference[c] for c in columns])
    assert len(columns) == result.posteriors.shape[1]
    assert np.quantile(errors, 0.999) < 0.002
    assert errors.max() < 0.01
