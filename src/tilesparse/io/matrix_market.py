"""Matrix Market. Every object, format, field and symmetry is read, and `coordinate general` is written."""

import io
import itertools
import os
import re
from collections.abc import Iterator
from decimal import Decimal
from typing import IO, NamedTuple

import numpy as np

from tilesparse.api.matrix.labels import SIDES, labels_from_json, labels_to_json
from tilesparse.api.matrix.sparse_matrix import SparseMatrix
from tilesparse.formats.csr import Array
from tilesparse.io.faults import blaming, check_size, quote
from tilesparse.io.text.entries import Collector, Entries
from tilesparse.io.text.lines import OUR_COMMENTS, Block, Text
from tilesparse.io.text.table import Kind, Table
from tilesparse.io.unpacking import Contents
from tilesparse.runtime.headroom import THREAD_BYTES, has_room
from tilesparse.runtime.progress import Advance

_BANNER = re.compile(r'[\s"]*+(?:%%\s*matrix ?market|[%#]*+\s*matrix ?market[\s",;]+(?=matrix|vector))', re.I)
_WORDS = {
    "object": ("matrix", "vector"),
    "format": ("coordinate", "array"),
    "field": ("real", "double", "complex", "pattern", "integer", "unsigned-integer"),
    "symmetry": ("general", "symmetric", "skew-symmetric", "hermitian"),
}
_MIRROR_VALUE: dict[str, np.ufunc] = {"symmetric": np.positive, "skew-symmetric": np.negative, "hermitian": np.conj}
# Labels are a JSON list, split over comments with these prefixes. Bars enclose each part, since editors trim blanks.
_LABEL_MARKS = {side: f"{OUR_COMMENTS}{side}-labels |" for side in SIDES}
BLOCK_ENTRIES = 1 << 18  # about 10 MB of text
_LABEL_CHARS = 960  # on a line, of the 1,024 that the format allows
_PYTHON_ENTRIES = 1 << 12  # A smaller block, since Python objects take ten times the memory of their text.
_THREAD_HEAP = 128 << 20  # what the C library reserves when a thread first allocates
_FIELDS = {"b": "integer", "i": "integer", "u": "integer", "f": "real", "c": "complex"}
# A float32 is written as the float64 that equals it: its own shortest digits read back as another number.
_WIDE_TYPES = {"b": np.int64, "i": np.int64, "u": np.uint64, "f": np.float64, "c": np.complex128}


class _Header(NamedTuple):
    axes: int  # the indices on each line: 2 for a matrix, 1 for a vector, and 0 in the dense format
    field: str
    symmetry: str
    shape: tuple[int, int]
    listed: int  # the rows of data that follow
    line: int  # the number of the size line


def find_banner(contents: Contents) -> tuple[int, str] | None:
    """The banner's line number and its words after "MatrixMarket", or None if no banner precedes the data."""
    head = contents.text.head
    titles = itertools.takewhile(lambda row: not re.match(r"\s*\d", row[1]), zip(head.lines, head.rows, strict=True))
    found = ((line, _BANNER.match(text)) for line, text in sorted([*head.comments, *itertools.islice(titles, 8)]))
    return next(((line, match.string[match.end() :]) for line, match in found if match), None)


def read(contents: Contents) -> SparseMatrix:
    """The listed entries in order, then their mirrors. The zeros of the dense format are not entries."""
    header = axes, field, symmetry, shape, promised, size_line = _read_header(contents.text.head, find_banner(contents))
    text, collector = contents.text, Collector(promised)
    parts = {"pattern": [], "complex": ["real part", "imaginary part"]}.get(field, ["value"])
    kinds: list[Kind] = [range(1, size + 1) for size in shape[:axes]]
    kinds += ["number"] * len(parts)
    table = Table(kinds, f"{len(kinds)} fields ({', '.join(['row', 'column'][:axes] + parts)}) under a {field} banner")
    exact: dict[int, int] = {}  # the integers that float64 may have rounded, by entry
    for block, columns in table.read(text, size_line + 1):
        if (room := promised - collector.count) < len(block.rows):
            raise block.fault(room, f"the size line promises {promised:,} entries, and this is one more")
        if field == "complex":
            columns[axes:] = [np.column_stack(columns[axes:]).view(np.complex128)[:, 0]]
        for row in np.flatnonzero(np.abs(columns[axes]) >= 2**53).tolist() if "integer" in field else ():
            spelled = table.field(block, row, axes).lower().replace("d", "e").replace("\N{MINUS SIGN}", "-")
            exact[collector.count + row] = 0 if "inf" in spelled else int(Decimal(spelled))
        zeros = [np.broadcast_to(np.int32(0), len(block.rows))] * (2 - axes)  # A vector is one column.
        collector.add(block.lines, *columns[:axes], *zeros, *columns[axes:])
    if (count := collector.count) < promised:
        cause = f"the file ends after {count:,} of the {promised:,} entries that its size line promises"
        raise ValueError(f"line {collector.line(count - 1) if count else size_line}: {cause}; it was cut short")
    listed = collector.take(is_weighted=field != "pattern")
    if "integer" in field and listed.values is not None:
        listed = listed._replace(values=_as_integers(listed.values, exact, collector))
    if not axes:
        listed, places = _nonzeros(header, listed.values)
    for is_wrong, cause in _symmetry_faults(listed, symmetry) if symmetry != "general" else ():
        for at in np.flatnonzero(is_wrong)[:1].tolist():
            raise ValueError(f"line {collector.line(at if axes else places[at])}: {cause}")
    listed = listed if symmetry == "general" else listed.mirrored(_MIRROR_VALUE[symmetry])
    return _labelled(listed.matrix(shape), text)


