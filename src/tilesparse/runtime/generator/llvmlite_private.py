"""The one private interface of llvmlite that is used. `pyproject.toml` bounds its version for that reason."""

from llvmlite.binding import ffi

# Every call into LLVM holds this lock, whichever library makes it.
llvm_lock = ffi.lib._lock._lock
