"""Serialisation of one rank's part as a JSON description and plain arrays."""

from typing import Any, NamedTuple

import numpy as np

from tilesparse.api.checks.arguments import integer_vector
from tilesparse.api.checks.index_copy import copy_ids
from tilesparse.api.matrix.conversion import assemble
from tilesparse.api.matrix.index_spec import IndexSpec
from tilesparse.api.matrix.labels import Labels
from tilesparse.api.matrix.record import record_labels, record_matrix, restore_labels, restore_matrix
from tilesparse.api.matrix.sparse_matrix import SparseMatrix, wrap
from tilesparse.formats.csr import Array, Compressed
from tilesparse.planning.partition import Part
from tilesparse.storage.container import Record


class StoredPart(NamedTuple):
    """A loaded part: the fields of `planning.partition.Part`, with its values, global ids and labels."""

    matrix: SparseMatrix
    rows: Array
    cols: Array
    labels: Labels
    fetch_counts: list[int]
    send: Array
    send_counts: list[int]


def record_part(part: Part, rows: Array, cols: Array, values: Array | None, labels: Labels) -> Record:
    """Serialise a part. `rows` and `cols` are its global ids; `values` and `labels` are the whole matrix's."""
    csr, entry_ids = part.entries
    part_values = None if values is None else values[entry_ids]
    matrix = wrap(assemble((csr.rows, csr.cols), Compressed(csr, None), part_values, IndexSpec("numpy", "int32")))
    (description, arrays), names = record_matrix(matrix), record_labels(labels.select(rows, cols))
    exchange = {"fetch_counts": part.fetch_counts, "send": part.send, "send_counts": part.send_counts}
    return description | names[0], arrays | names[1] | exchange | {"rows": rows, "cols": cols}


def restore_part(
    description: dict[str, Any], arrays: dict[str, Array], shape: tuple[int, int], parts: int
) -> StoredPart:
    """Rebuild one of the `parts` parts of a matrix of `shape`. It comes from a file, so everything is checked."""

    def ids(name: str, size: int) -> Array:
        return copy_ids(integer_vector(arrays[name], name), name, size, "of them")[0]

    def counts(name: str, total: int) -> list[int]:
        found: list[int] = integer_vector(arrays[name], name).tolist()
        if len(found) != parts or min(found) < 0 or sum(found) != total:
            raise ValueError(f"{name} must be {parts:,} counts that sum to {total:,}")
        return found

    matrix = restore_matrix(description, {name: array for name, array in arrays.items() if not name.endswith("names")})
    rows, cols = ids("rows", shape[0]), ids("cols", shape[1])
    if len(rows) != matrix.shape[0]:
        raise ValueError(f"rows must have {matrix.shape[0]:,} items")
    labels = restore_labels(description, arrays, (len(rows), len(cols)))
    fetch_counts, send = counts("fetch_counts", matrix.shape[1] - len(cols)), ids("send", len(cols))
    owned = rows.astype(np.int64), cols.astype(np.int64)
    return StoredPart(matrix, *owned, labels, fetch_counts, send, counts("send_counts", len(send)))