def _read_header(head: Block, banner: tuple[int, str] | None) -> _Header:
    if banner is None:
        cause = "the banner is missing; it reads like '%%MatrixMarket matrix coordinate real general'"
        raise head.fault(0, cause) if head.rows else ValueError(f"line 1: {cause}")
    line, words = banner[0], re.findall(r'[^\s",;]+', banner[1].lower())
    if len(words) != len(_WORDS):
        raise ValueError(f"line {line}: the banner must name the {', '.join(_WORDS)}, and has {quote(banner[1])}")
    for word, (role, known) in zip(words, _WORDS.items(), strict=True):
        if word not in known:
            raise ValueError(f"line {line}: the {role} {quote(word)} is not one of {', '.join(known)}")
    kind, layout, field, symmetry = words
    if field == "pattern" and (layout == "array" or symmetry == "skew-symmetric"):
        raise ValueError(f"line {line}: a pattern has no values, so it cannot be {layout} {symmetry}")
    if (at := next((at for at, each in enumerate(head.lines) if each > line), None)) is None:
        raise ValueError(f"line {line}: no size line follows the banner; the file was cut short")
    if any(re.match(r"\s*[\d+.-]+(\s|$)", row) for row in head.rows[:at]):
        raise ValueError(f"line {line}: the banner must come before the data")
    sizes = head.sizes(at, ("length" if kind == "vector" else "rows columns") + " entries" * (layout == "coordinate"))
    rows, cols = sizes[0], 1 if kind == "vector" else sizes[1]
    if symmetry != "general" and rows != cols:
        raise head.fault(at, f"a {symmetry} matrix must be square, and this is {rows:,} x {cols:,}")
    cells = rows * cols if symmetry == "general" else rows * (rows + (-1 if symmetry == "skew-symmetric" else 1)) // 2
    axes, listed = (0, cells) if layout == "array" else (len(sizes) - 1, sizes[-1])
    check_size((rows, cols), listed, f"line {head.lines[at]}: the matrix")
    return _Header(axes, field, symmetry, (rows, cols), listed, head.lines[at])


def _as_integers(values: Array, exact: dict[int, int], collector: Collector) -> Array:
    """The values as int64, or as uint64 if they exceed it. If any is fractional, such as 2.7, they stay float64."""
    if not (np.isfinite(values) & (values == np.floor(values))).all():
        return values
    values[list(exact)] = 0
    extremes = [int(values.min(initial=0)), *exact.values()]
    for limits in map(np.iinfo, (np.int64, np.uint64)):
        if limits.min <= min(extremes) and max(extremes) <= limits.max:
            integers = values.astype(limits.dtype)
            integers[list(exact)] = np.array(extremes[1:], limits.dtype)
            return integers
    line = collector.line(max(exact, key=lambda at: abs(exact[at])))
    raise ValueError(f"line {line}: with this one the values fit no 64-bit type; a 'real' banner would round them")


def _nonzeros(header: _Header, values: Array | None) -> tuple[Entries, Array]:
    """The nonzeros of the dense format, and their indices. It lists columns, from the diagonal down if symmetric."""
    assert values is not None
    rows, places = header.shape[0], np.flatnonzero(values)
    if header.symmetry == "general":
        col, row = np.divmod(places, max(rows, 1))
    else:
        first_rows = np.arange(rows) + (header.symmetry == "skew-symmetric")
        starts = np.cumsum(rows - first_rows) - (rows - first_rows)
        col = np.searchsorted(starts, places, side="right") - 1
        row = places - starts[col] + first_rows[col]
    return Entries(row.astype(np.int32), col.astype(np.int32), values[places]), places


