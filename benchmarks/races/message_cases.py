"""The message-passing computations that are timed."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from tilesparse import aggregate, attention, edge_softmax, sddmm

HEADS = 8
DEFAULT_WIDTHS = {"aggregate": 64, "sddmm": 64, "edge_softmax": HEADS, "attention": 8 * HEADS}


class Computation(NamedTuple):
    name: str
    ours: Callable[..., Any]  # takes a matrix and the operands, and answers in their framework
    shapes: list[tuple[int, ...]]
    with_backward: bool = False


def computations(op: str, shape: tuple[int, int], nnz: int, width: int) -> list[Computation]:
    """What `--op` stands for. The width of a softmax is its heads, and that of attention is shared by `HEADS`."""
    rows, cols = shape
    if op == "aggregate":
        return [Computation(each, partial(aggregate, reduce=each), [(cols, width)]) for each in ("sum", "mean", "max")]
    if op == "sddmm":
        return [Computation("sddmm", sddmm, [(rows, width), (cols, width)])]
    if op == "edge_softmax":
        return [Computation("softmax", edge_softmax, [(nnz, width)])]
    if width % HEADS:
        raise ValueError(
            f"--width must be a multiple of {HEADS} for --op attention, which has that many heads, got {width}"
        )
    head = HEADS, width // HEADS
    return [
        Computation("dot", attention, [(rows, *head), (cols, *head), (cols, *head)], True),
        Computation(
            "additive", partial(attention, score="additive"), [(rows, HEADS), (cols, HEADS), (cols, *head)], True
        ),
    ]
