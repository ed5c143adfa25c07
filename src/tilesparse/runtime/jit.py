"""Numba compilation, with a disk cache that notices a change in a kernel's helpers."""

import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
import numba.extending

from tilesparse.runtime.numba_private import (
    CALLED_FROM_KERNELS,
    CALLED_FROM_PYTHON,
    NO_REFERENCE_COUNTS,
    REFERENCE_COUNTS,
    KernelCache,
    compiler_lock,
    set_cache,
    uncompiled_c_function,
)
from tilesparse.runtime.source_digest import source_digest

F = TypeVar("F", bound=Callable[..., Any])

# A child that was forked while another thread compiled would wait for that thread's lock for ever.
os.register_at_fork(
    before=compiler_lock.acquire,
    after_in_parent=compiler_lock.release,
    after_in_child=compiler_lock.release,
)


def _cached(function: Callable[..., Any], compile_lazily: Callable[[], Any]) -> Any:
    """Give a function a disk cache. Its name gains its closure's constants and its sources' digest, to key that."""
    constants = [str(cell.cell_contents) for cell in function.__closure__ or ()]
    digest = source_digest(function.__code__.co_filename, function.__module__, numba.config.BOUNDSCHECK)
    function.__qualname__ = "_".join([function.__name__, *constants, digest])
    compiled = compile_lazily()
    with suppress(RuntimeError):  # No folder is writable, so each process compiles for itself.
        set_cache(compiled, KernelCache(function))
    return compiled


def kernel(function: F) -> F:
    """Compile a function that Python calls. It releases the GIL and is cached on disk.

    It may close over plain numbers, and is then compiled and cached once for each set of them.
    """
    return cast(
        F, _cached(function, lambda: numba.njit(function, nogil=True, error_model="numpy", **CALLED_FROM_PYTHON))
    )


def kernel_of_arrays(function: F) -> F:
    """A `kernel` that returns a tuple with arrays in it.

    Numba runs Python code to box each returned array, and a signal's handler may raise there. Inside a tuple Numba
    does not check for that exception, so Ctrl-C would arrive as a `SystemError`. This wrapper raises the original.
    """
    compiled = kernel(function)

    def call(*args: Any) -> Any:
        try:
            return compiled(*args)
        except SystemError as error:
            cause: BaseException = error
            while isinstance(cause, SystemError) and cause.__cause__:
                cause = cause.__cause__
            raise cause from None

    return cast(F, call)


def _internal(function: F, **options: bool) -> F:
    return cast(F, numba.njit(function, error_model="numpy", **CALLED_FROM_KERNELS, **options))


def helper(function: F) -> F:
    """Compile a function that only kernels call. It may allocate."""
    return _internal(function, **REFERENCE_COUNTS)


def hot(function: F) -> F:
    """Compile a helper without reference counts, which threads would contend for. It cannot allocate."""
    return _internal(function, **NO_REFERENCE_COUNTS)


def inline(function: F) -> F:
    """Compile a piece of a `hot` loop, which is always inlined."""
    return _internal(function, forceinline=True, **NO_REFERENCE_COUNTS)


def c_function(signature: str, function: Callable[..., None]) -> Any:
    """Compile `function` with the C calling convention. The result's `address` is valid while it lives."""
    compiled = _cached(function, lambda: uncompiled_c_function(function, signature))
    compiled.compile()
    return compiled


def intrinsic(definition: Callable[..., Any]) -> Callable[..., Any]:
    """Define an operation in LLVM instructions. Integer constants reach `definition` as literal types."""
    return cast(Callable[..., Any], numba.extending.intrinsic(prefer_literal=True)(definition))
