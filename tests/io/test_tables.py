"""One table of counts, saved in the ways that tools and people save it."""

import datetime

import numpy as np
import openpyxl
import pandas as pd
import pytest

from pybayseq import InputError, read
from pybayseq.errors import UsageError
from pybayseq.io import delimited

PLAIN = "gene\ta\tb\tc\ng1\t1200\t3\t0\ng2\t5\t6.5\t7\ng3\t15\t16\t1800\n"
BODY = PLAIN.partition("\n")[2]
TABLE = pd.DataFrame(
    [[1200, 3, 0], [5, 6.5, 7], [15, 16, 1800]], ["g1", "g2", "g3"], list("abc"), float
)
SHEET = pd.DataFrame({"group": list("xxy")}, list("abc"))
AWKWARD = ["NA", "001", "1e5", "1-Mar", "a/b", "a-b", "WT=1", "Ångström", "null", "=A1"]

FORMS = {
    "tabs": PLAIN,
    "commas": PLAIN.replace("\t", ","),
    "comma and space": PLAIN.replace("\t", ", "),
    "decimal commas": PLAIN.replace("\t", ";").replace(".", ","),
    "decimal commas and tabs": PLAIN.replace(".", ","),
    "spaces": PLAIN.replace("\t", " "),
    "aligned": " " + PLAIN.replace("\t", "   ").replace("\n", " \n "),
    "quoted": '"' + PLAIN.strip().replace("\t", '","').replace("\n", '"\n"') + '"',
    "utf-8 mark": PLAIN.encode("utf-8-sig"),
    "utf-16": PLAIN.encode("utf-16"),
    "crlf": PLAIN.replace("\n", "\r\n"),
    "cr": PLAIN.replace("\n", "\r"),
    "no last line end": PLAIN.strip(),
    "short header": "a\tb\tc\n" + BODY,
    "short header, quoted, spaces": '"a" "b" "c"\n' + BODY.replace("\t", " "),
    "short header, padded": "a\tb\tc\t\n" + BODY,
    "blank corner": "\ta\tb\tc\n" + BODY,
    "comments": "# made by\ta tool\n" * 100 + PLAIN + "# the end\n",
    "commented header": "# a note\n#" + PLAIN,
    "title": "My counts\t\t\t\n\t\t\t\n" + PLAIN,
    "title, commas": "Counts for run 7\n" + PLAIN.replace("\t", ","),
    "details": "Exported\t2020\nBy\tsomeone\n\n" + PLAIN,
    "groups above names": "\tx\tx\ty\n\ta\tb\tc\n" + BODY,
    "sep line": "sep=;\n" + PLAIN.replace("\t", ";"),
    "empty rows": PLAIN.replace("g2", "\n  \n\t\t\t\ng2") + "\t\t\t\n\n",
    "trailing separators": PLAIN.replace("\n", "\t\n"),
    "trailing separators in the body": "gene\ta\tb\tc\n" + BODY.replace("\n", "\t\n"),
    "spaces around": PLAIN.replace("\t", " \t "),
    "exponents": PLAIN.replace("1200", "1.2e3"),
    "thousands": PLAIN.replace("1200", "1,200").replace("1800", "1,800"),
    "thousands, decimal commas": PLAIN.replace(".", ",")
    .replace("00", "")
    .replace("\t12", "\t1.200")
    .replace("\t18", "\t1 800"),
    "total row": PLAIN + "Total\t1220\t25.5\t1807\n",
    "ids last": "a\tb\tc\tgene\n1200\t3\t0\tg1\n5\t6.5\t7\tg2\n15\t16\t1800\tg3\n",
    "row numbers": TABLE.rename_axis("gene").reset_index().to_csv(),
    "gct": "#1.2\n3\t3\nName\tDescription\ta\tb\tc\n"
    + BODY.replace("g1\t", "g1\tna\t").replace("g2\t", "g2\t7\t").replace("g3\t", "g3\t8\t"),
}


def assert_table(counts, expected=TABLE):
    pd.testing.assert_frame_equal(counts.table, expected, check_names=False)


@pytest.mark.parametrize("sheet", [None, SHEET], ids=["alone", "sheet"])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_table(write, form, sheet):
    assert_table(read(write("counts.txt", FORMS[form]), sheet))


