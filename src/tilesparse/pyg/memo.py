"""What follows from a tensor's numbers, kept for as long as the tensor lives and has those numbers."""

from collections.abc import Callable, Hashable
from typing import TypeVar, cast

import torch
from torch import Tensor
from torch.utils.weak import WeakTensorKeyDictionary

from tilesparse.backends.cpu.operands import same_bits

T = TypeVar("T")
_PRIVATE = "_is_private_to_tilesparse"
_MOST_VALUES = 16  # of one memo, whose keys may hold a size or an option that changes at every call
_ABSENT = object()


class Memo:
    """Values by key, and a memo of its own for each tensor. A value must not refer to the tensor, or it never dies."""

    def __init__(self) -> None:
        self._values: dict[Hashable, object] = {}
        self._by_tensor = WeakTensorKeyDictionary()

    def of(self, tensor: Tensor, *parts: Tensor) -> "Memo":
        """The tensor's memo, which is a new one if its numbers have changed, or if given those of its `parts`.

        They are compared with a copy, because PyTorch's version counter misses writes through NumPy or `.data`.
        """
        is_private = hasattr(tensor, _PRIVATE)
        numbers = [] if is_private else [each.detach() for each in parts or (tensor,)]
        seen, memo = self._by_tensor.get(tensor, ((), None))  # type: ignore[no-untyped-call]
        if memo is None or len(seen) != len(numbers) or not all(map(_is_same, seen, numbers)):
            memo = Memo()
            self._by_tensor[tensor] = [each.clone() for each in numbers], memo
        return cast(Memo, memo)

    def get(self, key: Hashable, make: Callable[[], T]) -> T:
        """The value, made on first use. A later gradient may save it, whatever the mode is now."""
        value = self._values.get(key, _ABSENT)
        if value is _ABSENT:
            with torch.inference_mode(False), torch.no_grad():
                value = self._values.setdefault(key, make())
            for oldest in list(self._values)[:-_MOST_VALUES]:
                self._values.pop(oldest, None)
        return cast(T, value)


memo_of = Memo().of


def mark_private(tensor: Tensor) -> Tensor:
    """Promise that no user will get hold of the tensor, so that it need not be compared."""
    setattr(tensor, _PRIVATE, True)
    return tensor


def _is_same(first: Tensor, second: Tensor) -> bool:
    if (first.dtype, first.shape, first.device) != (second.dtype, second.shape, second.device):
        return False
    if first.is_cpu and first.dtype != torch.bfloat16:
        ours, theirs = first.numpy(), second.numpy(force=True)
        return same_bits(ours.T, theirs.T) if ours.flags.f_contiguous else same_bits(ours, theirs)
    return torch.equal(first, second)
