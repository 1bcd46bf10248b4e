"""The pictures of a study: figures 1, 2, 3, 6 and 7 of the baySeq paper, and a Venn diagram."""

import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Circle

from pybayseq.evaluation import Study
from pybayseq.evaluation.runs import ALL_APART, ANY, ONE_APART
from pybayseq.report.chart import BLUE, DARK, RED, colour

_PANEL = (4.2, 3.2)  # inches
_DOTS_PER_INCH = 110
_KIN = (  # in the order of the palette; any other method takes the first colour
    ("edger",),
    ("joint",),
    ("deseq", "deseq2"),
    ("logistic", "loglinear"),
    ("degseq", "fisher", "chisq"),
    ("edger-ql",),
    ("bayseq",),
)
_HUES = {method: hue for hue, methods in enumerate(_KIN) for method in methods}
_DASHES = ("-", (0, (5, 2)), (0, (1, 1.2)), (0, (5, 1.5, 1, 1.5)))
_TARGETS = {ONE_APART: "C apart", ALL_APART: "all different", ANY: "any difference"}
_VENN_METHODS = ("edger", "deseq", "bayseq")
# Three circles of radius 1, and a point inside each region by the bits of the circles that hold it.
_CENTRES = ((-0.55, 0.32), (0.55, 0.32), (0, -0.63))
_REGIONS = (
    (1.25, -1.55),
    (-1.0, 0.58),
    (1.0, 0.58),
    (0, 0.76),
    (0, -1.15),
    (-0.62, -0.34),
    (0.62, -0.34),
    (0, 0),
)


def posterior(study: Study) -> Figure | None:
    """Figure 1: the posterior probability of a difference against the observed fold change."""
    if study.example is None:
        return None
    methods = list(study.example.groupby("method", sort=False))
    figure, axes = _grid(
        len(methods), 2, "Observed log2 fold change", "Probability of a difference"
    )
    for ax, (method, rows) in zip(axes, methods, strict=True):
        for changed, tint, label in (False, DARK, "unchanged"), (True, RED, "changed"):
            part = rows[rows["changed"] == changed]
            ax.plot(part["log2fc"], part["prob_de"], ".", ms=2, mew=0, color=tint, label=label)
        ax.set_title(f"{method!s}: {_title(study, rows['setting'].iloc[0])}")
    return _with_legend(figure, axes, markerscale=5)


def false_discoveries(study: Study) -> Figure | None:
    """Figure 2: the mean false discovery rate as each method's list grows."""
    names = _settings(study, "random-dispersion", "thinning")
    return _fdr_panels(study, [(name, ANY) for name in names], 2) if names else None


def roc(study: Study) -> Figure | None:
    """Figure 3: mean ROC curves, in full and at low false positive rates."""
    if study.roc is None or not (names := _settings(study, "fixed-dispersion")):
        return None
    columns = min(3, len(names))
    figure, axes = _grid(2 * len(names), columns, "False positive rate", "True positive rate")
    for ax, name, end in zip(axes, names * 2, np.repeat([1, 0.1], len(names)), strict=True):
        for method, rows in _rows(study.roc, setting=name).groupby("method", sort=False):
            ax.plot(rows["false_rate"], rows["true_rate"], **line_style(study.methods, str(method)))
        dispersion = study.settings["dispersion"][name]
        ax.set(xlim=(0, end), ylim=(0, 1.02), title=f"{_title(study, name)}, φ = {dispersion:g}")
    return _with_legend(figure, axes)


def patterns(study: Study) -> Figure | None:
    """Figure 6: of three groups, the false discovery rate for one apart and for all different."""
    panels = [(x, y) for x in _settings(study, "three-groups") for y in (ONE_APART, ALL_APART)]
    return _fdr_panels(study, panels, 2) if panels else None


def any_difference(study: Study) -> Figure | None:
    """Figure 7: for each method with posteriors, the patterns against their sum."""
    methods = [x for x in study.methods if _family(x) in ("joint", "bayseq")]
    panels = [(name, method) for name in _settings(study, "three-groups") for method in methods]
    if not panels:
        return None
    figure, axes = _grid(len(panels), len(methods), "Features selected", "False discovery rate")
    for ax, (name, method) in zip(axes, panels, strict=True):
        curves = _rows(study.curves, setting=name, method=method)
        for index, (target, label) in enumerate(_TARGETS.items()):
            rows = _rows(curves, target=target)
            _fdr_curve(ax, rows, color=colour(index), linestyle=_DASHES[index], label=label)
        ax.set(ylim=(0, 1), title=f"{method}: {_title(study, name)}")
    return _with_legend(figure, axes)


