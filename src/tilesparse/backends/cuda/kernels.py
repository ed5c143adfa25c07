"""SpGEMM in numba-cuda, under the name of the contract. Triton cannot express its hash tables."""

from typing import Any

from torch import Tensor

from tilesparse.backends.contract import ProductKernels
from tilesparse.backends.cuda.spgemm import Passes
from tilesparse.backends.portable.vector_ops import VectorOps
from tilesparse.formats.csr import Csr
from tilesparse.formats.hybrid import Hybrid


class CudaKernels(VectorOps, ProductKernels[Tensor, Hybrid]):
    def spgemm(self, left: Csr, right: Csr, cache: dict[str, Any]) -> Passes:
        return Passes(self, left, right)
