"""The `kernel` decorator, which compiles a function for each kind of arguments and each set of constants."""

import functools
import os
from collections import deque
from collections.abc import Callable, Hashable, Iterator
from typing import Generic, ParamSpec, TypeVar

import numpy as np

from tilesparse.runtime.generator.builder import Module, current
from tilesparse.runtime.generator.control import Unusable
from tilesparse.runtime.generator.machine_code import ENTRY, compiler_lock, load_module, saying_if_slow
from tilesparse.runtime.generator.native import define_c_function
from tilesparse.runtime.generator.python_objects import MOST_ARGUMENTS, builtin_function, define_entry, signature_of
from tilesparse.runtime.generator.source import KernelError, Source
from tilesparse.runtime.generator.statements import translate

P = ParamSpec("P")
R = TypeVar("R")
Entry = Callable[[tuple[object, ...]], object]

MOST_KERNELS = 2048  # in memory at once, at some 60 KiB each
IS_CHECKED = os.environ.get("TILESPARSE_BOUNDSCHECK", "0") not in ("", "0")

Entries = dict[object, Entry]  # by the arguments' signature

_oldest_first: deque[Callable[[], None]] = deque()  # For each kernel in memory, a function that lets go of it.


def kernel(function: Callable[P, R]) -> "Kernel[P, R]":
    """Compile a function that Python calls. It runs without the GIL, and returns None, a number or a tuple of numbers.

    Positional arguments are run-time values: numbers, NumPy arrays, None, and tuples of those. Keyword arguments are
    constants, and may be anything hashable. Constants that are equal, as 1 and 1.0 are, share a kernel.
    """
    return Kernel(function)


class Kernel(Generic[P, R]):
    """A function, and its machine code for each signature and set of constants that it has met."""

    def __init__(self, function: Callable[P, R]) -> None:
        self.source = Source(function)
        self._by_constants: dict[Hashable, Entries] = {}

    def __call__(self, *args: P.args, **constants: P.kwargs) -> R:
        entries = self._by_constants.setdefault(tuple(constants.items()), {})
        return (entries.get(_signature_function()(args)) or self._specialise(entries, args, constants))(args)  # type: ignore[return-value]

    def with_constants(self, **constants: object) -> Entry:
        """The kernel as a function of a tuple of its positional arguments, which takes a microsecond less to call."""
        signature_of, entries = _signature_function(), self._by_constants.setdefault(tuple(constants.items()), {})
        return lambda args: (entries.get(signature_of(args)) or self._specialise(entries, args, constants))(args)

    def _specialise(self, entries: Entries, args: tuple[object, ...], constants: dict[str, object]) -> Entry:
        types, name, signature = list(_types_in(args)), self.source.function.__name__, _signature_function()(args)
        if len(types) > MOST_ARGUMENTS:
            raise TypeError(f"a kernel takes at most {MOST_ARGUMENTS} values, counting those in tuples")
        with compiler_lock:
            if entry := entries.get(signature):  # Another thread has just compiled it.
                return entry
            with saying_if_slow(name):
                library = load_module(module_text(self.source, args, constants))
            # A running call holds the entry, and so its code. The types stay because the signature has their addresses.
            entry = builtin_function(name, library[ENTRY], library, set(types))
            _oldest_first.append(functools.partial(self._forget, tuple(constants.items()), entries, signature))
            entries[signature] = entry
            if len(_oldest_first) > MOST_KERNELS:
                _oldest_first.popleft()()
            return entry

    def _forget(self, constants: Hashable, entries: Entries, signature: object) -> None:
        entries.pop(signature, None)
        if not self._by_constants.get(constants):
            self._by_constants.pop(constants, None)


def module_text(source: Source, args: tuple[object, ...], constants: dict[str, object]) -> str:
    """The LLVM IR of a kernel, for arguments like these."""
    module = Module(is_checked=IS_CHECKED)

    def body(*values: object) -> object:
        result = translate(source, values, constants)
        if isinstance(result, Unusable) and current().block:
            raise KernelError(f"{source.file}:{source.function.__code__.co_firstlineno}: the result {result.reason}")
        return result

    define_entry(module, ENTRY, args, body)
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
            self._library = load_module(str(module))
        self.address: int = self._library[ENTRY]


@functools.cache
def _signature_function() -> Entry:
    compiled = CFunction(signature_of, 2)
    return builtin_function("signature_of", compiled.address, np.ndarray, compiled)
