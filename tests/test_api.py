"""What `fit` accepts."""

import copy
import inspect
import io
from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields

import numpy as np
import pandas as pd
import pytest

import pybayseq
from pybayseq import InputError, fit, read
from pybayseq.api import prepare
from pybayseq.errors import UsageError
from pybayseq.io.reading import Reading
from pybayseq.options import Options

DATA = pybayseq.simulate("three-groups", features=100, replicates=4, seed=2)
COUNTS, SHEET = DATA.counts, DATA.samples
DESIGN = {"group": "condition", "method": "bayseq"}


def test_every_option_is_a_keyword_and_no_other_is():
    names = {field.name for field in (*fields(Options), *fields(Reading))}
    assert names < set(inspect.signature(fit).parameters)
    with pytest.raises(UsageError, match="Did you mean 'normalize'"):
        fit(COUNTS, SHEET, normalise="tmm")
    with pytest.raises(UsageError, match="no option 'group'"):
        read(COUNTS, SHEET, group="condition")


@pytest.mark.parametrize(
    ("name", "value", "text"),
    [
        ("reference", np.int64(3), "3"),
        ("dispersion", np.float64(0.1), "0.1"),
        ("threads", np.int32(2), 2),
        ("controls", pd.Index([1, 2]), ["1", "2"]),
        ("patterns", "ordered", ["ordered"]),
        ("patterns", [[["A", "B"], ["C"]], "A|B|C", [[1], 2]], ["A=B|C", "A|B|C", "1|2"]),
        ("pattern_priors", np.array([0.9, 0.1]), ["0.9", "0.1"]),
        ("pattern_priors", {"A=B": 0.9, (("A",), ("B",)): 0.1}, ["A=B:0.9", "A|B:0.1"]),
    ],
)
def test_python_values_become_plain_options(name, value, text):
    assert getattr(prepare(COUNTS, **{name: value})[1], name) == text


@pytest.mark.parametrize("wrong", [{"threads": "2"}, {"method": ["a"]}, {"outliers": "no"}])
def test_values_of_the_wrong_type_are_refused(wrong):
    with pytest.raises(UsageError, match=next(iter(wrong))):
        fit(COUNTS, SHEET, **wrong)


@pytest.mark.parametrize("empty", [{"controls": []}, {"where": {"condition": []}}])
def test_an_empty_selection_is_not_ignored(empty):
    with pytest.raises(UsageError, match=next(iter(empty))):
        fit(COUNTS, SHEET, **DESIGN, **empty)


def test_labels_typed_as_one_string_and_open_files_are_refused():
    with pytest.raises(InputError, match="1 values for 12 samples"):
        fit(COUNTS, groups=",".join(SHEET["condition"]))
    with pytest.raises(InputError, match="not an open file"):
        read(io.StringIO(COUNTS.to_csv()))


def test_files_frames_and_read_counts_agree_and_arguments_are_untouched(tmp_path, capfd):
    counts, sheet = copy.deepcopy((COUNTS.astype(float), SHEET))
    expected = fit(counts, sheet, **DESIGN).table
    pd.testing.assert_frame_equal(counts, COUNTS.astype(float))
    pd.testing.assert_frame_equal(sheet, SHEET)
    counts.iloc[:, ::-1].to_csv(tmp_path / "c.csv.gz"), sheet.to_csv(tmp_path / "s.csv")
    for other in (
        fit(tmp_path / "c.csv.gz", str(tmp_path / "s.csv"), **DESIGN),
        fit(read(counts, sheet), **DESIGN),
        fit(read(counts), sheet, **DESIGN),
        fit(counts, groups=sheet["condition"][::-1], method="bayseq"),
        fit(counts, groups=list(sheet["condition"]), method="bayseq"),
    ):
        pd.testing.assert_frame_equal(other.table, expected)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("by", [None, "kind"])
def test_later_edits_to_the_arguments_change_nothing(by):
    values, lengths = np.array(COUNTS, float, order="C"), np.array(COUNTS + 500, float, order="C")
    counts = pd.DataFrame(values, COUNTS.index, COUNTS.columns, copy=False)
    earlier = read(counts.assign(symbol="x"), SHEET.assign(kind="x"))
    kept = read(counts)
    keywords = DESIGN | {"by": by, "lengths": lengths}
    expected = fit(earlier, **keywords).table
    fits = fit(counts, earlier.samples, **keywords), fit(earlier, **keywords)
    values[:], lengths[:, 0], earlier.values[:] = 0, 1, 0
    earlier.features["symbol"] = "y"
    pd.testing.assert_frame_equal(fits[0].table, expected.drop(columns="symbol"))
    pd.testing.assert_frame_equal(fits[1].table, expected)
    np.testing.assert_array_equal(kept.values, COUNTS)


def test_labels_in_column_order_are_recorded_as_given():
    labels = list(SHEET["condition"][::-1])
    result = fit(COUNTS.iloc[:, ::-1], groups=labels, method="bayseq")
    assert result.options.groups == labels
    pd.testing.assert_frame_equal(result.table, fit(COUNTS, SHEET, **DESIGN).table)


