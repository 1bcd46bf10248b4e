"""One reading of the inputs: what was asked for, and a record of what was done."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pybayseq.errors import InputError
from pybayseq.io.folder import checksum
from pybayseq.io.limits import MOST_BYTES, check_limit
from pybayseq.io.reading import Reading
from pybayseq.options import Options


@dataclass(frozen=True)
class Intake:
    reading: Reading = field(default_factory=Reading)
    options: Options = field(default_factory=Options)
    tables: dict[str, Any] = field(default_factory=dict)
    """Values given in memory for options that otherwise name a file or a column."""
    notes: list[str] = field(default_factory=list)
    sources: dict[str, str] = field(default_factory=dict)

    def note(self, sentence: str) -> None:
        """Tell the user of a decision, once however many files it was made for."""
        if sentence not in self.notes:
            self.notes.append(sentence)

    def read_bytes(self, path: Path) -> bytes:
        """A file's content. It is read once only, so it may be a pipe."""
        with unreadable(path, "a file", OSError):
            check_limit(path, path.stat().st_size, MOST_BYTES, "bytes", "Analyse part of it.")
            content = path.read_bytes()
        self.sources[str(path)] = hashlib.sha256(content).hexdigest()
        return content

    def record(self, path: Path) -> None:
        """Keep the checksum of a file that a library opens by itself."""
        with unreadable(path, "a file", OSError):
            self.sources[str(path)] = checksum(path)


@contextmanager
def unreadable(path: object, kind: str, *errors: type[Exception]) -> Iterator[None]:
    """Report a library's failure to read a file as bad input."""
    try:
        yield
    except InputError, MemoryError:
        raise
    except FileNotFoundError as error:
        raise InputError(f"There is no file {path}. Check the path.") from error
    except errors as error:
        cause = str(getattr(error, "strerror", None) or error).strip().partition("\n")[0][:200]
        raise InputError(
            f"Cannot read {path} as {kind}: {cause.rstrip('.')}. "
            "Check that it is the right file, and whole."
        ) from error
