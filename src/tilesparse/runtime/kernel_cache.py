"""Compiled kernels on disk, for any number of processes at once.

Numba numbers a function's files as they are written and lists them in an index. Two processes that compile different
signatures at once, as ranks do, can leave the index naming the wrong machine code. Here a file's name follows from its
signature, so there is no index, and a file appears whole or not at all.
"""

import hashlib
import pickle
from contextlib import suppress
from typing import Any

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile


class _Files(IndexDataCacheFile):  # type: ignore[misc]
    def save(self, key: Any, data: Any) -> None:
        self._save_data(self._name_of(key), (key, data))

    def load(self, key: Any) -> Any:
        with suppress(OSError, EOFError, pickle.UnpicklingError):  # It is absent, or a power cut emptied it.
            stored_key, data = self._load_data(self._name_of(key))
            if stored_key == key:
                return data
        return None

    def _name_of(self, key: Any) -> str:
        digest = hashlib.sha256(f"{numba.__version__} {key}".encode()).digest()
        return str(self._data_name(int.from_bytes(digest[:8])))


class KernelCache(FunctionCache):  # type: ignore[misc]
    """The cache of a function whose name changes with its source. Raises `RuntimeError` if no folder is writable."""

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        self._cache_file = _Files(self.cache_path, self._impl.filename_base, None)

    def save_overload(self, signature: Any, data: Any) -> None:
        with suppress(OSError):  # A full disk costs the next process some time, and this one nothing.
            super().save_overload(signature, data)
