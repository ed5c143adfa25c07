"""The bytes that a product on an H100 would move, counted from its plan. Nothing runs on a device."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from benchmarks.settings import Settings
from tilesparse.backends.triton.products.tasks import cut_tasks
from tilesparse.cli.bench.problem import load_problem
from tilesparse.cli.common.sources import Source
from tilesparse.formats.csr import Array, Csr
from tilesparse.formats.hybrid import Hybrid, rows_only
from tilesparse.formats.pieces import cut_hubs
from tilesparse.formats.tensor import Tensor
from tilesparse.ops.executor import HOST
from tilesparse.planning.accelerators.cost_models import PASS_WIDTH
from tilesparse.planning.cost_model import CostModel
from tilesparse.planning.ordering.locality import count_misses
from tilesparse.planning.planner import ITEMSIZES, Options, analyse, cost_models_of
from tilesparse.planning.program import Program
from tilesparse.runtime.progress import step


@dataclass(frozen=True)
class Moved:
    """Bytes that the kernels ask of the L2 cache, and those that a model of the cache takes from memory or gives it."""

    requested: int
    memory: int


@dataclass(frozen=True)
class Traffic:
    matrix: str
    nnz: int
    width: int
    floor: int  # compressed rows and the operand read once, and the result written once
    planned: Moved
    unplanned: Moved
    tile_share: float
    height: int


def measure(source: Source, settings: Settings) -> Iterator[Traffic]:
    """Plan the matrix for Hopper, and count at each width."""
    problem = load_problem(source, settings.dtype)
    indptr, indices, (rows, cols) = problem.indptr, problem.indices, problem.shape
    csr, itemsize = Csr(indptr.astype(np.int64), indices.astype(np.int32), cols), ITEMSIZES[settings.dtype]
    programs: dict[int, Program] = {}
    for width in settings.widths:
        options = Options(min(width, PASS_WIDTH), settings.dtype, settings.strategy, "auto", False, None)
        devices = cost_models_of("hopper", options)
        with step(f"{source.name}, width {width}"):
            program = programs.get(options.width) or analyse(csr, options, devices).program
            assert isinstance(program, Program)
            assert isinstance(program.layout, Hybrid)
            programs, pieces = {options.width: program}, cut_hubs(csr).csr
            given = np.arange(pieces.rows, dtype=np.int32)
            yield Traffic(
                matrix=source.name,
                nnz=csr.nnz,
                width=width,
                floor=(4 + itemsize) * csr.nnz + 4 * rows + (rows + cols) * width * itemsize,
                planned=_moved(program.layout, _loads(pieces, program.order, devices[0]), width, itemsize),
                unplanned=_moved(rows_only(csr), _loads(pieces, given, devices[0]), width, itemsize),
                tile_share=program.tile_nnz / csr.nnz,
                height=program.layout.tiles.height,
            )


def _loads(csr: Csr, order: Array, device: CostModel) -> int:
    """Rows of the operand that come from memory, if one processor took the matrix's rows in this order."""
    misses = count_misses(csr, order, device)
    return misses.near + misses.first or int(np.count_nonzero(np.bincount(csr.indices)))


def _moved(hybrid: Hybrid, loads: int, width: int, itemsize: int) -> Moved:
    """The matrix, the result and the spill all count as passing through memory."""
    tiles = hybrid.tiles
    tasks = cut_tasks(HOST.vectors, hybrid.rows, hybrid.rest, hybrid.owners, tiles if tiles.nnz else None)
    records: list[Tensor] = [tiles.columns, tiles.masks, tiles.starts, tiles.strip_ptr]
    records += tasks.tiles[:2] if tasks.tiles else ()
    matrix = sum(array.nbytes for array in records) + tiles.nnz * itemsize + hybrid.rest.nnz * max(itemsize, 4)
    matrix += sum(array.nbytes for stage in (tasks.rows, *tasks.merges) for array in stage[:4])
    streamed = (
        matrix * -(-width // PASS_WIDTH) + (hybrid.rows * itemsize + 2 * tasks.spill_rows * max(itemsize, 4)) * width
    )
    gathered = tiles.columns.size + hybrid.rest.nnz
    return Moved(streamed + gathered * width * itemsize, streamed + min(loads, gathered) * width * itemsize)
