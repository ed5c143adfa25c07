"""Solve a Poisson problem with SciPy's conjugate gradients, which multiply by a plan."""

import numpy as np
from scipy.sparse.linalg import cg

import tilesparse as ts


def laplacian(side: int) -> ts.SparseMatrix:
    """The 27-point Laplacian of a cubic grid that is held at zero outside."""
    indptr, indices, shape = ts.datasets.stencil(side)
    pattern = ts.from_csr(indptr, indices, shape=shape)
    row, col = pattern.coo()
    return pattern.with_values(np.where(row == col, 26.0, -1.0))


def solve(A: ts.SparseMatrix, b: np.ndarray) -> np.ndarray:
    x, status = cg(ts.plan(A, width=1), b, rtol=1e-10)
    if status:
        raise ArithmeticError(f"no convergence after {status} iterations")
    return x


if __name__ == "__main__":
    A = laplacian(40)
    b = np.ones(A.shape[0])
    print(f"relative residual {np.linalg.norm(A @ solve(A, b) - b) / np.linalg.norm(b):.1e}")
