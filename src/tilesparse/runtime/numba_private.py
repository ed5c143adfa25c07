"""Every private interface of Numba that the package uses."""

from numba.core import cgutils

__all__ = ["cgutils"]
