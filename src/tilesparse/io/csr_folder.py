"""NeutronSparseLite's folders: the three arrays of a square CSR matrix, each in a file without a header."""

from pathlib import Path

import numpy as np

from tilesparse.formats.csr import Array
from tilesparse.io.lines import quote
from tilesparse.io.records import CsrArrays, check_ids, check_indptr, check_size
from tilesparse.io.streams import open_metered
from tilesparse.runtime.limits import check_fits

_INDPTR, _INDICES, _VALUES = _ENDINGS = "_csr_crow_indices.bin", "_csr_col_indices.bin", "_csr_values.bin"
_SAMPLE = 1 << 16


def matrix_name(path: Path) -> str | None:
    """The NAME in `NAME_csr_values.bin` and its two companions, or None for another file."""
    return next((path.name.removesuffix(end) for end in _ENDINGS if path.name.endswith(end)), None)


def read_csr_folder(path: Path, doubts: list[str]) -> CsrArrays:
    """Read the one matrix in a folder, or the matrix that one of its three files belongs to."""
    folder, name = (path, _only_name(path)) if path.is_dir() else (path.parent, matrix_name(path))
    indptr_file, indices_file, values_file = (folder / f"{name}{end}" for end in _ENDINGS)
    rows, nnz = _length(indptr_file, "<i8") - 1, _length(indices_file, "<i8")
    if rows < 0:
        raise ValueError(f"{quote(indptr_file.name)} is empty")
    if (count := _length(values_file, "<f4")) != nnz:
        raise ValueError(
            f"{quote(values_file.name)} holds {count:,} float32 values, and {quote(indices_file.name)} "
            f"{nnz:,} int64 indices; one was cut short or has another type"
        )
    check_size((rows, rows), nnz, "the matrix")
    check_fits(12 * nnz + 8 * rows, "the matrix")
    indptr = _read(indptr_file, "<i8", rows + 1)
    check_indptr(indptr, rows, nnz, quote(indptr_file.name))
    indices = _read(indices_file, "<i8", nnz)
    check_ids(indices, rows, f"this format's matrices are square, but {quote(indices_file.name)}")
    values = _read(values_file, "<f4", nnz)
    if _look_like_integers(values):
        doubts.append(
            f"{quote(values_file.name)} was read as float32, and most of its values are subnormal or NaN, "
            "as those of int32 would be; write it as float32"
        )
    return CsrArrays((rows, rows), indptr, indices, values)


def _look_like_integers(values: Array) -> bool:
    """Whether most nonzeros of a sample have the bits of a small int32. Those of an ordinary NaN are not small."""
    bits = values[:: len(values) // _SAMPLE + 1].view("<i4")
    bits = bits[bits != 0]
    return bool(2 * np.count_nonzero((bits > -(2**22)) & (bits < 2**23)) > len(bits))


def _only_name(folder: Path) -> str:
    found = (matrix_name(path) for path in folder.iterdir() if not path.name.startswith("._"))
    names = sorted({name for name in found if name is not None})
    if not names:
        raise ValueError(f"this is a folder without NAME{_INDPTR}, NAME{_INDICES} and NAME{_VALUES}")
    if len(names) > 1:
        raise ValueError(
            f"the folder holds several matrices ({', '.join(map(quote, names[:5]))}); "
            f"give the path of one NAME{_INDPTR}"
        )
    return names[0]


def _length(path: Path, dtype: str) -> int:
    size = path.stat().st_size
    length, odd_bytes = divmod(size, np.dtype(dtype).itemsize)
    if odd_bytes:
        raise ValueError(
            f"{quote(path.name)} has {size:,} bytes, which is no whole number of {np.dtype(dtype).name}; "
            "it was cut short or has another type"
        )
    return length


def _read(path: Path, dtype: str, length: int) -> Array:
    array = np.empty(length, dtype)
    with open_metered(path) as stream:
        for start in range(0, length, 1 << 20):
            part = array[start : start + (1 << 20)]
            part[:] = np.frombuffer(stream.read(part.nbytes), dtype, len(part))
    return array