def test_gzip_parquet_and_frames(write, tmp_path):
    assert_table(read(write("counts.tsv.gz", PLAIN)))
    for frame in TABLE, TABLE.reset_index(), TABLE.astype(str), TABLE.convert_dtypes():
        frame.to_parquet(tmp_path / "counts.parquet")
        assert_table(read(tmp_path / "counts.parquet"))
        assert_table(read(frame, SHEET))


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_workbook_with_title_notes_and_sheet(tmp_path):
    rows = [["My counts"], [], ["gene", *"abc"], *TABLE.reset_index().to_numpy().tolist()]
    sheet = [["sample", "day", "dose"], *([x, datetime.date(2020, 3, 1), 1] for x in "abc")]
    path = workbook(tmp_path / "b.xlsx", Notes=[["Hello"]], Counts=rows, Samples=sheet)
    counts = read(path, path)
    assert_table(counts)
    assert counts.samples.loc["a"].tolist() == ["2020-03-01", "1"]


def test_workbook_refusals(tmp_path):
    path = workbook(tmp_path / "b.xlsx", One=[["gene", "a"], ["g1", "1.200"], ["g2", 5]])
    with pytest.raises(InputError, match="three decimals"):
        read(path)
    book = openpyxl.load_workbook(path)
    book["One"]["XFD1000000"] = "stray"
    book.save(path)
    with pytest.raises(InputError, match="100,000,000 cells"):
        read(path)


def test_a_frame_keeps_an_index_of_numbers_unless_a_column_is_the_ids():
    frame = TABLE.set_axis([7, 5, 9])
    assert list(read(frame.assign(symbol="x").iloc[:, ::-1]).features.index) == [7, 5, 9]
    assert list(read(frame.assign(gene=[*"pqr"]).iloc[:, ::-1]).features.index) == [*"pqr"]


def test_rival_worksheets_must_be_named(tmp_path):
    rows = [["gene", *"abc"], *TABLE.reset_index().to_numpy().tolist()]
    path = workbook(tmp_path / "b.xlsx", One=rows[:-1], Two=rows)
    with pytest.raises(InputError, match="'One', 'Two'"):
        read(path)
    assert_table(read(f"{path}#Two"))


def test_awkward_ids_and_labels_come_out_as_they_went_in(write):
    rows = "".join(f"{x}\t{x}" + "\t7" * len(AWKWARD) + "\n" for x in AWKWARD)
    counts = write("c.tsv", "\t".join(["gene", "symbol", *AWKWARD]) + "\n" + rows)
    sheet = write("s.csv", "sample,group\n" + "".join(f"{x},{x}\n" for x in AWKWARD))
    found = read(counts, sheet)
    assert list(found.features.index) == list(found.features["symbol"]) == AWKWARD
    assert list(found.samples.index) == list(found.samples["group"]) == AWKWARD


@pytest.mark.parametrize("corner", ["gene\t", "\t", ""])
def test_samples_named_by_numbers(write, corner):
    assert list(read(write("c.tsv", f"{corner}1\t2\t03\n{BODY}")).samples.index) == ["1", "2", "03"]


def test_numbers_as_ids_stay_text(write):
    found = read(write("c.tsv", "Entrez\ta\tb\n007\t1\t2\n10\t3\t4\n"))
    assert found.table.to_dict("index") == {"007": {"a": 1, "b": 2}, "10": {"a": 3, "b": 4}}


def test_no_header_loses_no_row(write):
    found = read(write("c.tsv", BODY))
    assert_table(found, TABLE.set_axis(["c_1", "c_2", "c_3"], axis=1))


def test_no_ids_loses_no_sample(write):
    found = read(write("c.csv", TABLE.to_csv(index=False)), SHEET)
    assert_table(found, TABLE.set_axis(["1", "2", "3"]))


def test_featurecounts(write):
    text = (
        '# Program:featureCounts v2.0.1; Command:"featureCounts" "-a" "a.gtf"\n'
        "Geneid\tChr\tStart\tEnd\tStrand\tLength\t/x/a.sorted.bam\t/x/b.sorted.bam\t/x/c.sorted.bam\n"
        "g1\t1\t10\t90\t+\t81\t1200\t3\t0\ng2\t1\t5\t9\t-\t5\t5\t6.5\t7\n"
        "g3\t2\t1;7\t3;9\t+;+\t6\t15\t16\t1800\n"
    )
    path = write("counts.txt", text)
    assert read(path).shape == (3, 3)
    assert_table(found := read(path, SHEET))
    assert found.features["Length"].tolist() == [81, 5, 6]
    assert found.lengths is None


