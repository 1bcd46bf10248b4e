"""Results that are tables and plain values, and so are all saved and loaded in one way."""

import os
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, ClassVar, Self

import pandas as pd

from pybayseq.errors import InputError
from pybayseq.io.folder import write_folder
from pybayseq.io.results import RECORD, write_record
from pybayseq.io.tsv import write_tsv

_EXACT = "tables"  # text files alter ids that a spreadsheet would run, so loading reads Parquet


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Saved:
    """Each table becomes NAME.tsv, and every other field goes into run.json."""

    COMMAND: ClassVar[str]

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write a folder that `pybayseq.evaluation.load` reads back whole."""
        plain = {x.name: getattr(self, x.name) for x in fields(self) if not _is_table(x.type)}
        with write_folder(Path(folder), self.COMMAND) as staged:
            (staged / _EXACT).mkdir()
            for name in self._tables():
                if (table := getattr(self, name)) is not None:
                    write_tsv(table, staged / f"{name}.tsv", index=any(table.index.names))
                    table.to_parquet(staged / _EXACT / f"{name}.parquet")
            write_record(staged, command=self.COMMAND, **plain)

    @classmethod
    def files(cls) -> list[str]:
        """The files that `save` may write."""
        kinds = "{}.tsv", _EXACT + "/{}.parquet"
        return [RECORD, *(kind.format(name) for name in cls._tables() for kind in kinds)]

    @classmethod
    def read(cls, folder: Path, record: dict[str, Any]) -> Self:
        """The result in a folder, given its run.json."""
        values: dict[str, Any] = {}
        try:
            for field in fields(cls):
                path = folder / _EXACT / f"{field.name}.parquet"
                if not _is_table(field.type):
                    value = record[field.name]
                    values[field.name] = tuple(value) if isinstance(value, list) else value
                elif field.type is pd.DataFrame or path.exists():
                    values[field.name] = pd.read_parquet(path)
                else:
                    values[field.name] = None
        except (OSError, ValueError, KeyError) as error:
            raise InputError(
                f"The results in {folder} are incomplete or damaged ({error}). Loading needs "
                f"{RECORD} and the folder {_EXACT} as they were written."
            ) from error
        return cls(**values)

    @classmethod
    def _tables(cls) -> list[str]:
        return [field.name for field in fields(cls) if _is_table(field.type)]


def _is_table(kind: object) -> bool:
    return kind in (pd.DataFrame, pd.DataFrame | None)
