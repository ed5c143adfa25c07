"""DGL's operators, with their shortcuts such as `u_mul_e_sum(g, x, y)`, `copy_u_max(g, x)` and `u_dot_v(g, x, y)`."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from tilesparse.dgl.base import refuse_other_names
from tilesparse.dgl.function import OPERATORS, REDUCERS, TARGET_NAMES, TARGET_PAIRS, named
from tilesparse.dgl.ops.general import edge_softmax, gsddmm, gspmm
from tilesparse.dgl.ops.kernels import ARITHMETIC
from tilesparse.dgl.ops.segment import gather_mm, segment_mm, segment_reduce, segment_softmax
from tilesparse.dgl.ops.several import Operand, Result

if TYPE_CHECKING:
    from tilesparse.dgl.schema import Schema

__getattr__ = refuse_other_names(__name__)

_Shortcut = Callable[..., Result]


def _reducing(op: str, reducer: str) -> _Shortcut:
    def shortcut(g: "Schema", x: Operand, y: Operand) -> Result:
        return gspmm(g, op, reducer, x, y)

    doc = f"Each node's {reducer} of {op!r} of `x[source]` and `y[edge]` over its incoming edges. See `gspmm`."
    return named(shortcut, __name__, f"u_{op}_e_{reducer}", doc)


def _reducing_copies(target: str, reducer: str) -> _Shortcut:
    def shortcut(g: "Schema", x: Operand) -> Result:
        return gspmm(g, "copy_lhs" if target == "u" else "copy_rhs", reducer, x, x)

    doc = f"Each node's {reducer} of `x[{TARGET_NAMES[target]}]` over its incoming edges. See `gspmm`."
    return named(shortcut, __name__, f"copy_{target}_{reducer}", doc)


def _combining(op: str, lhs: str, rhs: str) -> _Shortcut:
    def shortcut(g: "Schema", x: Operand, y: Operand) -> Result:
        return gsddmm(g, op, x, y, lhs, rhs)

    doc = f"For each edge, {op!r} of `x[{TARGET_NAMES[lhs]}]` and `y[{TARGET_NAMES[rhs]}]`. See `gsddmm`."
    return named(shortcut, __name__, f"{lhs}_{op}_{rhs}", doc)


def _copying(target: str) -> _Shortcut:
    def shortcut(g: "Schema", x: Operand) -> Result:
        return gsddmm(g, "copy_lhs", x, None, target)

    return named(shortcut, __name__, f"copy_{target}", f"For each edge, `x[{TARGET_NAMES[target]}]`. See `gsddmm`.")


_SHORTCUTS = [
    *(_reducing(op, reducer) for op in ARITHMETIC for reducer in REDUCERS),
    *(_reducing_copies(target, reducer) for target in "ue" for reducer in REDUCERS),
    *(_combining(op, *pair) for op in OPERATORS for pair in TARGET_PAIRS),
    *map(_copying, "uve"),
]
globals().update({each.__name__: each for each in _SHORTCUTS})
__all__ = ["edge_softmax", "gather_mm", "gsddmm", "gspmm", "segment_mm", "segment_reduce", "segment_softmax"]
__all__ += [each.__name__ for each in _SHORTCUTS]
