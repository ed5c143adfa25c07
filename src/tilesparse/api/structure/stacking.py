"""Joining matrices: along a diagonal, one below another, or side by side."""

import functools
import itertools
from collections.abc import Iterable
from typing import cast

import numpy as np

from tilesparse.api.matrix import arithmetic, entries
from tilesparse.api.matrix.construct import MatrixLike, asmatrix
from tilesparse.api.matrix.labels import Labels
from tilesparse.api.matrix.sparse_matrix import SparseMatrix
from tilesparse.backends.cpu.operands import concatenated
from tilesparse.formats.csr import Array, Compressed
from tilesparse.formats.tensor import Tensor
from tilesparse.frameworks.untraced import untraced
from tilesparse.ops.executor import HOST
from tilesparse.ops.live import Live, Values, derive
from tilesparse.runtime.limits import check_dimensions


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
    blocks = _blocks(matrices)
    on, corners = blocks[0]._spec.executor(), [_firsts(blocks, axis) for axis in (0, 1)]
    check_dimensions(corners[0][-1], corners[1][-1], "the block-diagonal matrix")
    pairs = [block._operand.structure.indices(on).coordinates(block._operand.is_transposed) for block in blocks]
    row, col = (_shifted(blocks[0], [pair[axis] for pair in pairs], corners[axis]) for axis in (0, 1))
    result = entries.made_like(blocks[0], (corners[0][-1], corners[1][-1]), (row, col), None)
    return _with_values_of(result.with_labels(rows=_names(blocks, 0), cols=_names(blocks, 1)), blocks)


@untraced
def vstack(matrices: Iterable[MatrixLike]) -> SparseMatrix:
    """Join matrices one below another.

    Parameters
    ----------
    matrices : iterable of SparseMatrix, Plan or sparse array
        As for `block_diag`, and with equally many columns. Any labels of those must be equal.

    Returns
    -------
    SparseMatrix

    Examples
    --------
    >>> ts.vstack([ts.eye(2), ts.from_dense([[2.0, 3.0]])]).toarray()
    array([[1., 0.],
           [0., 1.],
           [2., 3.]])
    """
    return _stack(_blocks(matrices), 0)


@untraced
def hstack(matrices: Iterable[MatrixLike]) -> SparseMatrix:
    """Join matrices side by side.

    Parameters
    ----------
    matrices : iterable of SparseMatrix, Plan or sparse array
        As for `block_diag`, and with equally many rows. Any labels of those must be equal.

    Returns
    -------
    SparseMatrix

    Examples
    --------
    >>> ts.hstack([ts.eye(2), ts.from_dense([[2.0], [3.0]])]).toarray()
    array([[1., 0., 2.],
           [0., 1., 3.]])
    """
    return _stack(_blocks(matrices), 1)


def _stack(blocks: list[SparseMatrix], axis: int) -> SparseMatrix:
    first, other = blocks[0], 1 - axis
    for at, block in enumerate(blocks):
        if block.shape[other] != first.shape[other]:
            wanted = f"{first.shape[other]:,} {('rows', 'columns')[other]}"
            raise ValueError(f"matrices[{at}] must have {wanted}, as the first has, got shape {block.shape}")
    if all(block._operand.is_transposed for block in blocks):
        return _stack([block.T for block in blocks], other).T
    firsts = _firsts(blocks, axis)
    shape = (first.shape[0], firsts[-1]) if axis else (firsts[-1], first.shape[1])
    check_dimensions(*shape, "the joined matrix")
    result = _side_by_side(blocks, firsts) if axis else _one_below_another(blocks, [0] * len(blocks), shape[1])
    if not any(block._labels.by_side() for block in blocks):
        return result
    shared = functools.reduce(Labels.merged, (Labels(block._labels[other]) for block in blocks)).rows
    names = (shared, _names(blocks, 1)) if axis else (_names(blocks, 0), shared)
    return result.with_labels(rows=names[0], cols=names[1])


