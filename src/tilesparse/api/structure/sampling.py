"""Neighbour sampling and top-k selection within rows."""

import math
from typing import Any, NamedTuple

import numpy as np

from tilesparse.api.checks.arguments import check_choice, check_count, random_key
from tilesparse.api.matrix.construct import MatrixLike
from tilesparse.api.matrix.values import gather_values
from tilesparse.api.structure.query import Query
from tilesparse.api.types import Numbers, Selection
from tilesparse.formats.tensor import Tensor
from tilesparse.frameworks import framework_of
from tilesparse.frameworks.adapter import REAL_TYPES, has_float64, sum_type_name
from tilesparse.frameworks.untraced import untraced
from tilesparse.ops.structure import check_per_entry
from tilesparse.runtime.limits import check_fits


class Groups(NamedTuple):
    """The entries chosen from each requested row, as `sample_rows` and `topk_rows` return them.

    Attributes
    ----------
    indptr : array or tensor of shape (len(rows) + 1,)
        `entry_ids[indptr[k]:indptr[k + 1]]` comes from row `rows[k]`.
    entry_ids : array or tensor
        The chosen entries, row after row.

    Examples
    --------
    >>> ts.sample_rows(ts.from_coo([0, 0, 1], [0, 2, 1]), [1, 0], -1)
    Groups(indptr=array([0, 1, 3]), entry_ids=array([2, 0, 1]))
    """

    indptr: Any
    entry_ids: Any


@untraced
def sample_rows(
    A: MatrixLike,
    rows: Selection,
    fanout: int,
    *,
    weights: Numbers | None = None,
    replace: bool = False,
    exclude: Selection | None = None,
    seed: int | None = None,
) -> Groups:
    """Draw random entries from each of some rows (neighbour sampling).

    Parameters
    ----------
    A : SparseMatrix, Plan or sparse array of shape (m, n)
        Only its structure is used.
    rows : int, slice, or list, array or tensor of integers
        A row that is listed twice is sampled twice.
    fanout : int
        The number of entries to draw from each row, or -1 for all. Without `replace`, a shorter row gives all it has.
    weights : list, array or tensor of shape (nnz,), optional
        Unnormalised probabilities, in entry order. An entry of weight 0 is never drawn. By default draws are uniform.
    replace : bool
        Draw with replacement, so that every row with an entry to draw gives exactly `fanout`.
    exclude : int, slice, or list, array or tensor of integers, optional
        The ids of entries that must not be drawn.
    seed : int, optional
        Fixes the draw on a back end, at any thread count. By default it comes from PyTorch's generator if the matrix's
        indices are its tensors, and otherwise from NumPy's global one.

    Returns
    -------
    Groups
        `(indptr, entry_ids)`, with one group for each of `rows`.

    Raises
    ------
    IndexError
        If an id is negative or out of range.
    ValueError
        If a weight in one of `rows` is negative, infinite or NaN.

    Examples
    --------
    >>> A = ts.from_coo([0, 0, 0, 1], [0, 1, 2, 1])
    >>> indptr, entry_ids = ts.sample_rows(A, [0, 1], 2, seed=0)
    >>> indptr  # two of row 0's three entries, and row 1's only one
    array([0, 2, 3])
    """
    check_choice(replace, "replace", (False, True))
    query, count = Query(A), check_count(fanout, "fanout", -1, 2**62)
    v, given, chosen = query.vectors, query.compressed(), query.ids(rows, "rows", "rows")
    if replace:
        check_fits(8 * count * chosen.shape[0], f"drawing {count:,} entries from each of {chosen.shape[0]:,} rows")
    key = random_key(seed, query.matrix._spec.framework)
    gaps = _excluded_positions(query, exclude)
    if weights is None and count >= 0:
        indptr, drawn = _draw_evenly(query, chosen, gaps, count, bool(replace), key)
        return _groups(query, indptr, v.take(given.entry_ids, drawn))
    candidates, ids, entry_weights = _eligible(query, chosen, weights, gaps)
    if count < 0 or entry_weights is None:
        return _groups(query, candidates, ids)
    indptr, drawn = query.kernels.draw_by_weight(candidates, entry_weights, count, bool(replace), key)
    return _groups(query, indptr, v.gather(ids, drawn))


