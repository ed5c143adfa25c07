"""The kernel generator: compiles a subset of Python, with vectors, to machine code through LLVM.

docs/kernels.md lists the subset and the vocabulary. These are the names that kernels use.
"""

# Every import is a name that the package exports.
# ruff: noqa: F401
# mypy: implicit-reexport

from tilesparse.runtime.generator.arrays import stack_array
from tilesparse.runtime.generator.bulk import copy_items, fill, full
from tilesparse.runtime.generator.loops import in_vectors, passes
from tilesparse.runtime.generator.native import address_of, count_bits, keep_in_memory, lowest_bit, prefetch
from tilesparse.runtime.generator.source import KernelError
from tilesparse.runtime.generator.specialisation import kernel
from tilesparse.runtime.generator.statements import inline
from tilesparse.runtime.generator.tasks import Team, parallel
from tilesparse.runtime.generator.vectors import (
    Vector,
    broadcast,
    concatenate,
    constant,
    dot_pairs,
    fence,
    fma,
    joined,
    load,
    shuffle,
    store,
    stream,
    where,
)
