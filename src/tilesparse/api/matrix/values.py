"""Differentiable gathers and segment sums that carry values into a new matrix, with the same bits on every device."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, cast

import numpy as np

from tilesparse.backends.cpu.operands import bits_of, gather
from tilesparse.backends.portable.vector_ops import VectorOps
from tilesparse.formats.csr import Array
from tilesparse.formats.tensor import Tensor
from tilesparse.frameworks import NUMPY, convert_like, framework_of
from tilesparse.frameworks.adapter import FLOAT_TYPES, HALF_TYPES, sum_type_name
from tilesparse.frameworks.mindspore.fallbacks import needs_numpy, through_numpy
from tilesparse.ops.live import Live, Values

if TYPE_CHECKING:
    import torch


def gather_values(values: Tensor, entry_ids: Tensor) -> Tensor:
    """`values[entry_ids]`, for every element type and wherever the ids are."""
    framework = framework_of(values)
    if framework.NAME == "mindspore" and not entry_ids.shape[0]:
        return framework.ops.zeros((0,), values)
    if (
        isinstance(entry_ids, np.ndarray)
        and (values.itemsize > 2 or framework is NUMPY)
        and framework.device_of(values) == "cpu"
        and not framework.is_live(values)
    ):
        numbers = values if isinstance(values, np.ndarray) else framework.to_numpy(values)
        if numbers.ndim != 1 or not numbers.flags.c_contiguous:
            return framework.from_numpy(cast(Array, NUMPY.ops.gather(numbers, entry_ids)))
        return framework.from_numpy(gather(bits_of(numbers), entry_ids).view(numbers.dtype))
    if (element := framework.type_name(values)) in ("uint16", "uint32", "uint64") and framework.NAME == "torch":
        signed = cast("torch.Tensor", values).view(getattr(framework.xp, element[1:]))
        return signed[cast("torch.Tensor", convert_like(entry_ids, values))].view(getattr(framework.xp, element))
    # The gradient of a repeated entry is a sum, which needs float32. MindSpore cannot gather bfloat16 at all.
    if element in HALF_TYPES and (framework.needs_gradient(values) or framework.NAME == "mindspore"):
        return framework.cast(gather_values(framework.cast(values, "float32"), entry_ids), element)
    return framework.ops.gather(values, convert_like(entry_ids, values))


def slice_values(values: Tensor, first: int, end: int) -> Tensor:
    """`values[first:end]`. A small part is copied, so that it does not keep the rest alive."""
    framework = framework_of(values)
    if framework.NAME == "mindspore" and end <= first:
        return framework.ops.zeros((0,), values)
    part = values[first:end]
    return part if 2 * (end - first) >= values.shape[0] or framework.is_live(values) else framework.copy(part)


def computed(function: Callable[[Tensor], Tensor], values: Tensor) -> Tensor:
    """A function of numbers. Tensors of other types than floats take it in NumPy, where no operator is missing."""
    framework = framework_of(values)
    if needs_numpy(values) or (framework is not NUMPY and framework.type_name(values) not in FLOAT_TYPES):
        return through_numpy(partial(computed, function), values)
    if framework is not NUMPY:
        return function(values)
    with np.errstate(all="ignore"):
        return function(values)


def nonzero_flags(values: Tensor) -> Tensor:
    """Whether each value is other than 0, which NaN is."""
    return computed(lambda numbers: cast(Tensor, numbers != 0), framework_of(values).detached(values))


def values_or_zeros(values: Tensor, entry_ids: Tensor) -> Tensor:
    """`gather_values`, with a zero for each id that is -1."""

    def gathered(numbers: Tensor) -> Tensor:
        framework = framework_of(numbers)
        if not (numbers.shape[0] and entry_ids.shape[0]):
            return framework.ops.zeros(entry_ids.shape, numbers)
        if isinstance(numbers, np.ndarray) and isinstance(entry_ids, np.ndarray):
            return np.where(entry_ids >= 0, numbers.take(entry_ids), numbers.dtype.type(0))
        is_found = convert_like(entry_ids >= 0, numbers)
        some = gather_values(numbers, framework_of(entry_ids).xp.where(entry_ids < 0, 0, entry_ids))
        return framework.xp.where(is_found, some, framework.ops.zeros((1,), numbers))

    return computed(gathered, values)


def ids_for_live(ids: Tensor, values: Values) -> Tensor:
    """If the values are live, a private copy of the ids on their device, so that each use need not send them."""
    if not isinstance(values, Live):
        return ids
    model = values.compute()
    return framework_of(model).saveable_copy(convert_like(ids, model))


def pairwise_rounds(v: VectorOps, indptr: Tensor) -> list[tuple[Tensor, Tensor, Tensor]]:
    """The rounds of a pairwise (tree) sum of each segment, which fix the order of additions on every device.

    A round is `(firsts, seconds, is_paired)`: its output `k` is input `firsts[k]`, plus input `seconds[k]` where
    `is_paired[k]`.
    """
    rounds = []
    while v.item(indptr) >= indptr.shape[0] > 1:
        halved = v.pointers(v.ops.shift_right(v.lengths(indptr) + 1, 1))
        groups, within = v.expand(halved)
        firsts = v.gather(indptr, groups) + 2 * within
        is_paired = firsts + 1 < v.gather(indptr, groups + 1)
        rounds.append((firsts, firsts + v.int64(is_paired), is_paired))
        indptr = halved
    return rounds


def pairwise_sum(values: Tensor, rounds: list[list[Tensor]]) -> Tensor:
    """The segment sums for `pairwise_rounds`, in the values' type. A sum of booleans is their logical or."""
    framework = framework_of(values)
    element = framework.type_name(values)
    if needs_numpy(values) or (framework.NAME == "torch" and element in ("uint16", "uint32", "uint64")):
        return through_numpy(lambda numbers: pairwise_sum(numbers, rounds), values)
    if framework.NAME == "numpy":
        with np.errstate(all="ignore"):  # An unpaired value is added to itself, which may overflow but is discarded.
            return _add_pairs(values, rounds)
    return _add_pairs(values, rounds)


def _add_pairs(values: Tensor, rounds: list[list[Tensor]]) -> Tensor:
    framework = framework_of(values)
    element = framework.type_name(values)
    values = framework.cast(values, sum_type_name(element))
    for firsts, seconds, is_paired in rounds:
        left = gather_values(values, firsts)
        values = framework.xp.where(convert_like(is_paired, values), left + gather_values(values, seconds), left)
    return framework.cast(values, element)
