"""`dgl.backend`: the names under which DGL, and programs written like it, call PyTorch."""

import builtins
import numbers
from collections.abc import Sequence
from types import ModuleType

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from tilesparse.dgl.base import DGLError, refuse_other_names
from tilesparse.dgl.hints import Device

_TYPE_NAMES = "bfloat16", "float16", "float32", "float64", "uint8", "int8", "int16", "int32", "int64", "bool"
data_type_dict: dict[str, torch.dtype] = {name: getattr(torch, name) for name in _TYPE_NAMES}
reverse_data_type_dict = {each: name for name, each in data_type_dict.items()}
backend_name = "pytorch"

# These take their arguments as PyTorch's do.
allclose, cat, clamp, clone, cumsum, equal = torch.allclose, torch.cat, torch.clamp, torch.clone, torch.cumsum, torch.eq
exp, inverse, is_tensor, mean, sqrt, stack = (
    torch.exp,
    torch.inverse,
    torch.is_tensor,
    torch.mean,
    torch.sqrt,
    torch.stack,
)
logical_and, logical_not, reshape, split = torch.logical_and, torch.logical_not, torch.reshape, torch.split
repeat, squeeze, unsqueeze, swapaxes = torch.repeat_interleave, torch.squeeze, torch.unsqueeze, torch.swapaxes
reduce_sum, reduce_mean, reduce_max, reduce_min = Tensor.sum, Tensor.mean, Tensor.max, Tensor.min
no_grad, record_grad, is_recording = torch.no_grad, torch.enable_grad, torch.is_grad_enabled
as_scalar, astype, zeros_like, zerocopy_from_numpy = Tensor.item, Tensor.to, torch.zeros_like, torch.as_tensor


def get_preferred_backend() -> str:
    return backend_name


def load_backend(mod_name: str) -> None:
    if mod_name != backend_name:
        raise DGLError(f"the only backend is {backend_name!r}, got {mod_name!r}")


def cpu() -> torch.device:
    return torch.device("cpu")


def tensor(data: ArrayLike | Tensor | Sequence[Tensor], dtype: torch.dtype | None = None) -> Tensor:
    """A number becomes a vector of one. A tensor or an array is not copied unless its type changes."""
    return torch.as_tensor([data] if isinstance(data, numbers.Number) else data, dtype=dtype)


def asnumpy(input: Tensor) -> NDArray[np.generic]:
    return input.to_dense().numpy(force=True)


zerocopy_to_numpy = asnumpy


def shape(input: Tensor) -> torch.Size:
    return input.shape


def ndim(input: Tensor) -> int:
    return input.ndim


def dtype(input: Tensor) -> torch.dtype:
    return input.dtype


def context(input: Tensor) -> torch.device:
    return input.device


def device_type(ctx: torch.device | str) -> str:
    return torch.device(ctx).type


def copy_to(input: Tensor, ctx: torch.device | str, non_blocking: bool = False) -> Tensor:
    return input.to(ctx, non_blocking=non_blocking)


def empty(shape: Sequence[int], dtype: torch.dtype, ctx: Device) -> Tensor:
    return torch.empty(shape, dtype=dtype, device=ctx)


def zeros(shape: Sequence[int], dtype: torch.dtype, ctx: Device) -> Tensor:
    return torch.zeros(shape, dtype=dtype, device=ctx)


def ones(shape: Sequence[int], dtype: torch.dtype, ctx: Device) -> Tensor:
    return torch.ones(shape, dtype=dtype, device=ctx)


def full_1d(length: int, fill_value: float, dtype: torch.dtype, ctx: Device) -> Tensor:
    return torch.full([length], fill_value, dtype=dtype, device=ctx)


def arange(start: int, stop: int, dtype: torch.dtype = torch.int64, ctx: Device = None) -> Tensor:
    return torch.arange(start, stop, dtype=dtype, device=ctx)


def uniform(shape: Sequence[int], dtype: torch.dtype, ctx: Device, low: float, high: float) -> Tensor:
    return empty(shape, dtype, ctx).uniform_(low, high)


def randint(shape: Sequence[int], dtype: torch.dtype, ctx: Device, low: int, high: int) -> Tensor:
    return torch.randint(low, high, shape, dtype=dtype, device=ctx)


def sum(input: Tensor, dim: int, keepdims: bool = False) -> Tensor:
    return input.sum(dim, keepdims)


def max(input: Tensor, dim: int) -> Tensor:
    return input.max(dim).values


def min(input: Tensor, dim: int) -> Tensor:
    return input.min(dim).values


def softmax(input: Tensor, dim: int = -1) -> Tensor:
    return input.softmax(dim)


def argsort(input: Tensor, dim: int, descending: bool) -> Tensor:
    return input.argsort(dim=dim, descending=descending)


def topk(input: Tensor, k: int, dim: int, descending: bool = True) -> Tensor:
    return input.topk(k, dim, descending).values


def argtopk(input: Tensor, k: int, dim: int, descending: bool = True) -> Tensor:
    return input.topk(k, dim, descending).indices


def sort_1d(input: Tensor) -> tuple[Tensor, Tensor]:
    return input.sort()


def unique(input: Tensor, return_inverse: bool = False, return_counts: bool = False) -> Tensor | tuple[Tensor, ...]:
    return input.unique(return_inverse=return_inverse, return_counts=return_counts)


def nonzero_1d(input: Tensor) -> Tensor:
    return input.nonzero().flatten()


def count_nonzero(input: Tensor) -> int:
    return int(input.count_nonzero())


def boolean_mask(input: Tensor, mask: ArrayLike | Tensor) -> Tensor:
    return input[torch.as_tensor(mask, dtype=torch.bool, device=input.device)]


def gather_row(data: Tensor, row_index: Tensor) -> Tensor:
    return data.index_select(0, row_index)


def scatter_row(data: Tensor, row_index: Tensor, value: Tensor) -> Tensor:
    return data.index_copy(0, row_index.long(), value)


def scatter_row_inplace(data: Tensor, row_index: Tensor, value: Tensor) -> None:
    data[row_index] = value


def narrow_row(x: Tensor, start: int, stop: int) -> Tensor:
    return x[start:stop]


def slice_axis(data: Tensor, axis: int, begin: int, end: int) -> Tensor:
    return data.narrow(axis, begin, end - begin)


def pad_packed_tensor(input: Tensor, lengths: Tensor | Sequence[int], value: float, l_min: int | None = None) -> Tensor:
    """Consecutive groups of rows as `(groups, longest or l_min, ...)`, filled up with `value`."""
    counts = torch.as_tensor(lengths, device=input.device)
    longest = builtins.max(int(counts.max()), l_min or 0)
    padded = input.new_full((len(counts), longest, *input.shape[1:]), value)
    return padded.index_put((_real_rows(counts, longest),), input)


def pack_padded_tensor(input: Tensor, lengths: Tensor | Sequence[int]) -> Tensor:
    """The reverse of `pad_packed_tensor`."""
    return input[_real_rows(torch.as_tensor(lengths, device=input.device), input.shape[1])]


def _real_rows(counts: Tensor, longest: int) -> Tensor:
    return torch.arange(longest, device=counts.device) < counts[:, None]


globals().update(data_type_dict)
__getattr__ = refuse_other_names("dgl.backend")
__all__ = [name for name, each in globals().items() if name[0].islower() and not isinstance(each, ModuleType)]
__all__.remove("refuse_other_names")
