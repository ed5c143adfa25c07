"""Turns the `indptr` or `index` of a segment operator into a sparse operand with one row for each group."""

from typing import cast

import numpy as np

from tilesparse.api.checks.arguments import integer_vector, integers
from tilesparse.api.checks.index_copy import copy_indptr
from tilesparse.api.types import Ids
from tilesparse.formats.csr import Compressed, Csr
from tilesparse.formats.tensor import Tensor
from tilesparse.frameworks import NUMPY, framework_of
from tilesparse.frameworks.adapter import Framework
from tilesparse.frameworks.autodiff import OPERAND_KINDS, Traced
from tilesparse.frameworks.untraced import untraced
from tilesparse.ops.executor import Rows, executor_on, forced_backend
from tilesparse.ops.operand import Operand
from tilesparse.ops.structure import Structure
from tilesparse.runtime.limits import MAX_DIMENSION


class DeviceGroups:
    """A substitute for `Operand` whose ids stay on the device, so that Triton's kernels need no copy to the host."""

    backend = "triton"

    def __init__(self, given: Traced, schedule: object) -> None:
        self._given, self._schedule, self.shape, self.nnz = given, schedule, given.shape, given.nnz

    def rows(self, *gathered: Tensor | None) -> Rows:
        return Rows(
            lambda on: self._schedule if on.backend == "triton" else _on_host(self._given).rows().schedule_on(on)
        )


def groups_of(framework: Framework, like: Tensor, ids: Ids, name: str, count: int | None = None) -> Operand:
    """The operand whose row `g` has an entry for each row of `like` in group `g`.

    `name` says whether `ids` is an "indptr" or an "index". `count` is the number of groups, which pointers imply.
    """
    deferred = framework.deferred_ids(ids)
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
    return cast(
        Operand, traced if deferred is not None else _operand(traced, framework.device_of(like), compiled=False)
    )


@untraced
def _operand(given: Traced, device: str, *, compiled: bool) -> Operand | DeviceGroups:
    ids, owner = given.array, framework_of(given.array)
    is_there = owner.NAME == "torch" and owner.device_of(ids) == device
    if is_there and executor_on(owner, device, forced_backend()).backend == "triton":
        from tilesparse.backends.triton.messages import groups

        make, may_wait = (
            groups.from_index if given.kind == "index" else groups.from_pointers,
            not (compiled or owner.is_capturing(device)),
        )
        if schedule := make(device, ids, given.shape[0], given.nnz, may_wait):
            return DeviceGroups(given, schedule)
    return _on_host(given).with_forced_backend(NUMPY)


def _on_host(given: Traced) -> Operand:
    name, ids, _, shape, nnz, _ = given
    numbers, columns = integer_vector(ids, name), np.zeros(nnz, np.int32)
    if name == "indptr":
        structure = Structure(shape, Compressed(Csr(copy_indptr(numbers, name, nnz, "rows"), columns, 1), None))
    elif len(numbers) and not 0 <= numbers.min() <= numbers.max() < shape[0]:
        at = int(np.argmax((numbers < 0) | (numbers >= shape[0])))
        raise ValueError(
            f"index[{at}] is {numbers[at]}, which is out of range: ids start at 0 and W has {shape[0]:,} matrices"
        )
    else:
        structure = Structure(shape, (numbers.astype(np.int32), columns))
    return Operand.of(structure, None)


def _in_graph(traced: Traced) -> Operand | DeviceGroups:
    return _operand(traced, framework_of(traced.array).device_of(traced.array), compiled=True)


OPERAND_KINDS.update(indptr=_in_graph, index=_in_graph)
