"""The one private interface of llvmlite that is used. It is the reason for the bound `llvmlite>=0.45,<0.51`."""

from llvmlite.binding import ffi

# Every call into LLVM holds this lock, whichever library makes it.
llvm_lock = ffi.lib._lock._lock
