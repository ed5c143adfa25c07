"""The `kernel` decorator, which compiles a function for each kind of arguments and each set of constants."""

import functools
import os
from collections import deque
from collections.abc import Callable, Hashable, Iterator
from typing import Generic, ParamSpec, TypeVar

import numpy as np

from tilesparse.runtime.generator.builder import Module
from tilesparse.runtime.generator.machine_code import ENTRY, compiler_lock, load_module
from tilesparse.runtime.generator.native import define_c_function
from tilesparse.runtime.generator.python_objects import MOST_ARGUMENTS, builtin_function, define_entry, signature_of
from tilesparse.runtime.generator.source import Source
from tilesparse.runtime.generator.statements import translate

P = ParamSpec("P")
R = TypeVar("R")
Entry = Callable[[tuple[object, ...]], object]

MOST_KERNELS = 2048  # in memory at once, at a few tens of KiB each
IS_CHECKED = os.environ.get("TILESPARSE_BOUNDSCHECK", "0") not in ("", "0")

_oldest_first: deque[tuple[dict[Hashable, Entry], Hashable]] = deque()


def kernel(function: Callable[P, R]) -> "Kernel[P, R]":
    """Compile a function that Python calls. It runs without the GIL, and returns None, a number or a tuple of numbers.

    Positional arguments are run-time values: numbers, NumPy arrays, None, and tuples of those. Keyword arguments are
    constants, and may be anything hashable.
    """
    return Kernel(function)


class Kernel(Generic[P, R]):
    """A function, and its machine code for each signature and set of constants that it has met."""

    def __init__(self, function: Callable[P, R]) -> None:
        self.source = Source(function)
        self._entries: dict[Hashable, Entry] = {}

    def __call__(self, *args: P.args, **constants: P.kwargs) -> R:
        key = _signature_function()(args), *constants.items()
        return (self._entries.get(key) or self._specialise(key, args, constants))(args)  # type: ignore[return-value]

    def with_constants(self, **constants: object) -> Entry:
        """The kernel as a function of a tuple of its positional arguments, which takes a microsecond less to call."""
        signature_of, entries = _signature_function(), dict[object, Entry]()

        def call(args: tuple[object, ...]) -> object:
            if (entry := entries.get(signature := signature_of(args))) is None:
                entry = entries[signature] = self._specialise((signature, *constants.items()), args, constants)
            return entry(args)

        return call

    def _specialise(self, key: Hashable, args: tuple[object, ...], constants: dict[str, object]) -> Entry:
        if entry := self._entries.get(key):
            return entry
        types, name = list(_types_in(args)), self.source.function.__name__
        if len(types) > MOST_ARGUMENTS:
            raise TypeError(f"a kernel takes at most {MOST_ARGUMENTS} values, counting those in tuples")
        with compiler_lock:
            if entry := self._entries.get(key):  # Another thread has just compiled it.
                return entry
            library = load_module(module_text(self.source, args, constants), name)
            # A running call holds the entry, and so its code. The types stay because the key has their addresses.
            entry = builtin_function(name, library[ENTRY], library, set(types))
            _oldest_first.append((self._entries, key))
            self._entries[key] = entry
            if len(_oldest_first) > MOST_KERNELS:
                entries, oldest = _oldest_first.popleft()
                entries.pop(oldest, None)
            return entry


def module_text(source: Source, args: tuple[object, ...], constants: dict[str, object]) -> str:
    """The LLVM IR of a kernel, for arguments like these."""
    module = Module(is_checked=IS_CHECKED)
    define_entry(module, ENTRY, args, lambda *values: translate(source, values, constants))
    return str(module)


def _types_in(value: object) -> Iterator[type]:
    yield type(value)
    if isinstance(value, tuple):
        for member in value:
            yield from _types_in(member)


class CFunction:
    """An `inline` function of `arity` integers, with the C calling convention. `address` is valid while this lives."""

    def __init__(self, function: Callable[..., int | None], arity: int) -> None:
        module = Module(is_checked=IS_CHECKED)
        with compiler_lock:
            define_c_function(module, ENTRY, arity, function)
            self._library = load_module(str(module), function.__name__)
        self.address: int = self._library[ENTRY]


@functools.cache
def _signature_function() -> Entry:
    compiled = CFunction(signature_of, 2)
    return builtin_function("signature_of", compiled.address, np.ndarray, compiled)
