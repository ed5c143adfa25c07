"""Vectors of node and edge ids."""

import numbers
from typing import TypedDict, Unpack

import numpy as np
import torch
from torch import Tensor

from tilesparse.dgl.base import DGLError
from tilesparse.dgl.hints import Device

ID_TYPES = (torch.int32, torch.int64)


class MoveOptions(TypedDict, total=False):
    """The options of `Tensor.to` for a move to another device."""

    non_blocking: bool
    copy: bool


def converted(ids: Tensor, target: torch.dtype | Device, **options: Unpack[MoveOptions]) -> Tensor:
    """Ids of another type, or on another device."""
    return ids.to(target) if isinstance(target, torch.dtype) else ids.to(target, **options)


def check_idtype(idtype: object) -> None:
    """None leaves the type to the ids."""
    if idtype is not None and idtype not in ID_TYPES:
        raise DGLError(f"idtype must be torch.int32 or torch.int64, got {idtype}")


def is_one(ids: object) -> bool:
    """Whether this is one id, for which DGL answers with one number."""
    return isinstance(ids, numbers.Integral)


def as_tensor(ids: object, name: str) -> Tensor:
    """A tensor as it is, or an integer or a sequence of them as int64."""
    if not isinstance(ids, Tensor):
        try:
            array = np.asarray(ids)
        except (TypeError, ValueError) as error:
            raise DGLError(f"{name} must hold integers: {error}") from None
        is_whole = array.dtype.kind == "f" and bool((np.abs(array) < 2**53).all() and (array == array.round()).all())
        if array.size and array.dtype.kind not in "iu" and not is_whole:
            raise DGLError(f"{name} must hold integers, got {array.dtype}")
        ids = torch.from_numpy(array.astype(np.int64))
    if ids.dtype not in ID_TYPES or ids.ndim > 1:
        raise DGLError(f"{name} must be a vector of int32 or int64, got shape {tuple(ids.shape)} of {ids.dtype}")
    return ids if ids.ndim else ids.reshape(1)


def as_idtype(ids: Tensor, idtype: torch.dtype, name: str) -> Tensor:
    """Ids as int32 or int64. None may wrap."""
    result = ids.to(idtype)
    if result.itemsize < ids.itemsize and len(wrapped := ids[result != ids]):
        raise DGLError(f"{name} must fit {idtype}, the graph's type of id, got {int(wrapped[0])}")
    return result


def extent(ids: Tensor, name: str) -> int:
    """One more than the highest id. None may be negative."""
    if not len(ids):
        return 0
    lowest, highest = map(int, torch.aminmax(ids if ids.is_cpu else ids.long()))  # Ascend's fails on int32.
    if lowest < 0:
        raise DGLError(f"{name} must not be negative, got {lowest}")
    return highest + 1


def check_distinct(ids: Tensor, name: str) -> None:
    """DGL leaves the result for repeated ids undefined."""
    if len(ids.unique()) != len(ids):
        raise DGLError(f"{name} must not repeat an id")


def by_first_appearance(ids: Tensor) -> tuple[Tensor, Tensor]:
    """The distinct ids in that order, and each id's place among them."""
    ordered, order = ids.sort(stable=True)
    is_new = torch.ones_like(ids, dtype=torch.bool)
    is_new[1:] = ordered[1:] != ordered[:-1]
    firsts, by_appearance = order[is_new].sort()
    places = torch.empty_like(ids)
    places[order] = by_appearance.argsort()[is_new.cumsum(0) - 1].to(ids.dtype)
    return ids[firsts], places


def places_among(known: Tensor, ids: Tensor, fault: str) -> Tensor:
    """Where each id is among the distinct `known` ones. If one is not, the error says `fault`."""
    distinct, places = by_first_appearance(torch.cat([known, ids]))
    if len(distinct) > len(known):
        raise DGLError(f"{fault}, such as {int(distinct[len(known)])}")
    return places[len(known) :]


def pointers(lengths: Tensor) -> Tensor:
    """Where groups of these lengths start and end."""
    return torch.cat([lengths.new_zeros(1, dtype=torch.int64), lengths.cumsum(0)])


def groups_of(lengths: Tensor, total: int) -> Tensor:
    """The group of each of `total` items."""
    return torch.searchsorted(lengths.cumsum(0), torch.arange(total, device=lengths.device), right=True)
