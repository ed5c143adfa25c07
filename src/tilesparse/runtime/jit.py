"""Numba compilation, with a disk cache that notices a change anywhere in the package."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])


def _fingerprint() -> str:
    """A digest of the layers that hold compiled code.

    Numba checks only the file that defines a kernel, not the helpers compiled into it. With this digest in
    the kernel's name, an upgrade cannot meet stale machine code.
    """
    package = Path(__file__).parents[1]
    digest = hashlib.sha256(f"boundscheck={numba.config.BOUNDSCHECK}".encode())
    for layer in ("runtime", "formats", "backends/cpu", "planning"):
        for source in sorted((package / layer).glob("*.py")):
            digest.update(source.read_bytes())
    return digest.hexdigest()[:10]


_FINGERPRINT = _fingerprint()


def kernel(function: F) -> F:
    """Compile a function that Python calls. It releases the GIL and is cached on disk.

    It may close over plain numbers, and is then compiled and cached once for each set of them.
    """
    constants = [str(cell.cell_contents) for cell in function.__closure__ or ()]
    function.__qualname__ = "_".join([function.__name__, *constants, _FINGERPRINT])
    compiled = numba.njit(function, nogil=True, error_model="numpy", no_cfunc_wrapper=True)
    with suppress(RuntimeError):  # No folder is writable, so each process compiles for itself.
        compiled.enable_caching()
    return cast(F, compiled)


def helper(function: F) -> F:
    """Compile a function that only kernels call. It may allocate."""
    options = {"error_model": "numpy", "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(F, numba.njit(function, **options))


def inline(function: F) -> F:
    """Compile a piece of a hot loop: always inlined, and free of reference counts, so it cannot allocate."""
    options = {"error_model": "numpy", "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(F, numba.njit(function, forceinline=True, _nrt=False, **options))
