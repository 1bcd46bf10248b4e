"""The slow checks of `bayseq` and `joint`, as Markdown tables.

python -m validation.pattern_methods [reference twin calls truths changes own_model batches]
"""

import sys
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import stats

import pybayseq
from benchmarks.timing import print_table
from pybayseq.model.families import partitions
from tests import datasets
from tests.twins import bayseq as twin_of_bayseq
from validation import known_answers
from validation.peers import SHARED, fit, load

DATA = SHARED / "data"
RIVALS = ["joint", "edger-ql"]


def worst(errors):
    return f"{np.quantile(errors, 0.999):.5f}", f"{errors.max():.5f}"


def reference():
    """`bayseq` against baySeq 2.41: the differences in posterior."""

    def row(data, name, rule):
        theirs = pd.read_csv(SHARED / f"reference/bayseq_{name}.tsv.gz", sep="\t").filter(
            regex=f"^{rule}"
        )
        files = DATA / data / "counts.tsv.gz", SHARED / f"reference/bayseq_{name}_samples.tsv"
        ours = pybayseq.fit(
            *files, group="condition", method="bayseq", library_sizes="libsize", pattern_priors=rule
        )
        errors = [ours.probability(column.partition(":")[2]) - theirs[column] for column in theirs]
        return data, rule, *worst(np.abs(errors))

    cases = {"paper_sim": "sim", "mob_srna": "mob", "pasilla": "pasilla"}
    rows = (row(*case, rule) for case in cases.items() for rule in ("bic", "iterate"))
    print_table(["Data", "Priors", "99.9% within", "All within"], rows)


def twin():
    """`bayseq` against its direct evaluation, on the 1,000 rows whose posteriors are least sure."""

    def row(name, group):
        result = pybayseq.fit(
            DATA / name / "counts.tsv.gz", DATA / name / "samples.tsv", group=group, method="bayseq"
        )
        experiment, found = result.experiment, result.outcome.posteriors
        counted = np.flatnonzero(experiment.counts.values.mean(axis=1) > 5)
        rows = counted[found.values[counted].max(axis=1).argsort()[:1000]]
        priors = list(result.outcome.learned["pattern_priors"].values())
        inputs = experiment.counts.values, experiment.size_factors, experiment.design.membership
        slow = twin_of_bayseq.posteriors(*inputs, found.patterns, priors, rows=rows)
        return name, *worst(np.abs(slow - found.values[rows]))

    print_table(
        ["Data", "99.9% within", "All within"],
        (row(*x) for x in [("yeast48", "condition"), ("seqc", "group")]),
    )


def calls():
    """Calls at an FDR of 5% on real contrasts."""

    def contrasts():
        yield from (
            (name, *load(name)) for name in ("pasilla", "pasilla+type", "arab", "arab+batch")
        )
        counts, sheet = load("mammary")
        for pair in combinations(sorted(set(sheet["group"])), 2):
            part = sheet[sheet["group"].isin(pair)]
            yield " v ".join(pair), counts[part.index], part

    def row(name, counts, sheet):
        ours, theirs = (fit(counts, sheet, method=method)["fdr"] <= 0.05 for method in RIVALS)
        return name, f"{ours.sum():,}", f"{theirs.sum():,}", f"{ours[theirs].mean():.0%}"

    print_table(
        ["Contrast", *RIVALS, "Share of edger-ql's that joint calls"],
        (row(*x) for x in contrasts()),
    )


def truths():
    """Known positives called at 5% (and known negatives), then the area under the ROC curve."""

    def row(label, name, truth, **design):
        known = truth(DATA / name)
        cells = []
        for method in RIVALS:
            table = pybayseq.fit(
                DATA / name / "counts.tsv.gz", DATA / name / "samples.tsv", method=method, **design
            ).table
            table = table[table["status"] == "ok"]
            evidence = table["score"].abs() if method == "joint" else -table["pvalue"]
            positive = table.index.isin(known["positives"])
            negative = table.index.isin(known["negatives"]) if "negatives" in known else ~positive
            area = (
                stats.mannwhitneyu(evidence[positive], evidence[negative]).statistic
                / positive.sum()
                / negative.sum()
            )
            called = table["fdr"] <= 0.05
            false = f" ({called[negative].sum()})" if "negatives" in known else ""
            cells.append(f"{called[positive].sum()}{false}; {area:.3f}")
        return label, positive.sum(), *cells

    def rows():
        yield row("pickrell, sex genes", "pickrell", known_answers.sex_genes, group="sex")
        yield row("rat_ercc, ERCC", "rat_ercc", known_answers.ercc, group="condition")
        for pair in "AB", "CD":
            for label, truth in ("ERCC", known_answers.ercc), ("TaqMan", known_answers.taqman):
                yield row(
                    f"seqc {' v '.join(pair)}, {label}",
                    "seqc",
                    truth,
                    group="group",
                    where={"group": list(pair)},
                )

    print_table(["Truth", "Positives", *RIVALS], rows())


