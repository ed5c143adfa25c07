"""Sorting a matrix's entries, summing duplicates, and joining matrices along a diagonal."""

from collections.abc import Iterable
from functools import partial
from typing import cast

from tilesparse.api.checks.arguments import check_choice
from tilesparse.api.checks.exact_sums import sum_exactly
from tilesparse.api.matrix import arithmetic
from tilesparse.api.matrix.construct import MatrixLike, asmatrix
from tilesparse.api.matrix.sparse_matrix import SparseMatrix
from tilesparse.api.matrix.values import gather_values, ids_for_live, pairwise_rounds, pairwise_sum
from tilesparse.api.structure.query import Query
from tilesparse.api.structure.selection import Part, part_of
from tilesparse.formats.csr import Compressed
from tilesparse.formats.tensor import Tensor
from tilesparse.frameworks.untraced import untraced
from tilesparse.ops.live import Live, derive
from tilesparse.ops.operand import Operand
from tilesparse.ops.structure import Structure
from tilesparse.runtime.limits import check_dimensions


@untraced
def sort(A: MatrixLike, *, columns: bool = True) -> Part:
    """Sort a matrix's entries by row and column. The sort is stable, and duplicates are kept.

    Parameters
    ----------
    A : SparseMatrix, Plan or sparse array
    columns : bool
        False sorts by row alone.

    Returns
    -------
    Part
        `(matrix, entry_ids)`: the sorted matrix, and the id in `A` of each of its entries.

    Examples
    --------
    >>> matrix, entry_ids = ts.sort(ts.from_coo([1, 0, 0], [1, 2, 0], [10.0, 20.0, 30.0]))
    >>> matrix.values, entry_ids
    (array([30., 20., 10.]), array([2, 1, 0]))
    """
    check_choice(columns, "columns", (False, True))
    query = Query(A)
    csr, entry_ids = query.indices.sorted_rows(query.is_transposed) if columns else query.compressed()
    order = query.vectors.arange(csr.nnz) if entry_ids is None else query.on.framework.copy(entry_ids)
    return part_of(query, csr, order, query.matrix._labels)


@untraced
def coalesce(A: MatrixLike) -> SparseMatrix:
    """Sum duplicate entries, and sort the result by row and column.

    Parameters
    ----------
    A : SparseMatrix, Plan or sparse array

    Returns
    -------
    SparseMatrix
        With at most one entry in each cell. A pattern that has duplicates gets their counts as floating-point values.

    Examples
    --------
    >>> A = ts.coalesce(ts.from_coo([1, 0, 1], [1, 2, 1], [1.0, 2.0, 3.0]))
    >>> A.coo(), A.values
    (CooArrays(row=array([0, 1]), col=array([2, 1])), array([2., 4.]))
    """
    query = Query(A)
    matrix, v, (csr, entry_ids) = query.matrix, query.vectors, query.indices.sorted_rows(query.is_transposed)
    if csr.nnz < 2:
        return matrix
    cells = v.int64(query.kernels.expand_rows(csr)) * csr.cols + v.int64(csr.indices)
    firsts = v.nonzero(v.concatenate([v.zeros(1) + 1, v.int64(v.lengths(cells) > 0)]))
    values = matrix._operand.source if firsts.shape[0] == csr.nnz else matrix._source()
    if values is not None:
        values = values if entry_ids is None else derive(gather_values, values, ids_for_live(entry_ids, values))
        rounds = pairwise_rounds(v, v.concatenate([firsts, v.zeros(1) + csr.nnz]))
        summation = partial(pairwise_sum, rounds=[[ids_for_live(ids, values) for ids in each] for each in rounds])
        values = derive(sum_exactly, summation, values, matrix.is_pattern)
    merged = Compressed.of(v.searchsorted(firsts, csr.indptr), v.gather(csr.indices, firsts), csr.cols)
    return query.new_matrix(matrix.shape, merged, values, matrix._labels)


@untraced
def block_diag(matrices: Iterable[MatrixLike]) -> SparseMatrix:
    """Join matrices into one block-diagonal matrix, as for a batch of graphs.

    Parameters
    ----------
    matrices : iterable of SparseMatrix, Plan or sparse array
        At least one, and all on one device. Their types promote, and a pattern among matrices with values counts as
        ones.

    Returns
    -------
    SparseMatrix
        Each block's entries follow those of the previous one. The framework and index type are the first block's. The
        rows have labels if those of every block do, and the columns likewise.

    Examples
    --------
    >>> ts.block_diag([ts.from_coo([0, 0], [0, 1], [2.0, 3.0]), ts.from_coo([0], [0])]).to_dense()
    array([[2., 3., 0.],
           [0., 0., 1.]])
    """
    if not isinstance(matrices, Iterable) or hasattr(matrices, "shape"):
        raise TypeError(f"matrices must be a sequence of matrices, got {type(matrices).__name__}")
    blocks = [_block(at, each) for at, each in enumerate(matrices)]
    if not blocks:
        raise ValueError("matrices must hold at least one matrix, got none")
    spec, on, corners = blocks[0]._spec, blocks[0]._spec.executor(), [(0, 0)]
    for at, block in enumerate(blocks):
        if block._spec.device != spec.device:
            raise ValueError(f"matrices[{at}] must be on {spec.device}, as the first is, got {block._spec.device}")
        corners.append((corners[-1][0] + block.shape[0], corners[-1][1] + block.shape[1]))
    check_dimensions(*corners[-1], "the block-diagonal matrix")
    pairs = [block._operand.structure.indices(on).coordinates(block._operand.is_transposed) for block in blocks]
    row, col = (
        on.vectors.concatenate(
            [
                pair[axis] + corner[axis] if pair[axis].shape[0] else pair[axis]
                for pair, corner in zip(pairs, corners, strict=False)
            ]
        )
        for axis in (0, 1)
    )
    row, col = on.framework.cast(row, "int32"), on.framework.cast(col, "int32")
    sources = [block.nnz if block.is_pattern else block._operand.source for block in blocks]
    values, typed = None, [at for at, block in enumerate(blocks) if not block.is_pattern]
    if typed:
        lead = next((at for at in typed if isinstance(sources[at], Live)), typed[0])
        values = derive(arithmetic.join, lead, *sources)
    result = SparseMatrix(Operand.of(Structure(corners[-1], (row, col), on), None), spec)
    for_rows, for_cols = (
        [name for names in side for name in names.tolist()] if all(names is not None for names in side) else None
        for side in zip(*(block._labels for block in blocks), strict=True)
    )
    result = result.with_labels(rows=for_rows, cols=for_cols)
    is_in_place = values is None or isinstance(values, Live) or spec.holds(values)
    return result._with_source(values) if is_in_place else result._with_copy_of(cast(Tensor, values))


def _block(at: int, given: MatrixLike) -> SparseMatrix:
    try:
        return asmatrix(given)
    except (TypeError, ValueError) as error:
        raise type(error)(f"matrices[{at}]: {error}") from None
