"""Make docs/papers.md and its pictures: the papers' studies, and compare and check on real data.

    python validation/papers.py ../shared/data [--runs 100]

Every number on the page, and every yes or no, comes from this run. The text is papers.md.j2.

It needs the extra `validation`.
"""

import argparse
import io
import time
from dataclasses import replace
from pathlib import Path

import known_answers
import known_faults
import numpy as np
import pandas as pd
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from matplotlib.figure import Figure
from PIL import Image

import pybayseq
from pybayseq.evaluation.rates import EXPONENT, rates_of
from pybayseq.evaluation.runs import TOP
from pybayseq.evaluation.scores import positives_in_top
from pybayseq.evaluation.studies import run_seed
from pybayseq.plot import study as figures

HERE = Path(__file__).parent
DOCS = HERE.parent / "docs"
OLDER = {
    "edger:dispersion=common:test=less-likely": "edger, common",
    "deseq:dispersion=per-condition:trend=local:sharing=fit-only": "deseq, 2010",
    "bayseq:pattern_priors=iterate": "bayseq, iterate",
}
RANDOM = {
    f"random-dispersion replicates={n} fold={b}": f"{n} v {n}, b = {b}"
    for n in (2, 5)
    for b in (4, 8)
}
PAPER_TOP = {
    "bayseq": [92.66, 36.88, 18.60, 1.33],
    "edger": [91.13, 36.46, 29.44, 3.25],
    "loglinear": [98.65, 64.43, 24.74, 5.42],
}
RATES = ["0%: FP", "10%: TP", "10%: FP", "50%: TP", "50%: FP"]
PAPER_RATES = {
    "edger": [0.05, 0.87, 0.038, 0.754, 0.04],
    "deseq": [0, 0.75, 0.001, 0.818, 0.04],
    "bayseq": [0.099, 0.9, 0.143, 0.912, 0.348],
}


def by_method(table, value, columns):
    """Methods x the settings in `columns`, under their short names."""
    wide = table.pivot(index="method", columns="setting", values=value)
    return wide.loc[table["method"].unique(), list(columns)].rename(columns=columns).dropna()


def with_paper(ours, paper):
    """Our rows, with the paper's above the first of each of its methods."""
    theirs = pd.DataFrame(paper, ours.columns).T.rename(index="{}, **paper**".format)
    both, order = pd.concat([theirs, ours]), [x.split(",")[0] for x in ours.index]
    return both.iloc[np.argsort([order.index(x.split(",")[0]) for x in both.index], kind="stable")]


def plain_wald(rates, runs):
    """loglinear on the study's own data, with each feature last that has a group of zeros."""
    means = {}
    for name, short in RANDOM.items():
        settings = {key: int(x) for key, x in (part.split("=") for part in name.split()[1:])}
        false = []
        for run in range(runs):
            sim = pybayseq.simulate(**settings, rates=rates, seed=run_seed(0, name, run))
            options = {"method": "loglinear", "library_sizes": "library_size"}
            table = pybayseq.fit(sim.counts, sim.samples, group="condition", **options).table
            doubts = table["pvalue"].where(table["mean_A"] * table["mean_B"] > 0).to_numpy()
            false.append(TOP - positives_in_top(doubts, sim.truth["changed"].to_numpy(), TOP))
        means[short] = np.mean(false)
    return pd.DataFrame([means], ["loglinear, empty groups last"])


def simulations(data, runs):
    """The tables of the simulated studies. Their pictures are saved on the way."""
    rates = rates_of(data / "zhang_sage/counts.tsv.gz")
    start = time.perf_counter()
    main = pybayseq.study(runs=runs, rates=rates, progress=True)
    print(f"The study of every method took {time.perf_counter() - start:.0f} s.")
    common = {"runs": runs, "progress": True}
    built_in = pybayseq.study("random-dispersion", methods="bayseq", **common).scores
    designs = ["random-dispersion", "four-samples"]
    older = pybayseq.study(designs, methods=list(OLDER), rates=rates, **common)
    older = replace(
        older,
        methods=tuple(OLDER.values()),
        scores=older.scores.replace(OLDER),
        overlaps=older.overlaps.rename(columns=OLDER),
    )
    for name, make in figures.FIGURES.items():
        save(make(older if name == "overlaps" else main), name)

    scores = pd.concat(
        [main.scores, older.scores, built_in.assign(method="bayseq, built-in rates")]
    )
    top = pd.concat([by_method(scores, "top_false", RANDOM), plain_wald(rates, runs)])
    four = {f"four-samples changed={x}": f"{x:.0%}" for x in (0, 0.1, 0.5)}
    true = by_method(scores, "true_rate", dict(list(four.items())[1:])).add_suffix(": TP")
    false = by_method(scores, "false_rate", four).add_suffix(": FP")
    fixed = {f"fixed-dispersion dispersion={x}": f"φ = {x}" for x in (0.17, 0.42, 0.95)}
    three = {f"three-groups replicates={n}": f"n = {n}" for n in (2, 5)}
    curves = main.curves[main.curves["selected"] == TOP]
    stated = {**RANDOM, **fixed, **three}
    return {
        "tags": len(rates),
        "top": with_paper(top.drop("bayseq, iterate"), PAPER_TOP),
        "errors": by_method(scores, "top_false_se", RANDOM),
        "roc": by_method(main.roc[main.roc["false_rate"] == 0.01], "true_rate", fixed),
        "patterns": {x: by_method(rows, "false", three) for x, rows in _three(curves, three)},
        "rates": with_paper(pd.concat([true, false], axis=1)[RATES], PAPER_RATES),
        "fdp": pd.concat(
            [by_method(main.scores, "fdp", {k: v}) for k, v in stated.items()], axis=1
        ),
        "found": by_method(main.scores, "found", RANDOM),
    }


