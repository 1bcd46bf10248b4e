"""`compare`: several methods on one data set."""

import os
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from pybayseq.analyze import analyze
from pybayseq.api import prepare
from pybayseq.arrays import Bools
from pybayseq.errors import InputError, UsageError, listing
from pybayseq.evaluation import scores
from pybayseq.evaluation.contenders import method_list, with_method
from pybayseq.evaluation.saved import Saved
from pybayseq.io.intake import Intake
from pybayseq.io.keywords import takes
from pybayseq.io.progress import show_progress
from pybayseq.io.reading import Reading
from pybayseq.io.references import read_ids
from pybayseq.io.table import as_path, is_path
from pybayseq.kernels.pool import Progress
from pybayseq.methods import METHODS
from pybayseq.model.counts import Counts
from pybayseq.model.summary import groups_in_words, percent
from pybayseq.options import Options
from pybayseq.result import Fit

USUAL_METHODS = ("joint", "bayseq", "edger", "edger-ql", "deseq", "deseq2")
_LONGEST_LIST = 3000  # as in the paper's figure 5; longer where there are many positives
_POINTS = 1000

Ids = str | os.PathLike[str] | Iterable[object]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Comparison(Saved):
    COMMAND = "compare"

    table: pd.DataFrame
    """One row for each feature: `mean`, `called_by`, `known`, then columns METHOD_NAME."""
    summary: pd.DataFrame
    """By method: `tested`, `called`, `up`, `down`, `alone`, `positives`, `negatives`."""
    agreement: pd.DataFrame
    """Methods x methods: the rank correlation of evidence, over the features that all tested."""
    shared: pd.DataFrame
    """Methods x methods: how many features both call."""
    overlaps: pd.DataFrame
    """Largest first: the number of `features` called by exactly the methods marked True."""
    recovery: pd.DataFrame | None
    """With known positives: how many each method has in a list of the top `selected` features."""
    positives: int
    """The number of known positives in the table."""
    fdr: float
    sentences: tuple[str, ...]
    """What was compared and what was found."""
    notes: tuple[str, ...]
    warnings: tuple[str, ...]
    options: dict[str, Any]
    arguments: dict[str, Any]
    """The inputs and keywords beside `options`, from which the command can be repeated."""
    inputs: dict[str, str]

    @property
    def methods(self) -> tuple[str, ...]:
        return tuple(self.summary.index)

    def __repr__(self) -> str:
        warnings = [f"Warning: {text}" for text in self.warnings]
        return "\n".join([*self.sentences, self.summary.to_string(), *self.notes, *warnings])


@takes(Options, Reading)
def compare(
    counts: Any = None,
    samples: Any = None,
    *,
    methods: str | Iterable[str] | None = None,
    positives: Ids | None = None,
    negatives: Ids | None = None,
    progress: bool | Progress = False,
    **keywords: Any,
) -> Comparison:
    """Run several methods on one data set, with the other keywords of `fit`.

    A method named in `methods` must run. Of the usual ones, or of `all`, any that cannot take the
    data or the options is left out with a warning. `positives` and `negatives` are the ids of
    features known to differ and known not to, or files with one id to a line.
    """
    if "method" in keywords:
        raise UsageError("compare takes a list of methods (--methods), not one method.")
    asked = [methods] if isinstance(methods, str) else list(methods or ())
    names = method_list(asked or USUAL_METHODS)
    if len(names) < 2:
        raise UsageError(f"Name two or more methods to compare, from: {', '.join(METHODS)}.")
    data, options = prepare(counts, samples, **keywords)
    given = {"positives": positives, "negatives": negatives}
    lists = {kind: source for kind, source in given.items() if source is not None}
    known, notes = _known(data, lists)
    files = {kind: str(x) if is_path(x) else None for kind, x in lists.items()}
    with show_progress(progress) as report:
        fits, refusals = _fit_all(data, options, names, asked, report)

    tables = {name: fit.table for name, fit in fits.items()}
    calls = pd.DataFrame({name: x["fdr"].to_numpy() <= options.fdr for name, x in tables.items()})
    doubts = pd.DataFrame({name: scores.doubt(table) for name, table in tables.items()})
    summary = _summary(tables, calls, known)
    return Comparison(
        table=_joined(fits, calls, doubts, known),
        summary=summary,
        agreement=doubts.dropna().rank().corr().rename_axis("method"),
        shared=(calls.T.astype(int) @ calls.astype(int)).rename_axis("method"),
        overlaps=_overlaps(calls),
        recovery=_recovery(doubts, known["positives"]) if "positives" in known else None,
        positives=int(np.sum(known.get("positives", 0))),
        fdr=options.fdr,
        sentences=_sentences(next(iter(fits.values())), calls),
        notes=(*notes, *_by_method({name: fit.notes for name, fit in fits.items()})),
        warnings=(*refusals, *_by_method({name: fit.warnings for name, fit in fits.items()})),
        options={name: value for name, value in asdict(options).items() if name != "method"},
        arguments=data.arguments | files | ({"methods": asked} if asked else {}),
        inputs=data.sources,
    )


