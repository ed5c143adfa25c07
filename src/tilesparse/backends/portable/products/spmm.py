"""Y = A X: tiles by batched matrix products, and the other entries one by one, all added to their rows."""

from typing import Any, NamedTuple

import numpy as np

from tilesparse.backends.portable.batches import batch_rows, merged, passes, spread
from tilesparse.formats.csr import Array, id_type
from tilesparse.formats.hybrid import STRIP, Hybrid
from tilesparse.frameworks import upload
from tilesparse.frameworks.adapter import Framework, Steps, sum_type_name


class Batch(NamedTuple):
    """Some entries, or some tiles with their rows and columns end to end."""

    entries: Any  # the ids of its values
    rows: Any
    columns: Any
    cells: Any  # where each value lies in the dense tiles; None for the row engine


class Layout(NamedTuple):
    """A matrix on a device."""

    batches: list[Batch]
    spill_owners: Any
    rows: int
    height: int
    depth: int


def prepare(framework: Framework, device: str, hybrid: Hybrid, entries: Array | None) -> Layout:
    """Send a matrix to a device. `entries` has the id of each of its values, unless they count up from 0."""
    tiles, rest, size = hybrid.tiles, hybrid.rest, batch_rows(device)
    if entries is None:
        entries = np.arange(rest.nnz, dtype=id_type(rest.nnz))
    batches = []

    def add(ids: Array, rows: Array, columns: Array, cells: Array | None) -> None:
        arrays = (ids, rows.ravel().astype(framework.steps.ROW_IDS), columns.ravel(), cells)
        batches.append(Batch(*(None if array is None else upload(framework, device, array) for array in arrays)))

    for first in range(0, len(tiles.columns), size // STRIP):
        end = min(first + size // STRIP, len(tiles.columns))
        windows = np.searchsorted(tiles.window_ptr, np.arange(first, end, tiles.depth // STRIP), side="right") - 1
        rows = np.maximum(tiles.rows[windows], 0)  # A row past the last adds its zeros to the first.
        ids = entries[tiles.strip_ptr[first] : tiles.strip_ptr[end]]
        add(ids, rows, tiles.columns[first:end], tiles.cells(first, end).astype(np.int32))
    owners, spill_owners = spread(rest.indptr, hybrid.owners, hybrid.rows)
    for first in range(0, rest.nnz, size):
        part = slice(first, first + size)
        add(entries[tiles.nnz :][part], owners[part], rest.indices[part], None)
    spill = upload(framework, device, spill_owners.astype(framework.steps.ROW_IDS))
    return Layout(batches, spill, hybrid.rows, tiles.height, tiles.depth)


def arrange(framework: Framework, layout: Layout, values: Any, element: str) -> list[Any]:
    """Each batch's values, for operands of the type `element`."""
    values = framework.cast(values, sum_type_name(element))
    return [framework.steps.gather(values, batch.entries) for batch in layout.batches]


def accepts(framework: Framework, layout: Layout, x: Any, tf32: bool) -> bool:
    """Whether the layout gives the right product. Tiles would multiply their zeros by an infinity in `x`."""
    if layout.batches[0].cells is None:
        return True
    return framework.steps.is_matmul_exact(x, tf32) and framework.steps.is_finite(x)


def spmm(framework: Framework, layout: Layout, values: list[Any], x: Any, tf32: bool) -> Any:
    """The product with a 2-D `x`, in the type that sums it."""
    parts = [_multiply(framework.steps, layout, values, columns) for columns in passes(framework, x)]
    return parts[0] if len(parts) == 1 else framework.steps.join(parts, 1)


def _multiply(steps: Steps, layout: Layout, values: list[Any], x: Any) -> Any:
    width = x.shape[1]
    total = steps.zeros((layout.rows + layout.spill_owners.shape[0], width), x)
    for batch, weights in zip(layout.batches, values, strict=True):
        gathered = steps.gather(x, batch.columns)
        if batch.cells is None:
            terms = gathered * weights.reshape(-1, 1)
        else:
            cells = steps.add_rows(steps.zeros((gathered.shape[0] * layout.height,), x), batch.cells, weights)
            tiles = cells.reshape(-1, layout.height, layout.depth)
            terms = steps.matmul(tiles, gathered.reshape(-1, layout.depth, width)).reshape(-1, width)
        total = steps.add_rows(total, batch.rows, terms)
    return merged(steps, total, layout.spill_owners)
