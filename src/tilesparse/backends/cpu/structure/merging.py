"""Two canonical CSR structures, cell by cell. Tasks merge their rows into spare room, and the gaps are then closed."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np

from tilesparse.backends.cpu.operands import contiguous, contiguous_csr
from tilesparse.backends.cpu.structure.rows import TASK_WORK, cut_tasks, pointers_to
from tilesparse.formats.csr import Array, Compressed, Csr, entry_at, id_type
from tilesparse.runtime import memory
from tilesparse.runtime.generator import Team, copy_items, inline, kernel, parallel
from tilesparse.runtime.launch import launch

Rule = Callable[[float, float], float]  # of the two sides' numbers in a cell, where a side without an entry has 0
Cells = Literal["either", "both", "nonzero"]  # those to keep: where a side has an entry, or where the rule gives no 0

_TASKS_PER_THREAD = 4
_RUN = 8  # entries of one side that are taken at once, if all come before the other side's next


class _Side(NamedTuple):
    """Without values, an entry's number is its id plus 1."""

    given: Compressed
    values: Array | None


def _number(side: _Side, k: int) -> float:
    entry = entry_at(side.given.entry_ids, k)
    return entry + 1 if side.values is None else side.values[entry]


@inline
def _write(
    out: tuple[Array, ...], at: int, column: int, x: float, y: float, rules: tuple[Rule, ...], is_kept: bool | None
) -> int:
    """Write a cell, and give the next one's place: the same, unless this `is_kept`, or for None is not 0."""
    out[0][at] = column
    for array, rule in zip(out[1:], rules):  # noqa: B905
        array[at] = rule(x, y)
    return at + (rules[0](x, y) != 0 if is_kept is None else is_kept)


@inline
def _merge_row(
    left: _Side, right: _Side, row: int, out: tuple[Array, ...], at: int, rules: tuple[Rule, ...], cells: Cells
) -> int:
    """Shared cells are usually rare or the rule, so a branch finds them. Which side is behind cannot be predicted."""
    (left_ptr, lefts, _), (right_ptr, rights, _) = left.given.csr, right.given.csr
    i, left_end, j, right_end = left_ptr[row], left_ptr[row + 1], right_ptr[row], right_ptr[row + 1]
    zero = 0 if left.values is None else left.values.dtype.type(0)
    keeps_pair, keeps_single = (None, None) if cells == "nonzero" else (True, cells == "either")
    while i < left_end and j < right_end:
        first, second, x, y = lefts[i], rights[j], _number(left, i), _number(right, j)
        if first == second:
            i, j, at = i + 1, j + 1, _write(out, at, first, x, y, rules, keeps_pair)
        elif i + _RUN <= left_end and lefts[i + _RUN - 1] < second:
            for k in tuple(range(_RUN)):
                at = _write(out, at, lefts[i + k], _number(left, i + k), zero, rules, keeps_single)
            i += _RUN
        elif j + _RUN <= right_end and rights[j + _RUN - 1] < first:
            for k in tuple(range(_RUN)):
                at = _write(out, at, rights[j + k], zero, _number(right, j + k), rules, keeps_single)
            j += _RUN
        else:
            is_left = first < second
            x, y = x if is_left else zero, zero if is_left else y
            i, j, at = i + is_left, j + 1 - is_left, _write(out, at, min(first, second), x, y, rules, keeps_single)
    if cells != "both":
        for k in range(i, left_end):
            at = _write(out, at, lefts[k], _number(left, k), zero, rules, keeps_single)
        for k in range(j, right_end):
            at = _write(out, at, rights[k], zero, _number(right, k), rules, keeps_single)
    return at


@kernel
def _merge(
    team: Team,
    cuts: Array,
    room: Array,
    sides: tuple[_Side, _Side],
    lengths: Array,
    out: tuple[Array, ...],
    *,
    rules: tuple[Rule, ...],
    cells: Cells,
) -> None:
    for task, _ in parallel(team, len(cuts) - 1):
        at = room[cuts[task]]
        for row in range(cuts[task], cuts[task + 1]):
            end = _merge_row(sides[0], sides[1], row, out, at, rules, cells)
            lengths[row], at = end - at, end


@kernel
def _close(
    team: Team, cuts: Array, room: Array, indptr: Array, spaced: tuple[Array, ...], out: tuple[Array, ...]
) -> None:
    for task, _ in parallel(team, len(cuts) - 1):
        for source, target in zip(spaced, out):  # noqa: B905
            copy_items(source[room[cuts[task]] :], target[indptr[cuts[task]] : indptr[cuts[task + 1]]])


def _merged(
    left: _Side, right: _Side, rules: tuple[Rule, ...], cells: Cells, dtype: np.dtype[np.generic]
) -> tuple[Csr, list[Array]]:
    room = left.given.csr.indptr + right.given.csr.indptr
    cuts, lengths = cut_tasks(room), np.empty(len(room) - 1, np.int64)
    kinds, threads = [np.dtype(np.int32), *[dtype] * len(rules)], 1 + int(room[-1]) // (_TASKS_PER_THREAD * TASK_WORK)
    spaced = tuple(memory.long_lived(int(room[-1]), kind) for kind in kinds)
    sides = [each._replace(given=each.given._replace(csr=contiguous_csr(each.given.csr))) for each in (left, right)]
    launch(_merge, threads, cuts, room, (sides[0], sides[1]), lengths, spaced, rules=rules, cells=cells)
    indptr, out = pointers_to(lengths), spaced
    if indptr[-1] < room[-1]:
        out = tuple(memory.long_lived(int(indptr[-1]), kind) for kind in kinds)
        launch(_close, threads, cuts, room, indptr, spaced, out)
    return Csr(indptr, out[0], left.given.csr.cols), list(out[1:])


def _first(x: float, _: float) -> float:
    return x


def _second(_: float, y: float) -> float:
    return y


def merge_rows(left: Compressed, right: Compressed, both: bool) -> tuple[Csr, Array, Array]:
    dtype = np.dtype(id_type(max(left.csr.nnz, right.csr.nnz) + 1))
    csr, (lefts, rights) = _merged(
        _Side(left, None), _Side(right, None), (_first, _second), "both" if both else "either", dtype
    )
    return csr, lefts, rights


def merge_values(
    left: Compressed, right: Compressed, a: Array, b: Array, rule: Rule, cells: Cells
) -> tuple[Csr, Array]:
    """The same pass with a rule for the values, which are in entry order and both float32 or both float64."""
    dtype = np.result_type(rule(a.dtype.type(0), a.dtype.type(0)))
    carrier = np.dtype(np.uint8) if dtype == np.bool_ else dtype  # Vectors hold no truth values.
    csr, [values] = _merged(_Side(left, contiguous(a)), _Side(right, contiguous(b)), (rule,), cells, carrier)
    return csr, values.view(dtype)
