"""The product by its definition. Every strategy and back end is held to it."""

import numpy as np


def spmm(shape, row, col, values, X):
    """`A @ X` for `X` of shape `(cols, ...)`, summed in float64, complex128 or int64. `values=None` means ones."""
    rows, cols = shape
    X = np.asarray(X)
    values = np.ones(len(row), bool) if values is None else np.asarray(values)
    if len(X) != cols:
        raise ValueError(f"X has {len(X)} rows, and the matrix {cols} columns")
    kinds = {values.dtype.kind, X.dtype.kind}
    dtype = np.complex128 if "c" in kinds else np.int64 if kinds <= set("biu") else np.float64
    values, X = values.astype(dtype), X.astype(dtype)

    entries_of = [[] for _ in range(rows)]
    for k, i in enumerate(np.asarray(row).tolist()):
        entries_of[i].append(k)

    Y = np.zeros((rows, *X.shape[1:]), dtype)
    with np.errstate(all="ignore"):
        for i in range(rows):
            for k in entries_of[i]:
                Y[i] += values[k] * X[col[k]]  # The third loop, along the width, is NumPy's.
    return Y


# For each type: how far one rounding of a result may stray, relatively, and the same for a partial sum.
_ROUNDING = {
    "float16": (2**-11, 2**-24),
    "bfloat16": (2**-8, 2**-24),
    "float32": (2**-24,) * 2,
    "float64": (2**-53,) * 2,
}
_ROUNDING |= {"complex64": (2**-22,) * 2, "complex128": (2**-51,) * 2}


def assert_product(Y, entries, X):
    """`Y` is `A @ X` for `entries = (shape, row, col, values)`, within what rounding in any order can explain.

    Infinities and NaN must be in the same places. Tensors are read as arrays.
    """
    shape, row, col, values = entries
    name = str(Y.dtype).removeprefix("torch.").lower()
    Y, X, values = (as_numbers(array) for array in (Y, X, values))
    expected = spmm(shape, row, col, values, X)
    assert Y.shape == expected.shape
    if name not in _ROUNDING:
        np.testing.assert_array_equal(Y, expected.astype(Y.dtype))
        return
    finite = np.isfinite(expected)
    np.testing.assert_array_equal(Y[~finite], expected[~finite])
    sizes = spmm(shape, row, col, None if values is None else abs(values + 0.0), abs(X + 0.0))
    terms = np.bincount(np.asarray(row, int), minlength=shape[0]).reshape(-1, *[1] * (Y.ndim - 1))
    last, each = _ROUNDING[name]
    # 2**-24 is the spacing of the smallest float16 numbers.
    allowed = (2 * (terms + 2) * each + last) * sizes + (2**-24 if name == "float16" else 0)
    np.testing.assert_array_less(abs(Y[finite] - expected[finite]), np.nextafter(allowed[finite], np.inf))


def as_numbers(array):
    """Any framework's array in NumPy, with tensors and half types as float64."""
    if hasattr(array, "asnumpy"):
        return (array.float() if "BFloat16" in str(array.dtype) else array).asnumpy().astype(np.float64)
    if hasattr(array, "detach"):
        return array.detach().cpu().double().numpy()
    if array is None or np.asarray(array).dtype.name not in ("float16", "bfloat16"):
        return None if array is None else np.asarray(array)
    return np.asarray(array, np.float64)


def spgemm(left, right):
    """`A @ B` for two `(shape, row, col, values)`, in that form: by row and column, and with entries that cancel."""
    rows_of_right, sums = {}, {}
    for k, j, b in _triples(right):
        rows_of_right.setdefault(k, []).append((j, b))
    for i, k, a in _triples(left):
        for j, b in rows_of_right.get(k, ()):
            sums[i, j] = sums.get((i, j), 0) + a * b
    cells = sorted(sums)
    row, col = np.array(cells, int).reshape(-1, 2).T
    return (left[0][0], right[0][1]), row, col, np.array([sums[cell] for cell in cells])


def _triples(entries):
    _, row, col, values = entries
    values = np.ones(len(row), int) if values is None else as_numbers(values)
    return zip(np.asarray(row).tolist(), np.asarray(col).tolist(), values.tolist(), strict=True)


def assert_sparse_product(C, left, right, tolerance=0):
    """`C` has the product's entries in order, and their values to within a share of the largest."""
    shape, row, col, values = spgemm(left, right)
    assert (C.shape, *(each.tolist() for each in C.coo())) == (shape, row.tolist(), col.tolist())
    largest = abs(values[np.isfinite(values)]).max(initial=0)
    np.testing.assert_allclose(as_numbers(C.values), values, rtol=0, atol=tolerance * largest)
