"""Compare the methods that give p-values with R's, and print the table of docs/agreement.md.

    python -m validation.against_r [METHOD...] [--keep FOLDER]
    python -m validation.against_r [METHOD...] --store    # renew the R outputs that the tests hold

It needs Rscript with edgeR, DESeq and DESeq2, and the data sets in ../shared. `edger-ql` is left
out unless R's edgeR is version 4; R_LIBS can point to a library that has it.
"""

import argparse
import re
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from pybayseq.model.fdr import benjamini_hochberg
from validation.peers import SHARED, fit, has_edger_4, load, markdown_row, run_r

STORED = Path(__file__).parents[1] / "tests" / "methods" / "classic" / "from_r"
TWO_GROUPS = ["pasilla", "arab", "zhang_sage", "yeast48"]
ALL_DESIGNS = [*TWO_GROUPS, "pasilla+type", "arab+batch", "mammary"]

CALLS = {
    "edger()": {"method": "edger"},
    "edger_reversed()": {"method": "edger"},
    "edger(tagwise=FALSE)": {"method": "edger", "dispersion": "common"},
    "edger(dispersion=0.1)": {"method": "edger", "dispersion": "0.1"},
    "edger_ql()": {"method": "edger-ql"},
    "edger_ql(0.2)": {"method": "edger-ql", "dispersion": "0.2"},
    "deseq()": {"method": "deseq"},
    "deseq_exact_bias()": {"method": "deseq"},
    "deseq(fitType='local')": {"method": "deseq", "trend": "local"},
    "deseq_exact_bias(fitType='local')": {"method": "deseq", "trend": "local"},
    "deseq(method='per-condition')": {"method": "deseq", "dispersion": "per-condition"},
    "deseq(method='blind')": {"method": "deseq", "dispersion": "blind"},
    "deseq(fixed=0.1,fitType='local')": {"method": "deseq", "dispersion": "0.1"},
    "deseq2()": {"method": "deseq2"},
    "deseq2(lrt=TRUE)": {"method": "deseq2", "test": "lrt"},
    "deseq2(fitType='local')": {"method": "deseq2", "trend": "local"},
    "deseq2_fixed(0.1)": {"method": "deseq2", "dispersion": "0.1", "outliers": False},
    "loglinear()": {"method": "loglinear"},
    "logistic()": {"method": "logistic"},
}
"""The options that match each call of a function in peers.R."""

ALTERED = {"edger_reversed": "R on reversed rows", "deseq_exact_bias": "R with the exact bias"}
"""The functions that change one step in R, to show the cause of a difference."""

REAL = {
    "edger()": TWO_GROUPS,
    "edger_reversed()": TWO_GROUPS[:3],
    "edger(tagwise=FALSE)": TWO_GROUPS,
    "edger(dispersion=0.1)": TWO_GROUPS,
    "edger_ql()": ALL_DESIGNS,
    "deseq()": TWO_GROUPS,
    "deseq_exact_bias()": ["pasilla", "arab"],
    "deseq(fitType='local')": TWO_GROUPS,
    "deseq_exact_bias(fitType='local')": ["pasilla", "arab"],
    "deseq(method='per-condition')": ["arab"],
    "deseq(method='blind')": ["arab"],
    "deseq(fixed=0.1,fitType='local')": TWO_GROUPS,
    "deseq2()": ALL_DESIGNS,
    "deseq2(lrt=TRUE)": ["pasilla"],
    "deseq2(fitType='local')": ["pasilla+type"],
    "deseq2_fixed(0.1)": [*TWO_GROUPS, "pasilla+type"],
    "loglinear()": ALL_DESIGNS,
    "logistic()": ALL_DESIGNS,
}


@dataclass(frozen=True)
class Simulated:
    """A table for the tests, and the calls whose outputs are stored for it."""

    groups: str
    calls: list[str]
    batches: str = ""
    rows: int = 400
    log_mean: float = 4.0


SIMULATED = {
    "plain": Simulated(
        "AAABBBB", [x for x in CALLS if not x.startswith((*ALTERED, "deseq2(fitType"))]
    ),
    "few": Simulated("AABB", ["edger()", "deseq2()"]),
    "many": Simulated("A" * 8 + "B" * 8, ["deseq()", "deseq2()"]),
    # In a shorter table, one row that DESeq2 rounds to its grid can set the prior's width.
    "batches": Simulated(
        "AAABBBCCC", ["deseq2()", "edger_ql()", "loglinear()", "logistic()"], "xyzxyzxyz", 1500
    ),
    "sparse": Simulated("AABB", ["edger()", "edger_ql()"], rows=1500, log_mean=0),
    # edgeR's likelihood of the dispersion has jumps here, so that is stated.
    "sparse_pairs": Simulated("AAABBB", ["edger_ql(0.2)"], "xyzxyz", 1500, log_mean=0),
}


