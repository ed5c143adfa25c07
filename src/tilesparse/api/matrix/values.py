"""A matrix's values, following its entries into a new one. The steps are differentiable, and the same everywhere."""

from typing import TYPE_CHECKING, cast

import numpy as np

from tilesparse.backends.portable.vector_ops import VectorOps
from tilesparse.formats.csr import Array
from tilesparse.formats.tensor import Tensor
from tilesparse.frameworks import NUMPY, convert_like, framework_of
from tilesparse.frameworks.adapter import HALF_TYPES, sum_type_name
from tilesparse.frameworks.mindspore.fallbacks import needs_numpy, through_numpy
from tilesparse.ops.live import Live, Values

if TYPE_CHECKING:
    import torch


def taken(values: Tensor, entry_ids: Tensor) -> Tensor:
    """`values[entry_ids]`."""
    framework = framework_of(values)
    if framework.NAME == "mindspore" and not entry_ids.shape[0]:
        return framework.ops.zeros((0,), values)
    if (
        isinstance(entry_ids, np.ndarray)
        and values.itemsize > 2
        and framework.device_of(values) == "cpu"
        and not framework.is_live(values)
    ):
        return framework.from_numpy(cast(Array, NUMPY.ops.gather(framework.to_numpy(values), entry_ids)))
    if (element := framework.type_name(values)) in ("uint16", "uint32", "uint64") and framework.NAME == "torch":
        signed = cast("torch.Tensor", values).view(getattr(framework.xp, element[1:]))
        return signed[cast("torch.Tensor", convert_like(entry_ids, values))].view(getattr(framework.xp, element))
    # The gradient of an entry that is taken many times is a sum. MindSpore cannot gather bfloat16 at all.
    if element in HALF_TYPES and (framework.needs_gradient(values) or framework.NAME == "mindspore"):
        return framework.cast(taken(framework.cast(values, "float32"), entry_ids), element)
    return framework.ops.gather(values, convert_like(entry_ids, values))


def ids_for_live(ids: Tensor, values: Values) -> Tensor:
    """Ids that live values will meet at every use: a private copy, beside them."""
    if not isinstance(values, Live):
        return ids
    model = values.compute()
    return framework_of(model).saveable_copy(convert_like(ids, model))


def pairing(v: VectorOps, indptr: Tensor) -> list[tuple[Tensor, Tensor, Tensor]]:
    """How to sum groups by adding neighbours, so that the order is the same everywhere.

    Each round is the numbers that go on, the one that is added to each, and whether there is such a one.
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


def summed(values: Tensor, rounds: list[list[Tensor]]) -> Tensor:
    """The sums that `pairing` describes, in the values' type. A sum of booleans is their "or"."""
    framework = framework_of(values)
    element = framework.type_name(values)
    if needs_numpy(values) or (framework.NAME == "torch" and element in ("uint16", "uint32", "uint64")):
        return through_numpy(lambda numbers: summed(numbers, rounds), values)
    if framework.NAME == "numpy":
        with np.errstate(all="ignore"):  # A number without a partner is added to itself, and that sum is dropped.
            return _in_pairs(values, rounds)
    return _in_pairs(values, rounds)


def _in_pairs(values: Tensor, rounds: list[list[Tensor]]) -> Tensor:
    framework = framework_of(values)
    element = framework.type_name(values)
    values = framework.cast(values, sum_type_name(element))
    for firsts, seconds, is_paired in rounds:
        left = taken(values, firsts)
        values = framework.xp.where(convert_like(is_paired, values), left + taken(values, seconds), left)
    return framework.cast(values, element)
