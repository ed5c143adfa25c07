"""A multigrid level's coarse operator, P^T A P, for a matrix whose values change while its entries stay."""

import numpy as np

import tilesparse as ts


class Coarsening:
    """Both symbolic passes run once, here."""

    def __init__(self, A: ts.SparseMatrix, P: ts.SparseMatrix) -> None:
        self.weights = P.values
        self.right = ts.plan_spgemm(A, P)
        self.left = ts.plan_spgemm(P.T, self.right.pattern)

    def __call__(self, values: np.ndarray) -> ts.SparseMatrix:
        """The coarse operator for these values of `A`. A transpose has its matrix's entry order."""
        return self.left(self.weights, self.right(values, self.weights).values)


def interpolation(side: int) -> ts.SparseMatrix:
    """From a cubic grid with half the points along each axis, each of which stands for eight."""
    coarse = (side + 1) // 2
    parents = np.ravel_multi_index(np.indices((side,) * 3).reshape(3, -1) // 2, (coarse,) * 3)
    return ts.from_coo(np.arange(side**3), parents, np.full(side**3, 8**-0.5))


if __name__ == "__main__":
    indptr, indices, shape = ts.datasets.stencil(40)
    A = ts.from_csr(indptr, indices, shape=shape)
    coarsen, (row, col) = Coarsening(A, interpolation(40)), A.coo()
    for step in (0.1, 0.01, 0.001):  # An implicit step of the heat equation, which changes from one solve to the next
        operator = coarsen(np.where(row == col, 1 + 26 * step, -step))
        print(f"time step {step}: {operator}, trace {operator.diagonal().sum():.1f}")