def _one_below_another(blocks: list[SparseMatrix], first_columns: list[int], cols: int) -> SparseMatrix:
    on = blocks[0]._spec.executor()
    rows = [block._operand.structure.indices(on).compressed(block._operand.is_transposed) for block in blocks]
    ends = list(itertools.accumulate((block.nnz for block in blocks[:-1]), initial=0))
    pointers = [on.vectors.slice(csr.indptr, int(at > 0)) for at, (csr, _) in enumerate(rows)]
    columns = _shifted(blocks[0], [each.csr.indices for each in rows], first_columns)
    given = Compressed.of(_shifted(blocks[0], pointers, ends), columns, cols)
    by_row = [
        block if ids is None else block._with_source(entries.values_at(block._operand.source, ids))
        for block, (_, ids) in zip(blocks, rows, strict=True)
    ]
    return _with_values_of(entries.made_like(blocks[0], (given.csr.rows, cols), given, None), by_row)


def _side_by_side(blocks: list[SparseMatrix], first_columns: list[int]) -> SparseMatrix:
    """Stack them, take the blocks' rows in turns, and join each turn into one row."""
    (rows, _), count, v = blocks[0].shape, len(blocks), blocks[0]._spec.executor().vectors
    turns = v.upload(np.stack([np.arange(at * rows, (at + 1) * rows) for at in range(count)], axis=1).reshape(-1))
    parts = entries.take(_one_below_another(blocks, first_columns, first_columns[-1]), turns)[0]
    csr = entries.rows_of(parts).csr
    given = Compressed.of(v.framework.copy(csr.indptr[::count]), csr.indices, csr.cols)
    return entries.made_like(parts, (rows, csr.cols), given, parts._operand.source)


def _blocks(matrices: Iterable[MatrixLike]) -> list[SparseMatrix]:
    if not isinstance(matrices, Iterable) or hasattr(matrices, "shape"):
        raise TypeError(f"matrices must be a sequence of matrices, got {type(matrices).__name__}")
    blocks = []
    for at, given in enumerate(matrices):
        try:
            blocks.append(asmatrix(given))
        except (TypeError, ValueError) as error:
            raise type(error)(f"matrices[{at}]: {error}") from None
        if (device := blocks[at]._spec.device) != blocks[0]._spec.device:
            raise ValueError(f"matrices[{at}] must be on {blocks[0]._spec.device}, as the first is, got {device}")
    if not blocks:
        raise ValueError("matrices must hold at least one matrix, got none")
    return blocks


def _firsts(blocks: list[SparseMatrix], axis: int) -> list[int]:
    """Where each block begins along an axis, and where the last ends."""
    return [0, *itertools.accumulate(block.shape[axis] for block in blocks)]


def _shifted(like: SparseMatrix, ids: list[Tensor], offsets: list[int]) -> Tensor:
    """Vectors of one integer type end to end, each plus its offset."""
    on = like._spec.executor()
    if on is HOST:
        return concatenated(cast(list[Array], ids), offsets)
    parts = [each + offset if each.shape[0] else each for each, offset in zip(ids, offsets, strict=False)]
    return on.framework.cast(on.vectors.concatenate(parts), on.framework.type_name(ids[0]))


def _names(blocks: list[SparseMatrix], axis: int) -> list[str] | None:
    """The blocks' labels along an axis, end to end, if all have them."""
    sides = [block._labels[axis] for block in blocks]
    return (
        None if any(each is None for each in sides) else [name for each in sides for name in cast(Array, each).tolist()]
    )


def _with_values_of(pattern: SparseMatrix, blocks: list[SparseMatrix]) -> SparseMatrix:
    """With the blocks' values end to end. Among matrices with values, a pattern counts as ones."""
    sources = [block.nnz if block.is_pattern else block._operand.source for block in blocks]
    if not (typed := [at for at, block in enumerate(blocks) if not block.is_pattern]):
        return pattern
    values: Values = derive(
        arithmetic.join, next((at for at in typed if isinstance(sources[at], Live)), typed[0]), *sources
    )
    is_in_place = isinstance(values, Live) or pattern._spec.holds(values)
    return pattern._with_source(values) if is_in_place else pattern._with_copy_of(cast(Tensor, values))
