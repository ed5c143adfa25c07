"""A matrix that the CPU multiplies again and again gets an order of its rows, as a plan would give it.

It gets no tiles, panels or sweeps. Those add a row's entries in another order, so the bits of a product would depend on
how many came before it.
"""

from contextlib import suppress

from tilesparse.backends.cpu.products.prepared import CpuMatrix
from tilesparse.formats.cpu_tiles import CpuTiles
from tilesparse.formats.csr import Array
from tilesparse.ops.operand import Operand
from tilesparse.planning.planner import reordered_rows
from tilesparse.runtime import memory
from tilesparse.runtime.host import describe_host

CACHED_BYTES = describe_host().l2_bytes  # No order helps an operand that is smaller.
# Ordering takes about ten products of width 128, and a second to compile. So it waits for three times as many products,
# and for multiply-adds that take a second or two.
_COLUMNS_TO_ORDER, _WORK_TO_ORDER = 32 * 128, 1 << 35
_BYTES_PER_ENTRY = 24  # while it is ordered. Half of them stay.


def keep_order(A: Operand) -> None:
    """Stop counting its products, so that every one takes as long as an early one."""
    A.constants.reordered = {False: None, True: None}


def count_product(A: Operand, x: Array) -> None:
    """Note a product with the operand's constants. The one that makes it worthwhile orders the rows."""
    constants, side = A.constants, A.is_transposed
    if constants.planned is not None or side in constants.reordered or x.nbytes <= CACHED_BYTES or x.size == len(x):
        return
    width = x.size // len(x)
    seen = constants.columns_seen[side] = constants.columns_seen[side] + width
    if seen >= _COLUMNS_TO_ORDER and seen * A.nnz >= _WORK_TO_ORDER:
        order_rows(A, width, x.itemsize)


def order_rows(A: Operand, width: int, itemsize: int) -> None:
    """Give the operand's constants a quicker order, if there is one and memory is to spare. It is tried once."""
    constants, side = A.constants, A.is_transposed
    constants.reordered[side] = None
    if _BYTES_PER_ENTRY * A.nnz <= memory.SPARE_BYTES:
        with suppress(MemoryError):
            if program := reordered_rows(A.compressed().csr, width, itemsize):
                assert isinstance(program.layout, CpuTiles)
                constants.reordered[side] = CpuMatrix(A.compressed(), program.layout, program.positions)
                constants.on_cpu, constants.products = {}, {}
