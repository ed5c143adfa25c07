"""A graph convolution: `activation(A @ x @ weight + x[:rows] @ root_weight + bias)`.

The CPU has fused kernels. The definition in other primitives serves where they cannot: on other back ends, for the
gradient of a matrix's values, and for second derivatives.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tilesparse.backends.cpu.products import graph_conv as kernels
from tilesparse.formats.csr import Array
from tilesparse.formats.tensor import Tensor
from tilesparse.frameworks import convert_like, framework_of
from tilesparse.frameworks.autodiff import Arrays, ArrayType, Wanted, as_tuple
from tilesparse.ops.executor import HOST, Executor
from tilesparse.ops.messages.aggregate import over_row_counts
from tilesparse.ops.operand import Operand
from tilesparse.ops.prepared import prepare_for
from tilesparse.ops.primitive import Primitive, Upstream, first_given, like
from tilesparse.ops.products.matmul import matmul
from tilesparse.ops.products.spmm import Spmm, values_gradient

_SPARSE_COST = 3  # of a multiply-add in the sparse product, in those of a dense one


class Inputs(NamedTuple):
    """All but the values are float32, or all are float64."""

    values: Tensor | None  # live ones, or None for the operand's constants
    x: Tensor  # In a backward pass that does not read it, None.
    weight: Tensor
    root_weight: Tensor | None
    bias: Tensor | None


_InputArrays = tuple[Tensor | None, Tensor, Tensor, Tensor | None, Tensor | None]  # the fields of `Inputs`


def graph_conv(A: Operand, inputs: Inputs, *, is_mean: bool, has_relu: bool) -> Tensor:
    """The result, recorded for its gradient."""
    framework = framework_of(inputs.x)
    values = A.values_for(framework, inputs.values)
    inputs = Inputs(None if values is None else convert_like(values, inputs.x), *inputs[1:])
    is_empty = not A.nnz or 0 in inputs.weight.shape
    if is_empty or framework.device_of(inputs.x) != "cpu" or A.backend not in (None, "cpu"):
        return _by_definition(A, inputs, is_mean, has_relu)
    # The weight's gradient is `(A @ x).T @ g`, or `x.T @ (A.T @ g)`, whose sparse product may come free with that of x.
    saving = _saving_from_mapping_first(A, inputs.weight)
    keeps_sums = framework.is_recording(inputs.weight) and (
        saving < 0 or (saving == 0 and not framework.is_recording(inputs.x))
    )
    return GraphConv(is_mean, has_relu, keeps_sums).apply(A, *inputs)


def _saving_from_mapping_first(A: Operand, weight: Tensor) -> int:
    """The work of `(A @ x) @ weight`, less that of `A @ (x @ weight)`."""
    (rows, cols), (inner, width) = A.shape, weight.shape
    return _SPARSE_COST * A.nnz * (inner - width) - (cols - rows) * inner * width


def maps_first(A: Operand, weight: Tensor) -> bool:
    return _saving_from_mapping_first(A, weight) > 0


@dataclass(frozen=True)
class GraphConv(Primitive[Operand, *_InputArrays]):
    """The output, and if it `keeps_sums` for the weight's gradient, `A @ x`. Otherwise that result has no rows."""

    is_mean: bool
    has_relu: bool
    keeps_sums: bool

    def forward(self, on: Executor, A: Operand, *arrays: *_InputArrays) -> tuple[Tensor, Tensor]:
        inputs, (values, x) = Inputs(*arrays), arrays[:2]
        if on.backend != "cpu":  # A compiled graph has met a forced back end.
            sums = _aggregated(A, values, x, self.is_mean) if self.keeps_sums else on.framework.copy(x[:0])
            return _by_definition(A, inputs, self.is_mean, self.has_relu), sums
        layer = _layer(on, A, inputs, self.is_mean)
        matrix = prepare_for(A, values, layer.x)
        output, sums = kernels.graph_conv(matrix, layer, has_relu=self.has_relu, keeps_sums=self.keeps_sums)
        return on.framework.from_kernel(output, x), on.framework.from_kernel(sums, x)

    def result_types(self, A: Operand, *arrays: *_InputArrays) -> list[ArrayType]:
        x, weight = arrays[1:3]
        return [like(x, A.shape[0], weight.shape[1]), like(x, A.shape[0] if self.keeps_sums else 0, x.shape[1])]

    @property
    def saved_results(self) -> tuple[int, ...]:
        return (0,) * self.has_relu + (1,) * self.keeps_sums

    def saved_inputs(self, wanted: Wanted) -> Wanted:
        """Kept sums stand for `x` in the weight's gradient, unless that may be differentiated by `x`."""
        of_values, of_x, of_weight, of_root_weight, _ = wanted
        return True, of_values or of_root_weight or (of_weight and (of_x or not self.keeps_sums)), True, True, True

    def backward(self, up: Upstream, A: Operand, *arrays: *_InputArrays) -> Arrays:
        inputs = Inputs(*arrays)
        output, sums = up.results[0] if self.has_relu else None, up.results[-1] if self.keeps_sums else None
        if up.wanted[0] or up.framework.is_recording(up.gradient, *inputs):
            return _gradients(A, inputs, output, sums, up.gradient, self.is_mean, up.wanted)
        gradient = GraphConvGradient(self.is_mean, *up.wanted[1:])
        found = iter(as_tuple(gradient.record(A, (*inputs, output, sums, up.gradient))))
        return tuple(next(found) if is_wanted else None for is_wanted in up.wanted)


