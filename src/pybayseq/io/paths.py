"""Find the files of counts, and name the samples that they hold."""

# Any text may be tried as a path here, and pathlib raises on some that os.path just rejects.
# ruff: noqa: PTH110, PTH112, PTH207

import glob
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from pybayseq.errors import InputError, UsageError, listing
from pybayseq.io.intake import Intake
from pybayseq.io.limits import check_shape
from pybayseq.io.names import letters, shared_length, stem
from pybayseq.io.sheet import Sheet, best_match, join, name_column, note_left_out, one_row_each
from pybayseq.io.table import as_path, is_path

_IN_FOLDERS = (
    "quant.sf",
    "abundance.tsv",
    "*ReadsPerGene.out.tab",
    "*.genes.results",
    "*matrix.mtx",
    "filtered_feature_bc_matrix/matrix.mtx",
    "outs/filtered_feature_bc_matrix/matrix.mtx",
)
_READS = (".fastq", ".fq", ".bam", ".sam", ".cram")


def as_paths(counts: Any) -> list[Path] | None:
    """The paths that `counts` gives, with wildcards expanded; None if it is data."""
    if is_path(counts):
        counts = [counts]
    elif pd.api.types.is_iterator(counts) and not pd.api.types.is_file_like(counts):
        counts = sorted(counts, key=str)  # such as Path.glob, whose order is arbitrary
    if not isinstance(counts, list | tuple) or not all(map(is_path, counts)):
        return None
    paths: list[Path] = []
    for path in map(os.fspath, map(as_path, counts)):
        paths += map(Path, [path] if os.path.lexists(path) else sorted(glob.glob(path)) or [path])
    check_shape("The list of files", 0, len(paths))
    return paths


def file_in(path: Path) -> Path | None:
    """The path itself or, for the folder that a tool wrote for one sample, its file of counts."""
    if not os.path.isdir(path):
        return path
    for pattern in _IN_FOLDERS:
        if len(found := [*path.glob(pattern)] or [*path.glob(f"{pattern}.gz")]) == 1:
            return found[0]
    return None


def count_file(path: Path) -> Path:
    if not os.path.exists(path) and not os.path.exists(str(path).partition("#")[0]):
        raise InputError(f"There is no file {path}. Check the path.")
    if (file := file_in(path)) is None:
        raise InputError(
            f"{path} is a folder, and not one that salmon, kallisto, STAR, RSEM or Cell Ranger "
            f"wrote for one sample. Name the files in it, as in {path / '*.txt'}."
        )
    return file


def is_tenx(path: Path) -> bool:
    return path.name.lower().endswith((".mtx", ".mtx.gz", ".h5"))


def name_files(
    paths: Sequence[Path], sheet: Sheet | None, intake: Intake
) -> tuple[list[Path], pd.DataFrame]:
    """The files that the sheet lists, and a row for each."""
    if len({path.resolve() for path in paths}) < len(paths):
        raise InputError(f"A file is given twice among {listing(paths)}. Give each once.")
    names = [stem(str(path.absolute())) for path in paths]
    whole = [path.absolute().parts for path in paths]
    shared = shared_length(whole) if len(paths) > 1 else len(whole[0]) - 1
    tails = ["/".join(parts[shared:]) for parts in whole]
    if len(set(names)) < len(names):
        names = [stem(tail.rpartition("/")[0]) for tail in tails]
    if len(set(names)) < len(names):
        names = tails
    if sheet is None:
        return list(paths), pd.DataFrame(index=names)
    found = [(x, *best_match(sheet, x, name_column(intake), files=True)) for x in (names, tails)]
    targets, key, match = max(found, key=lambda x: len(x[2].positions))
    positions, samples = join(sheet, key, match, targets, "the files given", intake)
    chosen = set(positions)
    note_left_out([x for i, x in enumerate(names) if i not in chosen], intake)
    return [paths[i] for i in positions], samples


def files_in_sheet(
    sheet: Sheet | None, folder: Path | None, intake: Intake
) -> tuple[list[Path], pd.DataFrame]:
    """The files that a column of the sheet names, and a row for each."""
    if sheet is None:
        raise UsageError("Give the counts, or a sample sheet with a column that names their files.")
    bases, columns = [folder] if folder else [sheet.folder, Path()], sheet.columns

    def located(column: str) -> list[Path]:
        options = [[base / as_path(x) for x in columns[column]] for base in bases]
        return max(options, key=lambda paths: sum(map(os.path.exists, paths)))

    def score(column: str) -> tuple[int, bool]:
        files = (file_in(x) for x in set(located(column)) if os.path.exists(x))
        found = sum(x is not None and not set(x.suffixes).intersection(_READS) for x in files)
        return found, any(word in letters(column) for word in ("file", "path", "count", "quant"))

    stated = intake.reading.file_column
    column = sheet.find(stated) if stated else max(sheet.columns, key=score)
    if not stated and not score(column)[0]:
        raise InputError(
            f"No column of {sheet.name} names files of counts in {listing(bases)}. Give the files "
            f"themselves, as in {bases[0] / '*.txt'}, or the column as file_column (--file-column)."
        )
    key = sheet.find(name_column(intake) or next(iter(sheet.columns)))
    if not name_column(intake) and not sheet.is_unique(key):
        key = column
    sheet = one_row_each(sheet, key)
    paths, _ = name_files([count_file(path) for path in located(column)], None, intake)
    return paths, sheet.frame(key)
