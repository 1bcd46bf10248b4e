"""The folder of results: tables for people, run.json, and what `load` needs to rebuild a fit.

Every later release must open what this one saves, so each field is written under its own name.
"""

import json
from dataclasses import asdict, fields
from functools import partial
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import pandas as pd
import pyarrow as pa

from pybayseq import __version__
from pybayseq.arrays import Array
from pybayseq.errors import InputError
from pybayseq.io.folder import restore, write_folder
from pybayseq.io.table import storable
from pybayseq.io.tsv import write_tsv
from pybayseq.kernels.pool import thread_count
from pybayseq.model.analysis import Analysis
from pybayseq.model.counts import Counts
from pybayseq.model.design import Design
from pybayseq.model.experiment import Experiment
from pybayseq.model.outcome import Outcome
from pybayseq.model.posteriors import Posteriors
from pybayseq.options import Options

FORMAT_VERSION = 1
RECORD, ARRAYS, FEATURES = "run.json", "fit.npz", "features.arrow"
FILES = ("results.tsv", "posteriors.tsv", "samples.tsv", RECORD, ARRAYS, FEATURES)
_MOST_EXACT_PATTERNS = 16  # past this, 7 digits halve a large file; fit.npz keeps them all


def save(analysis: Analysis, folder: Path) -> None:
    """Replace any earlier results in the folder, all at once."""
    with write_folder(folder, "run") as staged:
        write_files(analysis, staged)


def write_files(analysis: Analysis, folder: Path) -> None:
    """Write the files of one analysis into an empty folder."""
    counts, outcome = analysis.experiment.counts, analysis.outcome
    write = partial(write_tsv, threads=thread_count(analysis.options.threads))
    write(analysis.table, folder / "results.tsv")
    write(analysis.samples, folder / "samples.tsv")
    if analysis.posteriors is not None:
        many = analysis.posteriors.shape[1] > _MOST_EXACT_PATTERNS
        write(analysis.posteriors.astype("float32" if many else float), folder / "posteriors.tsv")
    if outcome.posteriors and outcome.posteriors.index is not None:
        assert analysis.leading_patterns is not None
        write(analysis.leading_patterns, folder / "leading_patterns.tsv")
    features = pa.Table.from_pandas(counts.features, preserve_index=True, nthreads=1)
    with pa.ipc.new_file(folder / FEATURES, features.schema) as file:
        file.write(features)
    np.savez(folder / ARRAYS, **_arrays(analysis))
    write_record(
        folder,
        options=asdict(analysis.options),
        arguments=counts.arguments,
        inputs=counts.sources,
        groups=analysis.groups,
        reference=analysis.reference,
        direction=analysis.direction,
        learned=outcome.learned,
        notes=analysis.notes,
        warnings=analysis.warnings,
    )


def write_record(folder: Path, **content: Any) -> None:
    """Write run.json as strict JSON, in which a number that is not finite is null."""
    record = {"format_version": FORMAT_VERSION, "package_version": __version__, **content}
    strict = json.loads(_json(record), parse_constant=lambda _: None)
    (folder / RECORD).write_text(json.dumps(strict, indent=2, ensure_ascii=False) + "\n", "utf-8")


def read_record(folder: Path) -> dict[str, Any]:
    """The run.json of a finished folder, in a format that this release knows."""
    restore(folder)
    try:
        record = dict(json.loads((folder / RECORD).read_text("utf-8")))
        newer = record["format_version"] > FORMAT_VERSION
    except (OSError, ValueError, TypeError, KeyError) as error:
        raise InputError(
            f"{folder} holds no finished results: its {RECORD} is missing or is not pybayseq's. "
            "Give the folder that run or save wrote."
        ) from error
    if newer:
        raise InputError(
            f"{folder} is in format {record['format_version']}, from pybayseq "
            f"{record.get('package_version')}. Upgrade pybayseq to open it."
        )
    return record