@dataclass(frozen=True)
class GraphConvGradient(Primitive[Operand, *tuple[Tensor, ...]]):
    """The gradients that its options ask for.

    Its arrays are the `Inputs`, the output if it came through a ReLU, any kept sums, and the output's gradient.
    """

    is_mean: bool
    of_x: bool
    of_weight: bool
    of_root_weight: bool
    of_bias: bool

    @property
    def wanted(self) -> tuple[bool, ...]:
        return False, self.of_x, self.of_weight, self.of_root_weight, self.of_bias

    def forward(self, on: Executor, A: Operand, *arrays: Tensor) -> tuple[Tensor, ...]:
        inputs, (output, sums, gradient) = Inputs(*arrays[:5]), arrays[5:]
        if on.backend != "cpu":
            found = _gradients(A, inputs, output, sums, gradient, self.is_mean, self.wanted)
            return tuple(each for each in found if each is not None)
        layer, upstream = _layer(on, A, inputs, self.is_mean), on.framework.to_kernel(gradient)
        needs_matrix = self.of_x or (self.of_weight and sums is None)
        transposed = prepare_for(A.transposed(), inputs.values, upstream) if needs_matrix else None
        results = kernels.gradients(transposed, layer, _view(on, output), _view(on, sums), upstream, self.wanted[1:])
        return tuple(on.framework.from_kernel(each, gradient) for each in results if each is not None)

    def result_types(self, A: Operand, *arrays: Tensor) -> list[ArrayType]:
        weight = arrays[2]
        shapes = (A.shape[1], weight.shape[0]), weight.shape, weight.shape, weight.shape[1:]
        return [like(weight, *shape) for shape, is_wanted in zip(shapes, self.wanted[1:], strict=True) if is_wanted]


def _view(on: Executor, array: Tensor | None) -> Array | None:
    return None if array is None else on.framework.to_kernel(array)


def _layer(on: Executor, A: Operand, inputs: Inputs, is_mean: bool) -> kernels.Layer:
    weight = on.framework.to_kernel(inputs.weight)
    x = weight[:0] if inputs.x is None else on.framework.to_kernel(inputs.x)
    divisors = _divisors(A, x.dtype) if is_mean else None
    root_weight, bias = _view(on, inputs.root_weight), _view(on, inputs.bias)
    return kernels.Layer(x, weight, root_weight, bias, divisors, maps_first(A, weight))


def _divisors(A: Operand, dtype: np.dtype[np.generic]) -> Array:
    """Each row's entries, or 1 if it has none."""

    def count() -> Array:
        indptr = A.compressed().csr.indptr
        return np.asarray(np.maximum(indptr[1:] - indptr[:-1], 1), dtype)

    return A.structure.cache.get(HOST, ("divisors", A.is_transposed, dtype), count)


def _divided(A: Operand, array: Tensor, is_mean: bool) -> Tensor:
    return over_row_counts(A, array) if is_mean else array


def _aggregated(A: Operand, values: Tensor | None, x: Tensor, is_mean: bool) -> Tensor:
    return _divided(A, Spmm().apply(A, values, x), is_mean)


def _by_definition(A: Operand, inputs: Inputs, is_mean: bool, has_relu: bool) -> Tensor:
    values, x, weight, root_weight, bias = inputs
    if maps_first(A, weight):
        result = _aggregated(A, values, matmul(x, weight), is_mean)
    else:
        result = matmul(_aggregated(A, values, x, is_mean), weight)
    if root_weight is not None:  # MindSpore cannot differentiate an empty slice, and any empty array serves as well.
        has_roots = A.shape[0] * x.shape[1] > 0
        roots = framework_of(x).ops.rows(x, 0, A.shape[0]) if has_roots else _aggregated(A, values, x, is_mean)
        result = result + matmul(roots, root_weight)
    result = result if bias is None else result + bias
    return framework_of(x).xp.where(result <= 0, 0, result) if has_relu else result


def _gradients(
    A: Operand,
    inputs: Inputs,
    output: Tensor | None,
    sums: Tensor | None,
    gradient: Tensor,
    is_mean: bool,
    wanted: tuple[bool, ...],
) -> Arrays:
    """Those of the `inputs`, by the definition. `output` is None without a ReLU."""
    (values, x, weight, root_weight, _), framework, (rows, cols) = inputs, framework_of(gradient), A.shape

    def transposed(matrix: Tensor) -> Tensor:
        return framework.permute(matrix, [1, 0])

    gradient = gradient if output is None else framework.xp.where(output <= 0, 0, gradient)
    for_sums, for_x = _divided(A, gradient, is_mean), None
    reads_x = wanted[2] and x is not None
    for_mapped = Spmm().apply(A.transposed(), values, for_sums) if wanted[1] or reads_x else gradient
    for_weight = matmul(transposed(first_given(x, sums)), for_mapped if reads_x else gradient) if wanted[2] else None
    if wanted[1]:
        for_x = matmul(for_mapped, transposed(weight))
    if for_x is not None and root_weight is not None:
        for_roots = framework.ops.rows(for_x, 0, rows) + matmul(gradient, transposed(root_weight))
        if rows < cols:
            for_roots = framework.xp.concatenate([for_roots, framework.ops.rows(for_x, rows, cols)], 0)
        for_x = for_roots
    return (
        values_gradient(A, values, for_sums, matmul(x, weight)) if wanted[0] and values is not None else None,
        for_x,
        for_weight,
        matmul(transposed(framework.ops.rows(x, 0, rows)), gradient) if wanted[3] else None,
        framework.ops.row_sums(transposed(gradient)) if wanted[4] else None,
    )
