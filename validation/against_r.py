"""Compare the methods that give p-values with R's, and print the tables of docs/agreement.md.

    python -m validation.against_r [METHOD...] [--keep FOLDER]
    python -m validation.against_r --store      # renew the R outputs that the tests hold

It needs Rscript with edgeR, DESeq and DESeq2, and the data sets in ../shared.
"""

import argparse
import re
from pathlib import Path

import numpy as np
import pandas as pd

from pybayseq.model.fdr import benjamini_hochberg
from validation.peers import SHARED, fit, load, markdown_row, run_r

STORED = Path(__file__).parents[1] / "tests" / "methods" / "classic" / "from_r"
TWO_GROUPS = ["pasilla", "arab", "zhang_sage", "yeast48"]
ALL_DESIGNS = [*TWO_GROUPS, "pasilla+type", "arab+batch", "mammary"]

CALLS = {
    "edger()": {"method": "edger"},
    "edger(tagwise=FALSE)": {"method": "edger", "dispersion": "common"},
    "edger(dispersion=0.1)": {"method": "edger", "dispersion": "0.1"},
    "deseq()": {"method": "deseq"},
    "deseq(fitType='local')": {"method": "deseq", "trend": "local"},
    "deseq(method='per-condition')": {"method": "deseq", "dispersion": "per-condition"},
    "deseq(method='blind')": {"method": "deseq", "dispersion": "blind"},
    "deseq(fixed=0.1,fitType='local')": {"method": "deseq", "dispersion": "0.1"},
    "deseq2()": {"method": "deseq2"},
    "deseq2(lrt=TRUE)": {"method": "deseq2", "test": "lrt"},
    "deseq2(fitType='local')": {"method": "deseq2", "trend": "local"},
    "deseq2_fixed(0.1)": {"method": "deseq2", "dispersion": "0.1", "outliers": False},
    "overdispersed(FALSE,10)": {"method": "loglinear"},
    "overdispersed(TRUE,10)": {"method": "logistic"},
}
"""The options that match each call of a function in peers.R."""

REAL = {
    "edger()": TWO_GROUPS,
    "edger(tagwise=FALSE)": TWO_GROUPS,
    "edger(dispersion=0.1)": TWO_GROUPS,
    "deseq()": ["pasilla", "arab", "yeast48"],  # on zhang_sage R's parametric fit stops
    "deseq(fitType='local')": ["arab", "zhang_sage"],
    "deseq(method='per-condition')": ["arab"],
    "deseq(method='blind')": ["arab"],
    "deseq(fixed=0.1,fitType='local')": ["pasilla", "arab", "zhang_sage"],
    "deseq2()": ALL_DESIGNS,
    "deseq2(lrt=TRUE)": ["pasilla"],
    "deseq2(fitType='local')": ["pasilla+type"],
    "deseq2_fixed(0.1)": [*TWO_GROUPS, "pasilla+type"],
    "overdispersed(FALSE,10)": ALL_DESIGNS,
    "overdispersed(TRUE,10)": ALL_DESIGNS,
}

SIMULATED = {
    "plain": ("AAABBBB", "", [call for call in CALLS if "deseq2(fit" not in call]),
    "few": ("AABB", "", ["edger()", "deseq2()"]),
    "many": ("A" * 8 + "B" * 8, "", ["deseq()", "deseq2()"]),
    "batches": ("AAABBBCCC", "xyzxyzxyz", ["deseq2()", *list(CALLS)[-2:]]),
}
"""Each sample's group and batch, and the calls whose outputs are stored."""


def agreement(ours, theirs):
    """Over the rows with a count: the shares that agree, the worst errors, and the lists' overlap.

    Where R has no p-value, neither may we. If R's table has no `fdr`, it is taken over these rows.
    """
    rows = (ours["status"] != "all_zero").to_numpy()
    if "fitted" in theirs:  # R skipped some rows, or did not converge on them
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
    groups, batches, _ = SIMULATED[name]
    counts = pd.read_csv(file_for(STORED, name, "counts"), sep="\t").rename(index=str)
    sheet = pd.DataFrame({"group": list(groups)}, counts.columns)
    return counts, sheet.assign(batch=list(batches)) if batches else sheet


