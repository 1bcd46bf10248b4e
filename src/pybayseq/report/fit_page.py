"""Choose the views that a fit's page shows."""

from dataclasses import asdict, replace

import numpy as np

from pybayseq.model.summary import summarize
from pybayseq.report.explorer import LEVELS, explorer
from pybayseq.report.manuscript import methods_paragraph, reproduction
from pybayseq.report.render import render
from pybayseq.report.views import changes, feature, model, patterns, ranking, samples
from pybayseq.result import Fit

_MOST_PATTERNS = 20
_MOST_COMPARISONS = 12


def fit_page(fit: Fit, version: str) -> str:
    has_patterns = fit.outcome.posteriors is not None
    overall = ranking.rank(fit)
    leading = ranking.leading(fit, _MOST_PATTERNS) if has_patterns and len(fit.groups) > 2 else []
    lists = [*leading, ranking.rank(fit, (0,) * len(fit.groups))] if has_patterns else []
    shapes = [[patterns.profile(x), patterns.heatmap(x)] for x in leading or [overall]]
    if not leading:  # they stand side by side
        height = max(chart.height for chart in shapes[0])
        shapes = [[replace(chart, height=height) for chart in reversed(shapes[0])]]
    compared = changes.comparisons(fit)
    drawn = [changes.change(fit, pair) for pair in compared[:_MOST_COMPARISONS]]
    views = [changes.ma, changes.volcano, *[changes.posterior] * has_patterns]
    alike = samples.likeness(fit)
    paragraph, references = methods_paragraph(fit, version)
    return render(
        "fit.html",
        {"table": explorer(fit, overall, lists), "feature": feature.counts(fit, 0)},
        fit=fit,
        subset=_subset(fit),
        version=version,
        summary=summarize(fit),
        overall=overall,
        tested=int(np.count_nonzero(~np.isnan(overall.fdr))),
        leading=leading,
        pairs=patterns.pairs(fit) if leading and len(compared) <= _MOST_COMPARISONS else None,
        lists=lists,
        levels=sorted({*LEVELS, fit.options.fdr}),
        shapes=shapes,
        comparisons=[(change.ratio, [view(change) for view in views]) for change in drawn],
        more_comparisons=len(compared) > _MOST_COMPARISONS,
        pcas=[(x or "group", [samples.pca(alike, x)]) for x in (None, *samples.colourings(fit))],
        sample_charts=[
            samples.distances(alike),
            samples.library_sizes(fit),
            samples.size_factors(fit),
        ],
        model_charts=[
            *([model.dispersion(fit)] if "dispersion" in fit.outcome.columns else []),
            model.histogram(fit),
        ],
        paragraph=paragraph,
        references=references,
        command=reproduction("run", fit.experiment.counts.arguments, asdict(fit.options)),
    )


def _subset(fit: Fit) -> str:
    """Which part of a run with `by` this fit is; or nothing."""
    counts = fit.experiment.counts
    by = counts.arguments.get("by")
    return str(counts.samples[by].iloc[0]) if by in counts.samples.columns else ""
