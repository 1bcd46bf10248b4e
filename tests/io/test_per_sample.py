"""One file for each sample."""

import numpy as np
import pandas as pd
import pytest

from pybayseq import InputError, read

TALLIES = ["no_feature", "ambiguous", "too_low_aQual", "not_aligned", "alignment_not_unique"]


def lines(*rows):
    return "".join("\t".join(map(str, row)) + "\n" for row in rows)


def htseq(first, second, prefix="__"):
    return lines(("g1", first), ("g2", second), *((prefix + x, 99) for x in TALLIES))


def star(*genes):
    tallies = ["N_unmapped", "N_multimapping", "N_noFeature", "N_ambiguous"]
    rows = [(f"g{i}", *counts) for i, counts in enumerate(genes)]
    return lines(*((x, 900, 900, 900) for x in tallies), *rows)


@pytest.mark.parametrize("prefix", ["__", ""])
def test_htseq(write, prefix):
    found = read([write("a.txt", htseq(1, 0, prefix)), write("b.counts.gz", htseq(3, 4, prefix))])
    assert found.table.to_dict() == {"a": {"g1": 1, "g2": 0}, "b": {"g1": 3, "g2": 4}}
    assert len(found.sources) == 2


def test_htseq_attributes_are_not_samples(write):
    text = lines(("g1", "", 1, 5), ("g2", "B", 2, 6), *((f"__{x}", "", "", 9) for x in TALLIES))
    assert read(write("a.tsv", text)).table.to_dict() == {"a": {"g1": 5, "g2": 6}}


def test_a_gene_named_ambiguous_is_kept(write):
    assert read(write("a.tsv", lines(("g1", 1), ("ambiguous", 2)))).shape == (2, 1)


def test_the_sheet_names_the_files(write, tmp_path):
    write("data/1.out", htseq(1, 2)), write("data/2.out", htseq(3, 4))
    text = "label\tfiles\tgroup\nko\t{0}2.out\ty\nwt\t{0}1.out\tx\n"
    for found in (
        read(samples=write("s.tsv", text.format("data/"))),
        read(samples=tmp_path / "s.tsv", file_column="files"),
        read(tmp_path / "data", write("t.tsv", text.format(""))),
    ):
        assert found.table.loc["g1"].to_dict() == {"ko": 3, "wt": 1}
    with pytest.raises(InputError, match=r"no file .*3\.out"):
        read(samples=write("s.tsv", text.format("data/") + "x\tdata/3.out\tx\n"))
    with pytest.raises(InputError, match="twice"):
        read(samples=write("s.tsv", text.format("data/") + "x\tdata/1.out\tx\n"))


def test_a_wildcard_may_catch_the_sheet_and_unlisted_files(write, tmp_path):
    write("s1_x.txt", htseq(1, 2)), write("s10_x.txt", htseq(3, 4)), write("s9_x.txt", "broken")
    found = read(tmp_path / "*.txt", write("sheet.txt", "sample\tgroup\ns1\tx\ns10\ty\n"))
    assert found.table.loc["g1"].to_dict() == {"s1": 1, "s10": 3}


def test_tag_lists_are_united(write):
    paths = [write("a.txt", "Tag\tCount\nAA\t1\nCC\t2\n"), write("b.txt", "GG\t3\nAA\t4\n")]
    expected = {"a": {"AA": 1, "CC": 2, "GG": 0}, "b": {"AA": 4, "CC": 0, "GG": 3}}
    assert read(paths).table.to_dict() == expected


def test_a_file_cut_short_is_not_filled_with_zeros(write):
    paths = [write("a.txt", htseq(1, 2)), write("b.txt", "g1\t5\n")]
    with pytest.raises(InputError, match=r"b\.txt lacks 'g2'"):
        read(paths)
    assert read(paths, missing_as_zero=True).values.tolist() == [[1, 5], [2, 0]]


def test_tables_with_samples_of_their_own_are_joined_by_id(write):
    one = write("1.tsv", lines(("gene", "a", "b"), ("g1", 1, 0), ("g2", 3, 4)))
    two = write("2.tsv", lines(("gene", "c", "d"), ("g2", 7, 8), ("g1", 5, 6)))
    assert read([one, two], {"d": "x", "a": "y"}).values.tolist() == [[1, 6], [3, 8]]


