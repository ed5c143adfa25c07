"""Attention: score, softmax, dropout and weighted sum.

The fused kernels store nothing for each entry. The definition in other primitives stores a number for each entry and
head, and serves where they cannot: for the weights, for second derivatives, and where a back end has no such kernels.
"""

from dataclasses import dataclass
from typing import NamedTuple

from tilesparse.backends.contract import AttentionKernels
from tilesparse.backends.portable.messages.attention import dropout_mask
from tilesparse.formats.scoring import Scoring
from tilesparse.formats.tensor import Tensor
from tilesparse.frameworks import framework_of
from tilesparse.frameworks.adapter import sum_type_name
from tilesparse.frameworks.autodiff import Arrays, ArrayType, as_tuple
from tilesparse.ops.executor import Executor, Rows
from tilesparse.ops.messages.aggregate import EdgeCombine, EdgeDot, aggregate, row_sums
from tilesparse.ops.messages.edge_softmax import EdgeSoftmax, softmax_gradient
from tilesparse.ops.operand import Operand
from tilesparse.ops.primitive import Primitive, Upstream


class Inputs(NamedTuple):
    """The first three are (n, heads, depth), where an additive score has a query and a key of depth 1.

    They may be of a half type. The bias and the results are in the type of the sums.
    """

    query: Tensor
    key: Tensor
    value: Tensor
    bias: Tensor | None  # (nnz, heads)
    seed: Tensor | None  # a number of 62 bits, if there is dropout

    def widened(self) -> "Inputs":
        query, key, value = (framework_of(each).cast(each, _sum_type(each)) for each in self[:3])
        return self._replace(query=query, key=key, value=value)


def _sum_type(array: Tensor) -> str:
    return sum_type_name(framework_of(array).type_name(array))


@dataclass(frozen=True)
class _Scored:
    """The options, which are the fields of `Scoring`."""

    kind: str
    above: float
    below: float
    dropout: float

    @property
    def scoring(self) -> Scoring:
        return Scoring(self.kind, self.above, self.below, self.dropout)


@dataclass(frozen=True)
class Attention(_Scored, Primitive[Operand, Tensor, Tensor, Tensor, Tensor | None, Tensor | None]):
    """The output, and the softmax's statistics for the backward pass."""

    saved_results = (0, 1)

    def forward(
        self,
        on: Executor,
        A: Operand,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        bias: Tensor | None,
        seed: Tensor | None,
    ) -> tuple[Tensor, Tensor]:
        kernels, inputs = _fused_kernels(on, Inputs(query, key, value, bias, seed))
        if kernels:
            return kernels.attention(A.rows(key, value), *inputs, self.scoring)
        # NaN fails loudly, should a compiled graph's backward pass be forced onto a back end that reads these.
        stats = on.framework.ops.zeros((A.shape[0], 2, value.shape[1]), inputs.value) + float("nan")
        return attention_with_weights(A, inputs, self.scoring)[0], stats

    def result_types(
        self, A: Operand, query: Tensor, key: Tensor, value: Tensor, bias: Tensor | None, seed: Tensor | None
    ) -> list[ArrayType]:
        return [ArrayType((A.shape[0], *shape), _sum_type(value)) for shape in (value.shape[1:], (2, value.shape[1]))]

    def backward(
        self,
        up: Upstream,
        A: Operand,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        bias: Tensor | None,
        seed: Tensor | None,
    ) -> Arrays:
        inputs = Inputs(query, key, value, bias, seed)
        if up.framework.is_recording(up.gradient, *inputs):
            found = _gradients(A, inputs.widened(), up.gradient, self.scoring)
        else:
            found = as_tuple(AttentionGradient(*self.scoring).record(A, (*inputs, *up.results, up.gradient)))
        return tuple(
            up.framework.cast(found[at], up.framework.type_name(given))
            if given is not None and at < 4 and up.wanted[at]
            else None
            for at, given in enumerate(inputs)
        )


@dataclass(frozen=True)
class AttentionGradient(_Scored, Primitive[Operand, *tuple[Tensor, ...]]):
    """The gradients of the query, the key, the value and any bias.

    Its arrays are the `Inputs`, the two results of `Attention`, and the output's gradient.
    """

    def forward(self, on: Executor, A: Operand, *arrays: Tensor) -> tuple[Tensor, ...]:
        (kernels, inputs), (output, stats, gradient) = _fused_kernels(on, Inputs(*arrays[:5])), arrays[5:]
        if kernels:
            rows, columns = A.rows(inputs.key, inputs.value), A.transposed().rows(inputs.query, gradient)
            return kernels.attention_backward(rows, columns, *inputs, output, stats, gradient, self.scoring)
        return _gradients(A, inputs, gradient, self.scoring)[: 3 if inputs.bias is None else 4]

    def result_types(self, A: Operand, *arrays: Tensor) -> list[ArrayType]:
        return [
            ArrayType(tuple(array.shape), _sum_type(array)) for array in Inputs(*arrays[:5])[:4] if array is not None
        ]


def attention_with_weights(A: Operand, inputs: Inputs, scoring: Scoring) -> tuple[Tensor, Tensor]:
    """The output by its definition, and the weights after dropout."""
    weights, mask, _ = _softmax(A, inputs, scoring)
    weights = weights if mask is None else weights * mask
    return aggregate(A, inputs.value, weights), weights


def _fused_kernels(on: Executor, inputs: Inputs) -> tuple[AttentionKernels[Tensor, Rows] | None, Inputs]:
    """Any that take heads of this size, and the inputs in a type that they or the definition take."""
    kernels, depths = on.attention, (inputs.query.shape[2], inputs.value.shape[2])
    if kernels and kernels.fuses(*depths, on.framework.type_name(inputs.value)):
        return kernels, inputs
    return kernels if kernels and kernels.fuses(*depths, _sum_type(inputs.value)) else None, inputs.widened()


def _softmax(A: Operand, inputs: Inputs, scoring: Scoring) -> tuple[Tensor, Tensor | None, Tensor]:
    """The softmax of the scores, the mask that dropout multiplies it by if any, and what multiplied the raw scores."""
    query, key, _, bias, seed = inputs
    framework = framework_of(query)
    gains = framework.number(scoring.above, query)
    if scoring.kind == "dot":
        raw = EdgeDot().apply(A, query, key)
    else:
        raw = EdgeCombine().apply(A, query.reshape(query.shape[:2]), key.reshape(key.shape[:2]))
        gains = framework.xp.where(raw > 0, gains, framework.number(scoring.below, query))
    weights = EdgeSoftmax().apply(A, raw * gains if bias is None else raw * gains + bias)
    return weights, None if seed is None else dropout_mask(framework, seed, weights, scoring), gains


def _gradients(A: Operand, inputs: Inputs, gradient: Tensor, scoring: Scoring) -> tuple[Tensor, ...]:
    """Those of the query, the key, the value and the bias, by the definition."""
    (query, key, value, _, _), (weights, mask, gains) = inputs, _softmax(A, inputs, scoring)
    for_weights = EdgeDot().apply(A, gradient, value)
    for_scores = softmax_gradient(A, weights, for_weights if mask is None else for_weights * mask)
    for_raw = for_scores * gains
    if scoring.kind == "dot":
        for_query, for_key = aggregate(A, key, for_raw), aggregate(A.transposed(), query, for_raw)
    else:
        for_query, for_key = row_sums(A, for_raw), row_sums(A.transposed(), for_raw)
    for_value = aggregate(A.transposed(), gradient, weights if mask is None else weights * mask)
    return for_query.reshape(query.shape), for_key.reshape(key.shape), for_value, for_scores
