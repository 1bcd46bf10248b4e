"""Sheets, and their join to the counts by name."""

import pandas as pd
import pytest

from pybayseq import InputError, read
from pybayseq.api import prepare


def table(*names):
    """Each sample's counts are its position, from 1."""
    return pd.DataFrame([range(1, len(names) + 1)] * 3, ["g1", "g2", "g3"], list(names))


def joined(counts):
    """Each sample's name, its group, and the position that it had among the counts."""
    return list(zip(counts.samples.index, counts.samples["group"], counts.values[0], strict=True))


ABC = table("a", "b", "c")
PLAIN = "sample\tgroup\nc\ty\na\tx\nb\tx\n"


@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        PLAIN.replace("\t", " "),
        PLAIN.replace("\t", " , ").replace("\n", " \r\n"),
        PLAIN.replace("sample", ""),
        PLAIN.replace("sample\t", ""),
        PLAIN.replace("sample", "#SampleID"),
        PLAIN.replace("sample", "mouse"),
        "My samples\n" + PLAIN,
        "My samples\t\n\t\n" + PLAIN.replace("sample", "mouse") + "\t\n",
        "group,sample\ny,c\nx,a\nx,b\n",
        '"","sample","group"\n"1","c","y"\n"2","a","x"\n"3","b","x"\n',
        "sample,group,note\nc,y,late\na,x\nb,x\n",
        "sample,group\nc,y,late\na,x,\nb,x,\n",
        "group,note\nc,y,late\na,x,early\nb,x,early\n",
        "sample,fastq_1,group\nc,1.fq,y\nc,2.fq,y\na,3.fq,x\nb,4.fq,x\n",
    ],
)
def test_forms(write, text):
    assert joined(read(ABC, write("s.txt", text))) == [("a", "x", 1), ("b", "x", 2), ("c", "y", 3)]


def test_python_forms():
    labels = {"c": 2, "a": 1, "b": 1}
    frame = pd.Series(labels).to_frame("group")
    for sheet in labels, frame["group"], frame, frame.reset_index(), frame.reset_index().iloc[::-1]:
        assert joined(read(ABC, sheet)) == [("a", "1", 1), ("b", "1", 2), ("c", "2", 3)]


def test_row_numbers_never_outrank_names(write):
    sheet = write("s.csv", ",sample,group\n1,2,x\n2,1,y\n")
    assert joined(read(table("1", "2"), sheet)) == [("1", "y", 1), ("2", "x", 2)]
    with pytest.raises(InputError, match="'l'"):
        read(table("1", "2"), write("s.csv", ",sample,group\n1,2,x\n2,l,y\n"))


@pytest.mark.parametrize(
    ("columns", "names"),
    [
        (["CTL1", "ko1 "], ["ctl1", "KO1"]),
        (["X1", "X10"], ["1", "10"]),
        (["wt.1", "wt.10"], ["wt-1", "wt-10"]),
        (["a/b", "a-b"], ["a/b", "a-b"]),
        (["bam/s1.bam", "bam/s10.bam"], ["s1", "s10"]),
        (["s1", "s10"], ["s1.bam", "s10.bam"]),
        (["run_wt_L1.bam", "run_wt_2_L1.bam"], ["wt", "wt_2"]),
        (["s1/Aligned.out.bam", "s2/Aligned.out.bam"], ["s1", "s2"]),
        (["treated1", "untreated1"], ["treated1fb", "untreated1fb"]),
    ],
)
def test_near_names_are_matched(columns, names):
    found = read(table(*columns), {names[1]: "y", names[0]: "x"})
    assert joined(found) == [(names[0], "x", 1), (names[1], "y", 2)]


@pytest.mark.parametrize(
    ("columns", "names", "message"),
    [
        (["ctl1", "ko1"], ["ctl1", "k01"], "'k01'.*'ko1'"),
        (["wt_1", "wt_2_redo"], ["wt_1", "wt_2"], "'wt_2'.*'wt_2_redo'"),
        (["s10.bam", "s2.bam"], ["s1", "s2"], "'s1'"),
        (["a_L1.bam", "a_L2.bam", "b_L1.bam"], ["a", "b"], "any of 'a_L1.bam', 'a_L2.bam'"),
        (["wt_1.bam", "ko_2.bam"], ["1", "2"], "not in"),
    ],
)
def test_doubtful_names_are_refused(columns, names, message):
    with pytest.raises(InputError, match=message):
        read(table(*columns), dict.fromkeys(names, "x"))


def test_a_subset_is_selected_and_said():
    found = read(ABC, {"c": "y", "a": "x"})
    assert joined(found) == [("a", "x", 1), ("c", "y", 3)]
    assert "'b'" in found.notes[0]
    assert found.features.columns.empty


@pytest.mark.parametrize(
    ("where", "kept"),
    [
        ("group=x", "ab"),
        ("group!=x", "c"),
        (["lane=1", "WT=1"], None),
        (["lane=1", "lane=WT=1"], "ac"),
        (["lane=1", "2"], "ab"),
        ({"group": "x", "lane": [1, "WT=1"]}, "a"),
        ("group=z", None),
        (["group=y", "lane=1"], None),
    ],
)
def test_where(where, kept):
    sheet = pd.DataFrame({"group": list("xxy"), "lane": [1, 2, "WT=1"]}, list("abc"))
    for arguments in (ABC, sheet), (read(ABC, sheet),):
        if kept is None:
            with pytest.raises(InputError):
                read(*arguments, where=where)
        else:
            assert "".join(read(*arguments, where=where).samples.index) == kept


def test_labels_in_two_spellings_are_never_two_groups_by_accident():
    sheet = {"a": "ctrl", "b": "Ctrl", "c": "ko"}
    with pytest.raises(InputError, match="'ctrl' and 'Ctrl'"):
        prepare(ABC, sheet, group="group")
    with pytest.raises(InputError, match="'ctrl' and 'Ctrl'"):
        prepare(ABC, groups=sheet.values())
    counts, _ = prepare(ABC, sheet, group="group", exact_labels=True)
    assert list(counts.samples["group"]) == ["ctrl", "Ctrl", "ko"]


def test_columns_are_found_in_any_case():
    sheet = pd.DataFrame({"Cell Type ": list("xxy"), "Age": [1, 2, 3]}, list("abc"))
    _, options = prepare(ABC, sheet, group="cell_type", adjust="age:slope")
    assert (options.group, options.adjust) == (["Cell Type"], ["Age:slope"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (PLAIN + "a\ty\n", "'a' twice"),
        (PLAIN + "\ty\n", "no name"),
        ("a\tx\nb\tx\nc\ty\n", "header"),
        ("sample\tgroup\tgroup\na\tx\ty\n", "two columns"),
    ],
)
def test_refusals(write, text, message):
    with pytest.raises(InputError, match=message):
        read(ABC, write("s.tsv", text))
