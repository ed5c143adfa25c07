"""Reordering a matrix so that its entries lie near the diagonal."""

import numpy as np
import torch
from torch import Tensor

from tilesparse.pyg.torch_sparse.convert import matrix_to_scipy
from tilesparse.pyg.torch_sparse.selection import permute
from tilesparse.pyg.torch_sparse.tensor import SparseTensor, method


@method()
def reverse_cuthill_mckee(src: SparseTensor, is_symmetric: bool | None = None) -> tuple[SparseTensor, Tensor]:
    """The matrix in SciPy's reverse Cuthill-McKee order, and that order. It is first made symmetric if it is not."""
    from scipy.sparse import csgraph  # It takes long to import.

    symmetric = src if (src.is_symmetric() if is_symmetric is None else is_symmetric) else src.to_symmetric()
    if not symmetric.is_quadratic():
        raise ValueError(f"a symmetric matrix must be square, got {src.size(0)} x {src.size(1)}")
    pattern = matrix_to_scipy(symmetric.set_value(None), "csr").tocsr()
    order = csgraph.reverse_cuthill_mckee(pattern, symmetric_mode=True) if symmetric.size(0) else np.zeros(0)
    perm = torch.from_numpy(order.astype(np.int64)).to(src.device())
    return permute(symmetric, perm), perm
