"""Sums of narrow types, and autocast.

float16 ends at 65,504, bfloat16 counts exactly only to 256, and int8 wraps after 127. One operator of tilesparse adds
in a wide type by itself. Whatever takes several steps widens its operands first, and narrows its result once.
"""

import functools
from contextlib import AbstractContextManager, nullcontext

import torch
from torch import Tensor

HALF_TYPES = (torch.float16, torch.bfloat16)
_WIDE_TYPES = dict.fromkeys(HALF_TYPES, torch.float32) | dict.fromkeys(
    (torch.bool, torch.uint8, torch.int8, torch.uint16, torch.int16, torch.uint32, torch.int32), torch.int64
)


def widened(features: Tensor) -> Tensor:
    """Half types as float32 and narrow integers as int64. Any other tensor is returned as it is."""
    return features.to(_WIDE_TYPES[features.dtype]) if features.dtype in _WIDE_TYPES else features


def narrowed(result: Tensor, dtype: torch.dtype) -> Tensor:
    """What came of widened operands, in their own type. A count, or an integer that would wrap, stays wide."""
    if dtype.is_floating_point:
        return result.to(dtype)
    if result.dtype != torch.int64 or dtype == torch.bool:
        return result
    narrow = result.to(dtype)
    return narrow if narrow.long().equal(result) else result


def common_type(*operands: Tensor) -> torch.dtype:
    """The type that they promote to."""
    return functools.reduce(torch.promote_types, (each.dtype for each in operands))


def gather_rows(features: Tensor, ids: Tensor) -> Tensor:
    """`features[ids]`. The gradient of a row that repeats is a sum, which PyTorch would take in the features' type."""
    if features.requires_grad and torch.is_grad_enabled():
        return widened(features).index_select(0, ids).to(features.dtype)
    return features.index_select(0, ids)


def autocast_type(features: Tensor) -> torch.dtype | None:
    """The type to which autocast would now lower a matrix product of these features, if it would."""
    device = features.device.type
    is_lowered = torch.is_autocast_enabled(device) and features.dtype != torch.float64
    return torch.get_autocast_dtype(device) if is_lowered else None


def without_autocast(features: Tensor) -> AbstractContextManager[object]:
    """A context for a step that is a matrix product here but not in DGL, and so must keep its type."""
    return torch.autocast(features.device.type, enabled=False) if autocast_type(features) else nullcontext()
