"""Score, softmax, dropout and sum.

The query, the key and the value are (n, heads, depth), with a depth of 1 for an additive score. The bias is
(nnz, heads) or None, and the seed a number of 62 bits or None. The fused kernels store nothing for each entry. The
definition in plain operators stores a number for each head, and serves where they cannot: for the weights, for second
derivatives, and where a back end has no kernel.
"""

from typing import Any

from tilesparse.backends.portable.messages.attention import survivors
from tilesparse.formats.scoring import Scoring
from tilesparse.frameworks.adapter import Framework
from tilesparse.frameworks.primitive import Description
from tilesparse.ops.messages.aggregate import aggregate
from tilesparse.ops.messages.edge_softmax import edge_softmax, softmax_backward
from tilesparse.ops.messages.sddmm import dots, dots_backward, pairs, pairs_backward
from tilesparse.ops.primitive import Kernels, define


def attention(framework: Framework, operand: Any, arrays: tuple[Any, ...], scoring: Scoring) -> Any:
    """The output, for the query, the key, the value, the bias and the seed."""
    return framework.apply(_ATTENTION, operand, arrays, *scoring)[0]


def with_weights(framework: Framework, operand: Any, arrays: tuple[Any, ...], scoring: Scoring) -> tuple[Any, Any]:
    """The output by its definition, and the weights after dropout."""
    weights, kept, _ = _weigh(framework, operand, arrays, scoring)
    used = weights if kept is None else weights * kept
    return aggregate(framework, operand, arrays[2], used), used


def _weigh(framework: Framework, operand: Any, arrays: tuple[Any, ...], scoring: Scoring) -> tuple[Any, Any, Any]:
    """The softmax, what dropout multiplies it by if anything, and what multiplied the raw scores."""
    query, key, _, bias, seed = arrays
    gains = framework.number(scoring.above, query)
    if scoring.kind == "dot":
        raw = dots(framework, operand, query, key)
    else:
        raw = pairs(framework, operand, query.reshape(query.shape[:2]), key.reshape(key.shape[:2]))
        gains = framework.xp.where(raw > 0, gains, framework.number(scoring.below, query))
    weights = edge_softmax(framework, operand, raw * gains if bias is None else raw * gains + bias)
    return weights, None if seed is None else survivors(framework, seed, weights, scoring), gains


def _gradients(framework: Framework, operand: Any, arrays: tuple[Any, ...], gradient: Any, scoring: Scoring) -> Any:
    """Those of the query, the key, the value and the bias, by the definition."""
    (query, key, value, _, _), (weights, kept, gains) = arrays, _weigh(framework, operand, arrays, scoring)
    flows, used = dots(framework, operand, gradient, value), weights
    if kept is not None:
        flows, used = flows * kept, weights * kept
    [slopes] = softmax_backward(framework, operand, flows, (True,), weights)
    if scoring.kind == "dot":
        for_query, for_key = dots_backward(framework, operand, slopes * gains, (True, True), query, key)
    else:
        for_query, for_key = pairs_backward(framework, operand, slopes * gains, (True, True), None, None, "add")
    for_value = aggregate(framework, operand.transposed(), gradient, used)
    return for_query.reshape(query.shape), for_key.reshape(key.shape), for_value, slopes


def _forward(framework: Framework, operand: Any, *args: Any) -> tuple[Any, Any]:
    arrays, scoring, kernels = args[:5], Scoring(*args[5:]), Kernels(framework, operand, args[2])
    if kernels.fuses(arrays[0], arrays[2]):
        return kernels.run("attention.attend", (kernels.walk(operand, *arrays[1:3]),), arrays, scoring)  # type: ignore[no-any-return]
    # Peaks of NaN fail loudly, should a compiled graph's backward pass be forced onto a back end that reads them.
    stats = framework.steps.zeros((operand.shape[0], 2, arrays[2].shape[1]), arrays[2]) + float("nan")
    return with_weights(framework, operand, arrays, scoring)[0], stats


def _describe(framework: Framework, operand: Any, query: Any, key: Any, value: Any, *_: Any) -> list[Description]:
    rows, element = operand.shape[0], framework.type_name(value)
    return [((rows, *value.shape[1:]), element), ((rows, 2, value.shape[1]), element)]


def _backward(
    framework: Framework, operand: Any, gradient: Any, wanted: tuple[bool, ...], *args: Any
) -> tuple[Any, ...]:
    arrays, scoring = args[:5], Scoring(*args[7:])
    if framework.is_recording(gradient, *arrays):
        found = _gradients(framework, operand, arrays, gradient, scoring)
    else:
        found = framework.apply(_PULL, operand, (*args[:7], gradient), *scoring)
    return tuple(found[k] if is_wanted and k < 4 else None for k, is_wanted in enumerate(wanted))


def _pull(framework: Framework, operand: Any, *args: Any) -> Any:
    """The arrays are the five operands, the output, its statistics and its gradient."""
    arrays, scoring, kernels = args[:8], Scoring(*args[8:]), Kernels(framework, operand, args[2])
    if kernels.fuses(arrays[0], arrays[2]):
        walks = kernels.walk(operand, *arrays[1:3]), kernels.walk(operand.transposed(), arrays[0], arrays[7])
        return kernels.run("attention.pull", walks, arrays, scoring)
    return _gradients(framework, operand, arrays[:5], arrays[7], scoring)[: 3 if arrays[3] is None else 4]


def _describe_pull(framework: Framework, operand: Any, *args: Any) -> list[Description]:
    return [(tuple(array.shape), framework.type_name(array)) for array in args[:4] if array is not None]


_ATTENTION = define("attention", _forward, _describe, lambda wanted, *args: args[:7], _backward)
_PULL = define("attention_backward", _pull, _describe_pull)