def agreement(ours, theirs):
    """Over the rows with a count: the shares that agree, the worst errors, and the lists' overlap.

    Where R has no p-value, neither may we. If R's table has no `fdr`, it is taken over these rows.
    """
    rows = (ours["status"] != "all_zero").to_numpy()
    if "fitted" in theirs:  # R failed on some rows
        rows = rows & theirs["fitted"].to_numpy(bool)
        ours = ours.assign(fdr=benjamini_hochberg(np.where(rows, ours["pvalue"], np.nan)))
    ours, theirs = ours[rows].reset_index(drop=True), theirs[rows].reset_index(drop=True)
    logs = [-np.log10(table["pvalue"].clip(lower=1e-300)) for table in (ours, theirs)]
    errors = {"pvalue": (logs[0] - logs[1]).abs() / logs[1].clip(lower=1)}
    errors["pvalue"] = errors["pvalue"].fillna(0).where(logs[0].isna() == logs[1].isna(), np.inf)
    if "log2fc" in theirs:
        change = ours.filter(like="log2fc").iloc[:, 0]
        errors["log2fc"] = (change - theirs["log2fc"]).abs()[np.isfinite(theirs["log2fc"])]
    if "dispersion" in theirs:
        errors["dispersion"] = (
            (ours["dispersion"] + 1e-14) / (theirs["dispersion"] + 1e-14) - 1
        ).abs()
    limits = {"dispersion": 0.01, "log2fc": 0.001, "pvalue": 0.01}
    rates = theirs["fdr"] if "fdr" in theirs else benjamini_hochberg(theirs["pvalue"].to_numpy())
    called = ours["fdr"] <= 0.05, rates <= 0.05
    return {
        "rows": len(ours),
        **{name: (error <= limits[name]).mean() for name, error in errors.items()},
        "worst": max(errors[name].max() for name in ("pvalue", "log2fc") if name in errors),
        "both": int((called[0] & called[1]).sum()),
        "either": int((called[0] | called[1]).sum()),
    }


def file_for(folder, data, call):
    return folder / f"{re.sub(r'[^A-Za-z0-9]+', '_', f'{data} {call}').strip('_')}.tsv"


def read_output(folder, data, call):
    return pd.read_csv(file_for(folder, data, call), sep="\t")


def read_simulated(name):
    """Its ids are in sorted order, in which `edger` breaks ties as R does."""
    counts = pd.read_csv(file_for(STORED, name, "counts"), sep="\t").rename(index="{:05}".format)
    design = SIMULATED[name]
    sheet = pd.DataFrame({"group": list(design.groups)}, counts.columns)
    return counts, sheet.assign(batch=list(design.batches)) if design.batches else sheet


def simulate(design, seed):
    """Counts with changes between groups, batch effects and outliers."""
    random, rows = np.random.default_rng(seed), design.rows
    level = np.exp(random.normal(design.log_mean, 2, (rows, 1)))
    phi = (0.05 + 1 / level) * np.exp(random.normal(0, 1, (rows, 1)))
    means = level * np.exp(random.normal(0, 0.4, len(design.groups)))
    for labels, share, size in (design.groups, 0.2, 1.5), (design.batches, 1, 0.3):
        for label in sorted(set(labels))[1:]:
            effect = random.normal(0, size, (rows, 1)) * (random.random((rows, 1)) < share)
            means *= np.exp(effect * (np.array(list(labels)) == label))
    means *= np.where(random.random(means.shape) < 0.004, 30, 1)
    return pd.DataFrame(random.poisson(random.gamma(1 / phi, phi * means))).add_prefix("s")


def store(methods):
    for seed, (name, design) in enumerate(SIMULATED.items()):
        simulate(design, seed).to_csv(file_for(STORED, name, "counts"), sep="\t", index=False)
        for call in design.calls:
            if CALLS[call]["method"] in methods:
                table, _ = run_r(call, *read_simulated(name))
                path = file_for(STORED, name, call)
                table.to_csv(path, sep="\t", index=False, float_format="%.8g")


def degseq_agreement():
    """Against a stored output of DEGseq, which Debian lacks."""
    counts, sheet = load("pasilla")
    theirs = pd.read_csv(SHARED / "reference" / "degseq_mars_pasilla.tsv.gz", sep="\t", index_col=0)
    return agreement(fit(counts, sheet, method="degseq"), theirs[["pvalue"]].reindex(counts.index))


def label_of(call):
    method, *options = (f"{key}={value}" for key, value in CALLS[call].items())
    label = " ".join([method.removeprefix("method="), *options])
    function = call.partition("(")[0]
    return f"{label}; {ALTERED[function]}" if function in ALTERED else label


def comparisons(methods, keep):
    """A label, a data set and their `agreement`, for each row of the table."""
    for call, names in REAL.items():
        for name in names if CALLS[call]["method"] in methods else []:
            counts, sheet = load(name)
            if keep and file_for(keep, name, call).exists():
                theirs = read_output(keep, name, call)
            else:
                theirs, _ = run_r(call, counts, sheet)
                if keep:
                    theirs.to_csv(file_for(keep, name, call), sep="\t", index=False)
            yield label_of(call), name, agreement(fit(counts, sheet, **CALLS[call]), theirs)
    if "degseq" in methods:
        yield "degseq", "pasilla", degseq_agreement()


def main():
    known = [*dict.fromkeys(options["method"] for options in CALLS.values()), "degseq"]
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("methods", nargs="*", default=known, help=" ".join(known))
    parser.add_argument("--keep", type=Path, help="a folder in which R's outputs are reused")
    parser.add_argument("--store", action="store_true")
    arguments = parser.parse_args()
    methods = set(arguments.methods)
    if unknown := methods.difference(known):
        parser.error(f"no comparison for {', '.join(sorted(unknown))}")
    if "edger-ql" in methods and not has_edger_4():
        print("edger-ql is left out, because R has no edgeR 4.", file=sys.stderr)
        methods.remove("edger-ql")
    if arguments.store:
        store(methods)
        return
    if arguments.keep:
        arguments.keep.mkdir(parents=True, exist_ok=True)
    shares = ["dispersion", "log2fc", "pvalue"]
    print(markdown_row("Method", "Data", "Rows", *shares, "Called by both / either", "Worst"))
    print(markdown_row(*["---"] * 8))
    for label, name, found in comparisons(methods, arguments.keep):
        cells = [f"{found[x]:.2%}" if x in found else "" for x in shares]
        cells += [f"{found['both']:,} / {found['either']:,}", f"{found['worst']:.0e}"]
        print(markdown_row(label, name, f"{found['rows']:,}", *cells), flush=True)


if __name__ == "__main__":
    main()
