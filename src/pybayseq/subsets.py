"""One analysis for each value of a column, such as each cell type."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pybayseq.analyze import analyze
from pybayseq.errors import InputError, UsageError, listing
from pybayseq.io import annotated, results
from pybayseq.io.folder import write_folder
from pybayseq.io.tsv import write_tsv
from pybayseq.jobs import Scheduler, checkpoint, counting, run_jobs
from pybayseq.kernels.pool import Progress, thread_count
from pybayseq.model.counts import Counts
from pybayseq.model.design import assign_groups, column_of, index_of, sorted_labels
from pybayseq.options import Options
from pybayseq.result import Fit


@dataclass(frozen=True, eq=False, repr=False)
class Fits(Mapping[str, Fit]):
    """The fit for each value of `by`, by its label."""

    by: str
    fits: dict[str, Fit]
    skipped: dict[str, str]
    """Why each of the other values could not be analysed."""

    def __getitem__(self, label: str) -> Fit:
        if label in self.skipped:
            raise KeyError(f"{label!r} was not analysed. {self.skipped[label]}")
        return self.fits[label]

    def __iter__(self) -> Iterator[str]:
        return iter(self.fits)

    def __len__(self) -> int:
        return len(self.fits)

    def __repr__(self) -> str:
        return f"<Fits by {self.by}: {len(self)} analysed, {len(self.skipped)} skipped>"

    @cached_property
    def table(self) -> pd.DataFrame:
        """All the tables, indexed by label and id. Each FDR is that within its own table."""
        groups = {group for fit in self.values() for group in fit.groups}
        tables = {}
        for label, fit in self.items():
            tables[label] = fit.table
            if len(groups) > len(fit.groups) == 2:  # a bare log2fc would not say which group
                (other,) = set(fit.groups) - {fit.reference}
                changes = [x for x in fit.outcome.columns if x.startswith("log2fc")]
                names = {x: x.replace("log2fc", f"log2fc_{other}", 1) for x in changes}
                tables[label] = fit.table.rename(columns=names)
        return pd.concat(tables, names=[self.by, "id"])

    @cached_property
    def summary(self) -> pd.DataFrame:
        """For each label: its samples and the features called, or why it was skipped."""
        rows: dict[str, list[Any]] = {x: [None, None, "", why] for x, why in self.skipped.items()}
        for label, fit in self.items():
            called = int((fit.table["fdr"] <= fit.options.fdr).sum())
            rows[label] = [len(fit.samples), called, self.folders[label], ""]
        table = pd.DataFrame(rows.values(), list(rows), ["samples", "called", "folder", "skipped"])
        table = table.astype({"samples": "Int64", "called": "Int64"})
        return table.loc[sorted_labels(rows)].rename_axis(self.by)

    @cached_property
    def folders(self) -> dict[str, str]:
        """Each fit's folder: its label, made safe and distinct on any file system."""
        names: dict[str, str] = {}
        for label in self:
            name = re.sub(r"[^\w+-]+", "_", label)[:50]
            while name.casefold() in map(str.casefold, names.values()):
                name += "_"
            names[label] = name
        return names

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the joint table, the summary, and a folder of results for each label."""
        with write_folder(Path(folder), "run") as staged:
            for label, fit in self.items():
                (staged / self.folders[label]).mkdir()
                results.write_files(fit, staged / self.folders[label])
            write_tsv(self.table, staged / "results.tsv")
            write_tsv(self.summary, staged / "summary.tsv")
            first = next(iter(self.values()))
            results.write_record(
                staged,
                options=asdict(first.options),
                arguments=first.experiment.counts.arguments,
                inputs=first.experiment.counts.sources,
                by=self.by,
                folders=self.folders,
                skipped=self.skipped,
            )

    def annotate(self, adata: Any, key: str = "pybayseq") -> None:
        """Write each fit into an AnnData, under `<key>_<its folder's name>`."""
        for label, fit in self.items():
            annotated.write_back(fit, adata, f"{key}_{self.folders[label]}")


def analyze_by(
    counts: Counts, options: Options, by: str, scheduler: Scheduler, progress: Progress | None
) -> Fits:
    """Analyse each subset of the samples alone, all against one reference group."""
    if not options.group:
        raise UsageError("With by, name the sheet's column of groups as group (--group).")
    if by in options.group:
        raise UsageError(f"{by!r} cannot be both group and by: each part would have one group.")
    groups, _ = assign_groups(counts.samples, options.group)
    reference = groups[index_of(options.reference or groups[0], groups)]
    options = replace(options, reference=reference)
    labels = sorted_labels(column := column_of(counts.samples, by))
    cores = thread_count(options.threads)
    each = replace(options, threads=1 if scheduler else max(1, cores // len(labels)))
    jobs = [(counts.take_samples(np.flatnonzero(column == x)), each) for x in labels]
    outcomes = run_jobs(
        _attempt,
        jobs,
        scheduler=scheduler,
        threads=options.threads,
        done=counting(progress, by, len(jobs)),
    )
    found = dict(zip(labels, outcomes, strict=True))
    skipped = {k: x for k, x in found.items() if isinstance(x, str)}
    if len(skipped) == len(labels):
        reasons = {reason: label for label, reason in reversed(skipped.items())}
        lines = "".join(f"\n  {label!r}: {why}" for why, label in list(reasons.items())[:5])
        raise InputError(f"No value of {by!r} can be analysed.{lines}")
    fits = {k: replace(x, options=options) for k, x in found.items() if isinstance(x, Fit)}
    return Fits(by, fits, skipped)


def _attempt(job: tuple[Counts, Options]) -> Fit | str:
    """The fit, or why these samples cannot give one."""
    counts, options = job
    empty = counts.values.sum(axis=0) == 0
    if empty.any() and not empty.all():
        note = f"Left out {listing(counts.samples.index[empty])}, with no counts."
        counts = counts.take_samples(np.flatnonzero(~empty))
        counts = replace(counts, notes=(*counts.notes, note))
    try:
        return analyze(counts, options, checkpoint)
    except UsageError:
        raise
    except InputError as error:
        return str(error)
