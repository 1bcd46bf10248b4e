import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pybayseq.model.design import Design
from pybayseq.model.families import list_patterns
from pybayseq.model.patterns import canonical, parse_pattern, pattern_names
from pybayseq.options import Options


def names(groups, family, reference=0, **options):
    design = Design(tuple(groups), reference, np.arange(len(groups)), np.empty((len(groups), 0)))
    return pattern_names(list_patterns(design, Options(patterns=[family], **options), 5000), groups)


def test_all_patterns_are_the_bell_numbers():
    assert [len(names("ABCDEFG"[:k], "all")) for k in range(2, 8)] == [2, 5, 15, 52, 203, 877]


def test_families():
    assert names("ABC", "one-vs-rest") == ["A=B=C", "A=B|C", "A=C|B", "A|B=C"]
    assert names("ABC", "vs-reference", reference=1) == ["A=B=C", "A=B|C", "A|B=C", "A|B|C"]
    assert names("ABC", "ordered", group_order=list("ACB")) == ["A=B=C", "A=C|B", "A|B=C", "A|B|C"]


def test_ordered_follows_the_numbers_in_labels():
    assert "day1=day10|day2" not in names(["day1", "day10", "day2"], "ordered")
    assert "day1=day2|day10" in names(["day1", "day10", "day2"], "ordered")


@pytest.mark.parametrize(
    "groups", [["WT=1", "a/b", "NA", "001"], ["A", "B", "A=B", "A|B"], ["a", "ab", "a b", "x>y"]]
)
@given(st.lists(st.integers(0, 3), min_size=4, max_size=4))
def test_any_labels_read_back(groups, sets):
    pattern = canonical(sets)
    assert parse_pattern(pattern_names([pattern], groups)[0], groups) == pattern