def changes():
    """Fold changes against the known ones: their correlation, and the median error in log2."""

    def row(label, name, known, **design):
        files = DATA / name / "counts.tsv.gz", DATA / name / "samples.tsv"
        tables = [pybayseq.fit(*files, method=method, **design).table for method in RIVALS]
        found = pd.concat([x["log2fc"][x.index.isin(known.index)] for x in tables], axis=1).dropna()
        cells = [f"{x.corr(known):.3f}; {(x - known).abs().median():.2f}" for _, x in found.items()]
        return label, len(found), *cells

    def rows():
        mixes = known_answers.ercc_ratios(DATA / "seqc")
        yield row("rat_ercc, ERCC", "rat_ercc", np.log2(mixes), group="condition")
        levels = known_answers.taqman_levels(DATA / "seqc")
        seen = known_answers.taqman_detected(DATA / "seqc")
        for (a, b), ratios in ("AB", 1 / mixes), ("CD", (mixes + 3) / (3 * mixes + 1)):
            design = {"group": "group", "where": {"group": [a, b]}}
            yield row(f"seqc {a} v {b}, ERCC", "seqc", np.log2(ratios), **design)
            assayed, both = levels[b] - levels[a], seen[a] & seen[b]
            yield row(f"seqc {a} v {b}, TaqMan detects both", "seqc", assayed[both], **design)
            yield row(f"seqc {a} v {b}, TaqMan gives a bound", "seqc", assayed[~both], **design)

    print_table(["Truth", "Features", *RIVALS], rows())


def own_model():
    """`joint` on 20,000 features drawn from its own model."""

    def row(replicates, level, share):
        rng = np.random.default_rng(replicates)
        k, n = len(replicates), 20_000
        patterns = np.array(list(partitions(k)))
        chosen = patterns[rng.integers(1, len(patterns), n) * (rng.random(n) < share)]
        scales = rng.choice([0.55, 1.1], (n, 1)) / np.sqrt(2)
        effects = np.take_along_axis(rng.normal(0, scales, (n, k)), chosen, axis=1)
        groups = np.repeat(np.arange(k), replicates)
        means = np.exp(rng.normal(np.log(level), 1.5, (n, 1)) + effects[:, groups])
        values = datasets.draw(rng, means, np.exp(rng.normal(-2.7, 0.7, (n, 1))))
        result = pybayseq.fit(*datasets.labelled(values, groups), group="group")
        counted = (result.table["status"] == "ok").to_numpy()
        table, changed = result.table[counted], chosen[counted].any(axis=1)
        bins = pd.cut(table["prob_de"], [-1, 0.1, 0.5, 0.9, 1])
        gaps = (changed - table["prob_de"]).groupby(bins, observed=False).mean()
        pair, change = result.contrast("B", "A")[counted], np.diff(effects[counted])[:, 0]
        covered = pd.Series(change / np.log(2), pair.index).between(
            pair["log2fc_low"], pair["log2fc_high"]
        )
        rates = (~changed)[table["fdr"] <= 0.05].mean(), covered[change != 0].mean()
        design = " v ".join(map(str, replicates)), level, f"{share:.0%}"
        return *design, *(f"{x:.1%}" for x in rates), *(f"{x:+.3f}" if x == x else "" for x in gaps)

    cases = [((size, size), level, 0.3) for size in (2, 4, 10) for level in (5, 100)]
    cases += [((4, 4), 100, share) for share in (0.05, 0.7)]
    cases += [((3,) * k, level, 0.3) for k in (3, 5) for level in (5, 100)]
    header = "Design|Typical count|Changed|FDP at 5%|Coverage|0-0.1|0.1-0.5|0.5-0.9|0.9-1"
    print_table(header.split("|"), (row(*case) for case in cases))


def batches():
    """`joint` on 4,000 features in many groups: the FDP at 5%, and the calls."""

    def row(design, family):
        rng, n, k = np.random.default_rng(len(design)), 4000, len(design.split())
        batch = np.array([int(x) for x in design if x.isdigit()])
        groups = np.repeat(range(k), [len(x) for x in design.split()])
        effects = datasets.few_sets(rng, n, k)
        if family == "ordered":
            effects.sort(axis=1)
        logs = rng.normal(4, 1.5, (n, 1)) + rng.normal(0, 0.7, (n, batch.max() + 1))[:, batch]
        values = datasets.draw(
            rng, np.exp(logs + effects[:, groups]), np.exp(rng.normal(-2.7, 0.7, (n, 1)))
        )
        counts, sheet = datasets.labelled(values, groups, batch=[f"b{x}" for x in batch])
        adjust = "batch" if batch.any() else None
        result = pybayseq.fit(counts, sheet, group="group", adjust=adjust, patterns=family)

        def cell(tables, changed):
            called = np.array([x["fdr"] <= 0.05 for x in tables])
            return f"{(called & ~changed).sum() / called.sum():.1%} of {called.sum():,}"

        names, others = sheet["group"].unique(), np.arange(2, k)
        pairs = [result.contrast(x, names[1]) for x in names[others]]
        anything = cell([result.table], np.ptp(effects, axis=1) > 0)
        return design, family, anything, cell(pairs, effects.T[others] != effects[:, 1])

    cases = [
        *((f"000{' 000' * x}", "all") for x in (6, 8)),
        ("012" + " 012" * 8, "all"),
        *((f"01{' 000' * x}{' 111' * x}", "all") for x in (2, 3, 4)),
        ("01" + " 00" * 8 + " 11" * 8, "ordered"),
    ]
    header = ["Design", "Patterns", "Any difference", "Each later group against the second"]
    print_table(header, (row(*case) for case in cases))


if __name__ == "__main__":
    every = [reference, twin, calls, truths, changes, own_model, batches]
    for part in [globals()[name] for name in sys.argv[1:]] or every:
        print(part.__doc__, end="\n\n")
        part()
