"""Turns the `indptr` or `index` of a segment operator into a sparse operand with one row for each group."""

from typing import cast

import numpy as np

from tilesparse.api.checks.arguments import integer_vector, integers
from tilesparse.api.checks.index_copy import copy_ids, copy_indptr
from tilesparse.api.types import Ids
from tilesparse.formats.csr import Compressed, Csr
from tilesparse.formats.tensor import Tensor
from tilesparse.frameworks import NUMPY, framework_of
from tilesparse.frameworks.adapter import Framework
from tilesparse.frameworks.autodiff import OPERAND_KINDS, Traced
from tilesparse.frameworks.untraced import untraced
from tilesparse.ops.executor import Rows, executor_on, forced_backend
from tilesparse.ops.messages.scatter import UnsortedGroups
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


def groups_of(framework: Framework, like: Tensor, ids: Ids, name: str, count: int | None, nnz: int | None) -> Operand:
    """The operand whose row `g` has an entry for each member of group `g`, for arrays on the device of `like`.

    `name` says whether `ids` is an "indptr" or an "index". `count` is the number of groups, and `nnz` that of their
    members. Where either is None, it follows from the ids.
    """
    deferred = framework.deferred_ids(ids)
    ids = ids if deferred is None else deferred
    owner = framework_of(ids)
    ids = integers(ids, name)
    if owner.device_of(ids) not in ("cpu", framework.device_of(like)):
        raise ValueError(f"{name} must be on the host or on {framework.device_of(like)}, got {owner.device_of(ids)}")
    if count is None:
        count = max(ids.shape[0] - 1, 0) if name == "indptr" else _highest(ids, name) + 1
    if nnz is None:
        nnz = ids.shape[0] if name == "index" else max(_highest(ids, name), 0)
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
def _highest(ids: Tensor, name: str) -> int:
    """The highest id, and at least -1."""
    framework = framework_of(ids)
    if not ids.shape[0] or framework.device_of(ids) == "cpu" or framework.NAME != "torch":
        return max(int(numbers.max()), -1) if len(numbers := integer_vector(ids, name)) else -1
    return max(int(framework.ops.amax(ids.reshape(1, -1)).item()), -1)


@untraced
def _operand(given: Traced, device: str, *, compiled: bool) -> Operand | UnsortedGroups | DeviceGroups:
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
    return _on_host(given)


def _on_host(given: Traced) -> Operand | UnsortedGroups:
    name, ids, _, shape, nnz, _ = given
    if name == "index":
        return UnsortedGroups(copy_ids(integer_vector(ids, name), name, shape[0], "groups", "there are")[0], shape[0])
    csr = Csr(copy_indptr(integer_vector(ids, name), name, nnz, "rows"), np.zeros(nnz, np.int32), 1)
    return Operand.of(Structure(shape, Compressed(csr, None)), None).with_forced_backend(NUMPY)


def _in_graph(traced: Traced) -> Operand | UnsortedGroups | DeviceGroups:
    return _operand(traced, framework_of(traced.array).device_of(traced.array), compiled=True)


OPERAND_KINDS.update(indptr=_in_graph, index=_in_graph)
