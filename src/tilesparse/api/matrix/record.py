"""Serialisation of a matrix as a JSON description and plain arrays, for plan files and partitions."""

import numpy as np

from tilesparse.api.checks.arguments import check_shape, integer_vector, type_name_of
from tilesparse.api.checks.index_copy import copy_ids, copy_indptr
from tilesparse.api.matrix.conversion import assemble
from tilesparse.api.matrix.index_spec import IndexSpec
from tilesparse.api.matrix.labels import Labels, labels_from_json, labels_to_json
from tilesparse.api.matrix.sparse_matrix import SparseMatrix, wrap
from tilesparse.formats.csr import Array, Compressed, Csr, id_type
from tilesparse.frameworks import framework_of
from tilesparse.storage.container import Description, Record

_PREFIXES = {"node": "", "row": "row_", "col": "col_"}  # of the arrays of names


def record_matrix(matrix: SparseMatrix) -> Record:
    """Serialise a matrix. Live values are stored as they are now."""
    (csr, entry_ids), (description, arrays) = matrix._operand.compressed(), record_labels(matrix._labels)
    description |= {"shape": matrix.shape, "index_type": matrix._spec.index_type}
    arrays |= {"indptr": csr.indptr, "indices": csr.indices}
    if entry_ids is not None:
        arrays["entry_ids"] = entry_ids
    if (values := matrix._operand.values) is not None:
        values = np.ascontiguousarray(framework_of(values).to_numpy(values))
        description["value_type"], arrays["values"] = values.dtype.name, values.view(np.uint8)
    return description, arrays


def restore_matrix(description: Description, arrays: dict[str, Array]) -> SparseMatrix:
    """Rebuild a matrix from what `record_matrix` gave. It may come from a file, so everything is checked."""
    rows, cols = check_shape(description["shape"])
    indices = copy_ids(integer_vector(arrays["indices"], "indices"), "indices", cols, "columns")[0]
    csr = Csr(copy_indptr(integer_vector(arrays["indptr"], "indptr"), "indptr", len(indices)), indices, cols)
    if csr.rows != rows:
        raise ValueError(f"indptr must have {rows + 1:,} items, got {len(csr.indptr):,}")
    entry_ids = restore_permutation(arrays, "entry_ids", csr.nnz) if "entry_ids" in arrays else None
    values = (
        arrays["values"].view(type_name_of(description["value_type"], "value_type")) if "values" in arrays else None
    )
    spec = IndexSpec("numpy", "int32" if description["index_type"] == "int32" else "int64")
    matrix = wrap(assemble((rows, cols), Compressed(csr, entry_ids), values, spec))
    return matrix._with_labels(restore_labels(description, arrays, matrix.shape))


def record_labels(labels: Labels) -> Record:
    """Serialise labels: one array for the nodes, or else one each for the rows and the columns that have any."""
    description, arrays = {}, {}
    for side, names in labels.by_side().items():
        description[f"{_PREFIXES[side]}name_type"] = names.dtype.kind
        arrays[f"{_PREFIXES[side]}names"] = np.frombuffer(labels_to_json(names), np.uint8)
    return description, arrays


def restore_labels(description: Description, arrays: dict[str, Array], shape: tuple[int, int]) -> Labels:
    """Rebuild and check the labels that `record_labels` serialised."""
    sides = {}
    for side, prefix in _PREFIXES.items():
        if f"{prefix}names" in arrays:
            names = labels_from_json(arrays[f"{prefix}names"].tobytes())
            sides[side] = names.astype(np.uint64) if description[f"{prefix}name_type"] == "u" else names
    return Labels.from_sides(sides, shape)


def restore_permutation(arrays: dict[str, Array], name: str, size: int) -> Array:
    """The array of that name, checked to hold each id below `size` once."""
    ids, seen = integer_vector(arrays[name], name), np.zeros(size, np.bool_)
    if len(ids) == size and (not size or 0 <= ids.min() <= ids.max() < size):
        seen[ids] = True
        if seen.all():
            return np.array(ids, id_type(size))
    raise ValueError(f"{name} must be a permutation of {size:,} items")
