"""Reading Matrix Market: every object, format, field and symmetry."""

import itertools
import re
from collections.abc import Iterator
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from tilesparse.formats.csr import Array
from tilesparse.io.lines import Block, LineIndex, quote
from tilesparse.io.matrix_market_labels import read_labels
from tilesparse.io.records import CooArrays, check_size, join, mirrored
from tilesparse.io.table import Kind, Table, first_bad_id, is_number, split, without_remark

_BANNER = re.compile(r'[\s"]*+(?:%%\s*matrix ?market|[%#]*+\s*matrix ?market[\s",;]+(?=matrix|vector))', re.I)
_INTEGERS = ("integer", "unsigned-integer")
_WORDS = {
    "object": ("matrix", "vector"),
    "format": ("coordinate", "array"),
    "field": ("real", "double", "complex", "pattern", *_INTEGERS),
    "symmetry": ("general", "symmetric", "skew-symmetric", "hermitian"),
}
_MIRROR_VALUE = {"symmetric": None, "skew-symmetric": np.negative, "hermitian": np.conjugate}


class _Header(NamedTuple):
    axes: int  # 1 for a vector
    dense: bool
    field: str
    symmetry: str
    shape: tuple[int, int]
    listed: int  # the rows of data that follow


def find_banner(head: Block) -> tuple[int, str] | None:
    """The line number of the banner and its words after "MatrixMarket", if there is one before any data."""
    titles = itertools.takewhile(
        lambda line: not line[1].lstrip()[:1].isdigit(), zip(head.numbers, head.rows[:8], strict=False)
    )
    for number, text in sorted([*head.comments, *titles]):
        if match := _BANNER.match(text):
            return number, text[match.end() :]
    return None


def read_matrix_market(head: Block, rest: Iterator[Block]) -> CooArrays:
    """The listed entries in order, then their mirrors. The zeros of the dense format are not entries."""
    header, body = _read_header(head)
    table, labels = _table(header), read_labels(head, header.shape)
    axes = 0 if header.dense else header.axes
    ids: list[list[Array]] = [[] for _ in range(axes)]
    parts: list[Array] = []
    lines = LineIndex()
    for block in itertools.chain([body], rest):
        columns = table.columns(block)
        if lines.count + len(block.rows) > header.listed:
            cause = f"the size line promises {header.listed:,} entries, and this is one more"
            raise block.fault(header.listed - lines.count, cause)
        lines.add(block)
        for axis in range(axes):
            ids[axis].append(_ids(table, block, columns[axis], axis, header.shape[axis]))
        if header.field != "pattern":
            parts.append(_values(table, block, columns[axes:], header.field))
    if lines.count < header.listed:
        last = lines.line(lines.count - 1) if lines.count else head.numbers[-1]
        raise ValueError(
            f"line {last}: the file ends after {lines.count:,} of the {header.listed:,} entries that its "
            "size line promises; it was cut short, or the size line is wrong"
        )

    values = None if header.field == "pattern" else _join_values(parts, lines)
    if header.dense:
        assert values is not None
        listed = _nonzeros(header, values)
    else:
        row = join(ids[0])
        listed = CooArrays(header.shape, row, join(ids[1]) if axes == 2 else np.zeros_like(row), values)
    listed = listed._replace(labels=labels)
    if header.symmetry == "general":
        return listed
    if header.symmetry == "hermitian" and values is not None and listed.values is not None:
        imaginary = np.flatnonzero((listed.row == listed.col) & (listed.values.imag != 0))
        if imaginary.size:
            at = int((np.flatnonzero(values)[imaginary] if header.dense else imaginary)[0])
            raise ValueError(f"line {lines.line(at)}: a Hermitian matrix has only real numbers on its diagonal")
    if not header.dense:
        _check_one_triangle(listed, header.symmetry, lines)
    if header.symmetry == "skew-symmetric" and values is not None and values.dtype.kind in "iu":
        too_large = (values > np.iinfo(np.int64).max) | (values == np.iinfo(np.int64).min)
        if too_large.any():
            at = int(np.argmax(too_large))
            raise ValueError(f"line {lines.line(at)}: the mirror of {values[at]} does not fit in int64")
    return mirrored(listed, _MIRROR_VALUE[header.symmetry])


