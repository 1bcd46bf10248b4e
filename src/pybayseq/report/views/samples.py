"""Views of the samples: their sizes, and how alike they are."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from pybayseq.arrays import Array, Floats, Ints
from pybayseq.model.analysis import Analysis
from pybayseq.model.design import column_of, numbers_in, sorted_labels
from pybayseq.model.stabilize import find_knee, stabilize
from pybayseq.report.chart import (
    SEQUENTIAL,
    Axis,
    Bars,
    Cells,
    Chart,
    Points,
    Rule,
    categories,
    colour,
    shorten_all,
)

_MOST_NAMED = 16  # samples whose names fit along an axis on a phone
_MOST_COMPARED = 500  # a heat map of more samples would have cells smaller than a pixel
_MOST_LEVELS = 12
_MOST_COLOURINGS = 12
_VARIABLE = 500  # the usual choice, as in DESeq2's PCA and limma's MDS
_BLOCK_CELLS = 1_000_000


def group_axis(table: pd.DataFrame) -> Axis:
    """An axis for a table of samples in group order, with each name in the middle of its run."""
    codes, groups = pd.factorize(table["group"])
    middles = np.bincount(codes, np.arange(len(codes))) / np.bincount(codes)
    ticks = list(zip(middles.tolist(), shorten_all(groups), strict=True))
    return Axis("Samples, by group", ticks=ticks, limits=(-0.5, len(codes) - 0.5))


def sample_axis(table: pd.DataFrame) -> Axis:
    return categories(list(table.index)) if len(table) <= _MOST_NAMED else group_axis(table)


def by_level(x: Array, y: Array, labels: Array, codes: Ints, levels: list[str]) -> list[Points]:
    """One set of points for each level, with its own colour and marker."""
    return [
        Points(
            x[codes == j],
            y[codes == j],
            colour(j),
            level,
            labels=labels[codes == j].tolist(),
            marker=j,
        )
        for j, level in enumerate(shorten_all(levels))
    ]


def group_points(table: pd.DataFrame, x: Array, y: Array) -> list[Points]:
    """A point for each sample of the table, in its group's colour."""
    codes, groups = pd.factorize(table["group"])
    return by_level(x, y, table.index.to_numpy(str), codes, list(groups))


def library_sizes(fit: Analysis) -> Chart:
    totals = fit.samples["total"].to_numpy()
    named = len(totals) <= _MOST_NAMED  # otherwise the axis names the groups, and needs no legend
    bars = [
        Bars(x.x, x.y, x.colour, x.name * named, labels=x.labels)
        for x in group_points(fit.samples, np.arange(len(totals)), totals)
    ]
    caption = "Reads counted in each sample. Normalisation allows for differences of a few fold."
    return Chart("Library sizes", caption, sample_axis(fit.samples), Axis("Total count"), bars)


def size_factors(fit: Analysis) -> Chart:
    totals, factors = fit.samples["total"].to_numpy(), fit.samples["size_factor"].to_numpy()
    return Chart(
        "Size factors",
        "Each sample's counts are divided by its factor. Factors follow the totals, unless a few "
        "abundant features take a different share of some samples.",
        Axis("Total count"),
        Axis("Size factor"),
        group_points(fit.samples, totals, factors),
    )


@dataclass(frozen=True, eq=False)
class Likeness:
    """The most variable features, stabilised and centred, and their principal components."""

    fit: Analysis
    values: Floats
    scores: Floats
    """Samples x 2: the first principal components."""
    shares: Floats

    @property
    def basis(self) -> str:
        return f"variance-stabilised counts of the {len(self.values):,} most variable features"


def likeness(fit: Analysis) -> Likeness:
    values, knee = fit.experiment.counts.values, find_knee(fit.experiment)
    exposure = np.broadcast_to(fit.experiment.exposure, values.shape)
    step = 1 + _BLOCK_CELLS // values.shape[1]
    blocks = (slice(start, start + step) for start in range(0, len(values), step))
    spread = np.concatenate([stabilize(values[b] / exposure[b], knee).var(axis=1) for b in blocks])
    rows = np.argsort(-spread)[:_VARIABLE]
    chosen = stabilize(values[rows] / exposure[rows], knee)
    chosen -= chosen.mean(axis=1, keepdims=True)
    scores, total = _components(chosen), np.square(chosen).sum()
    scores *= np.where(scores[0] > 0, -1, 1)  # a component's sign is arbitrary
    return Likeness(fit, chosen, scores, np.square(scores).sum(axis=0) / (total or 1))