def read_files(folder: Path, record: dict[str, Any]) -> tuple[Experiment, Options, Outcome]:
    """The parts of the analysis that `write_files` wrote."""
    try:
        with (folder / ARRAYS).open("rb") as file, np.load(file) as archive:
            arrays = dict(archive)
        text = json.loads(arrays["text"].tobytes())
        features = pa.ipc.open_file((folder / FEATURES).read_bytes()).read_pandas()
        experiment = _experiment(arrays, text, storable(features), record)
        known = {field.name for field in fields(Options)}
        options = Options(**{k: v for k, v in record["options"].items() if k in known})
        return experiment, options, _outcome(arrays, text)
    except (OSError, EOFError, ValueError, KeyError, BadZipFile) as error:
        raise InputError(
            f"The results in {folder} are incomplete or damaged ({error}). Loading needs "
            f"{RECORD}, {ARRAYS} and {FEATURES} as they were written."
        ) from error


def _json(content: Any) -> str:
    return json.dumps(content, default=lambda array: array.tolist())


def _arrays(analysis: Analysis) -> dict[str, Any]:
    counts, design = analysis.experiment.counts, analysis.experiment.design
    outcome, posteriors = analysis.outcome, analysis.outcome.posteriors
    small = counts.values.astype(np.min_scalar_type(int(counts.values.max())))
    arrays = {
        "counts": small if np.array_equal(small, counts.values) else counts.values,
        "lengths": counts.lengths,
        "library_sizes": analysis.experiment.library_sizes,
        "refined_library_sizes": outcome.library_sizes,
        "membership": design.membership,
        "covariates": design.covariates,
        "patterns": posteriors and posteriors.patterns,
        "posteriors": posteriors and posteriors.values,
        "posterior_index": posteriors and posteriors.index,
        **{f"state_{i}": values for i, values in enumerate(outcome.state.values())},
    }
    levels: dict[str, list[Any] | None] = dict.fromkeys(outcome.columns)
    for i, (name, values) in enumerate(outcome.columns.items()):
        if values.dtype == object:
            codes = {level: code for code, level in enumerate(dict.fromkeys(values))}
            levels[name] = list(codes)
            values = np.fromiter(map(codes.__getitem__, values), np.int32, len(values))
        arrays[f"column_{i}"] = values
    text = {
        "samples": counts.samples.index.tolist(),
        "sheet": {name: column.tolist() for name, column in counts.samples.items()},
        "reading_notes": counts.notes,
        "covariate_names": design.covariate_names,
        "columns": levels,
        "state": list(outcome.state),
        "learned": outcome.learned,
        "notes": outcome.notes,
        "warnings": outcome.warnings,
    }
    arrays["text"] = np.frombuffer(_json(text).encode(), np.uint8)
    return {name: values for name, values in arrays.items() if values is not None}


def _experiment(
    arrays: dict[str, Array], text: dict[str, Any], features: pd.DataFrame, record: dict[str, Any]
) -> Experiment:
    counts = Counts(
        values=np.ascontiguousarray(arrays["counts"], float),
        features=features,
        samples=pd.DataFrame(text["sheet"], index=text["samples"]),
        lengths=arrays.get("lengths"),
        notes=tuple(text["reading_notes"]),
        sources=record["inputs"],
        arguments=record["arguments"],
    )
    design = Design(
        groups=tuple(record["groups"]),
        reference=record["groups"].index(record["reference"]),
        membership=arrays["membership"],
        covariates=arrays["covariates"],
        covariate_names=tuple(text["covariate_names"]),
    )
    return Experiment(counts=counts, design=design, library_sizes=arrays["library_sizes"])


def _outcome(arrays: dict[str, Array], text: dict[str, Any]) -> Outcome:
    columns = {}
    for i, (name, levels) in enumerate(text["columns"].items()):
        values = arrays[f"column_{i}"]
        columns[name] = values if levels is None else np.array(levels, dtype=object)[values]
    posteriors = None
    if "posteriors" in arrays:
        posteriors = Posteriors(
            patterns=arrays["patterns"],
            values=arrays["posteriors"],
            index=arrays.get("posterior_index"),
        )
    return Outcome(
        columns=columns,
        state={name: arrays[f"state_{i}"] for i, name in enumerate(text["state"])},
        learned=text["learned"],
        notes=tuple(text["notes"]),
        warnings=tuple(text["warnings"]),
        posteriors=posteriors,
        library_sizes=arrays.get("refined_library_sizes"),
    )