def _three(curves, settings):
    return curves[curves["setting"].isin(list(settings))].groupby("target")


def real_data(data):
    """The tables of compare and check on real data. Their pictures are saved on the way."""
    comparisons = known_answers.comparisons(data)
    save(recovery(comparisons), "recovery")
    known = {}
    for name, result in comparisons.items():
        size = result.recovery.index[result.recovery.index.searchsorted(result.positives)]
        known[f"{name}: in top {size}"] = result.recovery.loc[size]
        known[f"{name}: called"] = result.summary["positives"]
        known[f"{name}: all calls"] = result.summary["called"]

    small_rna = known_faults.read(data, "mob_srna")
    overdispersion = pybayseq.check(small_rna, group="graft", lengths="none", trials=1)
    figure = Figure((7, 3.6), layout="constrained")
    pybayseq.plot.overdispersion(overdispersion, ax=figure.subplots())
    save(figure, "overdispersion")
    yeast, samples = known_faults.yeast(data)
    return {
        "comparisons": comparisons,
        "known": pd.DataFrame(known),
        "overdispersion": overdispersion.overdispersion,
        "yeast": yeast,
        "samples": samples,
        "swaps": known_faults.swaps(data),
        "alarms": known_faults.false_alarms(data),
    }


def recovery(comparisons):
    """Figure 5 for each truth, with the lines of the study's figures."""
    figure = Figure((14, 3.8), layout="constrained")
    for ax, (name, result) in zip(figure.subplots(1, 3), comparisons.items(), strict=True):
        for method, found in result.recovery.items():
            ax.plot(found, **figures.line_style(result.methods, method))
        ax.set(title=name, xlabel="Features selected", ylabel="Known positives among them")
        ax.spines[["top", "right"]].set_visible(False)
    figure.legend(*ax.get_legend_handles_labels(), loc="outside right center", frameon=False)
    return figure


def save(figure, name):
    """A PNG with a palette, which is much smaller."""
    figure.savefig(buffer := io.BytesIO(), format="png", dpi=100)
    (DOCS / "figures").mkdir(parents=True, exist_ok=True)
    picture = Image.open(buffer).convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE)
    picture.save(DOCS / "figures" / f"papers-{name}.png", optimize=True)


def markdown(table, digits=0, first="Method"):
    """A table whose index is its first column, unless `first` is None."""
    table = table if first is None else table.rename_axis(first).reset_index()

    def cell(x):
        return x if isinstance(x, str) else "" if pd.isna(x) else f"{x:,.{digits}f}"

    rule = ["---:" if pd.api.types.is_numeric_dtype(x) else "---" for x in table.dtypes]
    rows = [table.columns, rule, *table.map(cell).to_numpy()]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder of data sets")
    parser.add_argument("--runs", type=int, default=100)
    arguments = parser.parse_args()
    measured = simulations(arguments.data, arguments.runs) | real_data(arguments.data)
    render(measured, arguments.runs)


def render(measured, runs):
    templates = Environment(
        loader=FileSystemLoader(HERE), undefined=StrictUndefined, keep_trailing_newline=True
    )
    templates.filters.update(
        table=markdown,
        yes=lambda holds: "yes" if np.all(holds) else "in part" if np.any(holds) else "**no**",
        numbers=lambda values, digits=1: ", ".join(f"{x:,.{digits}f}" for x in values),
        percent="{:.0%}".format,
        thousands="{:,.0f}".format,
    )
    page = templates.get_template("papers.md.j2").render(measured, runs=runs, exponent=EXPONENT)
    (DOCS / "papers.md").write_text(page, "utf-8")


if __name__ == "__main__":
    main()
