"""The finished runs of an unfinished study, kept on disk so that it can resume."""

import hashlib
import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4
from zipfile import BadZipFile

import numpy as np

from pybayseq import __version__
from pybayseq.evaluation.runs import Measures, Run

_FOLDER = ".pybayseq-study-runs"


@dataclass(frozen=True)
class Pieces:
    """A piece is named by all that went into it, so that another study's is never taken for it."""

    out: Path
    data: str
    """A digest of the tables that the runs draw on."""

    def get(self, run: Run) -> Measures | None:
        try:
            with self._path(run).open("rb") as file, np.load(file) as archive:
                return dict(archive)
        except OSError, EOFError, ValueError, BadZipFile:  # absent or damaged: do the run again
            return None

    def put(self, run: Run, measures: Measures) -> None:
        draft = self.out / _FOLDER / f"{uuid4().hex}.part"
        draft.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("wb") as file:
            np.savez(file, **measures)  # type: ignore[arg-type]
        draft.replace(self._path(run))

    def clear(self, runs: list[Run]) -> None:
        """Remove these runs' pieces, and the folder if no other study's are there."""
        for path in [*map(self._path, runs), *(self.out / _FOLDER).glob("*.part")]:
            path.unlink(missing_ok=True)
        with suppress(OSError):
            (self.out / _FOLDER).rmdir()

    def _path(self, run: Run) -> Path:
        plain = {k: v for k, v in run.settings.items() if k not in ("rates", "counts")}
        key = json.dumps([__version__, self.data, plain, run.methods, run.example], sort_keys=True)
        return self.out / _FOLDER / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.npz"