def test_annotations_are_kept_and_never_samples(write):
    path = write("c.tsv", "gene_id\tgene_name\tscore\ta\tb\nE1\tTP53\t1\t2\t3\nE2\t7SK\t4\t5\t6\n")
    assert list(read(path).samples.index) == ["score", "a", "b"]
    found = read(path, annotations="score")
    assert found.features.to_dict("list") == {"gene_name": ["TP53", "7SK"], "score": [1, 4]}
    assert list(read(path, id_column="gene_name").features.index) == ["TP53", "7SK"]


def test_stringtie_prepde(write):
    found = read(write("c.csv", "gene_id,a,b\nMSTRG.1|DDX11L1,1,2\nMSTRG.2,3,4\n"))
    assert found.table["b"].to_dict() == {"MSTRG.1|DDX11L1": 2, "MSTRG.2": 4}


def test_samples_in_rows(write):
    turned = TABLE.T.assign(group=list("xxy"))
    assert_table(read(write("c.csv", turned.to_csv()), SHEET))
    assert_table(read(turned, SHEET.iloc[:2]), TABLE[["a", "b"]])


def test_smallrnaseq_blanks_are_zeros_because_its_totals_say_so(write):
    text = "name,a,b,a norm,b norm,total_reads\nm1,4.0,,1.5,,4.0\nm2,1.0,2.0,0.4,9.1,{}\n"
    assert read(write("c.csv", text.format(3))).values.tolist() == [[4, 0], [1, 2]]
    with pytest.raises(InputError, match="missing"):
        read(write("c.csv", text.format(30)))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (PLAIN.replace("6.5", ""), r"'g2' \(row 2\) in column 'b' is missing"),
        (PLAIN.replace("1200", "NA"), "'g1'.*'a' is missing"),
        (PLAIN.replace("1200", "about 7"), "'about 7', not a number"),
        (PLAIN.replace("6.5", "#DIV/0!"), "#DIV/0!"),
        (PLAIN[:-6], "'g3'.*'c' is missing"),
        (PLAIN + "g4\t1\t2\t3\t4\n", "Line 5 .* 5 fields"),
        (PLAIN.replace("g1", '"g1').replace("g3", 'g3"'), "quotation"),
        (PLAIN.replace("\tb", "\ta"), "several columns named 'a'"),
        (PLAIN.replace("g1", "Å").encode("latin-1"), "UTF-8"),
        ("gene;a;b\ng1;1.200;3\ng2;4;5\n", "three decimals"),
        ("gene\ta\tb\n", "no rows"),
        ("gene\tname\ng1\tx\n", "no column of counts"),
        ("", "empty"),
    ],
)
def test_refusals_name_the_fault(write, text, message):
    with pytest.raises(InputError, match=message):
        read(write("c.tsv", text))


def test_options_settle_what_is_in_doubt(write):
    path = write("c.csv", "gene;a;b\ng1;1.200;3\ng2;4;\n")
    assert read(path, decimal="comma", missing_as_zero=True).values.tolist() == [[1200, 3], [4, 0]]
    assert read(path, decimal="point", missing_as_zero=True).values[0, 0] == 1.2


def test_a_cut_or_absent_file(write, tmp_path):
    path = write("c.tsv.gz", PLAIN * 50)
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(InputError, match="Cannot read"):
        read(path)
    with pytest.raises(InputError, match="no file"):
        read(tmp_path / "absent.tsv")


@pytest.mark.parametrize("option", [{"layer": "x"}, {"strand": "reverse"}, {"tx2gene": "t.tsv"}])
def test_options_for_other_inputs_are_refused(option):
    with pytest.raises(UsageError, match=next(iter(option))):
        read(TABLE, **option)


def test_limits(write, monkeypatch):
    with pytest.raises(InputError, match="20,000 samples"):
        read(pd.DataFrame(np.ones((2, 20_001))).add_prefix("s"))
    with pytest.raises(InputError, match="10,000,000 rows"):
        read(write("c.tsv", b"gene\ta\n" + b"g\t1\n" * 10_100_000))
    monkeypatch.setattr(delimited, "MOST_BYTES", 1000)
    with pytest.raises(InputError, match="1,000 bytes"):
        read(write("c.tsv.gz", PLAIN * 100))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("counts.xls", "gene\ta\tb\ng1\t1\t2\n", "If it is text"),
        ("counts.csv", "<!DOCTYPE html>\n<html><body>Not found</body></html>\n", "no column of"),
    ],
)
def test_a_file_that_is_not_what_its_name_says(write, name, content, message):
    with pytest.raises(InputError, match=message):
        read(write(name, content), {"a": "x", "b": "y"})
