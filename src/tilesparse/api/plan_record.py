"""A plan as a description and plain arrays, and back.

The record holds the matrix and the schedule, not the layout. Any schedule that passes a few simple checks is
safe, whereas a layout would have to be trusted, and the kernels' format stays free to change.
"""

import json
from typing import Any

import numpy as np

from tilesparse.api.checks import check_count, check_shape, integer_vector, own_ids, own_indptr, type_name_of
from tilesparse.api.home import Home
from tilesparse.api.matrix import SparseMatrix, assemble
from tilesparse.api.plan_options import check_options
from tilesparse.formats.amb import MOST_RUN, MOST_SEGMENT, Blocking
from tilesparse.formats.csr import Array, Compressed, Csr, id_type
from tilesparse.formats.schedule import Schedule
from tilesparse.frameworks import framework_of
from tilesparse.ops.planned import Planned
from tilesparse.planning.pieces import cut_hubs
from tilesparse.planning.planner import MODELS, Analysis, Options, build_program, devices_of
from tilesparse.planning.program import AmbProgram, AnyProgram
from tilesparse.planning.vector_planner import has_amb, rebuild


def to_record(matrix: SparseMatrix, planned: Planned) -> tuple[dict[str, Any], dict[str, Array]]:
    """Everything that it takes to have this plan again."""
    operand = matrix._operand
    analysis, (csr, entry_ids) = planned.analysis(operand.flipped), operand.compressed()
    description: dict[str, Any] = {
        "shape": matrix.shape,
        "index_type": matrix._home.index_type,
        "options": planned.options._asdict(),
        "reordered": analysis.reordered,
        "seconds": analysis.seconds,
        "model": planned.model,
    }
    arrays: dict[str, Array] = {"indptr": csr.indptr, "indices": csr.indices}
    if isinstance(program := analysis.program, AmbProgram):
        description["blocking"] = program.blocking._asdict()
        arrays |= {} if program.order is None else {"order": program.order}
    else:
        schedule = program.schedule()
        description["window_rows"] = schedule.window_rows
        arrays |= {"order": schedule.order, "block_ptr": schedule.block_ptr, "entry_labels": schedule.labels}
    if entry_ids is not None:
        arrays["entry_ids"] = entry_ids
    if (values := operand.values) is not None:
        values = np.ascontiguousarray(framework_of(values).to_numpy(values))
        description["value_type"], arrays["values"] = values.dtype.name, values.view(np.uint8)
    if matrix._labels is not None:
        description["name_type"] = matrix._labels.dtype.kind
        arrays["names"] = np.frombuffer(json.dumps(matrix._labels.tolist()).encode(), np.uint8)
    return description, arrays


def from_record(description: dict[str, Any], arrays: dict[str, Array]) -> tuple[SparseMatrix, Planned]:
    """The reverse. Nothing in the record is trusted."""
    matrix = _matrix(description, arrays)
    options = check_options(**description["options"])
    model, csr = description.get("model", "cpu"), matrix._operand.compressed().csr
    planned = Planned(matrix._operand.constants.structure, options, model if model in MODELS else "cpu")
    program = (_amb_program if "blocking" in description else _program)(csr, options, model, description, arrays)
    if program is not None:
        planned.adopt(Analysis(program, bool(description["reordered"]), float(description["seconds"])))
    return matrix, planned


def _program(
    csr: Csr, options: Options, model: str, description: dict[str, Any], arrays: dict[str, Array]
) -> AnyProgram | None:
    if (height := description["window_rows"]) not in MODELS.get(model, ()):
        return None  # A schedule for another tile shape is made anew.
    pieces = cut_hubs(csr)
    order = _permutation(arrays, "order", pieces.csr.rows).astype(np.int32)
    block_ptr = np.unique(own_indptr(integer_vector(arrays["block_ptr"], "block_ptr"), "block_ptr", len(order)))
    labels = np.array(arrays["entry_labels"], np.uint8)
    if labels.shape != (csr.nnz,):
        raise ValueError(f"entry_labels must have shape ({csr.nnz},), got {labels.shape}")
    return build_program(pieces, Schedule(order, block_ptr, labels, int(height)), devices_of(model, options)[0])


def _amb_program(
    csr: Csr, options: Options, model: str, description: dict[str, Any], arrays: dict[str, Array]
) -> AnyProgram | None:
    run = check_count(description["blocking"]["run"], "run", 1, min(MOST_RUN, csr.cols))
    blocking = Blocking(run, check_count(description["blocking"]["segment"], "segment", 1, MOST_SEGMENT))
    order = _permutation(arrays, "order", cut_hubs(csr).csr.rows) if description["reordered"] else None
    return rebuild(csr, options, model, order, blocking) if has_amb(csr, model) else None


def _matrix(description: dict[str, Any], arrays: dict[str, Array]) -> SparseMatrix:
    rows, cols = check_shape(description["shape"])
    indices = own_ids(integer_vector(arrays["indices"], "indices"), "indices", cols, "columns")[0]
    csr = Csr(own_indptr(integer_vector(arrays["indptr"], "indptr"), "indptr", len(indices)), indices, cols)
    if csr.rows != rows:
        raise ValueError(f"indptr must have {rows + 1:,} items, got {len(csr.indptr):,}")
    entry_ids = _permutation(arrays, "entry_ids", csr.nnz) if "entry_ids" in arrays else None
    values = (
        arrays["values"].view(type_name_of(description["value_type"], "value_type")) if "values" in arrays else None
    )
    home = Home("numpy", "int32" if description["index_type"] == "int32" else "int64")
    matrix = assemble((rows, cols), Compressed(csr, entry_ids), values, home)
    if "names" in arrays:
        name_type = {"i": np.int64, "u": np.uint64, "U": str}.get(description["name_type"], object)
        return matrix.with_labels(np.array(json.loads(arrays["names"].tobytes()), name_type))
    return matrix


def _permutation(arrays: dict[str, Array], name: str, size: int) -> Array:
    ids, seen = integer_vector(arrays[name], name), np.zeros(size, np.bool_)
    if len(ids) == size and (not size or 0 <= ids.min() <= ids.max() < size):
        seen[ids] = True
        if seen.all():
            return np.array(ids, id_type(size))
    raise ValueError(f"{name} must be a permutation of {size:,} items")
