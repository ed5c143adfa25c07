"""Groups that come with a call, checked and sorted on the device.

Unless it may `wait` for the device, a fault is an assertion there, and the kernels get empty groups instead.
"""

from typing import Any

import torch
from torch import Tensor

from tilesparse.backends.triton.messages.row_schedule import RowSchedule, of_groups
from tilesparse.formats.csr import id_type
from tilesparse.frameworks.torch.private import assert_on_device


def from_pointers(device: str, indptr: Tensor, count: int, nnz: int, wait: bool) -> RowSchedule | None:
    """None if the pointers do not rise from 0 to `nnz`."""
    indptr = indptr.long()
    is_valid = (indptr[0] == 0) & (indptr[-1] == nnz) & (indptr[1:] >= indptr[:-1]).all()
    return _checked(device, is_valid, indptr, None, nnz, wait, "indptr must rise from 0 to the number of rows")


def from_index(device: str, index: Tensor, count: int, nnz: int, wait: bool) -> RowSchedule | None:
    """None if an index is not below `count`."""
    ordered, ids = index.long().sort(stable=True)
    indptr = torch.searchsorted(ordered, torch.arange(count + 1, device=device))
    is_valid, ids = (indptr[0] == 0) & (indptr[-1] == nnz), ids.to(getattr(torch, id_type(nnz).__name__))
    return _checked(device, is_valid, indptr, ids, nnz, wait, "index must be below the number of groups")


def _checked(
    device: str, is_valid: Any, indptr: Tensor, ids: Any, nnz: int, wait: bool, fault: str
) -> RowSchedule | None:
    longest = nnz
    if not wait:
        assert_on_device(is_valid, fault)
    elif (longest := int(torch.where(is_valid, indptr.diff(prepend=indptr[:1]).max(), -1))) < 0:
        return None
    return of_groups(device, torch.where(is_valid, indptr, 0), ids, nnz, longest)
