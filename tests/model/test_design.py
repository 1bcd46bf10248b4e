import numpy as np
import pandas as pd
import pytest

import pybayseq
from pybayseq import InputError
from pybayseq.model.covariates import covariate_terms
from pybayseq.model.design import assign_groups
from tests import datasets

GROUPS = np.repeat([0, 1], 3)


def terms(*adjust, **columns):
    return covariate_terms(pd.DataFrame(columns).astype(str), adjust or list(columns), GROUPS)


def test_groups_sort_as_numbers_or_as_text_and_cross():
    sheet = pd.DataFrame(
        {"strain": ["wt", "mut", "wt", "mut"], "minute": ["120", "15", "15", "120"]}
    )
    assert assign_groups(sheet, ["minute"])[0] == ("15", "120")
    groups, membership = assign_groups(sheet, ["strain", "minute"])
    assert groups == ("mut_15", "mut_120", "wt_15", "wt_120")
    assert list(membership) == [3, 0, 2, 1]


@pytest.mark.parametrize("gap", ["NA", "about 30"])
def test_a_gap_among_measurements_is_named(gap):
    with pytest.raises(InputError, match="holds numbers, but none for '2'"):
        terms(age=[31, 45, gap, 52, 28, 60])
    assert len(terms(run=[1, 2, "2b", 1, 2, "2b"])[0].names) == 2


def test_numbered_batches_are_categories_and_measurements_are_slopes():
    batch, age = terms(batch=[1, 2, 3, 1, 2, 3], age=[31, 45, 52, 28, 60, 44])
    assert (batch.names, age.names) == (["batch=2", "batch=3"], ["age"])
    assert "3 categories" in batch.note
    assert "as a slope" in age.note
    assert terms("batch:slope", batch=[1, 2, 3, 1, 2, 3])[0].names == ["batch"]


def test_a_batch_that_pairs_imply_is_dropped():
    _, run = terms(pair=list("abcabc"), run=list("xxyxxy"))
    assert run.matrix.shape == (6, 0)


def test_confounding_names_only_the_columns_at_fault():
    with pytest.raises(InputError, match="confounded with 'lab':"):
        terms(pair=list("abcabc"), lab=list("xxxyyy"))


def test_a_missing_measurement_is_not_a_category():
    with pytest.raises(InputError, match="none for '2'"):
        terms(age=[31, 45, "NA", 28, 60, 44])


def change(counts, row, column, value):
    counts.iloc[row, column] = value
    return counts


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda x: change(x, 4, 2, -1), "'g4'.*'s0002'.*negative"),
        (lambda x: change(x, 4, 2, np.nan), "g4.*s0002"),
        (lambda x: change(x, slice(None), 1, 0), "no counts: 's0001'"),
        (lambda x: x / x.sum() * 1e6, "sums to a million"),
        (lambda x: np.log2(x + 1), "logged"),
        (lambda x: x / np.linspace(0.7, 1.4, 6), "times a factor"),
        (lambda x: x[:12], "Too few rows"),
    ],
)
def test_tables_that_are_not_counts_are_refused(spoil, message):
    counts, sheet, _ = datasets.experiment()
    with pytest.raises(InputError, match=message):
        pybayseq.fit(spoil(counts), sheet, group="group", method="bayseq")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groups": list("AAAAAA")}, "one group"),
        ({"groups": list("ABCDEF")}, "No group has replicates.*deseq.*edger"),
        ({"groups": list("AABB")}, "4 values for 6 samples"),
        ({"groups": list("AAABBB"), "reference": "C"}, "no group 'C'"),
        ({"groups": list("AABBCC"), "patterns": ["A=B|C", "C|B=A"]}, "Duplicate patterns"),
        ({"groups": list("AABBCC"), "patterns": ["A|B"]}, "leaves out 'C'"),
        ({"groups": list("AAABBB"), "structure": False}, "cannot honour structure"),
        ({"groups": list("AAABBB"), "pattern_priors": [0.5, 0.7]}, "sum to 1"),
    ],
)
def test_impossible_requests_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        pybayseq.fit(datasets.experiment()[0], method="bayseq", **options)