def _symmetry_faults(listed: Entries, symmetry: str) -> Iterator[tuple[Array, str]]:
    """Yield (mask, message) for each violation. Either triangle is allowed, but a mirrored pair would count twice."""
    row, col, values = listed
    is_twice = listed._replace(values=None).has_listed_mirror() & (row < col)
    yield is_twice, "this entry and its mirror are both listed, which only a 'general' banner allows"
    if values is not None and symmetry == "hermitian":
        yield (row == col) & (values.imag != 0), "a Hermitian matrix has only real numbers on its diagonal"
    if values is not None and symmetry == "skew-symmetric":
        yield (row == col) & (values != 0), "a skew-symmetric matrix has only zeros on its diagonal"
    if values is not None and symmetry == "skew-symmetric" and values.dtype.kind in "iu":
        yield np.abs(values).view(np.int64) < 0, "the mirror of this value does not fit in int64"


def _labelled(matrix: SparseMatrix, text: Text) -> SparseMatrix:
    """The matrix with any labels that the comments at the top of the file hold."""
    top = [chunk for chunk in text.top if OUR_COMMENTS in chunk.text]
    if not top:
        return matrix
    line = top[0].first_line + top[0].text.count("\n", 0, top[0].text.index(OUR_COMMENTS))
    with blaming(f"line {line}: ", f"; without the lines that start with {OUR_COMMENTS!r}, the file loads unlabelled"):
        pieces = {
            side: [piece for chunk in top for piece in re.findall(rf"(?m)^{re.escape(mark)}(.*)\|", chunk.text)]
            for side, mark in _LABEL_MARKS.items()
        }
        return matrix._with_sides({side: labels_from_json("".join(each)) for side, each in pieces.items() if each})


def write(stream: IO[bytes], matrix: SparseMatrix, advance: Advance) -> None:
    """Write the entries in order, and report them to `advance`."""
    (rows, cols), (row, col), values = matrix.shape, matrix.coo(), None if matrix.is_pattern else matrix.values
    field = "pattern" if values is None else _FIELDS[values.dtype.kind]
    if values is not None and values.dtype.kind == "u" and int(values.max(initial=0)) >= 2**63:
        field = "unsigned-integer"  # Fewer readers know this word, but under `integer` they would overflow.
    stream.write(f"%%MatrixMarket matrix coordinate {field} general\n".encode())
    for side, labels in matrix._labels.by_side().items():
        mark, text = _LABEL_MARKS[side].encode(), labels_to_json(labels)
        stream.writelines(b"%s%s|\n" % (mark, text[at : at + _LABEL_CHARS]) for at in range(0, len(text), _LABEL_CHARS))
    stream.write(f"{rows} {cols} {len(row)}\n".encode())
    # SciPy starts a thread for each processor, and hangs if one is refused.
    has_threads = has_room((os.cpu_count() or 1) * (THREAD_BYTES + _THREAD_HEAP))
    step = BLOCK_ENTRIES if has_threads else _PYTHON_ENTRIES
    for part in (slice(start, start + step) for start in range(0, len(row), step)):
        block = row[part], col[part], None if values is None else values[part].astype(_WIDE_TYPES[values.dtype.kind])
        stream.write(_printed_by_scipy(matrix.shape, *block) if has_threads else _printed_by_python(*block))
        advance(len(row[part]))


def _printed_by_scipy(shape: tuple[int, int], row: Array, col: Array, values: Array | None) -> bytes:
    """SciPy prints the shortest exact digits ten times as fast as Python does. Its header is dropped."""
    import scipy.io
    import scipy.sparse

    text = io.BytesIO()
    block = scipy.sparse.coo_array((np.ones(len(row)) if values is None else values, (row, col)), shape, copy=True)
    scipy.io.mmwrite(text, block, field="pattern" if values is None else None, symmetry="general")
    return re.sub(rb"\A(%.*\n)*.*\n", b"", text.getvalue(), count=1)


def _printed_by_python(row: Array, col: Array, values: Array | None) -> bytes:
    columns = [row + 1, col + 1]
    if values is not None:
        columns += [values.real, values.imag] if values.dtype.kind == "c" else [values]
    line = " ".join(["{}"] * len(columns)) + "\n"
    return "".join(map(line.format, *(column.tolist() for column in columns))).encode()
