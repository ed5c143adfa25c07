"""The `kernel` decorator, which compiles a function for each kind of arguments and each set of constants."""

import ctypes
import functools
import os
from collections import deque
from collections.abc import Callable, Hashable, Iterator
from typing import ParamSpec, TypeVar, cast

import numpy as np

from tilesparse.runtime.generator.builder import Module, is_building
from tilesparse.runtime.generator.machine_code import ENTRY, compiler_lock, load_module
from tilesparse.runtime.generator.native import define_c_function
from tilesparse.runtime.generator.python_objects import MOST_ARGUMENTS, define_entry, signature_of
from tilesparse.runtime.generator.source import Source
from tilesparse.runtime.generator.statements import translate

P = ParamSpec("P")
R = TypeVar("R")
Entry = Callable[[tuple[object, ...]], object]

MOST_KERNELS = 2048  # in memory at once, at a few tens of KiB each
IS_CHECKED = os.environ.get("TILESPARSE_BOUNDSCHECK", "0") not in ("", "0")

_oldest_first: deque[tuple[dict[Hashable, Entry], Hashable]] = deque()


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Compile a function that Python calls. It runs without the GIL, and returns None, a number or a tuple of numbers.

    Positional arguments are run-time values: numbers, NumPy arrays, None, and tuples of those. Keyword arguments are
    constants, and may be anything hashable. Another kernel that calls it gets its body in line.
    """
    source = Source(function)
    entries: dict[Hashable, Entry] = {}

    @functools.wraps(function)
    def call(*args: P.args, **constants: P.kwargs) -> R:
        if is_building():
            return cast(R, translate(source, args, constants))
        key = _signature_function()(args), *constants.items()
        entry = entries.get(key) or _specialise(source, args, constants, entries, key)
        return entry(args)  # type: ignore[return-value]

    return call


def module_text(source: Source, args: tuple[object, ...], constants: dict[str, object]) -> str:
    """The LLVM IR of a kernel, for arguments like these."""
    module = Module(is_checked=IS_CHECKED)
    define_entry(module, ENTRY, args, lambda *values: translate(source, values, constants))
    return str(module)


def _specialise(
    source: Source,
    args: tuple[object, ...],
    constants: dict[str, object],
    entries: dict[Hashable, Entry],
    key: Hashable,
) -> Entry:
    types = list(_types_in(args))
    if len(types) > MOST_ARGUMENTS:
        raise TypeError(f"a kernel takes at most {MOST_ARGUMENTS} values, counting those in tuples")
    with compiler_lock:
        if key in entries:
            return entries[key]
        library = load_module(module_text(source, args, constants), source.function.__name__)
        entry = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.py_object)(library[ENTRY])
        # A running call holds the entry, and so its code. The key has the addresses of the types.
        vars(entry).update(library=library, types=set(types))
        _oldest_first.append((entries, key))
        entries[key] = entry
        if len(_oldest_first) > MOST_KERNELS:
            table, oldest = _oldest_first.popleft()
            table.pop(oldest, None)
        return entry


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
def _signature_function() -> Callable[[tuple[object, ...]], bytes]:
    compiled = CFunction(signature_of, 3)
    function = ctypes.PYFUNCTYPE(*[ctypes.py_object] * 4)(compiled.address)
    vars(function).update(compiled=compiled)
    return functools.partial(function, np.ndarray, tuple)
