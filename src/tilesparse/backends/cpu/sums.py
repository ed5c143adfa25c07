"""Where a row's running sum comes from and where it goes: the sources and targets of a layout."""

from typing import Any, NamedTuple

from tilesparse.backends.cpu.vectors import load, store, stream, unshifted, zeros
from tilesparse.formats.csr import Array
from tilesparse.runtime.jit import inline


class Sums(NamedTuple):
    """The flat arrays that a task writes."""

    result: Array
    spill: Array
    scratch: Array
    rows: int
    width: int
    slot_size: int
    streaming: bool


@inline
def resume(strip: Any, sums: Sums, source: int, slot_start: int) -> Any:
    """The sum so far. `slot_start` is where this strip lies in the thread's first slot."""
    if source >= 0:
        return zeros(strip)
    return load(unshifted(strip), sums.scratch, slot_start + ~source * sums.slot_size)


@inline
def deposit(strip: Any, sums: Sums, target: int, slot_start: int, start: int, vectors: Any) -> None:
    """Write a sum. `start` is where this strip lies in a row of the result."""
    if target < 0:
        store(unshifted(strip), sums.scratch, slot_start + ~target * sums.slot_size, vectors)
    elif target >= sums.rows:
        store(strip, sums.spill, (target - sums.rows) * sums.width + start, vectors)
    elif sums.streaming:
        stream(strip, sums.result, target * sums.width + start, vectors)
    else:
        store(strip, sums.result, target * sums.width + start, vectors)