def overlaps(study: Study, methods: Sequence[str] = _VENN_METHODS) -> Figure | None:
    """Which of three methods call the changed and the unchanged features of four-samples."""
    chosen = list(dict.fromkeys(x for x in (*methods, *study.methods) if x in study.methods))[:3]
    if study.overlaps is None or len(chosen) < 3:
        return None
    settings = list(study.overlaps.groupby("setting", sort=False))
    figure, axes = _grid(len(settings), 3, "", "")
    for ax, (name, rows) in zip(axes, settings, strict=True):
        region = rows[chosen].to_numpy(int) @ [1, 2, 4]
        for changed, tint, offset in (True, BLUE, 0.1), (False, RED, -0.1):
            numbers = np.bincount(region, rows["features"] * (rows["changed"] == changed), 8)
            for (x, y), number in zip(_REGIONS, numbers, strict=True):
                ax.text(x, y + offset, f"{number:,.0f}", color=tint, ha="center", va="center")
            ax.plot([], [], "s", color=tint, label="changed" if changed else "unchanged")
        for method, (x, y) in zip(chosen, _CENTRES, strict=True):
            ax.add_patch(Circle((x, y), 1, fill=False, color=DARK))
            ax.text(
                1.4 * x,
                1.45 if y > 0 else -1.8,
                method.replace(":", "\n"),
                ha="center",
                va="center",
            )
        title = f"{study.settings['changed'][str(name)]:.0%} changed"
        ax.set(xlim=(-1.8, 1.8), ylim=(-1.95, 1.65), aspect=1, title=title)
        ax.set_axis_off()
    figure.set_figheight(1.3 * figure.get_figheight())
    return _with_legend(figure, axes, title="Features called")


FIGURES: dict[str, Callable[[Study], Figure | None]] = {
    "posterior": posterior,
    "false-discoveries": false_discoveries,
    "roc": roc,
    "patterns": patterns,
    "any-difference": any_difference,
    "overlaps": overlaps,
}


def draw(study: Study, folder: str | os.PathLike[str]) -> None:
    """Write NAME.png for each of the figures that the study's designs and methods allow."""
    for name, make in FIGURES.items():
        if figure := make(study):
            figure.savefig(Path(folder, f"{name}.png").expanduser(), dpi=_DOTS_PER_INCH)


def _rows(table: pd.DataFrame, **values: str) -> pd.DataFrame:
    """The rows with these values in these columns."""
    return table[(table[list(values)] == list(values.values())).all(axis=1)]


def _settings(study: Study, *designs: str) -> list[str]:
    table = study.settings
    return list(table.index[table["design"].isin(designs) & (table["changed"] > 0)])


def _title(study: Study, name: str) -> str:
    setting = study.settings.loc[name].to_dict()
    groups = 3 if setting["design"] == "three-groups" else 2
    sizes = " v ".join([f"{setting['replicates']:g}"] * groups).replace("nan", "half")
    shares = study.settings["changed"][study.settings["design"] == setting["design"]]
    share = f", {setting['changed']:.0%} changed" if shares.nunique() > 1 else ""
    return f"{sizes}, b = {setting['fold']:g}{share}"


def _family(method: str) -> str:
    return re.split("[: ]", method)[0]


def line_style(methods: Sequence[str], method: str) -> dict[str, Any]:
    """Related methods share a colour, and differ by their dashes."""
    hue = _HUES.get(_family(method), 0)
    kin = [x for x in methods if _HUES.get(_family(x), 0) == hue]
    leading = _family(method) in ("joint", "bayseq")
    return {
        "color": colour(hue),
        "linestyle": _DASHES[kin.index(method) % len(_DASHES)],
        "linewidth": 1.8 if leading else 1.2,
        "zorder": 2 + leading,
        "label": method,
    }


def _fdr_panels(study: Study, panels: list[tuple[str, str]], columns: int) -> Figure:
    figure, axes = _grid(len(panels), columns, "Features selected", "False discovery rate")
    for ax, (name, target) in zip(axes, panels, strict=True):
        curves = _rows(study.curves, setting=name, target=target)
        if target != ANY:  # each pattern has a quarter of the changes
            curves = curves[curves["selected"] <= curves["selected"].max() / 4]
        for method, rows in curves.groupby("method", sort=False):
            _fdr_curve(ax, rows, **line_style(study.methods, str(method)))
        ax.set_title(_title(study, name) + ("" if target == ANY else f": {_TARGETS[target]}"))
        ax.set_ylim(bottom=0)
    return _with_legend(figure, axes)


def _fdr_curve(ax: Axes, rows: pd.DataFrame, **style: Any) -> None:
    ax.plot(rows["selected"], rows["false"] / rows["selected"], **style)
    ax.set_xlim(0, rows["selected"].max())


def _grid(panels: int, columns: int, x: str, y: str) -> tuple[Figure, list[Axes]]:
    columns = min(columns, panels)
    rows = -(-panels // columns)
    figure = Figure((_PANEL[0] * columns + 1.4, _PANEL[1] * rows), layout="constrained")
    axes = [figure.add_subplot(rows, columns, i + 1, xlabel=x, ylabel=y) for i in range(panels)]
    for ax in axes:
        ax.spines[["top", "right"]].set_visible(False)
        ax.grid(color="#EEEEEE")
    return figure, axes


def _with_legend(figure: Figure, axes: list[Axes], **style: Any) -> Figure:
    lines = {str(line.get_label()): line for ax in axes for line in ax.get_lines()}
    labels = [label.replace(":", "\n  ") for label in lines]
    figure.legend(lines.values(), labels, loc="outside right center", frameon=False, **style)
    return figure
