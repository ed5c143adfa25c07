"""Helpers for those who write layers and training loops."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, TypeVar, cast

import torch
from torch import Tensor

import tilesparse as ts
from tilesparse.dgl.base import DGLError, refuse_other_names

if TYPE_CHECKING:
    from tilesparse.dgl.schema import Schema

__getattr__ = refuse_other_names(__name__)
__all__ = [
    "Filter",
    "apply_each",
    "check_eq_shape",
    "expand_as_pair",
    "gather_pinned_tensor_rows",
    "get_num_threads",
    "is_libxsmm_enabled",
    "pin_memory_inplace",
    "recursive_apply",
    "scatter_pinned_tensor_rows",
    "set_num_threads",
    "use_libxsmm",
]

T = TypeVar("T")
_hints = {"libxsmm": False}


def expand_as_pair(input_: tuple[T, T] | T, g: "Schema | None" = None) -> tuple[T, T]:
    """What the sources and what the destinations get. A block's destinations are the first of its sources."""
    if isinstance(input_, tuple):
        return input_
    if g is None or not g.is_block:
        return input_, input_
    if isinstance(input_, (Mapping, torch.nn.ParameterDict)):
        return cast("tuple[T, T]", (input_, {name: each[: g.num_dst_nodes(name)] for name, each in input_.items()}))
    return input_, cast(T, cast(Tensor, input_)[: g.num_dst_nodes()])


def check_eq_shape(input_: Tensor | tuple[Tensor, Tensor]) -> None:
    """The sources' and the destinations' features have one shape after the first axis."""
    src, dst = input_ if isinstance(input_, tuple) else (input_, input_)
    if src.shape[1:] != dst.shape[1:]:
        raise DGLError(f"both sides' features must have one shape, got {tuple(src.shape)} and {tuple(dst.shape)}")


def apply_each(data: object, fn: Callable[..., object], *args: object, **kwargs: object) -> object:
    """`fn` of each item of a dictionary or a sequence, or else of `data` itself."""
    if isinstance(data, Mapping):
        return {key: fn(each, *args, **kwargs) for key, each in data.items()}
    if isinstance(data, Sequence) and not isinstance(data, str):
        return [fn(each, *args, **kwargs) for each in data]
    return fn(data, *args, **kwargs)


def recursive_apply(data: object, fn: Callable[..., object], *args: object, **kwargs: object) -> object:
    """The same at every depth. Tuples stay tuples."""
    if isinstance(data, str) or not isinstance(data, (Mapping, Sequence)):
        return fn(data, *args, **kwargs)
    found = apply_each(data, recursive_apply, fn, *args, **kwargs)
    return tuple(found) if isinstance(data, tuple) and isinstance(found, list) else found


class Filter:
    """A set of ids, against which others are tested."""

    def __init__(self, ids: Tensor) -> None:
        self._ids = ids.clone()

    def find_included_indices(self, test: Tensor) -> Tensor:
        """The places in `test` of the ids that are in the set."""
        return torch.isin(test, self._ids).nonzero()[:, 0].to(test.dtype)

    def find_excluded_indices(self, test: Tensor) -> Tensor:
        """The places of those that are not."""
        return torch.isin(test, self._ids, invert=True).nonzero()[:, 0].to(test.dtype)


def set_num_threads(num_threads: int) -> None:
    """For the operators on graphs."""
    ts.set_num_threads(num_threads)


def get_num_threads() -> int:
    return ts.get_num_threads()


def use_libxsmm(flag: bool) -> None:
    """A hint about speed, which is only recorded: the kernels are tilesparse's."""
    _hints["libxsmm"] = bool(flag)


def is_libxsmm_enabled() -> bool:
    """What `use_libxsmm` was last given."""
    return _hints["libxsmm"]


def pin_memory_inplace(tensor: Tensor) -> Tensor:
    """A hint about speed, which changes nothing: the two functions below take any tensor."""
    return tensor


def gather_pinned_tensor_rows(tensor: Tensor, rows: Tensor) -> Tensor:
    """Those rows, on the device of their ids."""
    return tensor.index_select(0, rows.to(tensor.device)).to(rows.device)


def scatter_pinned_tensor_rows(dest: Tensor, rows: Tensor, source: Tensor) -> None:
    """Write `source` to those rows of `dest`, which may be on another device."""
    dest[rows.to(dest.device)] = source.to(dest.device)
