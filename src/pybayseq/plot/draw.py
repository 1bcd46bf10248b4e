"""Draw a `Chart` with matplotlib. report/page/charts.js does the same with Plotly."""

from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.ticker import EngFormatter

from pybayseq.report.chart import (
    Axis,
    Badges,
    Band,
    Bars,
    Cells,
    Chart,
    Cloud,
    Layer,
    Line,
    Points,
    Rule,
)

_MARKERS = "osD^v"
_DASHES = ("-", "--", ":", "-.")
_WIDTHS = {"faint": 0.7, "thin": 1.3, "bold": 2.2}
_MOST_VECTOR_POINTS = 5_000  # more would make a PDF or SVG slow to open
_MOST_LEGEND_ENTRIES = 16
_MOST_TICKS = 40
_CHARACTERS_PER_INCH = 11  # of small tick labels, with a gap between them


def draw(chart: Chart, ax: Axes | None = None) -> Axes:
    """Draw on these axes, or on a new figure. No label is ever read as mathematics."""
    if ax is None:
        from matplotlib import pyplot

        _, ax = pyplot.subplots(figsize=(6.4, 0.5 + chart.height / 96), layout="constrained")
    named = []
    for layer in chart.layers:
        artist = _layer(ax, layer)
        if not isinstance(layer, Rule | Cells) and layer.name:
            named.append((artist, layer.name))
    _axis(ax, "x", chart.x)
    _axis(ax, "y", chart.y)
    if chart.x.ticks:
        inches = ax.get_position().width * ax.figure.bbox.width / ax.figure.dpi
        needed = len(chart.x.ticks) * max(len(label) for _, label in chart.x.ticks)
        for text in ax.get_xticklabels() if needed > _CHARACTERS_PER_INCH * inches else []:
            text.set(rotation=45, horizontalalignment="right", rotation_mode="anchor")
    ax.set_title(chart.title, loc="left", parse_math=False)
    ax.spines[["top", "right"]].set_visible(False)
    if 0 < len(named) <= _MOST_LEGEND_ENTRIES:
        _legend(ax, named, large=any(isinstance(layer, Cloud) for layer in chart.layers))
    return ax


def _layer(ax: Axes, layer: Layer) -> Any:
    match layer:
        case Cloud(x, y, colour):
            dense = len(x) > _MOST_VECTOR_POINTS
            return ax.scatter(x, y, 7, color=colour, alpha=0.6, linewidths=0, rasterized=dense)
        case Points(x, y, colour):
            marker = _MARKERS[layer.marker % len(_MARKERS)]
            size = 20 if len(x) > 30 else 45
            return ax.scatter(
                x, y, size, color=colour, marker=marker, edgecolors="white", linewidths=0.5
            )
        case Badges(x, y, colour):
            for at in zip(x, y, strict=True):
                ax.annotate(layer.letter, at, color="white", size=8, ha="center", va="center")
            return ax.scatter(x, y, 130, color=colour, linewidths=0, clip_on=False)
        case Line(x, y, colour):
            return ax.plot(
                x,
                y,
                color=colour,
                linewidth=_WIDTHS[layer.weight],
                linestyle=_DASHES[layer.dash % len(_DASHES)],
                alpha=0.2 if layer.weight == "faint" else 1,
            )[0]
        case Band(x, y, colour):
            return ax.fill_between(x, y, layer.top, color=colour, alpha=0.2, linewidth=0)
        case Bars(x, y, colour) if layer.horizontal:
            return ax.barh(y, x, layer.width, color=colour)
        case Bars(x, y, colour):
            return ax.bar(x, y, layer.width, color=colour)
        case Cells(values, limits=(low, high)):
            colours = LinearSegmentedColormap.from_list(layer.name, list(layer.colours))
            image = ax.imshow(
                values, colours, aspect="auto", interpolation="none", vmin=low, vmax=high
            )
            return ax.figure.colorbar(image, ax=ax, label=layer.name, shrink=0.7)
        case Rule(x, y):
            style: dict[str, Any] = {"color": "#7B8794", "linewidth": 0.8, "linestyle": ":"}
            return ax.axhline(y or 0, **style) if x is None else ax.axvline(x, **style)


def _axis(ax: Axes, name: str, axis: Axis) -> None:
    side = ax.xaxis if name == "x" else ax.yaxis
    side.set_label_text(axis.title, parse_math=False)
    if axis.log:
        ax.set(**{f"{name}scale": "log"})
    elif side.get_data_interval()[1] >= 1e6:
        side.set_major_formatter(EngFormatter(sep=""))
    if axis.ticks:
        at, labels = zip(*axis.ticks[:: 1 + len(axis.ticks) // _MOST_TICKS], strict=True)
        side.set_ticks(at, labels, parse_math=False, size="small")
    if axis.limits:
        ax.set(**{f"{name}lim": axis.limits})


def _legend(ax: Axes, named: list[tuple[Artist, str]], large: bool) -> None:
    """Beside the axes, where it hides no point. Names go in last: one may begin with `_`."""
    artists, names = zip(*named, strict=True)
    legend = ax.legend(
        artists,
        ["x"] * len(names),
        loc="upper left",
        bbox_to_anchor=(1, 1),
        frameon=False,
        markerscale=2 if large else 1,
        fontsize="small",
    )
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=name, parse_math=False)
