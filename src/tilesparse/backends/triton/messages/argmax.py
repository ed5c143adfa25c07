"""The gradient of a maximum or a minimum. See `cpu/winners.py`. Each target gathers what it won."""

from typing import Any

from tilesparse.backends.portable.messages.argmax import pick_by_columns
from tilesparse.backends.triton.messages.aggregate import reduce_messages
from tilesparse.backends.triton.messages.row_schedule import Walk
from tilesparse.backends.triton.messages.sddmm import dots
from tilesparse.frameworks import framework_named

GATHERS = True


def pick(walk: Walk, array: Any, winners: Any, site: str) -> Any:
    """What the winners had of an operand. It is one gather, which needs no kernel of ours."""
    return pick_by_columns(framework_named("torch"), walk.columns if site == "col" else None, array.detach(), winners)


def place(walk: Walk, array: Any, winners: Any, site: str) -> Any:
    """The transpose of `pick`. For the columns, `walk` is that of the transposed matrix."""
    return (
        reduce_messages(walk, array, winners, "won", "add", "sum")
        if site == "col"
        else dots(walk, array, winners, won=True)
    )
