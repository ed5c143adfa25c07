"""Groups that come with a call, checked and sorted on the device.

Unless it may `wait` for the device, a fault is an assertion there, and the kernels get empty groups instead. Ascend has
no such assertion, so it always waits.
"""

from typing import Any

import torch
from torch import Tensor

from tilesparse.backends.triton.messages.row_schedule import RowSchedule, of_groups
from tilesparse.backends.triton.targets import target_of
from tilesparse.formats.csr import id_type
from tilesparse.frameworks import framework_named
from tilesparse.frameworks.torch.array_ops import stable_argsort
from tilesparse.frameworks.torch.private import assert_on_device


def from_pointers(device: str, indptr: Tensor, count: int, nnz: int, wait: bool) -> RowSchedule | None:
    """None if the pointers do not rise from 0 to `nnz`."""
    indptr = indptr.long()
    is_valid = (indptr[0] == 0) & (indptr[-1] == nnz) & (indptr[1:] >= indptr[:-1]).all()
    return _checked(device, is_valid, indptr, None, nnz, wait, "indptr must rise from 0 to the number of rows")


def from_index(device: str, index: Tensor, count: int, nnz: int, wait: bool) -> RowSchedule | None:
    """None if an index is not below `count`."""
    ids = stable_argsort(index := index.long().clamp(-1, count), count.bit_length() + 1)
    ordered = index[ids]
    indptr = torch.searchsorted(ordered, torch.arange(count + 1, device=device))
    is_valid, ids = (indptr[0] == 0) & (indptr[-1] == nnz), ids.to(getattr(torch, id_type(nnz).__name__))
    return _checked(device, is_valid, indptr, ids, nnz, wait, "index must be below the number of groups")


def _checked(
    device: str, is_valid: Any, indptr: Tensor, ids: Any, nnz: int, wait: bool, fault: str
) -> RowSchedule | None:
    longest = nnz
    if not wait and target_of(device).is_cuda:
        assert_on_device(is_valid, fault)
    elif not wait and framework_named("torch").is_capturing(device):
        raise ValueError(
            "Ascend has no assertion that a captured graph can hold, so it cannot check indptr or index there; "
            "make the groups a matrix before the capture, and use aggregate"
        )
    elif (longest := int(torch.where(is_valid, indptr.diff(prepend=indptr[:1]).max(), -1))) < 0:
        return None
    return of_groups(device, torch.where(is_valid, indptr, 0), ids, nnz, longest)