def _components(centred: Floats) -> Floats:
    """Samples x 2, from the smaller of the two matrices of inner products."""
    if 1 < len(centred) < centred.shape[1]:
        return np.asarray(centred.T @ np.linalg.eigh(centred @ centred.T)[1][:, :-3:-1])
    variances, vectors = np.linalg.eigh(centred.T @ centred)
    return np.asarray(vectors[:, :-3:-1] * np.sqrt(variances[:-3:-1].clip(0)))


def colourings(fit: Analysis) -> list[str]:
    """The sheet's columns that say something beyond the groups, those adjusted for first."""
    sheet, found = fit.experiment.counts.samples, []
    adjusted = {x for name in fit.options.adjust or [] for x in (name, name.rpartition(":")[0])}
    for name in sorted(sheet.columns, key=lambda name: name not in adjusted):
        text = sheet[name].astype(str)
        levels = text.nunique()
        readable = levels <= min(_MOST_LEVELS, len(text) - 1) or numbers_in(text) is not None
        usable = sheet[name].notna().all() and text.str.strip().all()
        is_group = list(text) == list(fit.samples["group"])
        if usable and levels > 1 and not is_group and (readable or name in adjusted):
            found.append(name)
    return found[:_MOST_COLOURINGS]


def pca(alike: Likeness, column: str | None = None) -> Chart:
    fit, (x, y) = alike.fit, alike.scores.T
    if column is None:
        layers = group_points(fit.samples, x, y)
    else:
        codes, levels = _levels(column_of(fit.experiment.counts.samples, column))
        layers = by_level(x, y, fit.samples.index.to_numpy(str), codes, levels)
    return Chart(
        "Principal components",
        f"Coloured by {column or 'group'}, from {alike.basis}. Replicates should lie together; "
        "if samples cluster by something other than their group, adjust for it.",
        Axis(f"PC1 ({alike.shares[0]:.0%} of variance)"),
        Axis(f"PC2 ({alike.shares[1]:.0%} of variance)"),
        [Rule(x=0), Rule(y=0), *layers],
        height=420,
    )


def _levels(text: pd.Series[str]) -> tuple[Ints, list[str]]:
    """Each sample's level. A measurement with many values is cut into quarters."""
    levels, numbers = sorted_labels(text), numbers_in(text)
    if numbers is None or len(levels) <= _MOST_LEVELS:
        return pd.Index(levels).get_indexer(pd.Index(text)), levels
    quarters = np.searchsorted(np.quantile(numbers, [0.25, 0.5, 0.75]), numbers)
    _, codes = np.unique(quarters, return_inverse=True)
    parts = [numbers[codes == j] for j in range(codes.max() + 1)]
    return codes, [f"{part.min():.3g} to {part.max():.3g}" for part in parts]


def distances(alike: Likeness) -> Chart:
    def among(kept: slice) -> Floats:
        gram = alike.values[:, kept].T @ alike.values[:, kept]
        return np.asarray(np.sqrt((np.diag(gram)[:, None] + np.diag(gram) - 2 * gram).clip(0)))

    return distance_chart(alike.fit.samples, among, f"Euclidean distances between {alike.basis}")


def distance_chart(table: pd.DataFrame, among: Callable[[slice], Floats], what: str) -> Chart:
    """`among` gives the distances between some of the table's samples."""
    kept = slice(None, None, step := math.ceil(len(table) / _MOST_COMPARED))
    table, values = table.iloc[kept], among(kept)
    names, axis = [str(name) for name in table.index], sample_axis(table)
    part = f" One sample in {step} is drawn." if step > 1 else ""
    return Chart(
        "Sample distances",
        f"{what}. Dark is alike: each group should form a dark square on the diagonal.{part}",
        axis,
        replace(axis, title="", limits=(len(names) - 0.5, -0.5)),
        [Cells(values, names, names, "Distance", SEQUENTIAL, (0, float(values.max()) or 1))],
        height=420,
    )
