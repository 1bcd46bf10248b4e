"""A chart as plain data. The views make these; the page and matplotlib each draw them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from pybayseq.arrays import Array, Ints
from pybayseq.io.names import shared_length

# Okabe and Ito's colours, which stay distinct under the common kinds of colour blindness.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#222222")
BLUE, RED = PALETTE[:2]
GREY, DARK = "#AEB6BF", "#4A5560"
DIVERGING = ("#08457E", "#5BA3D0", "#F7F7F7", "#F0975A", "#9C3A00")
SEQUENTIAL = ("#08306B", "#2171B5", "#6BAED6", "#C6DBEF", "#F7FBFF")


def colour(index: int) -> str:
    return PALETTE[index % len(PALETTE)]


def shorten(label: object, most: int = 20) -> str:
    """Cut the middle out of a long label: names often differ only at one end."""
    text = str(label)
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - (most + 1) // 2 :]}"


def shorten_all(labels: Iterable[object]) -> list[str]:
    """Short labels that can still be told apart, as where file names differ only in the middle."""
    texts = list(map(str, labels))
    start, end = (shared_length([x[::way] for x in texts]) for way in (1, -1))
    middles = [f"…{text[max(0, start - 6) : len(text) - max(0, end - 2)]}…" for text in texts]
    for short in list(map(shorten, texts)), list(map(shorten, middles)):
        if len(set(short)) == len(set(texts)):
            return short
    return texts


@dataclass(frozen=True)
class Axis:
    title: str = ""
    log: bool = False
    ticks: Sequence[tuple[float, str]] | None = None
    """Positions with their labels, in place of numbers."""
    limits: tuple[float, float] | None = None
    """From left to right, or from bottom to top."""


def categories(labels: Sequence[object], title: str = "", *, downwards: bool = False) -> Axis:
    """An axis with these labels at 0, 1, 2 and so on."""
    limits = (-0.5, len(labels) - 0.5)
    ticks = list(enumerate(shorten_all(labels)))
    return Axis(title, ticks=ticks, limits=(limits[1], limits[0]) if downwards else limits)


def axis_height(axis: Axis) -> int:
    """Room for each label, however many lines it has."""
    labels = [label for _, label in axis.ticks or []]
    return 90 + len(labels) * (26 + 14 * max((x.count("\n") for x in labels), default=0))


@dataclass(frozen=True, eq=False)
class Series:
    x: Array
    y: Array
    colour: str = BLUE
    name: str = ""
    """Its entry in the legend, if it has one."""


@dataclass(frozen=True, eq=False)
class Cloud(Series):
    """Small points, one for each of these rows of the results table."""

    rows: Ints = field(kw_only=True)


@dataclass(frozen=True, eq=False)
class Points(Series):
    """Large points, each with a label to show on hover."""

    labels: Sequence[str] = field(kw_only=True)
    marker: int = 0


@dataclass(frozen=True, eq=False)
class Badges(Series):
    """Discs that all hold one letter."""

    letter: str = field(kw_only=True)


@dataclass(frozen=True, eq=False)
class Line(Series):
    """NaN breaks it, so one can hold many strokes."""

    weight: Literal["faint", "thin", "bold"] = "bold"
    dash: int = 0


@dataclass(frozen=True, eq=False)
class Band(Series):
    """The area between `y` and `top`."""

    top: Array = field(kw_only=True)


@dataclass(frozen=True, eq=False)
class Bars(Series):
    """Bars that rise to `y`; or, if horizontal, reach to `x`."""

    labels: Sequence[str] = field(kw_only=True)
    width: float = 0.8
    horizontal: bool = False


@dataclass(frozen=True, eq=False)
class Cells:
    """A heat map, with the cell of row i and column j at x = j and y = i."""

    values: Array
    row_labels: Sequence[str]
    column_labels: Sequence[str]
    name: str
    colours: Sequence[str]
    limits: tuple[float, float]
    rows: Ints | None = None
    """Where its rows are features, their rows of the results table."""


@dataclass(frozen=True, eq=False)
class Rule:
    """A dotted line right across the chart, at one `x` or one `y`."""

    x: float | None = None
    y: float | None = None


Layer = Cloud | Points | Badges | Line | Band | Bars | Cells | Rule


@dataclass(frozen=True, eq=False)
class Chart:
    title: str
    caption: str
    """How to read it."""
    x: Axis
    y: Axis
    layers: Sequence[Layer]
    height: int = 340
    """In pixels, at 96 to the inch."""
