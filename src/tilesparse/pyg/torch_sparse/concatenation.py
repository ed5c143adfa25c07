"""Joining matrices."""

import itertools

import torch
from torch import Tensor

from tilesparse.pyg.operators import operator
from tilesparse.pyg.torch_sparse.tensor import SparseTensor, rebuilt


@operator("csr::joined(Tensor[] pieces, int[] steps, bool are_pointers) -> Tensor")
def _joined(pieces: list[Tensor], steps: list[int], are_pointers: bool) -> Tensor:
    """Vectors end to end, each raised by the sum of the earlier steps. Of pointers, only the first 0 stays."""
    if are_pointers:
        pieces = [pieces[0], *(piece[1:] for piece in pieces[1:])]
    whole = torch.cat(pieces)
    offsets = itertools.accumulate(steps, initial=0)
    for part, offset in zip(torch.split(whole, [piece.shape[0] for piece in pieces]), offsets, strict=False):
        if offset:
            part += offset
    return whole


def _join(tensors: list[SparseTensor], downwards: bool, rightwards: bool) -> SparseTensor:
    """Each matrix goes below the last, to its right, or both. Cached layouts that stay valid are joined too."""
    heights, widths = [each.sparse_size(0) for each in tensors], [each.sparse_size(1) for each in tensors]
    entries, zeros = [each.nnz() for each in tensors], [0] * len(tensors)
    steps = {"row": heights if downwards else zeros, "col": widths if rightwards else zeros, "value": zeros}
    if downwards:
        steps.update({"rowptr": entries, "rowcount": zeros})
    if rightwards:
        steps.update({"colptr": entries, "colcount": zeros})
    if downwards and rightwards:
        steps.update({"csr2csc": entries, "csc2csr": entries})
    if not (downwards and all([each.storage.has_rowptr() for each in tensors])):  # noqa: C419  (for TorchScript)
        for each in tensors:
            each.storage.row()
    blocks = [each.storage.parts() for each in tensors]
    parts: dict[str, Tensor] = {}
    for name, step in steps.items():
        if all([name in block for block in blocks]):  # noqa: C419
            pieces = [block[name] for block in blocks]
            parts[name] = _joined(pieces, step, name.endswith("ptr"))
    sizes = sum(heights) if downwards else max(heights), sum(widths) if rightwards else max(widths)
    result = rebuilt(tensors[0], parts, sizes)
    if not downwards:
        result.storage.sort_()
    return result


def cat(tensors: list[SparseTensor], dim: int | tuple[int, int] | list[int]) -> SparseTensor:
    """Join matrices along an axis, or with `dim=(0, 1)` along the diagonal. The result is a pattern if any of them is.

    Along rows or columns, the other size is the largest of theirs. Along an axis of the values, all must have the
    entries of the first.
    """
    if len(tensors) == 0:
        raise ValueError("tensors must hold at least one matrix, got none")
    if isinstance(dim, int):
        axis = tensors[0].axis(dim)
        if axis < 2:
            return _join(tensors, axis == 0, axis == 1)
        return tensors[0].set_value(torch.cat([each.values_or_ones() for each in tensors], axis - 1), "coo")
    axes = dim if isinstance(dim, list) else list(dim)
    if sorted(axes) != [0, 1]:
        raise ValueError(f"dim must be one axis or (0, 1), got {axes}")
    return _join(tensors, True, True)
