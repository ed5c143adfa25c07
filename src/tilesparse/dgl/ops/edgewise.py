"""The operators that DGL has at its top level, such as `dgl.u_add_v`. They give a row for each edge of one type."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from torch import Tensor

from tilesparse.dgl.function import OPERATORS, named
from tilesparse.dgl.hints import EType
from tilesparse.dgl.ops.kernels import combine, on_edges

if TYPE_CHECKING:
    from tilesparse.dgl.schema import Schema

__all__ = ["copy_u", "copy_v", "u_add_v", "u_div_v", "u_dot_v", "u_mul_v", "u_sub_v"]


def copy_u(g: "Schema", x_node: Tensor, etype: EType = None) -> Tensor:
    """For each edge, its source's row of `x_node`."""
    return on_edges(g._relation(etype), "u", x_node)


def copy_v(g: "Schema", x_node: Tensor, etype: EType = None) -> Tensor:
    """For each edge, its destination's row of `x_node`."""
    return on_edges(g._relation(etype), "v", x_node)


def _u_op_v(op: str) -> Callable[..., Tensor]:
    def function(g: "Schema", x_node: Tensor, y_node: Tensor, etype: EType = None) -> Tensor:
        return combine(g._relation(etype), op, ("u", "v"), x_node, y_node)

    doc = f"For each edge, {op!r} of its source's row of `x_node` and its destination's row of `y_node`."
    return named(function, __name__, f"u_{op}_v", doc)


u_add_v, u_sub_v, u_mul_v, u_div_v, u_dot_v = map(_u_op_v, OPERATORS)