@pytest.mark.parametrize(
    ("a", "b", "strand", "counts"),
    [
        ((100, 3, 98), (50, 1, 51), "reverse", [98, 51]),
        ((100, 98, 3), (50, 51, 1), "forward", [98, 51]),
        ((100, 52, 51), (50, 24, 27), "unstranded", [100, 50]),
        ((100, 3, 98), (50, 24, 27), "unstranded", [100, 50]),
    ],
)
def test_star_picks_the_strand_and_says_so(write, a, b, strand, counts):
    paths = [write("a_ReadsPerGene.out.tab", star(a)), write("b_ReadsPerGene.out.tab", star(b))]
    found = read(paths)
    assert found.table.loc["g0"].to_dict() == dict(zip("ab", counts, strict=True))
    assert f"STAR's {strand}" in found.notes[0]
    assert read(paths, strand="forward").values.tolist() == [[a[1], b[1]]]


def test_rsem_genes(write):
    head = [
        "gene_id",
        "transcript_id(s)",
        "length",
        "effective_length",
        "expected_count",
        "TPM",
        "FPKM",
    ]
    text = lines(head, ("g1", "t1,t2", 900, 700.5, 12.5, 3, 2), ("g2", "t3", 20, 0, 0, 0, 0))
    found = read([write("a.genes.results", text), write("b.genes.results", text)])
    assert found.table["b"].to_dict() == {"g1": 12.5, "g2": 0}
    assert found.lengths.tolist() == [[700.5, 700.5], [1, 1]]


# For each sample and transcript: effective length, abundance, count.
TRANSCRIPTS = {
    "a": [(100, 1, 10), (400, 3, 20), (50, 2, 5), (10, 0, 0), (30, 0, 0), (5, 1, 1)],
    "b": [(110, 2, 30), (410, 2, 40), (70, 0, 0), (20, 0, 0), (60, 0, 0), (5, 1, 1)],
    "c": [(100, 1, 11), (400, 0, 0), (200, 4, 8), (30, 0, 0), (90, 0, 0), (5, 1, 1)],
}
GENES = [("t0", "B"), ("t1", "B"), ("t2", "A"), ("t3", "C"), ("t4", "C"), ("t9", "D")]


def quantified(write, tool, spelling="t{}"):
    paths = []
    for sample, rows in TRANSCRIPTS.items():
        named = [(spelling.format(i), 999, *row) for i, row in enumerate(rows)]
        if tool == "salmon":
            text = lines(("Name", "Length", "EffectiveLength", "TPM", "NumReads"), *named)
        else:
            head = "target_id", "length", "eff_length", "est_counts", "tpm"
            text = lines(head, *((*x[:3], x[4], x[3]) for x in named))
        paths.append(write(f"{sample}/{'quant.sf' if tool == 'salmon' else 'abundance.tsv'}", text))
    return paths


@pytest.mark.parametrize("tool", ["salmon", "kallisto"])
@pytest.mark.parametrize("spelling", ["t{}", "t{}.7", "t{}.7|x|y|"])
def test_transcripts_are_summed_by_gene(write, tool, spelling):
    folders = [path.parent for path in quantified(write, tool, spelling)]
    swapped = lines(("GENEID", "TXNAME"), *(pair[::-1] for pair in GENES))
    for genes in write("1.tsv", lines(*GENES)), write("2.tsv", swapped), pd.DataFrame(GENES):
        found = read(folders, tx2gene=genes)
        assert (list(found.features.index), list(found.samples.index)) == ([*"ABC"], [*"abc"])
        assert found.values.tolist() == [[5, 0, 8], [30, 70, 11], [0, 0, 0]]
        np.testing.assert_allclose(found.lengths, [[50, 100, 200], [325, 260, 100], [40, 40, 40]])
        assert "1 transcripts" in found.notes[0]


def test_transcripts_without_a_fitting_table(write):
    paths = quantified(write, "salmon")
    assert read(paths).shape == (6, 3)
    with pytest.raises(InputError, match="tx2gene lacks"):
        read(paths, tx2gene=pd.DataFrame([("x", "A"), ("y", "B")]))
    with pytest.raises(InputError, match="several genes for 't0'"):
        read(paths, tx2gene=pd.DataFrame([*GENES, ("t0", "A")]))
    with pytest.raises(InputError, match="one kind"):
        read([paths[0], write("x.txt", htseq(1, 2))])
