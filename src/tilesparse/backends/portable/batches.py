"""How much the portable back end gathers at once. That, and never the number of entries, bounds its memory."""

from collections.abc import Iterator
from typing import Any

from tilesparse.frameworks.adapter import Framework, sum_type_name

# A wider operand is taken in several passes.
_MOST_COLUMNS = 256


def batch_rows(device: str) -> int:
    """Rows of the dense operand in one gather. A processor wants them in cache, and an accelerator few launches."""
    return 1 << 13 if device == "cpu" else 1 << 18


def passes(framework: Framework, x: Any) -> Iterator[Any]:
    """Contiguous ranges of a dense operand's columns, in the type of its sums."""
    width, wide = x.shape[1], sum_type_name(framework.type_name(x))
    span = -(-width // -(-width // _MOST_COLUMNS))
    for first in range(0, width, span):
        yield framework.cast(framework.steps.columns(x, first, min(first + span, width)), wide)
