"""The one place that calls numba's compiler."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, cast

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

# NumPy's error model drops the zero check from division; "contract" allows fused multiply-add.
_FLAGS = {"nogil": True, "error_model": "numpy", "fastmath": {"contract"}, "no_cfunc_wrapper": True}


class _Cache(FunctionCache):  # type: ignore[misc]
    """Numba's cache, but a hit starts only its allocator and not its whole compiler.

    Starting the compiler imports every function that it knows, and SciPy's linear algebra: a
    quarter of a small run. After a miss, compiling starts it anyway.
    """

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that Python calls: serial, free of the GIL, cached where possible."""
    compiled = numba.njit(**_FLAGS)(function)
    with suppress(RuntimeError):  # no writable cache folder
        compiled._cache = _Cache(function)
    return cast("F", compiled)


def _internal[F: Callable[..., Any]](function: F, **flags: bool) -> F:
    """With no Python entry, which compiles faster."""
    return cast("F", numba.njit(**_FLAGS, **flags, no_cpython_wrapper=True)(function))


def routine[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that only kernels call. It allocates nothing, so counts no references."""
    return _internal(function, _nrt=False)


def inline[F: Callable[..., Any]](function: F) -> F:
    """A small routine that is expanded into its callers, so that its lanes stay in registers."""
    return _internal(function, _nrt=False, forceinline=True)


def allocating[F: Callable[..., Any]](function: F) -> F:
    """A routine that makes arrays."""
    return _internal(function)
