"""A product straight from an edge list, on one thread. For a small graph it ends before a matrix could be made."""

from tilesparse.backends.cpu.messages.scatter import vector_runs
from tilesparse.backends.cpu.operands import flatten
from tilesparse.backends.cpu.simd.strips import Strip, host_strip
from tilesparse.formats.csr import Array
from tilesparse.runtime import memory
from tilesparse.runtime.generator import fill, fma, kernel, load, store


@kernel
def _multiply(row: Array, col: Array, values: Array | None, x: Array, result: Array, *, strip: Strip) -> bool:
    """False if an id is out of range."""
    width = strip.width
    fill(result, 0)
    for k in range(len(row)):
        i, j = row[k], col[k]
        if i < 0 or j < 0 or i >= len(result) // width or j >= len(x) // width:
            return False
        for lanes, first, end in vector_runs(width, strip.lanes):
            for at in range(first, end, lanes):
                term, total = load(x, j * width + at, lanes), load(result, i * width + at, lanes)
                store(result, i * width + at, total + term if values is None else fma(values[k], term, total))
    return True


def multiply_edge_list(row: Array, col: Array, values: Array | None, x: Array, rows: int) -> Array:
    """For a 2-D `x` in float32 or float64 that has columns. Unlike other kernels, this one checks the ids."""
    result, strip = memory.empty((rows, x.shape[1]), x.dtype), host_strip(x.shape[1], x.dtype)
    if not _multiply(flatten(row), flatten(col), values, flatten(x), result.reshape(-1), strip=strip):
        raise IndexError(f"an edge has a node that is out of range, among {len(x):,} sources and {rows:,} destinations")
    return result
