"""What the operators on points share: checking the points and their batches."""

import math
from collections.abc import Mapping

import numpy as np

from tilesparse.api.checks.arguments import integer_vector
from tilesparse.api.checks.dense import accept_floats
from tilesparse.api.checks.index_copy import copy_indptr
from tilesparse.api.matrix.index_spec import IndexSpec
from tilesparse.api.types import Ids
from tilesparse.formats.csr import Array
from tilesparse.formats.tensor import Tensor
from tilesparse.frameworks import convert
from tilesparse.frameworks.adapter import sum_type_name
from tilesparse.ops.executor import executor_for, forced_backend
from tilesparse.runtime.limits import MAX_DIMENSION


class Points:
    """One call's arrays of points, in float32 or float64, with the kernels that take them."""

    def __init__(self, named: Mapping[str, object]) -> None:
        self.precision, arrays = accept_floats(named, required=len(named))
        framework, self.arrays = self.precision.framework, dict[str, Tensor]()
        for name, array in zip(named, arrays, strict=True):
            shape = tuple(array.shape)
            if len(shape) != 2 or not shape[1] or shape[1] != arrays[0].shape[1]:
                dims = "dims > 0" if array is arrays[0] else arrays[0].shape[1]
                raise ValueError(f"{name} must have shape (n, {dims}), a row for each point, got {shape}")
            if shape[0] >= MAX_DIMENSION:
                raise ValueError(f"{name} must have fewer than {MAX_DIMENSION:,} rows, got {shape[0]:,}")
            self.arrays[name] = self.precision.widened(array)
        self.dims, self.dtype = int(arrays[0].shape[1]), np.dtype(sum_type_name(self.precision.element))
        self.on = executor_for(framework, arrays[0], forced_backend()).native
        self.spec = IndexSpec(framework.NAME, "int64", framework.device_of(arrays[0]))

    def bounded(self, array: Tensor, name: str) -> tuple[Tensor, Array, Array]:
        """Some points as the kernels take them, and their lowest and highest coordinates, which are checked."""
        points = self.on.fetch(self.precision.framework.detached(array))
        low, high = self.on.geometry.bounds(points)
        limit = math.sqrt(np.finfo(self.dtype).max / self.dims) / 4  # so that no squared distance overflows
        if not (low.min() >= -limit and high.max() <= limit):
            numbers = self.on.framework.to_numpy(points)
            row, axis = np.argwhere(~(np.abs(numbers) <= limit))[0]
            raise ValueError(
                f"{name} must be finite and within ±{limit:.1e}, but {name}[{row}, {axis}] is {numbers[row, axis]}"
            )
        return points, low, high

    def result(self, ids: Tensor) -> Tensor:
        """A newly computed vector of int64, in the points' framework and on their device."""
        return convert(ids, self.precision.framework, self.spec.device)


def pointers_of(indptr: Ids | None, name: str, count: int, counted: str) -> Array:
    """The checked pointers of a batch of clouds, on the host. By default there is one cloud."""
    if indptr is None:
        return np.array([0, count], np.int64)
    return copy_indptr(integer_vector(indptr, name), name, count, counted)
