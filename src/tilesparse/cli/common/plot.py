"""A picture of where a matrix's entries lie, before and after reordering."""

import importlib.util
import warnings
from pathlib import Path

import numpy as np

from tilesparse.api.matrix.sparse_matrix import SparseMatrix
from tilesparse.api.plan.reorder import reorder
from tilesparse.cli.common.display import printable
from tilesparse.cli.common.outputs import check_output
from tilesparse.formats.csr import Array
from tilesparse.runtime.progress import step
from tilesparse.storage.atomic import atomic_write

_SUFFIXES = (".png", ".pdf", ".svg", ".jpg", ".jpeg")
_CELLS = 512  # along each axis, at most
_CHUNK = 1 << 22


def check_plot(path: Path, source: Path | None) -> None:
    """Refuse a picture that could not be drawn or saved."""
    check_output(path, source, suffixes=_SUFFIXES)
    if importlib.util.find_spec("matplotlib") is None:
        raise ValueError("--plot needs Matplotlib: pip install matplotlib")


def save_plot(path: Path, matrix: SparseMatrix, title: str) -> None:
    """Draw the density of entries in the given order and in the planner's, on one colour scale."""
    from matplotlib.colors import LogNorm
    from matplotlib.figure import Figure

    rows, cols = matrix.shape
    if matrix.nnz == 0:
        raise ValueError(f"cannot plot {title}: it has no entries")
    with step("Reordering for the plot"):
        orders = {"As given": (np.arange(rows), np.arange(cols)), "Reordered": reorder(matrix)}
    with step(f"Drawing {path.name}"):
        row, col = matrix.coo()
        grids = {name: densities(row, col, *order) for name, order in orders.items()}
        filled = np.concatenate([grid[grid > 0] for grid in grids.values()])
        norm = LogNorm(filled.min() / 2, filled.max())

        figure = Figure(figsize=(12, 5.8), dpi=150, layout="constrained")
        figure.suptitle(f"{printable(title)}: {rows:,} x {cols:,}, {matrix.nnz:,} entries", parse_math=False)
        for position, (name, grid) in enumerate(grids.items(), start=1):
            axes = figure.add_subplot(1, 2, position, title=name, xlabel="column", ylabel="row")
            extent = (-0.5, cols - 0.5, rows - 0.5, -0.5)
            image = axes.imshow(grid, "magma_r", norm, extent=extent, aspect="auto", interpolation="nearest")
            axes.locator_params(integer=True, nbins=6)
        figure.colorbar(image, ax=figure.axes, label="density of entries")
        # A name may have letters that the font lacks, which Matplotlib warns of.
        with atomic_write(path) as stream, warnings.catch_warnings(action="ignore", category=UserWarning):
            figure.savefig(stream, format=path.name.rpartition(".")[2].lower())


def densities(row: Array, col: Array, row_order: Array, col_order: Array) -> Array:
    """Entries per position in each cell of a coarse grid over the matrix, taken in the given orders."""
    row_cell, col_cell = _cells(row_order), _cells(col_order)
    areas = np.outer(np.bincount(row_cell), np.bincount(col_cell))
    counts = np.zeros(areas.size)
    for start in range(0, len(row), _CHUNK):
        piece = slice(start, start + _CHUNK)
        counts += np.bincount(row_cell[row[piece]] * areas.shape[1] + col_cell[col[piece]], minlength=areas.size)
    grid: Array = counts.reshape(areas.shape) / areas
    return grid


def _cells(order: Array) -> Array:
    cells = np.empty(len(order), np.int32)
    cells[order] = np.arange(len(order)) * min(_CELLS, len(order)) // len(order)
    return cells
