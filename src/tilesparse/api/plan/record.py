"""Serialisation of a plan as a JSON description and plain arrays.

The record holds the matrix and the planner's schedule, and loading rebuilds the kernels' arrays from them. A few simple
checks make any schedule safe, whereas those arrays would have to be trusted. Their format also stays free to change.
"""

import numpy as np

from tilesparse.api.checks.arguments import check_count, integer_vector
from tilesparse.api.checks.index_copy import copy_indptr
from tilesparse.api.matrix.record import record_matrix, restore_matrix, restore_permutation
from tilesparse.api.matrix.sparse_matrix import SparseMatrix
from tilesparse.api.plan.options import check_options
from tilesparse.formats.amb import MOST_RUN, MOST_SEGMENT, Blocking
from tilesparse.formats.csr import Array, Csr
from tilesparse.formats.pieces import cut_hubs
from tilesparse.formats.schedule import PANELS, Schedule
from tilesparse.ops.planned import Planned
from tilesparse.planning.planner import MODELS, Analysis, Options, cost_models_of
from tilesparse.planning.program import AmbProgram, AnyProgram, Program
from tilesparse.planning.vector_planner import has_amb, rebuild
from tilesparse.storage.container import Description, Record


def to_record(matrix: SparseMatrix, planned: Planned) -> Record:
    """Serialise a plan with its matrix."""
    analysis, (description, arrays) = planned.analysis(matrix._operand.is_transposed), record_matrix(matrix)
    description |= {
        "options": planned.options._asdict(),
        "reordered": analysis.reordered,
        "seconds": analysis.seconds,
        "model": planned.model,
    }
    if isinstance(program := analysis.program, AmbProgram):
        description["blocking"] = program.blocking._asdict()
        arrays |= {} if program.order is None else {"order": program.order}
    else:
        schedule = program.schedule()
        description |= {"window_rows": schedule.window_rows, "sweeps": schedule.sweeps}
        arrays |= {"order": schedule.order, "block_ptr": schedule.block_ptr, "entry_labels": schedule.labels}
    return description, arrays


def from_record(description: Description, arrays: dict[str, Array]) -> tuple[SparseMatrix, Planned]:
    """Rebuild a plan from what `to_record` gave. It may come from a file, so everything is checked."""
    matrix = restore_matrix(description, arrays)
    options = check_options(**description["options"])
    model, csr = description.get("model", "cpu"), matrix._operand.compressed().csr
    planned = Planned(matrix._operand.structure, options, model if model in MODELS else "cpu")
    program = (_amb_program if "blocking" in description else _program)(csr, options, model, description, arrays)
    if program is not None:
        planned.adopt(Analysis(program, bool(description["reordered"]), float(description["seconds"])))
    return matrix, planned


def _program(
    csr: Csr, options: Options, model: str, description: Description, arrays: dict[str, Array]
) -> AnyProgram | None:
    if (height := description["window_rows"]) not in MODELS.get(model, ()):
        return None  # The schedule is for a window height that this release lacks, so plan again on first use.
    pieces = cut_hubs(csr)
    order = restore_permutation(arrays, "order", pieces.csr.rows).astype(np.int32)
    block_ptr = np.unique(copy_indptr(integer_vector(arrays["block_ptr"], "block_ptr"), "block_ptr", len(order)))
    labels = integer_vector(arrays["entry_labels"], "entry_labels").astype(np.uint8)
    if labels.shape != (csr.nnz,):
        raise ValueError(f"entry_labels must have shape ({csr.nnz},), got {labels.shape}")
    sweeps = check_count(description.get("sweeps", 0), "sweeps", 0, PANELS - 1)
    schedule = Schedule(order, block_ptr, labels, int(height), sweeps)
    return Program.build(pieces, schedule, cost_models_of(model, options)[0].tile_cols)


def _amb_program(
    csr: Csr, options: Options, model: str, description: Description, arrays: dict[str, Array]
) -> AnyProgram | None:
    run = check_count(description["blocking"]["run"], "run", 1, min(MOST_RUN, csr.cols))
    blocking = Blocking(run, check_count(description["blocking"]["segment"], "segment", 1, MOST_SEGMENT))
    order = restore_permutation(arrays, "order", cut_hubs(csr).csr.rows) if description["reordered"] else None
    return rebuild(csr, options, model, order, blocking) if has_amb(csr, model) else None