def _known(counts: Counts, lists: dict[str, Any]) -> tuple[dict[str, Bools], list[str]]:
    """Which rows each given list names, and notes on the ids that name none."""
    ids, masks, intake = counts.features.index.astype(str), {}, Intake()
    for kind, source in lists.items():
        named = read_ids(as_path(source), set(ids), intake) if is_path(source) else source
        wanted = {str(name) for name in named}
        masks[kind] = ids.isin(wanted)
        if not masks[kind].any():
            raise InputError(
                f"None of the known {kind} ({listing(sorted(wanted), 3) or 'an empty list'}) is in "
                f"the table, whose ids look like {listing(ids[:3])}. Use the same kind of id."
            )
        if absent := sorted(wanted.difference(ids)):
            intake.note(f"These known {kind} are not in the table: {listing(absent, 3)}.")
    if len(masks) == 2 and len(both := ids[masks["positives"] & masks["negatives"]]):
        raise InputError(f"These ids are both positives and negatives: {listing(both)}.")
    return masks, intake.notes


def _fit_all(
    counts: Counts, options: Options, names: list[str], asked: list[str], report: Progress | None
) -> tuple[dict[str, Fit], list[str]]:
    fits: dict[str, Fit] = {}
    errors: dict[str, InputError] = {}
    for name in names:
        if report:
            report(name, len(fits) + len(errors), len(names))
        try:
            fits[name] = analyze(counts, with_method(options, name))
        except InputError as error:
            if name in asked:
                raise
            errors[name] = error
    if len(fits) < 2:
        raise next(iter(errors.values()))
    return fits, [f"Left out {name}. {error}" for name, error in errors.items()]


def _by_method(sentences: dict[str, tuple[str, ...]]) -> list[str]:
    """Each sentence once, after the methods that said it unless all did."""
    speakers: dict[str, list[str]] = {}
    for name, said in sentences.items():
        for sentence in said:
            speakers.setdefault(sentence, []).append(name)
    return [
        sentence if len(names) == len(sentences) else f"{', '.join(names)}: {sentence}"
        for sentence, names in speakers.items()
    ]


def _joined(
    fits: dict[str, Fit], calls: pd.DataFrame, doubts: pd.DataFrame, known: dict[str, Bools]
) -> pd.DataFrame:
    first = next(iter(fits.values()))
    columns = {"mean": first.table["mean"].to_numpy(), "called_by": calls.to_numpy().sum(axis=1)}
    if known:
        columns["known"] = np.select(list(known.values()), [kind[:-1] for kind in known], "")
    for name, fit in fits.items():
        for column in "log2fc", *fit.experiment.design.comparisons, "prob_de", "pvalue", "fdr":
            if column in fit.table:
                columns[f"{name}_{column}"] = fit.table[column].to_numpy()
        columns[f"{name}_rank"] = doubts[name].rank().to_numpy()
    features = first.experiment.counts.features
    annotations = {f"{x}_input" if x in columns else x: features[x].array for x in features.columns}
    return pd.DataFrame({**annotations, **columns}, first.table.index)


def _summary(
    tables: dict[str, pd.DataFrame], calls: pd.DataFrame, known: dict[str, Bools]
) -> pd.DataFrame:
    rows, once = {}, calls.to_numpy().sum(axis=1) == 1
    for name, table in tables.items():
        kinds = {"alone": once, **known}
        if "log2fc" in table:
            change = table["log2fc"].to_numpy()
            kinds = {"up": change > 0, "down": change < 0, **kinds}
        rows[name] = {
            "tested": table["fdr"].count(),
            "called": calls[name].sum(),
            **{kind: (calls[name] & mask).sum() for kind, mask in kinds.items()},
        }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("method")


def _overlaps(calls: pd.DataFrame) -> pd.DataFrame:
    codes = scores.overlap_codes(list(calls.to_numpy().T))
    distinct, numbers = np.unique(codes[codes > 0], return_counts=True)
    table = scores.overlap_table(distinct, list(calls.columns)).assign(features=numbers)
    return table.sort_values("features", ascending=False, kind="stable", ignore_index=True)


def _recovery(doubts: pd.DataFrame, positive: Bools) -> pd.DataFrame:
    longest = min(len(positive), max(_LONGEST_LIST, 5 * int(positive.sum())))
    sizes = np.union1d(
        np.arange(1, min(100, longest)), np.linspace(0, longest, _POINTS + 1)[1:] // 1
    )
    sizes = sizes[sizes > 0].astype(np.int64)
    found = {x: scores.positives_in_top(doubts[x].to_numpy(), positive, sizes) for x in doubts}
    return pd.DataFrame(found, pd.Index(sizes, name="selected"))


def _sentences(fit: Fit, calls: pd.DataFrame) -> tuple[str, ...]:
    votes = calls.to_numpy().sum(axis=1)
    return (
        f"Compared {groups_in_words(fit)} by {calls.shape[1]} methods.",
        f"At a false discovery rate of {percent(fit.options.fdr)}, "
        f"{np.count_nonzero(votes == calls.shape[1]):,} of {len(calls):,} features are called by "
        f"every method, and {np.count_nonzero(votes):,} by at least one.",
        fit.direction,
    )
