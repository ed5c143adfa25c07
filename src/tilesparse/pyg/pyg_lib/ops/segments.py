"""Products, softmax and sorting by groups of rows."""

import torch
from torch import Tensor

import tilesparse as ts
from tilesparse.pyg.operators import operator
from tilesparse.pyg.saved import copy_of_result

_KEYS_TO_COUNT = 1 << 13  # Fewer are sorted sooner by PyTorch.


def segment_matmul(inputs: Tensor, ptr: Tensor, other: Tensor, bias: Tensor | None = None) -> Tensor:
    """Each segment of rows times its own matrix, plus its own bias."""
    product = _segment_matmul(inputs, ptr, other)
    return product if bias is None else product + bias.repeat_interleave(ptr.diff().to(bias.device), dim=0)


def grouped_matmul(inputs: list[Tensor], others: list[Tensor], biases: list[Tensor] | None = None) -> list[Tensor]:
    """Each matrix times its own other one, plus its own bias."""
    if len(inputs) != len(others):
        raise ValueError("inputs and others must be equally many")
    products = [inputs[at] @ others[at] for at in range(len(inputs))]
    return products if biases is None else [products[at] + biases[at] for at in range(len(inputs))]


def softmax_csr(src: Tensor, ptr: Tensor, dim: int = 0) -> Tensor:
    """The softmax within each segment along `dim`."""
    return _softmax_csr(src, ptr, dim)


def index_sort(inputs: Tensor, max_value: int | None = None) -> tuple[Tensor, Tensor]:
    """A vector of integers in ascending order, and the place that each had. Equal ones keep their order."""
    return _index_sort(inputs, max_value)


@operator("pyg::segment_matmul(Tensor input, Tensor ptr, Tensor other) -> Tensor")
def _segment_matmul(inputs: Tensor, ptr: Tensor, other: Tensor) -> Tensor:
    return ts.segment_mm(inputs, other, ptr)


@operator("pyg::softmax_csr(Tensor src, Tensor ptr, int dim=0) -> Tensor")
def _softmax_csr(src: Tensor, ptr: Tensor, dim: int = 0) -> Tensor:
    found = ts.segment_reduce(src.movedim(dim, 0), ptr, reduce="softmax")
    return copy_of_result(found.movedim(0, dim)).contiguous()


@operator("pyg::index_sort(Tensor indices, int? max=None) -> (Tensor, Tensor)")
def _index_sort(keys: Tensor, highest: int | None = None) -> tuple[Tensor, Tensor]:
    """Keys that are few for their number are counted, as the rows of a matrix are. `highest` is only a hint."""
    if type(keys) is Tensor and keys.is_cpu and keys.dim() == 1 and len(keys) >= _KEYS_TO_COUNT:
        low, high = keys.aminmax()
        if not keys.is_floating_point() and keys.dtype != torch.bool and low >= 0 and int(high) < 2 * len(keys):
            order = ts.sort(ts.from_coo(keys, keys), columns=False)[1].long()
            return keys[order], order
    ordered, order = keys.sort(stable=True)
    return ordered, order