@untraced
def topk_rows(A: MatrixLike, rows: Selection, k: int, weights: Numbers, *, largest: bool = True) -> Groups:
    """Select the `k` entries of largest, or smallest, weight in each of some rows.

    Parameters
    ----------
    A : SparseMatrix, Plan or sparse array of shape (m, n)
        Only its structure is used. To rank by its values, pass them as `weights`.
    rows : int, slice, or list, array or tensor of integers
    k : int
        The number of entries for each row, or -1 for all. A shorter row gives all it has.
    weights : list, array or tensor of shape (nnz,)
        Real numbers, in entry order.
    largest : bool
        False selects the smallest weights.

    Returns
    -------
    Groups
        `(indptr, entry_ids)`, with the best of each row first. A tie goes to the lowest entry id.

    Raises
    ------
    IndexError
        If a row is negative or out of range.
    ValueError
        If a weight in one of `rows` is NaN.

    Examples
    --------
    >>> A = ts.from_coo([0, 0, 0, 1], [0, 1, 2, 1], [0.2, 0.1, 0.7, 1.0])
    >>> ts.topk_rows(A, [0, 1], 2, A.values)
    Groups(indptr=array([0, 2, 3]), entry_ids=array([2, 0, 3]))
    """
    check_choice(largest, "largest", (False, True))
    query, count = Query(A), check_count(k, "k", -1, 2**62)
    csr, ids = query.take_rows(query.ids(rows, "rows", "rows"))
    entry_weights = weights_of(query, weights, ids, ranked=True)
    indptr, best = query.kernels.topk(
        csr.indptr, entry_weights, query.matrix.nnz if count < 0 else count, bool(largest)
    )
    return _groups(query, indptr, query.vectors.gather(ids, best))


def _groups(query: Query, indptr: Tensor, entry_ids: Tensor) -> Groups:
    return Groups(query.result(indptr, entry_ids.shape[0]), query.result(entry_ids, query.matrix.nnz))


def _excluded_positions(query: Query, exclude: Selection | None) -> Tensor | None:
    """The distinct places of those entries in the compressed rows, in order. None if there are none."""
    if exclude is None or not (ids := query.ids(exclude, "exclude", "entries")).shape[0]:
        return None
    v = query.vectors
    positions = v.ops.sort(v.take(query.indices.positions(query.is_transposed), ids))
    return v.gather(positions, v.nonzero(v.lengths(v.concatenate([v.zeros(1) - 1, positions])) > 0))


def _draw_evenly(
    query: Query, rows: Tensor, gaps: Tensor | None, count: int, replace: bool, key: int
) -> tuple[Tensor, Tensor]:
    """Pointers, and positions in the compressed rows other than `gaps`. No row is read, however long it is."""
    v, given = query.vectors, query.compressed()
    firsts, lengths = v.take(given.csr.indptr, rows), query.kernels.row_lengths(given, rows)
    if gaps is None or not rows.shape[0]:
        return query.kernels.draw_evenly(firsts, lengths, count, replace, key)
    # A row with gaps draws as if all gaps were closed, and beyond `nnz` to mark that. Only those draws must be moved.
    before, through, nnz = v.searchsorted(gaps, firsts), v.searchsorted(gaps, firsts + lengths), query.matrix.nnz
    firsts = v.where(through > before, firsts - before + nnz, firsts)
    indptr, drawn = query.kernels.draw_evenly(firsts, lengths - (through - before), count, replace, key)
    if drawn.shape[0] and (marked := v.nonzero(drawn >= nnz)).shape[0]:
        passed = v.searchsorted(gaps - v.arange(gaps.shape[0]), v.gather(drawn, marked) - nnz, right=True)
        drawn = v.add_at(drawn, marked, passed - nnz)
    return indptr, drawn


