"""R's stored outputs for simulated tables; `python -m validation.against_r --store` renews them."""

import pandas as pd
import pytest

from validation import against_r
from validation.peers import SHARED, fit, load

CASES = [(name, call) for name, design in against_r.SIMULATED.items() for call in design.calls]


@pytest.mark.parametrize(("name", "call"), CASES)
def test_agrees_with_r(name, call):
    counts, sheet = against_r.read_simulated(name)
    theirs = against_r.read_output(against_r.STORED, name, call)
    found = against_r.agreement(fit(counts, sheet, **against_r.CALLS[call]), theirs)
    assert found["rows"] >= 0.99 * counts.any(axis=1).sum()
    assert min(found["dispersion"], found["log2fc"], found["pvalue"]) >= 0.99, found
    assert found["either"] - found["both"] <= 1  # of lists too short for a percentage
    if "0.1" in call:
        assert found["worst"] < 1e-6


@pytest.mark.usefixtures("shared")
def test_agrees_with_edger_4_and_degseq_on_pasilla():
    counts, sheet = load("pasilla+type")
    theirs = pd.read_csv(SHARED / "reference" / "edger4_ql_pasilla.tsv.gz", sep="\t", index_col=0)
    theirs = theirs.rename(columns={"logFC": "log2fc", "PValue": "pvalue"}).reindex(counts.index)
    ours = fit(counts, sheet, method="edger-ql", reference="untreated")
    for found in against_r.agreement(ours, theirs), against_r.degseq_agreement():
        assert min(found["pvalue"], found.get("log2fc", 1)) >= 0.99
        assert found["both"] >= 0.99 * found["either"] > 1000
