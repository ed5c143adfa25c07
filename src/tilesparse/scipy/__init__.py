"""SciPy's own sparse arrays, with our products. docs/scipy.md describes them."""

from tilesparse.scipy.classes import csc_array, csc_matrix, csr_array, csr_matrix
from tilesparse.scipy.wrapping import wrap

__all__ = ["csc_array", "csc_matrix", "csr_array", "csr_matrix", "wrap"]


def __dir__() -> list[str]:
    return __all__
