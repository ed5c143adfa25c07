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
