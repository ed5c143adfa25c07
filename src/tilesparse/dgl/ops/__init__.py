"""DGL's operators, with their shortcuts such as `u_mul_e_sum(g, x, y)`, `copy_u_max(g, x)` and `u_dot_v(g, x, y)`."""

from collections.abc import Callable
from typing import Any

from torch import Tensor

from tilesparse.dgl.base import refuse_other_names
from tilesparse.dgl.function import OPERATORS, REDUCERS, TARGET_PAIRS
from tilesparse.dgl.ops.general import edge_softmax, gsddmm, gspmm
from tilesparse.dgl.ops.kernels import ARITHMETIC
from tilesparse.dgl.ops.segment import gather_mm, segment_mm, segment_reduce, segment_softmax

__getattr__ = refuse_other_names(__name__)


def _reducing(op: str, reducer: str) -> Callable[..., Tensor]:
    if op in ARITHMETIC:
        return lambda g, x, y: gspmm(g, op, reducer, x, y)
    return lambda g, x: gspmm(g, op, reducer, x, x)


def _combining(op: str, *targets: str) -> Callable[..., Tensor]:
    if op in OPERATORS:
        return lambda g, x, y: gsddmm(g, op, x, y, *targets)
    return lambda g, x: gsddmm(g, op, x, None, *targets)


_MESSAGES = {"copy_u": "copy_lhs", "copy_e": "copy_rhs"} | {f"u_{op}_e": op for op in ARITHMETIC}
_SHORTCUTS: dict[str, Any] = {
    **{f"{name}_{reducer}": _reducing(op, reducer) for name, op in _MESSAGES.items() for reducer in REDUCERS},
    **{f"_{op}_".join(pair): _combining(op, *pair) for op in OPERATORS for pair in TARGET_PAIRS},
    **{f"copy_{target}": _combining("copy_lhs", target) for target in "uve"},
}
globals().update(_SHORTCUTS)
__all__ = ["edge_softmax", "gather_mm", "gsddmm", "gspmm", "segment_mm", "segment_reduce", "segment_softmax"]
__all__ += _SHORTCUTS
