"""Checked, private copies of the arrays that a matrix is made from. Kernels trust them, so no caller may keep one."""

import numpy as np

from tilesparse.api.checks.arguments import integer_vector, type_name_of
from tilesparse.api.types import Numbers
from tilesparse.backends.cpu.operands import narrow_ids
from tilesparse.formats.csr import Array
from tilesparse.formats.tensor import Tensor
from tilesparse.frameworks import convert, framework_of
from tilesparse.frameworks.adapter import FLOAT_TYPES, REAL_TYPES, Framework
from tilesparse.ops.executor import HOST, Executor
from tilesparse.ops.live import Values, hold
from tilesparse.ops.structure import check_per_entry
from tilesparse.runtime import memory
from tilesparse.runtime.limits import MAX_DIMENSION


def copy_ids(ids: Array, name: str, size: int | None, axis: str, owner: str = "the matrix has") -> tuple[Array, int]:
    """A private int32 copy of ids checked to be below `size`, and that size, by default the highest id plus one."""
    limit = MAX_DIMENSION if size is None else size
    copy = memory.long_lived(len(ids), np.dtype(np.int32))
    highest = narrow_ids(ids, copy)
    if highest >= min(limit, np.iinfo(ids.dtype).max + 1):
        at = int(np.argmax((ids < 0) | (ids >= limit)))
        bound = f"the limit is {limit:,} {axis}" if size is None else f"{owner} {size:,} {axis}"
        raise ValueError(f"{name}[{at}] is {ids[at]}, which is out of range: ids start at 0 and {bound}")
    return copy, highest + 1 if size is None else size


def copy_indptr(indptr: Array, name: str, end: int, counted: str = "entries") -> Array:
    """A private int64 copy of row pointers, checked to run from 0 to `end` without decreasing."""
    if not len(indptr) or indptr[0] != 0:
        raise ValueError(f"{name} must start with 0, got {indptr[0] if len(indptr) else 'an empty array'}")
    falls = indptr[1:] < indptr[:-1]
    if falls.any():
        at = int(falls.argmax())
        raise ValueError(f"{name} must not fall, but {name}[{at}] is {indptr[at]} and the next is {indptr[at + 1]}")
    if int(indptr[-1]) != end:
        raise ValueError(f"{name} must end with {end:,}, the number of {counted}, got {indptr[-1]:,}")
    return np.array(indptr, np.int64, order="C")


def copy_ids_to(on: Executor, ids: Tensor, name: str, size: int | None, axis: str) -> tuple[Tensor, int]:
    """`copy_ids` on the executor's device. Ids already there come to the host only if one is bad, for the error."""
    if on is not HOST and ids.shape[0] and framework_of(ids).device_of(ids) == on.device:
        v = on.vectors
        wide = v.int64(on.fetch(ids))
        highest = v.item(v.ops.amax(v.where(wide < 0, MAX_DIMENSION, wide).reshape(1, -1)))
        if highest < (MAX_DIMENSION if size is None else size):
            return on.framework.cast(wide, "int32"), highest + 1 if size is None else size
    copy, size = copy_ids(integer_vector(ids, name), name, size, axis)
    return on.fetch(copy), size


def copy_indptr_to(on: Executor, indptr: Tensor, name: str, end: int) -> Tensor:
    """`copy_indptr` on the executor's device. Valid pointers that are already there never come to the host."""
    if on is not HOST and indptr.shape[0] > 1 and framework_of(indptr).device_of(indptr) == on.device:
        v = on.vectors
        wide = on.framework.copy(v.int64(on.fetch(indptr)))
        if (v.item(wide, 0), v.item(wide)) == (0, end) and v.first_nonzero(v.lengths(wide) < 0) is None:
            return wide
    return on.fetch(copy_indptr(integer_vector(indptr, name), name, end))


def copy_values(given: Numbers | None, nnz: int, target: Framework, device: str) -> Values | None:
    """A private copy of one value per entry, in a framework and on a device. Live ones are held, not copied."""
    if given is None:
        return None
    framework = framework_of(given)
    values = framework.accept(given, "values")
    check_per_entry(values, "values", nnz)
    if framework.needs_gradient(values) and framework.type_name(values) not in REAL_TYPES:
        raise TypeError(f"values that require gradients must be one of {', '.join(FLOAT_TYPES)}, got {values.dtype}")
    type_name_of(values.dtype, "the type of values")
    if framework.is_live(values):
        return hold(values, "values")
    # Values on an accelerator stay there even if the indices are on the host, since the dense operands will be there.
    stays = framework.device_of(values) != "cpu" and device == "cpu"
    return framework.copy(values) if stays else convert(framework.copy(values), target, device)
