"""The maxima of segments along any axis, as ops-gnn defines them."""

import math
from collections.abc import Sequence
from typing import cast

import numpy as np

from tilesparse.api.checks.dense import accept_together
from tilesparse.api.messages.segments import segment_reduce
from tilesparse.api.types import Ids
from tilesparse.formats.tensor import Tensor, TensorT
from tilesparse.frameworks import convert_like, framework_of
from tilesparse.frameworks.adapter import Framework, sum_type_name

_LOWEST: dict[str, float] = {name: float(np.finfo(name).min) for name in ("float16", "float32", "float64")}
_LOWEST |= {name: int(np.iinfo(name).min) for name in ("uint8", "int8", "int16", "int32", "int64")}
_LOWEST["bfloat16"] = -(2 - 2**-7) * 2.0**127


def segment_max_csr(src: TensorT, indptr: Ids | Sequence[Ids], optional_out: TensorT | None = None) -> TensorT:
    """The maximum of each segment of an array, along axis `indptr.ndim - 1`.

    Parameters
    ----------
    src : array or tensor
        Of a floating-point type, a signed integer type or uint8.
    indptr : list, array or tensor of integers, of shape (..., segments + 1)
        Segment `s` runs from `indptr[..., s]` up to `indptr[..., s + 1]`. The leading axes broadcast to those of `src`.
        The pointers may not decrease, but need not cover the whole axis.
    optional_out : array or tensor of the result's shape and type, optional
        Initial values, which take part in each maximum. It is not modified.

    Returns
    -------
    array or tensor
        Like `src`, with `segments` items along the reduced axis. An empty segment gives its initial value, or else the
        type's lowest finite value.

    Examples
    --------
    >>> ts.ops_gnn.segment_max_csr(np.array([1.0, 5.0, 2.0, 4.0]), [0, 2, 4])
    array([5., 4.])
    """
    framework, (src, seeds) = accept_together({"src": src, "optional_out": optional_out}, required=1)
    element, (axis, pointers) = framework.type_name(src), _pointers(framework, src, indptr)
    if element not in _LOWEST:
        raise TypeError(f"src must be one of {', '.join(_LOWEST)}, got {element}")
    batches, ends = pointers.shape
    length, trailing = src.shape[axis], tuple(src.shape[axis + 1 :])
    shape = (*src.shape[:axis], ends - 1, *trailing)
    if seeds is not None and (tuple(seeds.shape), framework.type_name(seeds)) != (shape, element):
        given = f"{tuple(seeds.shape)} and {framework.type_name(seeds)}"
        raise ValueError(f"optional_out must have the result's shape {shape} and type {element}, got {given}")

    # Flatten the batches into one segment reduction. The items before a batch's first pointer and after its last form
    # two extra segments, which are dropped.
    starts = framework.ops.arange(batches + 1, src) * length
    flat = framework.xp.concatenate([starts[:-1, None], pointers + starts[:-1, None]], 1).reshape(batches * (ends + 1))
    width = math.prod(trailing)
    found = segment_reduce(
        framework.cast(src, sum_type_name(element)).reshape(batches * length, width),
        framework.xp.concatenate([flat, starts[-1:]]),
        reduce="max",
    )
    found = found.reshape(batches, ends + 1, width)[:, 1:-1]
    is_empty = (pointers[:, 1:] == pointers[:, :-1])[:, :, None]
    if seeds is None:
        found = framework.xp.where(is_empty, framework.number(_LOWEST[element], found), found)
    else:
        seeds = framework.cast(seeds, sum_type_name(element)).reshape(found.shape)
        found = framework.xp.where(is_empty | (seeds > found) | (seeds != seeds), seeds, found)
    return cast(TensorT, framework.cast(found.reshape(shape), element))


def _pointers(framework: Framework, src: Tensor, given: Ids | Sequence[Ids]) -> tuple[int, Tensor]:
    """The axis to reduce, and int64 pointers of shape `(batches, segments + 1)` on the device of `src`."""
    deferred = framework.deferred_ids(given)
    owner = framework_of(given if deferred is None else deferred)
    indptr = owner.accept(given if deferred is None else deferred, "indptr")
    leading = tuple(src.shape[: indptr.ndim - 1])
    fits = 1 <= indptr.ndim <= src.ndim and all(
        own in (1, size) for own, size in zip(indptr.shape, leading, strict=False)
    )
    if not fits or not indptr.shape[-1]:
        shapes = f"{tuple(indptr.shape)} for src of shape {tuple(src.shape)}"
        raise ValueError(
            f"indptr must have pointers along its last axis, and others that broadcast to src's, got {shapes}"
        )
    if not owner.type_name(indptr).startswith(("int", "uint")):
        raise TypeError(f"indptr must hold integers, got {owner.type_name(indptr)}")
    indptr, length = owner.cast(indptr, "int64"), src.shape[len(leading)]
    if deferred is None and not owner.is_capturing(owner.device_of(indptr)):
        numbers = owner.to_numpy(indptr)
        if (faults := np.argwhere((np.diff(numbers, prepend=0) < 0) | (numbers > length))).size:
            at = ", ".join(map(str, faults[0]))
            raise ValueError(
                f"indptr must rise within 0 and {length:,}, but indptr[{at}] is {numbers[tuple(faults[0])]}"
            )
    whole = framework.xp.broadcast_to(convert_like(indptr, src), (*leading, indptr.shape[-1]))
    return len(leading), whole.reshape(math.prod(leading), indptr.shape[-1])
