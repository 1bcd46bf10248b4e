"""Choose the views that a fit's page shows."""

from itertools import islice

import numpy as np

from pybayseq.model.analysis import Analysis
from pybayseq.model.summary import summarize
from pybayseq.report.explorer import LEVELS, explorer
from pybayseq.report.manuscript import methods_paragraph, reproduction
from pybayseq.report.render import render
from pybayseq.report.views import changes, feature, model, patterns, samples

_MOST_PATTERNS = 20
_MOST_COMPARISONS = 12


def fit_page(fit: Analysis, version: str) -> str:
    has_patterns = fit.outcome.posteriors is not None
    overall = patterns.rank(fit)
    leading = patterns.leading(fit, _MOST_PATTERNS) if has_patterns and len(fit.groups) > 2 else []
    lists = [*leading, patterns.rank(fit, (0,) * len(fit.groups))] if has_patterns else []
    compared = changes.changes(fit)
    views = [changes.ma, changes.volcano, *[changes.posterior] * has_patterns]
    alike = samples.likeness(fit)
    paragraph, references = methods_paragraph(fit, version)
    return render(
        "fit.html",
        {"table": explorer(fit, overall, lists), "feature": feature.counts(fit, 0)},
        fit=fit,
        version=version,
        summary=summarize(fit),
        overall=overall,
        tested=int(np.count_nonzero(~np.isnan(overall.fdr))),
        leading=leading,
        lists=lists,
        levels=sorted({*LEVELS, fit.options.fdr}),
        shapes=[(patterns.profile(x), patterns.heatmap(x)) for x in leading or [overall]],
        comparisons=[
            (change.ratio, [view(change) for view in views])
            for change in islice(compared.values(), _MOST_COMPARISONS)
        ],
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
        command=reproduction("run", fit.experiment.counts, fit.options),
    )
