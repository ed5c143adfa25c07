"""A tensor of any type and layout as a description and plain arrays, and back.

Recording appends to a list of arrays. Restoring pops them from that list reversed, and trusts nothing.
"""

from collections.abc import Hashable, Iterable, Mapping

import numpy as np
import torch
from torch import Tensor

from tilesparse.dgl.base import DGLError

Arrays = list[np.ndarray]

# A quantized type, and the type of its integers.
_QUANTIZED = {torch.qint8: torch.int8, torch.quint8: torch.uint8, torch.qint32: torch.int32}
_TYPE_NAMES = {
    dtype: str(dtype).removeprefix("torch.") for dtype in vars(torch).values() if isinstance(dtype, torch.dtype)
}
_QUANTIZED_TYPES = {_TYPE_NAMES[dtype]: dtype for dtype in _QUANTIZED}
PLAIN_TYPES = {name: dtype for dtype, name in _TYPE_NAMES.items() if not name.startswith("q")}
# A type that NumPy lacks is stored as integers of its size.
_STORED_AS = {
    dtype: getattr(torch, f"int{8 * dtype.itemsize}")
    for name, dtype in PLAIN_TYPES.items()
    if name not in {np.dtype(code).name for code in "?bBhHiIqQefdFD"}
}
_BY_ROWS = {torch.sparse_csr: "csr", torch.sparse_bsr: "bsr"}
_COMPRESSED = _BY_ROWS | {torch.sparse_csc: "csc", torch.sparse_bsc: "bsc"}


def record_tensors(tensors: Mapping[str, Tensor], arrays: Arrays) -> Hashable:
    """Each name, in order, with its tensor's description."""
    described = []
    for name in tensors:
        if not isinstance(name, str):
            raise DGLError(f"only features and labels that strings name can be saved, got {name!r}")
        described.append((name, _record(tensors[name], name, arrays)))
    return tuple(described)


def restore_tensors(described: Iterable[tuple[str, str | list[str]]], arrays: Arrays) -> dict[str, Tensor]:
    """The reverse."""
    return {str(name): _restore(description, arrays) for name, description in described}


def _record(tensor: Tensor, name: str, arrays: Arrays) -> Hashable:
    """A dense tensor is described by its type. Any other has a layout, and then the descriptions of its parts."""
    if tensor.layout is torch.strided and not (tensor.is_quantized or tensor.is_nested or tensor.is_meta):
        dtype = tensor.dtype
        if dtype in _STORED_AS:
            tensor = tensor.resolve_conj().resolve_neg().view(_STORED_AS[dtype])
        arrays.append(tensor.numpy(force=True))
        return _TYPE_NAMES[dtype]
    try:
        layout, parts = _taken_apart(tensor.detach().cpu())
        _put_together(layout, parts)  # What could not be loaded must not be saved.
    except (RuntimeError, ValueError) as error:
        raise DGLError(f"the tensor {name!r} cannot be saved: {error}") from error
    return layout, *(_record(part, name, arrays) for part in parts)


def _restore(description: str | list[str], arrays: Arrays) -> Tensor:
    if isinstance(description, str):
        tensor, dtype = torch.from_numpy(arrays.pop()), PLAIN_TYPES[description]
        if tensor.dtype is not _STORED_AS.get(dtype, dtype):
            raise ValueError(f"a tensor of {description} cannot be stored as {tensor.dtype}")
        return tensor.view(dtype) if dtype in _STORED_AS else tensor
    layout, *types = description
    return _put_together(layout, [_restore(str(each), arrays) for each in types])


def _taken_apart(tensor: Tensor) -> tuple[str, list[Tensor]]:
    if tensor.layout is torch.jagged and not isinstance(tensor.shape[1], int):
        lengths = tensor.lengths()
        return "jagged", [tensor.values(), tensor.offsets(), *([] if lengths is None else [lengths])]
    if tensor.dtype in _QUANTIZED:
        if tensor.qscheme() == torch.per_tensor_affine:
            rule = [torch.tensor(tensor.q_scale(), dtype=torch.float64), torch.tensor(tensor.q_zero_point())]
        else:
            axis = torch.tensor(tensor.q_per_channel_axis())
            rule = [tensor.q_per_channel_scales(), tensor.q_per_channel_zero_points(), axis]
        return _TYPE_NAMES[tensor.dtype], [tensor.int_repr(), *rule]
    if tensor.layout is torch.sparse_coo:
        layout = "coalesced" if tensor.is_coalesced() else "coo"
        return layout, [torch.tensor(tensor.shape), tensor._indices(), tensor._values()]
    if tensor.layout in _COMPRESSED:
        pointers = tensor.crow_indices() if tensor.layout in _BY_ROWS else tensor.ccol_indices()
        indices = tensor.col_indices() if tensor.layout in _BY_ROWS else tensor.row_indices()
        return _COMPRESSED[tensor.layout], [torch.tensor(tensor.shape), pointers, indices, tensor.values()]
    raise ValueError(f"the format has no place for this form of {tensor.dtype} in the layout {tensor.layout}")


def _put_together(layout: str, parts: list[Tensor]) -> Tensor:
    if layout == "jagged":
        return _jagged(*parts)
    if layout in _QUANTIZED_TYPES:
        return _quantized(_QUANTIZED_TYPES[layout], *parts)
    shape, *rest = parts
    if shape.ndim != 1:
        raise ValueError("a shape must be a vector")
    if layout in ("coo", "coalesced"):
        indices, values = rest
        return torch.sparse_coo_tensor(
            indices, values, shape.tolist(), check_invariants=True, is_coalesced=layout == "coalesced"
        )
    pointers, indices, values = rest
    found = {name: each for each, name in _COMPRESSED.items()}[layout]
    return torch.sparse_compressed_tensor(
        pointers, indices, values, shape.tolist(), layout=found, check_invariants=True
    )


def _jagged(values: Tensor, offsets: Tensor, lengths: Tensor | None = None) -> Tensor:
    counts = offsets.diff() if lengths is None else lengths
    if {offsets.dtype, counts.dtype} - {torch.int32, torch.int64} or offsets.shape != (counts.numel() + 1,):
        raise ValueError("a jagged tensor needs a vector of offsets, and any lengths one fewer")
    is_inside = (offsets >= 0).all() and (offsets <= len(values)).all()
    if counts.ndim != 1 or not is_inside or ((counts < 0) | (counts > len(values) - offsets[:-1])).any():
        raise ValueError("the rows of a jagged tensor must lie within its values")
    return torch.nested.nested_tensor_from_jagged(values, offsets, lengths)


def _quantized(dtype: torch.dtype, integers: Tensor, scale: Tensor, zero: Tensor, axis: Tensor | None = None) -> Tensor:
    """PyTorch has no public way to give the integers, so they are copied over those of quantized zeros."""
    zeros = torch.zeros(integers.shape, dtype=torch.float32)
    if axis is None:
        tensor = torch.quantize_per_tensor(zeros, float(scale), int(zero), dtype)
    else:
        tensor = torch.quantize_per_channel(zeros, scale, zero, int(axis), dtype)
    torch.empty(0, dtype=_QUANTIZED[dtype]).set_(tensor.untyped_storage()).copy_(integers.reshape(-1))
    return tensor
