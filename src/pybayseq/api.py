"""`fit`, `read` and `load`."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, overload

from pybayseq.analyze import analyze
from pybayseq.errors import InputError, UsageError
from pybayseq.io import results
from pybayseq.io.inputs import read_inputs, recorded
from pybayseq.io.intake import Intake
from pybayseq.io.keywords import build, is_collection, refuse_unknown, takes
from pybayseq.io.progress import show_progress
from pybayseq.io.reading import Reading
from pybayseq.io.references import GIVEN, resolve, sheet_column
from pybayseq.jobs import Scheduler
from pybayseq.kernels.pool import Progress
from pybayseq.methods import find_method
from pybayseq.model.counts import Counts
from pybayseq.model.experiment import sample_order
from pybayseq.options import Options
from pybayseq.result import Fit
from pybayseq.subsets import Fits, analyze_by


@takes(Reading)
def read(
    counts: Any = None, samples: Any = None, *, as_counts: bool = False, **keywords: Any
) -> Counts:
    """Read counts and join them to their sample sheet, to look at or to analyse many times.

    The arguments are those of `fit` that say how to read.
    """
    refuse_unknown(keywords, Reading)
    intake = _intake({**keywords, "as_counts": as_counts})
    table = read_inputs(counts, samples, intake)
    if intake.reading.by is not None:
        sheet_column(table.samples, intake.reading.by, intake)
    if not table.values.flags.owndata:  # a view of the caller's DataFrame
        table = replace(table, values=table.values.copy())
    return recorded(table, intake)


def prepare(counts: Any, samples: Any = None, **keywords: Any) -> tuple[Counts, Options]:
    """What `analyze` takes, from the arguments of `fit`."""
    if keywords.get("by") is not None:
        raise UsageError("Only fit and run take by. Pick one value with where (--where).")
    return _prepare(counts, samples, _intake(keywords))


@overload
def fit(counts: Any = None, samples: Any = None, *, by: str, **keywords: Any) -> Fits: ...
@overload
def fit(counts: Any = None, samples: Any = None, *, by: None = None, **keywords: Any) -> Fit: ...
@takes(Options, Reading)
def fit(
    counts: Any = None,
    samples: Any = None,
    *,
    progress: bool | Progress = False,
    scheduler: Scheduler = None,
    **keywords: Any,
) -> Fit | Fits:
    """Find the features that differ between groups of samples.

    Parameters
    ----------
    counts
        A path, a list of paths (one for each sample), a DataFrame with features in rows, an
        AnnData, or what `read` returned. Leave it out if the sheet names the files.
    samples
        The sample sheet, as a path or a DataFrame. Samples are joined by name.
    progress
        True to show a bar, or a function of (step, done, total).
    scheduler
        With `by`: a `concurrent.futures` executor or a Dask address on which to run the fits.
    **keywords
        The fields of `pybayseq.options.Options` and `pybayseq.io.reading.Reading`, which
        `pybayseq run --help` describes. `group` names the sheet's column of groups.

    Returns
    -------
    A `Fit` or, with `by`, a mapping of them.

    Examples
    --------
    >>> fit("counts.tsv", "samples.tsv", group="condition", adjust="batch").top(fdr=0.05)
    """
    intake = _intake(keywords)
    if scheduler is not None and intake.reading.by is None:
        raise UsageError("A scheduler runs the separate fits of by. One fit uses threads.")
    find_method(intake.options.method).check(intake.options)
    with show_progress(progress) as report:
        table, options = _prepare(counts, samples, intake)
        table, reordered = _own_copy(table, options)
        if intake.reading.by is None:
            return replace(analyze(table, reordered, report), options=options)
        by = sheet_column(table.samples, intake.reading.by, intake)
        return analyze_by(table, options, by, scheduler, report)


def load(folder: str | os.PathLike[str]) -> Any:
    """The `Fit`, or with `by` the mapping of them, that `save` or `pybayseq run` wrote."""
    folder = Path(folder).expanduser()
    record = results.read_record(folder)
    if "command" in record:
        raise InputError(
            f"{folder} is from {record['command']}. pybayseq.evaluation.load opens it."
        )
    if "folders" in record:
        fits = {label: _load_one(folder / name) for label, name in record["folders"].items()}
        return Fits(record["by"], fits, record["skipped"])
    return _load_one(folder)


def _load_one(folder: Path) -> Fit:
    return Fit(*results.read_files(folder, results.read_record(folder)))


def _intake(keywords: Mapping[str, Any]) -> Intake:
    refuse_unknown(keywords, Options, Reading)
    in_memory = ("lengths", "library_sizes", "tx2gene", "groups")
    tables = {name: keywords[name] for name in in_memory if is_collection(keywords.get(name))}
    keywords = {**keywords, **dict.fromkeys(tables, GIVEN)}
    return Intake(build(Reading, keywords), build(Options, keywords), tables)


def _prepare(counts: Any, samples: Any, intake: Intake) -> tuple[Counts, Options]:
    table, options = resolve(read_inputs(counts, samples, intake), intake)
    if (by := table.arguments.get("by")) and intake.reading.by is None:
        by = sheet_column(table.samples, by, intake)
        modelled = by in (*(options.group or ()), *(options.adjust or ()))
        if table.samples[by].nunique() > 1 and not modelled:
            raise UsageError(
                f"These counts were read by {by!r}, whose values are not replicates. Give by "
                "again, pick one value with where, or name it in group or adjust."
            )
    return recorded(table, intake), options


def _own_copy(table: Counts, options: Options) -> tuple[Counts, Options]:
    """A copy that later edits to the arguments cannot reach, with `groups` to match.

    Its samples are in the order of an `Experiment`, so that the analysis needs no second copy.
    """
    order = sample_order(table, options)
    if (ordered := table.take_samples(order)) is table:
        ordered = replace(table, values=table.values.copy(), samples=table.samples.copy())
    lengths = None if ordered.lengths is None else ordered.lengths.copy()
    groups = options.groups and [options.groups[j] for j in order]
    return (
        replace(ordered, features=table.features.copy(), lengths=lengths),
        replace(options, groups=groups),
    )
