"""Attention over a matrix's entries."""

import math
from typing import Any, Literal, NamedTuple, overload

from tilesparse.api.checks.arguments import check_choice, check_finite, key_of
from tilesparse.api.checks.dense import accept_floats, check_rows, common_shape, expanded, reshaped
from tilesparse.api.matrix.construct import MatrixLike, operand_of
from tilesparse.formats.scoring import Scoring
from tilesparse.formats.tensor import Tensor, TensorT
from tilesparse.ops.messages import attention as ops


class Attention(NamedTuple):
    """The result of `attention` with `return_weights=True`.

    Attributes
    ----------
    output : array or tensor of shape (m, heads, dv)
        The weighted sums.
    weights : array or tensor of shape (nnz, heads)
        The attention weights after dropout, in entry order.

    Examples
    --------
    >>> H = np.ones((2, 1, 2))
    >>> ts.attention(ts.from_coo([0, 0, 1], [0, 1, 1]), H, H, H, return_weights=True).weights[:, 0]
    array([0.5, 0.5, 1. ])
    """

    output: Any
    weights: Any


@overload
def attention(
    A: MatrixLike,
    query: Tensor,
    key: Tensor,
    value: TensorT,
    *,
    score: Literal["dot", "additive"] = ...,
    scale: float | None = ...,
    negative_slope: float = ...,
    bias: Tensor | None = ...,
    dropout: float = ...,
    seed: int | None = ...,
    return_weights: Literal[False] = ...,
) -> TensorT: ...
@overload
def attention(
    A: MatrixLike,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    *,
    score: Literal["dot", "additive"] = ...,
    scale: float | None = ...,
    negative_slope: float = ...,
    bias: Tensor | None = ...,
    dropout: float = ...,
    seed: int | None = ...,
    return_weights: Literal[True],
) -> Attention: ...
@overload
def attention(
    A: MatrixLike,
    query: Tensor,
    key: Tensor,
    value: TensorT,
    *,
    score: Literal["dot", "additive"] = ...,
    scale: float | None = ...,
    negative_slope: float = ...,
    bias: Tensor | None = ...,
    dropout: float = ...,
    seed: int | None = ...,
    return_weights: bool,
) -> TensorT | Attention: ...
def attention(
    A: MatrixLike,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    *,
    score: Literal["dot", "additive"] = "dot",
    scale: float | None = None,
    negative_slope: float = 0.2,
    bias: Tensor | None = None,
    dropout: float = 0.0,
    seed: int | None = None,
    return_weights: bool = False,
) -> Any:
    """Fused multi-head attention over the entries of a sparse matrix.

    For each head, row `i` sums `value[j]` over its entries `(i, j)`, weighted by the softmax of their scores. An empty
    row gives 0. An operand with one head is broadcast to all heads.

    Parameters
    ----------
    A : SparseMatrix, Plan or sparse array of shape (m, n)
        Only its structure is used.
    query : array or tensor of shape (m, heads, d), or (m, heads) for additive scores
    key : array or tensor of shape (n, heads, d), or (n, heads) for additive scores
    value : array or tensor of shape (n, heads, dv)
    score : {"dot", "additive"}
        "dot" is `scale` times the dot product of `query[i]` and `key[j]`. "additive" is GAT's
        `leaky_relu(query[i] + key[j], negative_slope)`.
    scale : float, optional
        For "dot" only. By default `d ** -0.5`.
    negative_slope : float
        For "additive" only.
    bias : array or tensor of shape (nnz, heads) or (nnz,), optional
        Added to the scores before the softmax, in entry order.
    dropout : float
        The probability that a weight is zeroed. The others are divided by `1 - dropout`. Pass 0 for evaluation.
    seed : int, optional
        Fixes the dropout mask, on every back end. By default it is drawn from PyTorch's generator for its tensors, and
        otherwise from NumPy's global one.
    return_weights : bool
        Also return the weights. This uses unfused operators, which store a few arrays of shape `(nnz, heads)`.

    Returns
    -------
    array or tensor of shape (m, heads, dv), or Attention
        With `return_weights`, the named tuple `(output, weights)`.

    Examples
    --------
    >>> A = ts.from_coo([0, 0, 1], [0, 1, 1])
    >>> query = key = np.ones((2, 1, 2))  # Equal scores give each row's mean.
    >>> value = np.array([[[0.0, 2.0]], [[4.0, 6.0]]])
    >>> ts.attention(A, query, key, value)[:, 0]
    array([[2., 4.],
           [4., 6.]])
    """
    check_choice(score, "score", ("dot", "additive"))
    check_choice(return_weights, "return_weights", (False, True))
    precision, arrays = accept_floats({"query": query, "key": key, "value": value, "bias": bias}, required=3)
    framework, operand = precision.framework, operand_of(A, precision.framework)
    named = {
        name: each for name, each in zip(("query", "key", "value", "bias"), arrays, strict=True) if each is not None
    }
    _check_shapes(named, score, operand.shape, operand.nnz)
    [heads] = common_shape(named, [tuple(array.shape[1:2]) for array in named.values()])
    matched = common_shape({"query": arrays[0], "key": arrays[1]})[1:]
    scoring = _scoring(score, scale, negative_slope, dropout, math.prod(matched))

    # A device's kernels read the operands that they gather as they are, unless a gradient must be summed over copies.
    gathered = ("query", "key", "value") if score == "dot" else ("value",)
    is_on_device = framework.device_of(arrays[2]) != "cpu" or operand.backend == "triton"
    is_whole = all(
        framework.type_name(named[name]) == precision.element and named[name].shape[1] == heads for name in gathered
    )
    narrow = (
        gathered
        if is_on_device and is_whole and arrays[0].shape[2:] == arrays[1].shape[2:] and not return_weights
        else ()
    )

    def prepared(name: str, trailing: tuple[int, ...], flat: tuple[int, ...]) -> Tensor:
        array = named[name] if name in narrow else precision.widened(named[name])
        array = expanded(framework, array, name, (heads, *trailing))
        return reshaped(array, (array.shape[0], heads, *flat))

    depth, keys = tuple(arrays[2].shape[2:]), [prepared(name, matched, matched or (1,)) for name in ("query", "key")]
    number, bits = key_of(seed), None
    if scoring.threshold:
        bits = framework.random_bits(arrays[2]) if number is None else framework.number(number, arrays[2], "int64")
    values, biases = prepared("value", depth, depth), None if bias is None else prepared("bias", (), ())
    inputs, shape = ops.Inputs(keys[0], keys[1], values, biases, bits), (operand.shape[0], heads, *depth)
    if not return_weights:
        return precision.result(ops.Attention(*scoring).apply(operand, *inputs), shape)
    output, weights = ops.attention_with_weights(operand, inputs, scoring)
    return Attention(precision.result(output, shape), precision.result(weights, (operand.nnz, heads)))


