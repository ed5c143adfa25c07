"""Reductions of the items along `dim` that share an index.

An empty group gives 0, and its position is the length of the axis. The numbers in `out` take part in the reduction.
"""

from torch import Tensor

from tilesparse.pyg.torch_scatter.reductions import by_index


def scatter(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
    reduce: str = "sum",
) -> Tensor:
    """Each group's "sum", "mul", "mean", "min" or "max"."""
    return by_index(src, index, dim, out, dim_size, reduce, "floor")[0]


def scatter_sum(
    src: Tensor, index: Tensor, dim: int = -1, out: Tensor | None = None, dim_size: int | None = None
) -> Tensor:
    """Each group's sum."""
    return by_index(src, index, dim, out, dim_size, "sum", "floor")[0]


def scatter_add(
    src: Tensor, index: Tensor, dim: int = -1, out: Tensor | None = None, dim_size: int | None = None
) -> Tensor:
    """Another name for `scatter_sum`."""
    return by_index(src, index, dim, out, dim_size, "add", "floor")[0]


def scatter_mul(
    src: Tensor, index: Tensor, dim: int = -1, out: Tensor | None = None, dim_size: int | None = None
) -> Tensor:
    """Each group's product, or 1 if it is empty."""
    return by_index(src, index, dim, out, dim_size, "mul", "floor")[0]


def scatter_mean(
    src: Tensor, index: Tensor, dim: int = -1, out: Tensor | None = None, dim_size: int | None = None
) -> Tensor:
    """Each group's mean."""
    return by_index(src, index, dim, out, dim_size, "mean", "floor")[0]


def scatter_min(
    src: Tensor, index: Tensor, dim: int = -1, out: Tensor | None = None, dim_size: int | None = None
) -> tuple[Tensor, Tensor]:
    """Each group's minimum and its position."""
    return by_index(src, index, dim, out, dim_size, "min", "floor")


def scatter_max(
    src: Tensor, index: Tensor, dim: int = -1, out: Tensor | None = None, dim_size: int | None = None
) -> tuple[Tensor, Tensor]:
    """Each group's maximum and its position."""
    return by_index(src, index, dim, out, dim_size, "max", "floor")
