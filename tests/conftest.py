"""Fixtures for all tests."""

import hashlib
import os
from pathlib import Path

import pytest
from hypothesis import settings

ROOT = Path(__file__).parents[1]

# Numba's cache misses an edit to a callee in another file, so each state of them has its own.
_kernels = b"".join(p.read_bytes() for p in sorted(ROOT.glob("src/pybayseq/kernels/**/*.py")))
os.environ["NUMBA_CACHE_DIR"] = str(
    ROOT / ".numba_cache" / hashlib.sha256(_kernels).hexdigest()[:12]
)

# Tests run in parallel, where idle BLAS threads would spin on the other workers' cores.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder of real data beside the checkout; a test that needs it skips without it."""
    folder = ROOT.parent / "shared"
    if not folder.is_dir():
        pytest.skip("no ../shared")
    return folder
