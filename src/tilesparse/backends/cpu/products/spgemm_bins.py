"""SpGEMM's first step: choose each output row's accumulator from its number of products and its span of columns."""

from typing import NamedTuple

import numpy as np

from tilesparse.backends.cpu.operands import contiguous, contiguous_csr
from tilesparse.backends.cpu.products.column_sets import NO_COLUMN, WORD
from tilesparse.formats.csr import Array, Csr
from tilesparse.runtime.generator import Team, kernel, parallel
from tilesparse.runtime.host import describe_host
from tilesparse.runtime.launch import launch

# The bins, by how the symbolic pass finds a row's columns. COPY copies one row of the right operand. LIST sets a flag
# for each column, and lists the new ones. SCAN sets flags and then scans them. HASH uses a hash table. The numeric pass
# hashes for HASH, and otherwise uses a dense accumulator over the row's span. In any bin, a row of at most `FEW`
# products is simply sorted.
COPY, LIST, SCAN, HASH = range(4)

_SPAN_TO_SCAN = 24  # SCAN under this many columns per product: scanning them takes as long as listing one product.
_SPAN_TO_HASH = 4  # Under this many columns per product, a hash table would be as large as the dense accumulator.
_DENSE_SPAN = describe_host().l3_bytes // 64  # A dense accumulator that stays in L3 is still quicker than hashing.
_SPAN_TO_CLEAR = 64  # columns per product of the whole SpGEMM, so that a small one clears no large accumulator

_BLOCK = 1024  # rows in a task of this file's passes
_TASKS, _TASK_WORK = 512, 1 << 14  # for the later passes: the most tasks, and the fewest products in each
ROW_WORK = 8  # A row's fixed cost, in products.

# The columns of `Survey.rows`.
LOW, HIGH, DISTINCT = range(3)


class Survey(NamedTuple):
    """Statistics of each row of the right operand."""

    rows: Array  # (rows, 3): the lowest column, the highest, and the number of distinct ones
    is_canonical: bool  # whether every row's columns are sorted and distinct


class Bins(NamedTuple):
    """The bin and column range of each output row, the tasks, and the sizes that scratch space needs."""

    task_ptr: Array
    work: Array  # the prefix sum of each row's products plus `ROW_WORK`
    lows: Array  # each row's lowest column, rounded down to a multiple of `WORD`
    spans: Array
    kinds: Array
    dense_span: int  # the widest span outside `HASH`
    most_hashed: int  # the most products in a row of `HASH`
    most_listed: int  # an upper bound on the columns of one row
    least: int  # a lower bound on the result's entries
    most: int  # and an upper bound
    uncounted: int  # products in rows whose length is not known in advance

    @property
    def threads(self) -> int:
        return 1 + int(self.work[-1]) // _TASK_WORK


@kernel
def _survey(team: Team, right: Csr, rows: Array, falls: Array) -> None:
    for block, _ in parallel(team, len(falls)):
        fell = False
        for row in range(block * _BLOCK, min((block + 1) * _BLOCK, len(rows))):
            low, high, first, end = NO_COLUMN, -1, right.indptr[row], right.indptr[row + 1]
            for k in range(first, end):
                column = right.indices[k]
                fell, low, high = fell | (column <= high), min(low, column), max(high, column)
            rows[row, LOW], rows[row, HIGH], rows[row, DISTINCT] = low, high, end - first
        falls[block] = fell


def survey_rows(right: Csr) -> Survey:
    """Survey the right operand. Unless it is canonical, `DISTINCT` includes duplicates and the caller must recount."""
    rows, falls = np.empty((right.rows, 3), np.int32), np.empty(-(-right.rows // _BLOCK), np.bool_)
    launch(_survey, 1 + right.nnz // (4 * _TASK_WORK), contiguous_csr(right), rows, falls)
    return Survey(rows, not falls.any())


@kernel
def _measure(
    team: Team, left: Csr, right_ptr: Array, survey: Survey, work: Array, lows: Array, spans: Array, leasts: Array
) -> None:
    """Each row's products, and the range of its columns. `leasts` gets a lower bound on each block's entries."""
    for block, _ in parallel(team, len(leasts)):
        least, rows = 0, survey.rows.reshape(-1, 3)
        for row in range(block * _BLOCK, min((block + 1) * _BLOCK, len(lows))):
            products, low, high, longest = 0, NO_COLUMN, -1, 0
            for k in range(left.indptr[row], left.indptr[row + 1]):
                inner = left.indices[k]
                products += right_ptr[inner + 1] - right_ptr[inner]
                low, high = min(low, rows[inner, LOW]), max(high, rows[inner, HIGH])
                longest = max(longest, rows[inner, DISTINCT])
            low = low & -WORD if products else 0
            work[row + 1], lows[row], spans[row], least = products, low, high + 1 - low, least + longest
        leasts[block] = least


@kernel
def _bin(
    left_ptr: Array, is_canonical: bool, work: Array, spans: Array, kinds: Array
) -> tuple[int, int, int, int, int]:
    total = dense_span = most_hashed = most_listed = most = uncounted = 0
    for products in work:
        total += products
    widest = min(_DENSE_SPAN, _SPAN_TO_CLEAR * total)
    for row in range(len(kinds)):
        products, span, is_single = work[row + 1], spans[row], left_ptr[row + 1] - left_ptr[row] == 1
        if span > max(widest, _SPAN_TO_HASH * products):
            kinds[row], most_hashed = HASH, max(most_hashed, products)
        else:
            kinds[row] = COPY if is_single and is_canonical else SCAN if span < _SPAN_TO_SCAN * products else LIST
            dense_span = max(dense_span, span)
        most_listed, most = max(most_listed, min(products, span)), most + min(products, span)
        work[row + 1], uncounted = work[row] + products + ROW_WORK, uncounted + (0 if is_single else products)
    return dense_span, most_hashed, most_listed, most, uncounted


def bin_rows(left: Csr, right: Csr, survey: Survey) -> Bins:
    """Bin the rows, and cut them into tasks of about equal work. Tasks keep the row order, for its locality."""
    work, kinds = np.zeros(left.rows + 1, np.int64), np.empty(left.rows, np.uint8)
    (lows, spans), leasts = np.empty((2, left.rows), np.int32), np.empty(-(-left.rows // _BLOCK), np.int64)
    threads = 1 + left.nnz // _TASK_WORK
    launch(_measure, threads, contiguous_csr(left), contiguous(right.indptr), survey, work, lows, spans, leasts)
    *largest, most, uncounted = _bin(left.indptr, survey.is_canonical, work, spans, kinds)
    marks = np.arange(0, work[-1], max(work[-1] // _TASKS, _TASK_WORK))
    task_ptr = np.unique(np.append(np.searchsorted(work, marks), left.rows))
    return Bins._make([task_ptr, work, lows, spans, kinds, *largest, int(leasts.sum()), most, uncounted])
