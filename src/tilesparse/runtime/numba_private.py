"""Every private interface of Numba that the package uses. They hold for `numba>=0.61,<0.69`.

Before raising that bound, here and in pyproject.toml, run tests/runtime on the new release.
"""

import pickle
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils, serialize, sigutils
from numba.core.caching import FunctionCache
from numba.core.ccallback import CFunc
from numba.core.codegen import get_host_cpu_features as host_cpu_features
from numba.core.compiler_lock import global_compiler_lock as compiler_lock

from tilesparse.runtime.headroom import check_room
from tilesparse.runtime.kernel_cache import kernel_path, read_kernel, write_kernel

__all__ = ["cgutils", "compiler_lock", "host_cpu_features"]  # used as they are

# The most that one kernel has taken is 17 MiB to load, with the start of Numba itself, and 28 MiB to compile.
_ROOM_TO_LOAD, _ROOM_TO_COMPILE = 32 << 20, 64 << 20

# Options of `numba.njit`. Wrappers that no caller needs only take time to compile.
CALLED_FROM_PYTHON = {"no_cfunc_wrapper": True}
CALLED_FROM_KERNELS = {"no_cfunc_wrapper": True, "no_cpython_wrapper": True}
# Unless told, a function takes its caller's choice. Without reference counts it cannot allocate.
REFERENCE_COUNTS, NO_REFERENCE_COUNTS = {"_nrt": True}, {"_nrt": False}


def uncompiled_c_function(function: Callable[..., None], signature: str) -> Any:
    """What `numba.cfunc` makes, before its `compile()`, so that it can be given a cache first."""
    return CFunc(function, sigutils.normalize_signature(signature), {}, {})


class Callee:
    """A Numba function, compiled for one signature, that handwritten LLVM code calls."""

    def __init__(self, function: Any, signature: Any) -> None:
        self._compiled = function.get_compile_result(signature)

    def emit_call(self, context: Any, builder: ir.IRBuilder, args: list[ir.Value]) -> ir.Value:
        """Emit the call. Gives a flag that says whether it raised; the exception itself is dropped."""
        context.add_linking_libs([self._compiled.library])
        status, _ = context.call_internal_no_propagate(builder, self._compiled.fndesc, self._compiled.signature, args)
        return status.is_error


def emit_raise(context: Any, builder: ir.IRBuilder, error: type[Exception], message: str) -> None:
    """Emit a return from the current function that raises `error(message)` in its caller."""
    context.call_conv.return_user_exc(builder, error, (message,))


class _Files:
    """Takes the place of Numba's `IndexDataCacheFile`, and keeps a function's kernels as `kernel_cache` says."""

    def __init__(self, stem: Path) -> None:
        self._stem = stem

    def save(self, key: object, data: object) -> None:
        write_kernel(self._path_of(key), serialize.dumps((key, data)))

    def load(self, key: object) -> object:
        if (pickled := read_kernel(self._path_of(key))) is None:
            return None
        stored_key, data = pickle.loads(pickled)
        return data if stored_key == key else None

    def _path_of(self, key: object) -> Path:
        return kernel_path(self._stem, f"{numba.__version__} {key}")


class KernelCache(FunctionCache):  # type: ignore[misc]
    """The cache of a function whose name changes with its source. Raises `RuntimeError` if no folder is writable."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file = _Files(Path(self.cache_path, self._impl.filename_base))

    def load_overload(self, signature: Any, context: Any) -> Any:
        """The cached kernel, or None, after which Numba compiles it."""
        check_room(_ROOM_TO_LOAD, "loading a kernel")
        if (loaded := super().load_overload(signature, context)) is None:
            check_room(_ROOM_TO_COMPILE, "compiling a kernel")
        return loaded

    def save_overload(self, signature: Any, data: Any) -> None:
        with suppress(OSError):  # On a full disk the kernel still runs, and the next process compiles it again.
            super().save_overload(signature, data)


def set_cache(compiled: Any, cache: KernelCache) -> None:
    """Have a Numba function that is not compiled yet load and save its machine code through `cache`."""
    compiled._cache = cache
