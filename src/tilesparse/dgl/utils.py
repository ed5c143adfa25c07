"""Helpers for those who write layers."""

from typing import Any

from tilesparse.dgl.base import DGLError, refuse_other_names

__getattr__ = refuse_other_names(__name__)
__all__ = ["check_eq_shape", "expand_as_pair"]


def expand_as_pair(input_: Any, g: Any = None) -> tuple[Any, Any]:
    """What the sources and what the destinations get. A block's destinations are the first of its sources."""
    if isinstance(input_, tuple):
        return input_
    if g is None or not g.is_block:
        return input_, input_
    if hasattr(input_, "items"):
        return input_, {name: each[: g.num_dst_nodes(name)] for name, each in input_.items()}
    return input_, input_[: g.num_dst_nodes()]


def check_eq_shape(input_: Any) -> None:
    """The sources' and the destinations' features have one shape after the first axis."""
    src, dst = expand_as_pair(input_)
    if src.shape[1:] != dst.shape[1:]:
        raise DGLError(f"both sides' features must have one shape, got {tuple(src.shape)} and {tuple(dst.shape)}")