def _eligible(
    query: Query, rows: Tensor, weights: Numbers | None, gaps: Tensor | None
) -> tuple[Tensor, Tensor, Tensor | None]:
    """The entries of the rows that may be drawn: their pointers, their ids, and their weights if there are any."""
    v, (csr, ids) = query.vectors, query.take_rows(rows)
    entry_weights = None if weights is None else weights_of(query, weights, ids, ranked=False)
    if not csr.nnz or (entry_weights is None and gaps is None):
        return csr.indptr, ids, entry_weights
    flags = v.zeros(csr.nnz) + 1 if entry_weights is None else v.int64(entry_weights > 0)
    if gaps is not None and (met := _gaps_among(query, rows, csr.indptr, gaps)).shape[0]:
        flags = v.add_at(flags, met, -v.gather(flags, met))
    sums = v.pointers(flags)
    if (count := v.item(sums)) == csr.nnz:
        return csr.indptr, ids, entry_weights
    kept = v.searchsorted(v.slice(sums, 1), v.arange(count), right=True)
    return (
        v.take(sums, csr.indptr),
        v.gather(ids, kept),
        None if entry_weights is None else v.gather(entry_weights, kept),
    )


def _gaps_among(query: Query, rows: Tensor, indptr: Tensor, gaps: Tensor) -> Tensor:
    """Where the gaps are among the entries of these rows, whose pointers are `indptr`."""
    v = query.vectors
    firsts = v.take(query.compressed().csr.indptr, rows)
    before, through = v.searchsorted(gaps, firsts), v.searchsorted(gaps, firsts + v.lengths(indptr))
    groups, within = v.expand(v.pointers(through - before))
    if not groups.shape[0]:
        return groups
    return v.gather(gaps, v.gather(before, groups) + within) - v.gather(firsts, groups) + v.take(indptr, groups)


def weights_of(query: Query, given: Numbers, entry_ids: Tensor, *, ranked: bool) -> Tensor:
    """The checked weights of some entries on the matrix's device, as int64, float32 or float64. No others are read.

    `ranked` weights are only compared, so they may be negative or infinite. Otherwise they are probabilities.
    """
    framework, v = framework_of(given), query.vectors
    weights = framework.accept(given, "weights")
    element = framework.type_name(weights)
    if element not in REAL_TYPES:
        raise TypeError(f"weights must hold real numbers, got {element}")
    check_per_entry(weights, "weights", query.matrix.nnz)
    if "float" in element:
        kernel_type = sum_type_name(element)
    else:
        kernel_type = "float64" if element == "uint64" and not ranked else "int64"
    if kernel_type == "float64" and not has_float64(query.on.device):
        kernel_type = "float32"
    weights = framework.detached(weights)
    if framework.device_of(weights) != query.on.device:
        weights = query.on_device(framework.cast(weights, kernel_type), "weights")
    entry_weights = query.on.fetch(framework_of(weights).cast(gather_values(weights, entry_ids), kernel_type))
    if not entry_ids.shape[0]:
        return entry_weights
    if ranked and element == "uint64":
        return entry_weights + np.iinfo(np.int64).min  # Flipping the sign bit makes int64 compare as uint64.
    faults = entry_weights != entry_weights
    if not ranked:
        faults = (
            v.int64(faults)
            + v.int64(entry_weights < 0)
            + (0 if kernel_type == "int64" else v.int64(entry_weights == math.inf))
        )
    if (at := v.first_nonzero(faults)) is not None:
        expected, number = (
            "not be NaN" if ranked else "be finite and not negative",
            query.on.framework.to_numpy(entry_weights)[at],
        )
        raise ValueError(f"weights must {expected}, but weights[{v.item(entry_ids, at)}] is {number}")
    return entry_weights
