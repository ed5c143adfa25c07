"""Groups of rows that come with a call, as pointers or as an index, made into an operand whose rows are the groups."""

from typing import Any, NamedTuple

import numpy as np

from tilesparse.api.checks.arguments import integer_vector, integers, own_indptr
from tilesparse.formats.csr import Compressed, Csr
from tilesparse.frameworks import framework_of
from tilesparse.frameworks.adapter import Framework
from tilesparse.frameworks.primitive import OPERANDS, Traced
from tilesparse.frameworks.untraced import untraced
from tilesparse.ops.executor import forced_backend, place_on
from tilesparse.ops.operand import Operand
from tilesparse.ops.structure import Structure
from tilesparse.runtime.limits import MAX_DIMENSION


class DeviceGroups(NamedTuple):
    """Groups that never left the device."""

    walk: Any
    shape: tuple[int, int]
    nnz: int
    backend: str = "triton"


def groups_of(framework: Framework, like: Any, ids: Any, name: str, count: int | None = None) -> Any:
    """The groups of the rows of `like`, by an "indptr" or by an "index" below `count`."""
    deferred = framework.graph_ids(ids)
    ids = ids if deferred is None else deferred
    owner = framework_of(ids)
    ids, nnz = integers(ids, name), like.shape[0]
    if owner.device_of(ids) not in ("cpu", framework.device_of(like)):
        raise ValueError(f"{name} must be on the host or on {framework.device_of(like)}, got {owner.device_of(ids)}")
    count = max(ids.shape[0] - 1, 0) if count is None else count
    length, each = (nnz, "one for each row") if name == "index" else (count + 1, "one more than the groups")
    if ids.shape[0] != length:
        raise ValueError(f"{name} must have {length} items, {each}, got {ids.shape[0]}")
    if count > MAX_DIMENSION:
        raise ValueError(f"{name} must make at most {MAX_DIMENSION:,} groups, got {count:,}")
    traced = Traced(name, ids, False, (count, 1), nnz)
    return traced if deferred is not None else _operand(traced, framework.device_of(like), compiled=False)


@untraced
def _operand(given: Traced, device: str, *, compiled: bool) -> Any:
    (name, ids, _, shape, nnz, _), owner, backend = given, framework_of(given.array), forced_backend()
    if owner.NAME == "torch" and owner.device_of(ids) == device:
        place = place_on(owner, device, backend)
        if place.backend == "triton":
            make = getattr(place.module("groups"), "from_index" if name == "index" else "from_pointers")
            if walk := make(device, ids, shape[0], nnz, not (compiled or owner.is_capturing(device))):
                return DeviceGroups(walk, shape, nnz)
    numbers, columns = integer_vector(ids, name), np.zeros(nnz, np.int32)
    if name == "indptr":
        structure = Structure(shape, Compressed(Csr(own_indptr(numbers, name, nnz, "rows"), columns, 1), None))
    elif len(numbers) and not 0 <= numbers.min() <= numbers.max() < shape[0]:
        at = int(np.argmax((numbers < 0) | (numbers >= shape[0])))
        raise ValueError(
            f"index[{at}] is {numbers[at]}, which is out of range: ids start at 0 and W has {shape[0]:,} matrices"
        )
    else:
        structure = Structure(shape, (numbers.astype(np.int32), columns))
    operand = Operand.of(structure, None)
    return operand.through(backend) if backend else operand


def _in_graph(traced: Traced) -> Any:
    return _operand(traced, framework_of(traced.array).device_of(traced.array), compiled=True)


OPERANDS.update(indptr=_in_graph, index=_in_graph)
