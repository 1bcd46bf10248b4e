"""Views of one feature."""

from dataclasses import replace

import numpy as np

from pybayseq.arrays import Floats, Ints
from pybayseq.errors import InputError
from pybayseq.model.analysis import Analysis
from pybayseq.model.posteriors import Posteriors
from pybayseq.report.chart import DARK, Axis, Bars, Chart, Line, axis_height, categories
from pybayseq.report.views.patterns import feature_names, normalized_rows
from pybayseq.report.views.ranking import pattern_axis, posteriors_of
from pybayseq.report.views.samples import group_points

_LIKELY = 5


def find_row(fit: Analysis, feature: object) -> int:
    rows = np.flatnonzero(fit.table.index.astype(str) == str(feature))
    if len(rows) != 1:
        raise InputError(
            f"{len(rows) or 'No'} features have the id {str(feature)!r}. Name one that has its own."
        )
    return int(rows[0])


def counts(fit: Analysis, row: int) -> Chart:
    """One `Points` for each group, then the means. The page fills these in for other features."""
    design = fit.experiment.design
    group = design.membership
    place = (np.arange(len(group)) - design.bounds[group] + 0.5) / design.replicates[group]
    points = group_points(
        fit.samples, group + 0.6 * (place - 0.5), normalized_rows(fit, np.array([row]))[0]
    )
    ends = (np.arange(len(fit.groups))[:, None] + [-0.35, 0.35, np.nan]).ravel()
    means = Line(ends, fit.experiment.group_means[row].repeat(3), DARK, weight="thin")
    return Chart(
        feature_names(fit, np.array([row]))[0],
        "Each point is a sample, and each line its group's mean.",
        categories(fit.groups),
        Axis("Normalised count"),
        [*(replace(layer, name="") for layer in points), means],
        height=300,
    )


def probabilities(fit: Analysis, row: int) -> Chart:
    posteriors, rows = posteriors_of(fit), np.array([row])
    (which,), (values,) = likely_patterns(posteriors, rows)
    if np.isnan(values[0]):
        raise InputError(f"That feature has no result: {fit.table['status'].iloc[row]}.")
    axis = pattern_axis(fit, posteriors.patterns[which[values > 0]])
    labels = [label for _, label in axis.ticks or []]
    return Chart(
        feature_names(fit, rows)[0],
        "The feature's likeliest patterns.",
        Axis("Probability", limits=(0, 1)),
        axis,
        [Bars(values[values > 0], np.arange(len(labels)), labels=labels, horizontal=True)],
        height=axis_height(axis),
    )


def likely_patterns(posteriors: Posteriors, rows: Ints) -> tuple[Ints, Floats]:
    """These features' most probable few patterns, and their probabilities, in falling order."""
    values = posteriors.values[rows]
    if posteriors.index is not None:
        return posteriors.index[rows, :_LIKELY], values[:, :_LIKELY]
    left, columns = values.copy(), []
    for _ in range(min(_LIKELY, values.shape[1])):  # a few passes beat sorting hundreds
        columns.append(left.argmax(axis=1))
        left[np.arange(len(left)), columns[-1]] = -1
    which = np.column_stack(columns)
    return which, np.take_along_axis(values, which, axis=1)