def store():
    """Simulate a table for each design, with changes and outliers, and run R."""
    STORED.mkdir(parents=True, exist_ok=True)
    for seed, (name, (groups, batches, calls)) in enumerate(SIMULATED.items()):
        random, rows = np.random.default_rng(seed), 400
        level = np.exp(random.normal(4, 2, (rows, 1)))
        phi = (0.05 + 1 / level) * np.exp(random.normal(0, 1, (rows, 1)))
        means = level * np.exp(random.normal(0, 0.4, len(groups)))
        for labels, share, size in (groups, 0.2, 1.5), (batches, 1, 0.3):
            for label in sorted(set(labels))[1:]:
                effect = random.normal(0, size, (rows, 1)) * (random.random((rows, 1)) < share)
                means *= np.exp(effect * (np.array(list(labels)) == label))
        means *= np.where(random.random(means.shape) < 0.004, 30, 1)
        counts = pd.DataFrame(random.poisson(random.gamma(1 / phi, phi * means))).add_prefix("s")
        counts.to_csv(file_for(STORED, name, "counts"), sep="\t", index=False)
        for call in calls:
            table, _ = run_r(call.replace(",10)", ")"), *read_simulated(name))
            table.to_csv(file_for(STORED, name, call), sep="\t", index=False, float_format="%.8g")
    table, _ = run_r("edger_glm(1)", *read_simulated("batches"))
    table.to_csv(file_for(STORED, "batches", "edger_glm(1)"), sep="\t", index=False)


def references():
    """The outputs of packages that Debian lacks, in which `treated` is over `untreated`."""

    def read(name, data, method, **columns):
        counts, sheet = load(data)
        theirs = pd.read_csv(SHARED / "reference" / name, sep="\t", index_col=0)
        theirs = pd.DataFrame({new: theirs[old] for new, old in columns.items()})
        options = {"method": method}
        ours = fit(counts, sheet, reference="untreated", **options)
        return options, data, agreement(ours, theirs.reindex(counts.index))

    yield read(
        "edger4_ql_pasilla.tsv.gz", "pasilla+type", "edger-ql", log2fc="logFC", pvalue="PValue"
    )
    yield read("degseq_mars_pasilla.tsv.gz", "pasilla", "degseq", pvalue="pvalue")


def comparisons(methods, keep):
    for call, names in REAL.items():
        for name in names if not methods or CALLS[call]["method"] in methods else []:
            counts, sheet = load(name)
            if keep and file_for(keep, name, call).exists():
                theirs = read_output(keep, name, call)
            else:
                theirs, _ = run_r(call, counts, sheet)
                if keep:
                    theirs.to_csv(file_for(keep, name, call), sep="\t", index=False)
            yield CALLS[call], name, agreement(fit(counts, sheet, **CALLS[call]), theirs)
    if not methods or "edger" in methods:
        for name in TWO_GROUPS[:3]:
            counts, sheet = load(name)
            theirs, again = (run_r("edger()", x, sheet)[0] for x in (counts, counts[::-1]))
            again = again[::-1].assign(status=np.where(counts.any(axis=1), "ok", "all_zero"))
            again["fdr"] = benjamini_hochberg(again["pvalue"].where(counts.any(axis=1)).to_numpy())
            yield {"method": "R's edgeR, rows reversed"}, name, agreement(again, theirs)
    yield from (found for found in references() if not methods or found[0]["method"] in methods)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("methods", nargs="*")
    parser.add_argument("--keep", type=Path, help="a folder in which R's outputs are reused")
    parser.add_argument("--store", action="store_true")
    arguments = parser.parse_args()
    if arguments.store:
        store()
        return
    if arguments.keep:
        arguments.keep.mkdir(parents=True, exist_ok=True)
    shares = ["dispersion", "log2fc", "pvalue"]
    print(markdown_row("Method", "Data", "Rows", *shares, "Called by both / either", "Worst"))
    print(markdown_row(*["---"] * 8))
    for options, name, found in comparisons(arguments.methods, arguments.keep):
        label = " ".join(
            value if key == "method" else f"{key}={value}" for key, value in options.items()
        )
        cells = (f"{found[x]:.2%}" if x in found else "" for x in shares)
        calls = f"{found['both']:,} / {found['either']:,}"
        line = markdown_row(
            label, name, f"{found['rows']:,}", *cells, calls, f"{found['worst']:.0e}"
        )
        print(line, flush=True)


if __name__ == "__main__":
    main()
