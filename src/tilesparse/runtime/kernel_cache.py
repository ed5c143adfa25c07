"""Compiled kernels on disk, for any number of processes at once.

Numba numbers a function's files as they are written and lists them in an index. Two processes that compile different
signatures at once, as ranks do, can leave the index naming the wrong machine code. Here a file's name follows from its
signature, so there is no index, and a file appears whole or not at all. It begins with a checksum, because damaged
machine code would crash every process that loaded it.
"""

import hashlib
import pickle
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile

from tilesparse.runtime.headroom import check_room

_CHECKSUM_BYTES = hashlib.sha256().digest_size
# The most that one kernel has taken is 17 MiB to load, with the start of Numba itself, and 28 MiB to compile.
_ROOM_TO_LOAD, _ROOM_TO_COMPILE = 32 << 20, 64 << 20


class _Files(IndexDataCacheFile):  # type: ignore[misc]
    def save(self, key: Any, data: Any) -> None:
        pickled = self._dump((key, data))
        with self._open_for_write(self._data_path(self._name_of(key))) as stream:
            stream.write(hashlib.sha256(pickled).digest() + pickled)

    def load(self, key: Any) -> Any:
        with suppress(OSError):
            stored = Path(self._data_path(self._name_of(key))).read_bytes()
            checksum, pickled = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
            if checksum == hashlib.sha256(pickled).digest():
                stored_key, data = pickle.loads(pickled)
                return data if stored_key == key else None
        return None

    def _name_of(self, key: Any) -> str:
        digest = hashlib.sha256(f"{numba.__version__} {key}".encode()).digest()
        return str(self._data_name(int.from_bytes(digest[:8])))


class KernelCache(FunctionCache):  # type: ignore[misc]
    """The cache of a function whose name changes with its source. Raises `RuntimeError` if no folder is writable."""

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        self._cache_file = _Files(self.cache_path, self._impl.filename_base, None)

    def load_overload(self, signature: Any, context: Any) -> Any:
        """The cached kernel, or None, after which Numba compiles it."""
        check_room(_ROOM_TO_LOAD, "loading a kernel")
        if (loaded := super().load_overload(signature, context)) is None:
            check_room(_ROOM_TO_COMPILE, "compiling a kernel")
        return loaded

    def save_overload(self, signature: Any, data: Any) -> None:
        with suppress(OSError):  # A full disk costs the next process some time, and this one nothing.
            super().save_overload(signature, data)
