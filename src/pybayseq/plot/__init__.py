"""The report's views on matplotlib axes.

Each function draws on `ax`, or on a new figure, and returns the axes:

    pybayseq.plot.volcano(fit).figure.savefig("volcano.pdf")  # or .svg or .png
"""

from matplotlib.axes import Axes

from pybayseq.errors import UsageError
from pybayseq.evaluation import Check, Comparison
from pybayseq.plot.draw import draw
from pybayseq.report.views import changes, model, ranking, samples
from pybayseq.report.views import check as _check
from pybayseq.report.views import comparison as _comparison
from pybayseq.report.views import feature as _feature
from pybayseq.report.views import patterns as _patterns
from pybayseq.result import Fit

__all__ = [
    "agreement",
    "calls",
    "dispersion",
    "distances",
    "feature",
    "feature_patterns",
    "heatmap",
    "histogram",
    "library_sizes",
    "ma",
    "outliers",
    "overdispersion",
    "overlaps",
    "pairs",
    "patterns",
    "pca",
    "posterior",
    "power",
    "profile",
    "recovery",
    "shuffled",
    "size_factors",
    "thinning",
    "volcano",
]


def library_sizes(fit: Fit, *, ax: Axes | None = None) -> Axes:
    """Each sample's total count."""
    return draw(samples.library_sizes(fit), ax)


def size_factors(fit: Fit, *, ax: Axes | None = None) -> Axes:
    """Each sample's size factor against its total count."""
    return draw(samples.size_factors(fit), ax)


def pca(fit: Fit, color: str | None = None, *, ax: Axes | None = None) -> Axes:
    """The first two principal components, coloured by group or by a column of the sheet."""
    return draw(samples.pca(samples.likeness(fit), color), ax)


def distances(fit: Fit, *, ax: Axes | None = None) -> Axes:
    """A heat map of the distances between samples."""
    return draw(samples.distances(samples.likeness(fit)), ax)


def dispersion(fit: Fit, *, ax: Axes | None = None) -> Axes:
    """Dispersion against mean, with the learned prior or trend."""
    return draw(model.dispersion(fit), ax)


def histogram(fit: Fit, *, ax: Axes | None = None) -> Axes:
    """A histogram of the p-values, or of the probabilities of a difference."""
    return draw(model.histogram(fit), ax)


def ma(fit: Fit, contrast: tuple[str, str] | None = None, *, ax: Axes | None = None) -> Axes:
    """Fold change against mean. With more than two groups, `contrast` is (first, second)."""
    return draw(changes.ma(changes.change(fit, contrast)), ax)


def volcano(fit: Fit, contrast: tuple[str, str] | None = None, *, ax: Axes | None = None) -> Axes:
    """Evidence against fold change. With more than two groups, `contrast` is (first, second)."""
    return draw(changes.volcano(changes.change(fit, contrast)), ax)


def posterior(fit: Fit, contrast: tuple[str, str] | None = None, *, ax: Axes | None = None) -> Axes:
    """Posterior against fold change. With more than two groups, `contrast` is (first, second)."""
    return draw(changes.posterior(changes.change(fit, contrast)), ax)


def patterns(fit: Fit, n: int = 10, *, ax: Axes | None = None) -> Axes:
    """The expected and the called number of features, for the `n` leading patterns."""
    return draw(_patterns.expected(ranking.leading(fit, _positive(n))), ax)


def pairs(fit: Fit, *, ax: Axes | None = None) -> Axes:
    """A heat map of how many features differ between each two groups."""
    return draw(_patterns.pairs(fit), ax)


def profile(fit: Fit, pattern: str | None = None, *, ax: Axes | None = None) -> Axes:
    """Group means of the features called for a pattern, or for any difference."""
    return draw(_patterns.profile(ranking.rank_named(fit, pattern)), ax)


def heatmap(fit: Fit, pattern: str | None = None, n: int = 30, *, ax: Axes | None = None) -> Axes:
    """The counts of up to `n` of the features called for a pattern, or for any difference."""
    return draw(_patterns.heatmap(ranking.rank_named(fit, pattern), _positive(n)), ax)


def feature(fit: Fit, id: object, *, ax: Axes | None = None) -> Axes:
    """One feature's normalised counts, by group."""
    return draw(_feature.counts(fit, _feature.find_row(fit, id)), ax)


def feature_patterns(fit: Fit, id: object, *, ax: Axes | None = None) -> Axes:
    """The probabilities of one feature's likeliest patterns."""
    return draw(_feature.probabilities(fit, _feature.find_row(fit, id)), ax)


def calls(comparison: Comparison, *, ax: Axes | None = None) -> Axes:
    """How many features each method calls, and how many it calls alone."""
    return draw(_comparison.calls(comparison), ax)


def agreement(comparison: Comparison, *, ax: Axes | None = None) -> Axes:
    """The rank correlation of each two methods' evidence."""
    return draw(_comparison.agreement(comparison), ax)


def overlaps(comparison: Comparison, *, ax: Axes | None = None) -> Axes:
    """The number of features called by exactly each set of methods."""
    return draw(_comparison.overlaps(comparison), ax)


def recovery(comparison: Comparison, *, ax: Axes | None = None) -> Axes:
    """The known positives that each method finds as its list grows."""
    return draw(_comparison.recovery(comparison), ax)


def outliers(check: Check, *, ax: Axes | None = None) -> Axes:
    """Each sample's distance from its replicates."""
    return draw(_check.outliers(check), ax)


def overdispersion(check: Check, *, ax: Axes | None = None) -> Axes:
    """Each feature's evidence against Poisson counts."""
    return draw(_check.overdispersion(check), ax)


def shuffled(check: Check, *, ax: Axes | None = None) -> Axes:
    """The calls in each trial with shuffled labels."""
    return draw(_check.shuffled(check), ax)


def thinning(check: Check, *, ax: Axes | None = None) -> Axes:
    """The share of false calls in each trial with known changes."""
    return draw(_check.thinning(check), ax)


def power(check: Check, *, ax: Axes | None = None) -> Axes:
    """The share of known changes found, by abundance."""
    return draw(_check.power(check), ax)


def _positive(n: int) -> int:
    if n < 1:
        raise UsageError(f"n must be at least 1, not {n}.")
    return n
