"""For each entry (i, j), the dot product of X[i] and Y[j]."""

from typing import Any

from tilesparse.backends.portable.batches import batch_rows, passes
from tilesparse.formats.csr import Array
from tilesparse.frameworks import upload
from tilesparse.frameworks.adapter import Framework


def prepare(framework: Framework, device: str, row: Array, col: Array) -> list[tuple[Any, Any]]:
    """Send the entries' rows and columns to a device, in batches."""
    size = batch_rows(device)
    parts = [slice(first, first + size) for first in range(0, len(row), size)]
    return [(upload(framework, device, row[part]), upload(framework, device, col[part])) for part in parts]


def sddmm(framework: Framework, pairs: list[tuple[Any, Any]], x: Any, y: Any) -> Any:
    """The dot products in the order of `pairs`, in the type that sums `x` and `y`."""
    steps, total = framework.steps, None
    for left, right in zip(passes(framework, x), passes(framework, y), strict=True):
        dots = steps.join([steps.row_sums(steps.gather(left, row) * steps.gather(right, col)) for row, col in pairs], 0)
        total = dots if total is None else total + dots
    return total