def _read_header(head: Block) -> tuple[_Header, Block]:
    banner = find_banner(head)
    if banner is None:
        cause = "the banner is missing; it reads like '%%MatrixMarket matrix coordinate real general'"
        raise head.fault(0, cause) if head.rows else ValueError(f"line 1: {cause}")
    number, text = banner
    words = re.findall(r'[^\s",;]+', text.lower())
    if len(words) != len(_WORDS):
        raise ValueError(
            f"line {number}: the banner must name an object, a format, a field and a symmetry, as in "
            f"'matrix coordinate real general', and has {quote(text.strip())}"
        )
    for word, (role, known) in zip(words, _WORDS.items(), strict=True):
        if word not in known:
            raise ValueError(f"line {number}: the {role} {quote(word)} is not one of {', '.join(known)}")
    kind, layout, field, symmetry = words
    dense, axes = layout == "array", 1 if kind == "vector" else 2
    if field == "pattern" and (dense or symmetry == "skew-symmetric"):
        raise ValueError(f"line {number}: a pattern has no values, so it cannot be {layout} {symmetry}")

    at = next((at for at, line in enumerate(head.numbers) if line > number), None)
    if at is None:
        raise ValueError(f"line {number}: no size line follows the banner; the file was cut short")
    if any(is_number(row.split()[0]) for row in head.rows[:at] if row.split()):
        raise ValueError(f"line {number}: the banner must come before the data")
    names = (["length"] if axes == 1 else ["rows", "columns"]) + ([] if dense else ["entries"])
    fields = split(without_remark(head.rows[at]), None)
    if len(fields) != len(names) or not all(re.fullmatch(r"\+?[0-9]{1,30}", field) for field in fields):
        raise head.fault(
            at,
            f"expected the size line, '{' '.join(names)}' as whole numbers separated by blanks, "
            f"and found {quote(head.rows[at].strip())}",
        )
    sizes = [int(field) for field in fields]
    rows, cols = sizes[0], sizes[1] if axes == 2 else 1
    if symmetry != "general" and rows != cols:
        raise head.fault(at, f"a {symmetry} matrix must be square, and this is {rows:,} x {cols:,}")
    if not dense:
        count = sizes[-1]
    elif symmetry == "general":
        count = rows * cols
    else:
        count = rows * (rows + (-1 if symmetry == "skew-symmetric" else 1)) // 2
    check_size((rows, cols), count, f"line {head.numbers[at]}: the matrix")
    return _Header(axes, dense, field, symmetry, (rows, cols), count), head.after(at + 1)


def _table(header: _Header) -> Table:
    ids = [] if header.dense else ["row", "column"][: header.axes]
    values = {"pattern": [], "complex": ["real part", "imaginary part"]}.get(header.field, ["value"])
    kinds: list[Kind] = ["id" if name in ids else "number" for name in ids + values]
    fields = "1 field" if len(kinds) == 1 else f"{len(kinds)} fields"
    return Table(kinds, f"{fields} ({', '.join(ids + values)}) under a {header.field} banner")


def _ids(table: Table, block: Block, ids: Array, axis: int, size: int) -> Array:
    bad = first_bad_id(ids, 1, size)
    if bad is not None:
        what = f"{('row', 'column')[axis]} {quote(table.field(block, bad, axis))}"
        if ids[bad] != np.floor(ids[bad]):
            raise block.fault(bad, f"{what} is not a whole number")
        raise block.fault(bad, f"{what} is out of range; Matrix Market counts from 1, here to {size:,}")
    return (ids - 1).astype(np.int32)


def _values(table: Table, block: Block, columns: list[Array], field: str) -> Array:
    if field == "complex":
        return np.column_stack(columns).view(np.complex128)[:, 0]
    values = columns[0].copy()
    if field not in _INTEGERS or not (np.isfinite(values) & (values == np.floor(values))).all():
        return values
    rounded = np.abs(values) >= 2**53
    if not rounded.any():
        return values.astype(np.int64)
    exact = np.where(rounded, 0, values).astype(np.int64).astype(object)
    for row in np.flatnonzero(rounded).tolist():
        spelled = table.field(block, row, -1).lower().replace("d", "e").replace("\N{MINUS SIGN}", "-")
        exact[row] = int(Decimal(spelled))
    try:
        return exact.astype(np.int64)
    except OverflowError:
        return exact


def _join_values(parts: list[Array], lines: LineIndex) -> Array:
    """One type for the whole file. Blocks of Python integers hold values beyond int64."""
    kinds = {part.dtype.kind for part in parts}
    values = join(parts)
    if "O" not in kinds:
        return values
    if "f" in kinds:
        return values.astype(np.float64)
    if values.min() >= 0 and values.max() < 2**64:
        return values.astype(np.uint64)
    at = int(np.argmax(np.abs(values)))
    raise ValueError(
        f"line {lines.line(at)}: with {quote(str(values[at]))} the values fit no 64-bit integer type; "
        "write 'real' in the banner to round them"
    )


def _nonzeros(header: _Header, values: Array) -> CooArrays:
    """The dense format lists whole columns, or under a symmetry their parts from the diagonal down."""
    rows = header.shape[0]
    at = np.flatnonzero(values)
    if header.symmetry == "general":
        col, row = np.divmod(at, max(rows, 1))
    else:
        first_rows = np.arange(rows) + (header.symmetry == "skew-symmetric")
        lengths = rows - first_rows
        starts = np.cumsum(lengths) - lengths
        col = np.searchsorted(starts, at, side="right") - 1
        row = at - starts[col] + first_rows[col]
    return CooArrays(header.shape, row.astype(np.int32), col.astype(np.int32), values[at])


def _check_one_triangle(listed: CooArrays, symmetry: str, lines: LineIndex) -> None:
    """Either triangle will do. An entry beside its own mirror would silently count twice."""
    _, row, col, values, _ = listed
    if symmetry == "skew-symmetric" and values is not None:
        on_diagonal = (row == col) & (values != 0)
        if on_diagonal.any():
            line = lines.line(int(np.argmax(on_diagonal)))
            raise ValueError(f"line {line}: a skew-symmetric matrix has only zeros on its diagonal")
    above, below = row < col, row > col
    if above.any() and below.any():
        size = np.int64(listed.shape[0])
        twice = np.isin(
            row[above].astype(np.int64) * size + col[above], col[below].astype(np.int64) * size + row[below]
        )
        if twice.any():
            at = int(np.flatnonzero(above)[np.argmax(twice)])
            raise ValueError(
                f"line {lines.line(at)}: entry ({row[at] + 1}, {col[at] + 1}) and its mirror are both "
                f"listed, but a {symmetry} file holds one triangle; "
                "write 'general' in the banner if it holds both"
            )
