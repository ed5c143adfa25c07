"""As in `scatter`, along the last axis of a sorted index."""

from torch import Tensor

from tilesparse.pyg.operators import operator
from tilesparse.pyg.torch_scatter.groups import ByIndex
from tilesparse.pyg.torch_scatter.reductions import by_index, written


def segment_coo(
    src: Tensor, index: Tensor, out: Tensor | None = None, dim_size: int | None = None, reduce: str = "sum"
) -> Tensor:
    """Each group's "sum", "mean", "min" or "max"."""
    return by_index(src, index, index.dim() - 1, out, dim_size, reduce, "trunc")[0]


def segment_sum_coo(src: Tensor, index: Tensor, out: Tensor | None = None, dim_size: int | None = None) -> Tensor:
    """Each group's sum."""
    return by_index(src, index, index.dim() - 1, out, dim_size, "sum", "trunc")[0]


def segment_add_coo(src: Tensor, index: Tensor, out: Tensor | None = None, dim_size: int | None = None) -> Tensor:
    """Another name for `segment_sum_coo`."""
    return by_index(src, index, index.dim() - 1, out, dim_size, "add", "trunc")[0]


def segment_mean_coo(src: Tensor, index: Tensor, out: Tensor | None = None, dim_size: int | None = None) -> Tensor:
    """Each group's mean."""
    return by_index(src, index, index.dim() - 1, out, dim_size, "mean", "trunc")[0]


def segment_min_coo(
    src: Tensor, index: Tensor, out: Tensor | None = None, dim_size: int | None = None
) -> tuple[Tensor, Tensor]:
    """Each group's minimum and its position."""
    return by_index(src, index, index.dim() - 1, out, dim_size, "min", "trunc")


def segment_max_coo(
    src: Tensor, index: Tensor, out: Tensor | None = None, dim_size: int | None = None
) -> tuple[Tensor, Tensor]:
    """Each group's maximum and its position."""
    return by_index(src, index, index.dim() - 1, out, dim_size, "max", "trunc")


def gather_coo(src: Tensor, index: Tensor, out: Tensor | None = None) -> Tensor:
    """The items of `src` that the index names."""
    return _gather(src, index, out)


@operator("groups::gather_coo(Tensor src, Tensor index, Tensor? out) -> Tensor")
def _gather(src: Tensor, index: Tensor, out: Tensor | None) -> Tensor:
    dim = index.dim() - 1
    return written(ByIndex(src, index, dim, src.shape[dim], index.shape[dim]).gather(src), out)
