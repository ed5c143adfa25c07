"""The few calls of NVIDIA's driver that load PTX and launch it, in the context that PyTorch uses too."""

import ctypes
import functools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from ctypes import byref, c_char_p, c_int, c_int64, c_void_p

# The numbers of cuda.h.
_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN = 97
_MAX_DYNAMIC_SHARED_SIZE_BYTES = 8


@functools.cache
def _library() -> ctypes.CDLL:
    return ctypes.CDLL("libcuda.so.1")


def _call(name: str, *args: object) -> None:
    if status := getattr(_library(), name)(*args):
        _library().cuGetErrorString(status, byref(reason := c_char_p()))
        raise RuntimeError(f"CUDA's {name} failed: {(reason.value or b'error %d' % status).decode()}")


class Card:
    """One GPU, by PyTorch's number for it."""

    def __init__(self, number: int) -> None:
        device, limit, self._context = c_int(), c_int(), c_void_p()
        _call("cuInit", 0)
        _call("cuDeviceGet", byref(device), number)
        _call("cuDevicePrimaryCtxRetain", byref(self._context), device)
        _call("cuDeviceGetAttribute", byref(limit), _MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, device)
        self.shared_bytes = limit.value  # the most for one block

    def load(self, ptx: str, name: str) -> c_void_p:
        """A kernel, which stays loaded. The driver keeps what it compiles in a cache of its own."""
        module, function = c_void_p(), c_void_p()
        with self._current():
            _call("cuModuleLoadData", byref(module), ptx.encode())
            _call("cuModuleGetFunction", byref(function), module, name.encode())
            _call("cuFuncSetAttribute", function, _MAX_DYNAMIC_SHARED_SIZE_BYTES, self.shared_bytes)
        return function

    def launch(
        self, function: c_void_p, blocks: int, threads: int, shared_bytes: int, stream: int, words: Sequence[int]
    ) -> None:
        """Queue a kernel whose every parameter is a 64-bit word."""
        values = (c_int64 * len(words))(*words)
        first = ctypes.addressof(values)
        addresses = (c_void_p * len(words))(*range(first, first + 8 * len(words), 8))
        with self._current():
            grid = blocks, 1, 1, threads, 1, 1
            _call("cuLaunchKernel", function, *grid, shared_bytes, c_void_p(stream), addresses, None)

    @contextmanager
    def _current(self) -> Iterator[None]:
        _call("cuCtxPushCurrent_v2", self._context)
        try:
            yield
        finally:
            _call("cuCtxPopCurrent_v2", byref(c_void_p()))