def _check_shapes(named: dict[str, Tensor], score: str, shape: tuple[int, int], nnz: int) -> None:
    keys = "heads, d" if score == "dot" else "heads"
    layouts = {
        "query": (shape[0], "row", keys),
        "key": (shape[1], "column", keys),
        "value": (shape[1], "column", "heads, d"),
        "bias": (nnz, "entry", "heads"),
    }
    for name, array in named.items():
        count, each, axes = layouts[name]
        if array.ndim != 2 + axes.count(",") and (name, array.ndim) != ("bias", 1):
            raise ValueError(f"{name} must have shape ({count}, {axes}) for score={score!r}, got {tuple(array.shape)}")
        check_rows(array, name, count, f"{each} of the matrix")


def _scoring(score: str, scale: float | None, negative_slope: float, dropout: float, depth: int) -> Scoring:
    slope, share = check_finite(negative_slope, "negative_slope"), check_finite(dropout, "dropout")
    if not 0 <= share <= 1:
        raise ValueError(f"dropout must be from 0 to 1, got {share}")
    if score == "additive":
        if scale is not None:
            raise ValueError(f"scale is for score='dot', and must be None for an additive one, got {scale!r}")
        return Scoring(score, 1.0, slope, share)
    if not depth:
        raise ValueError("query and key must have at least one number in each head, got none")
    gain = depth**-0.5 if scale is None else check_finite(scale, "scale")
    return Scoring(score, gain, gain, share)
