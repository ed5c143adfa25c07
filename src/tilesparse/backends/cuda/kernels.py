"""SpGEMM in generated PTX, under the name of the contract. Triton cannot express its hash tables."""

from typing import Any

from torch import Tensor

from tilesparse.backends.contract import ProductKernels, SpgemmPasses
from tilesparse.backends.cuda.spgemm import Passes
from tilesparse.backends.portable.products import spgemm as portable
from tilesparse.backends.portable.vector_ops import VectorOps
from tilesparse.formats.csr import Csr
from tilesparse.formats.hybrid import Hybrid


class CudaKernels(VectorOps, ProductKernels[Tensor, Hybrid]):
    def spgemm(self, left: Csr, right: Csr, cache: dict[str, Any], is_partial: bool) -> SpgemmPasses[Any]:
        return portable.Passes(self, left, right, is_partial) if is_partial else Passes(self, left, right)
