from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure

from pybayseq import InputError, plot
from tests.report.examples import (
    AWKWARD_GROUPS,
    AWKWARD_IDS,
    SCRIPT,
    awkward,
    checked,
    compared,
    fitted,
)

matplotlib.use("agg")
PAIR = tuple(AWKWARD_GROUPS[:2])
ARGUMENTS = {
    **dict.fromkeys(["ma", "volcano", "posterior"], (PAIR,)),
    **dict.fromkeys(["feature", "feature_patterns"], (AWKWARD_IDS[2],)),
}
RESULTS = {
    **dict.fromkeys(["calls", "agreement", "overlaps", "recovery"], compared),
    **dict.fromkeys(["outliers", "overdispersion", "shuffled", "thinning", "power"], checked),
}
SHOWN = {
    **dict.fromkeys(["calls", "agreement", "recovery"], ("bayseq", "edger-ql", "fisher")),
    **dict.fromkeys(["shuffled", "thinning"], ("Trial",)),
    "overlaps": ["Every method"],
    "outliers": AWKWARD_GROUPS[:2],
    "overdispersion": ["Mean normalised count"],
    "power": ["10 to 100"],
    **dict.fromkeys(["library_sizes", "size_factors", "pca", "profile", "pairs"], AWKWARD_GROUPS),
    **dict.fromkeys(["ma", "volcano", "posterior"], (f"log2({' / '.join(PAIR)})",)),
    **dict.fromkeys(["feature", "feature_patterns", "heatmap"], AWKWARD_IDS[2:3]),
    "distances": ["<u>$0^$"],
    "patterns": ["{}={}|{}".format(*AWKWARD_GROUPS)],
    "dispersion": ["prior median"],
    "histogram": ["Features"],
}


@pytest.mark.parametrize("name", plot.__all__)
def test_each_view_draws_its_labels_as_text(name, tmp_path):
    ax = Figure().subplots()
    assert getattr(plot, name)(RESULTS.get(name, awkward)(), *ARGUMENTS.get(name, ()), ax=ax) is ax
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(tmp_path / "view.svg")
    texts = {x.text for x in ElementTree.parse(tmp_path / "view.svg").iterfind(".//{*}text")}
    assert set(SHOWN[name]) <= texts


@pytest.mark.parametrize(("suffix", "start"), [("png", b"\x89PNG"), ("pdf", b"%PDF")])
def test_a_new_figure_saves(suffix, start, tmp_path):
    figure = plot.pca(awkward(), SCRIPT).figure
    figure.savefig(tmp_path / f"pca.{suffix}")
    pyplot.close(figure)
    assert (tmp_path / f"pca.{suffix}").read_bytes().startswith(start)


def test_a_plot_holds_every_feature():
    fit = fitted("AB")
    ax = plot.ma(fit, ax=Figure().subplots())
    points = np.vstack([x.get_offsets() for x in ax.collections])
    expected = fit.table.query("mean > 0")
    np.testing.assert_allclose(np.sort(points[:, 1]), np.sort(expected["log2fc"]))


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("ma", (), "Name two groups"),
        ("ma", ("AB",), "pair of groups"),
        ("volcano", (("A", "Z"),), "no group 'Z'"),
        ("pca", ("colour",), "no column 'colour'"),
        ("profile", ("A|B",), "leaves out 'C'"),
        ("heatmap", (None, 0), "at least 1"),
        ("feature", ("absent",), "No features have the id 'absent'"),
    ],
)
def test_a_wrong_request_says_why(name, arguments, message):
    with pytest.raises(InputError, match=message):
        getattr(plot, name)(fitted(), *arguments)
