"""The same entries in another order, merged, or beside those of other matrices."""

from collections.abc import Iterable
from functools import partial
from typing import Any

from tilesparse.api.checks.arguments import check_choice
from tilesparse.api.checks.exact_sums import sum_exactly
from tilesparse.api.matrix import arithmetic
from tilesparse.api.matrix.construct import asmatrix
from tilesparse.api.matrix.sparse_matrix import SparseMatrix
from tilesparse.api.matrix.values import for_recipe, pairing, summed, taken
from tilesparse.api.structure.query import Indexed
from tilesparse.api.structure.selection import Part, part_of
from tilesparse.formats.csr import Compressed, Csr
from tilesparse.frameworks.untraced import untraced
from tilesparse.ops.live import Live, derive
from tilesparse.ops.operand import Operand
from tilesparse.ops.structure import Structure
from tilesparse.runtime.limits import check_dimensions


@untraced
def sort(A: Any, *, columns: bool = True) -> Part:
    """`(matrix, entry_ids)` with the entries by row, and with `columns` then by column. Equals keep their order."""
    check_choice(columns, "columns", (False, True))
    it = Indexed(A)
    csr, entry_ids = it.forms.by_column(it.flipped) if columns else it.compressed()
    own = it.vectors.arange(csr.nnz) if entry_ids is None else it.site.framework.copy(entry_ids)
    return part_of(it, Compressed(csr, own), it.matrix._labels)


@untraced
def coalesce(A: Any) -> SparseMatrix:
    """The matrix sorted by row and column, with duplicates summed. A pattern that has any gets float32 counts."""
    it = Indexed(A)
    matrix, v, (csr, entry_ids) = it.matrix, it.vectors, it.forms.by_column(it.flipped)
    if csr.nnz < 2:
        return matrix
    cells = v.wide(it.site.run("convert.expand_rows", csr)) * csr.cols + v.wide(csr.indices)
    firsts = v.places(v.join([v.zeros(1) + 1, v.wide(v.lengths(cells) > 0)]))
    values = matrix._operand.source if firsts.shape[0] == csr.nnz else matrix._source()
    if values is not None:
        values = values if entry_ids is None else derive(taken, values, for_recipe(entry_ids, values))
        rounds = pairing(v, v.join([firsts, v.zeros(1) + csr.nnz]))
        summation = partial(summed, rounds=[[for_recipe(ids, values) for ids in each] for each in rounds])
        values = derive(sum_exactly, summation, values, matrix.is_pattern)
    merged = Compressed(Csr(v.search(firsts, csr.indptr), v.pick(csr.indices, firsts), csr.cols), None)
    return it.made(matrix.shape, merged, values, matrix._labels)


@untraced
def block_diag(matrices: Iterable[Any]) -> SparseMatrix:
    """The matrices along a diagonal, with their entries end to end. It answers as the first does."""
    if not isinstance(matrices, Iterable) or hasattr(matrices, "shape"):
        raise TypeError(f"matrices must be a sequence of matrices, got {type(matrices).__name__}")
    blocks = [_block(at, each) for at, each in enumerate(matrices)]
    if not blocks:
        raise ValueError("matrices must hold at least one matrix, got none")
    home, site, corners = blocks[0]._home, blocks[0]._home.site(), [(0, 0)]
    for at, block in enumerate(blocks):
        if block._home.device != home.device:
            raise ValueError(f"matrices[{at}] must be on {home.device}, as the first is, got {block._home.device}")
        corners.append((corners[-1][0] + block.shape[0], corners[-1][1] + block.shape[1]))
    check_dimensions(*corners[-1], "the block-diagonal matrix")
    pairs = [block._operand.constants.structure.at(site).coordinates(block._operand.flipped) for block in blocks]
    row, col = (
        site.vectors.join(
            [
                pair[axis] + corner[axis] if pair[axis].shape[0] else pair[axis]
                for pair, corner in zip(pairs, corners, strict=False)
            ]
        )
        for axis in (0, 1)
    )
    row, col = site.framework.cast(row, "int32"), site.framework.cast(col, "int32")
    sources = [block.nnz if block.is_pattern else block._operand.source for block in blocks]
    values, typed = None, [at for at, block in enumerate(blocks) if not block.is_pattern]
    if typed:
        lead = next((at for at in typed if isinstance(sources[at], Live)), typed[0])
        values = derive(arithmetic.join, lead, *sources)
    result = SparseMatrix(Operand.of(Structure(corners[-1], (row, col), site), None), home)
    for_rows, for_cols = (
        [name for names in side for name in names.tolist()] if all(names is not None for names in side) else None
        for side in zip(*(block._labels for block in blocks), strict=True)
    )
    result = result.with_labels(rows=for_rows, cols=for_cols)
    is_in_place = values is None or isinstance(values, Live) or home.holds(values)
    return result._holding(values) if is_in_place else result.with_values(values)


def _block(at: int, given: Any) -> SparseMatrix:
    try:
        return asmatrix(given)
    except (TypeError, ValueError) as error:
        raise type(error)(f"matrices[{at}]: {error}") from None