def test_progress_is_reported_to_a_function():
    steps = []
    fit(COUNTS, SHEET, progress=lambda *step: steps.append(step), **DESIGN)
    assert steps[-1][1] == steps[-1][2]


def test_library_sizes_in_every_form():
    sizes = SHEET["library_size"]
    for given in "library_size", sizes[::-1], sizes.to_dict(), sizes.to_numpy(), list(sizes):
        counts, options = prepare(COUNTS, SHEET[::-1], library_sizes=given)
        assert list(counts.samples[options.library_sizes].astype(float)) == list(sizes)
    for wrong in sizes[1:], [1, 2]:
        with pytest.raises(InputError, match=r"library.sizes"):
            prepare(COUNTS, SHEET, library_sizes=wrong)


def test_a_missing_label_is_no_group():
    with pytest.raises(InputError, match="no value for 'A1'"):
        prepare(COUNTS, groups=[None, *SHEET["condition"][1:]])


def test_lengths_in_every_form(tmp_path):
    lengths = pd.Series(np.arange(100) + 200, COUNTS.index, name="size")
    lengths[::-1].to_csv(tmp_path / "l.csv")
    forms = lengths[::-1], lengths.to_numpy(), lengths.to_dict(), tmp_path / "l.csv"
    for given in *forms, lengths[::-1].reset_index():
        np.testing.assert_array_equal(prepare(COUNTS, lengths=given)[0].lengths.T, [lengths])
    counts, _ = prepare(COUNTS.assign(size=lengths), lengths="size")
    np.testing.assert_array_equal(counts.lengths.T, [lengths])
    assert counts.shape == COUNTS.shape
    assert prepare(counts, lengths="none")[0].lengths is None
    each = prepare(COUNTS, lengths=(COUNTS + 1).iloc[::-1, ::-1])[0].lengths
    np.testing.assert_array_equal(each, COUNTS + 1)
    for wrong in lengths[1:], [1, 2], "absent":
        with pytest.raises(InputError, match="length"):
            prepare(COUNTS, lengths=wrong)


def test_controls_from_a_file(tmp_path):
    ids = list(COUNTS.index[:3])
    saved_by_excel = "\ufeff" + "".join(f'"{x}" ;1\r\n' for x in ids)
    for text in (
        "\n".join(ids),
        saved_by_excel,
        "id\tnote\n" + "".join(f"{x}\tspike\n" for x in ids),
    ):
        (tmp_path / "c.txt").write_text(text, "utf-8")
        assert prepare(COUNTS, controls=tmp_path / "c.txt")[1].controls == ids
    with pytest.raises(InputError, match="nor a file"):
        prepare(COUNTS, controls=tmp_path / "absent.txt")


def test_a_label_with_a_stray_stop_is_no_new_group():
    with pytest.raises(InputError, match=r"both 'A\.' and 'A'"):
        prepare(COUNTS, groups=["A.", *SHEET["condition"][1:]])


@pytest.fixture(scope="module")
def typed():
    """Type T/1 has two of each group, t_1 lacks group B, and rare has one sample."""
    kinds = ["T/1", "T/1", "t_1", "t_1", "T/1", "T/1", "rare", "late"] + ["T/1"] * 2 + ["t_1"] * 2
    return SHEET.assign(kind=kinds)


def test_by_analyses_each_part_alone_and_lists_the_rest(typed, tmp_path):
    fits = fit(COUNTS, typed, by="kind", **DESIGN)
    assert (list(fits), list(fits.skipped)) == (["T/1", "t_1"], ["late", "rare"])
    assert "one group" in fits.summary.loc["rare", "skipped"]
    alone = fit(COUNTS, typed, where={"kind": "t_1"}, **DESIGN).table
    pd.testing.assert_frame_equal(fits["t_1"].table, alone)
    np.testing.assert_array_equal(fits.table.loc["t_1", "log2fc_C"], alone["log2fc"])
    with ThreadPoolExecutor(2) as pool:
        pooled = fit(COUNTS, typed, by="kind", scheduler=pool, **DESIGN)
    pooled.save(tmp_path)
    loaded = pybayseq.load(tmp_path)
    pd.testing.assert_frame_equal(loaded.table, fits.table)
    assert loaded.skipped == fits.skipped
    assert pybayseq.load(tmp_path / "T_1").groups == ("A", "B", "C")


def test_by_refusals(typed):
    with pytest.raises(InputError, match="No value of 'library_size'"):
        fit(COUNTS, typed, by="library_size", **DESIGN)
    with pytest.raises(UsageError, match="both"):
        fit(COUNTS, typed, by="condition", **DESIGN)
    with pytest.raises(UsageError, match="not replicates"):
        fit(read(COUNTS, typed, by="kind"), **DESIGN)
    with pytest.raises(UsageError, match="by"):
        prepare(COUNTS, typed, by="kind")
    with pytest.raises(UsageError, match="scheduler"):
        fit(COUNTS, typed, scheduler="anywhere", **DESIGN)
