"""R's stored outputs for simulated tables; `python -m validation.against_r --store` renews them."""

import numpy as np
import pytest

from pybayseq.methods import deseq2
from validation import against_r
from validation.peers import fit

CASES = [(name, call) for name, (*_, calls) in against_r.SIMULATED.items() for call in calls]


def hold_own_dispersions(counts, values, monkeypatch):
    """Check each row's own dispersion against R's, and go on from R's.

    R rounds some to a grid with steps of 12%. In a table this short one such row can be the median
    that sets the prior's width, which then moves the rows far from the trend by just over 1%.
    """
    by_row = {row.tobytes(): x for row, x in zip(counts.to_numpy(float), values, strict=True)}
    original = deseq2.own_dispersions

    def held(features, model):
        theirs = np.array([by_row[row.tobytes()] for row in features.counts])
        found = original(features, model)
        np.testing.assert_allclose(found["dispersion_raw"], theirs, rtol=0.06, atol=1e-7)
        return found.knowing(dispersion_raw=theirs)

    monkeypatch.setattr(deseq2, "own_dispersions", held)


@pytest.mark.parametrize(("name", "call"), CASES)
def test_agrees_with_r(name, call, monkeypatch):
    counts, sheet = against_r.read_simulated(name)
    theirs = against_r.read_output(against_r.STORED, name, call)
    if (name, call) == ("batches", "deseq2()"):
        hold_own_dispersions(counts, theirs["dispersion_raw"].to_numpy(), monkeypatch)
    ours = fit(counts, sheet, **against_r.CALLS[call])
    if call == "edger()":  # R's dispersions for equal rows depend on which comes first
        single = ~counts.duplicated(keep=False).to_numpy()
        ours, theirs = ours[single], theirs[single]
    found = against_r.agreement(ours, theirs)
    assert found["rows"] > 380
    assert min(found["dispersion"], found["log2fc"], found["pvalue"]) >= 0.99, found
    assert found["either"] - found["both"] <= 1  # of lists too short for a percentage
    if "0.1" in call:
        assert found["worst"] < 1e-6


def test_quasi_likelihood_rests_on_edgers_glm():
    # So large a dispersion leaves the average quasi-dispersion at 1, and is used as it is.
    ours = fit(*against_r.read_simulated("batches"), method="edger-ql", dispersion="1")
    theirs = against_r.read_output(against_r.STORED, "batches", "edger_glm(1)")
    counted = (ours["status"] == "ok").to_numpy()
    ours, theirs = ours[counted], theirs[counted]
    deviance = 2 * ours["statistic"] * ours["quasi_dispersion"]
    np.testing.assert_allclose(deviance, theirs["deviance"], atol=1e-3)
    np.testing.assert_allclose(ours["log2fc_B"], theirs["log2fc"], atol=1e-2)


@pytest.mark.usefixtures("shared")
def test_agrees_with_edger_4_and_degseq_on_pasilla():
    for _, _, found in against_r.references():
        assert min(found["pvalue"], found.get("log2fc", 1)) >= 0.99
        assert found["both"] >= 0.99 * found["either"] > 1000
