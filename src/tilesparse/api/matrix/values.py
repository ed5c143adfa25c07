"""A matrix's values, following its entries into a new one. The steps are differentiable, and the same everywhere."""

from typing import Any

import numpy as np

from tilesparse.backends.portable.vector_ops import Vectors
from tilesparse.frameworks import beside, framework_of
from tilesparse.frameworks.adapter import HALF_TYPES, sum_type_name
from tilesparse.frameworks.mindspore.fallbacks import needs_detour, through_numpy
from tilesparse.frameworks.numpy import array_ops as numpy_steps
from tilesparse.ops.live import Live


def taken(values: Any, entry_ids: Any) -> Any:
    """`values[entry_ids]`."""
    framework = framework_of(values)
    if framework.NAME == "mindspore" and not entry_ids.shape[0]:
        return framework.steps.zeros((0,), values)
    if (
        isinstance(entry_ids, np.ndarray)
        and values.itemsize > 2
        and framework.device_of(values) == "cpu"
        and not framework.is_live(values)
    ):
        return framework.from_numpy(numpy_steps.gather(framework.to_numpy(values), entry_ids))
    if (element := framework.type_name(values)) in ("uint16", "uint32", "uint64") and framework.NAME == "torch":
        return values.view(getattr(framework.xp, element[1:]))[beside(entry_ids, values)].view(values.dtype)
    # The gradient of an entry that is taken many times is a sum. MindSpore cannot gather bfloat16 at all.
    if element in HALF_TYPES and (framework.needs_gradient(values) or framework.NAME == "mindspore"):
        return framework.cast(taken(framework.cast(values, "float32"), entry_ids), element)
    return framework.steps.gather(values, beside(entry_ids, values))


def for_recipe(ids: Any, values: Any) -> Any:
    """Ids that live values will meet at every use: a private copy, beside them."""
    if not isinstance(values, Live):
        return ids
    model = values.compute()
    return framework_of(model).lasting(beside(ids, model))


def pairing(v: Vectors, indptr: Any) -> list[tuple[Any, Any, Any]]:
    """How to sum groups by adding neighbours, so that the order is the same everywhere.

    Each round is the numbers that go on, the one that is added to each, and whether there is such a one.
    """
    rounds = []
    while v.size(indptr) >= indptr.shape[0] > 1:
        halved = v.pointers(v.steps.shift_right(v.lengths(indptr) + 1, 1))
        groups, within = v.expand(halved)
        firsts = v.pick(indptr, groups) + 2 * within
        is_paired = firsts + 1 < v.pick(indptr, groups + 1)
        rounds.append((firsts, firsts + v.wide(is_paired), is_paired))
        indptr = halved
    return rounds


def summed(values: Any, rounds: list[Any]) -> Any:
    """The sums that `pairing` describes, in the values' type. A sum of booleans is their "or"."""
    framework = framework_of(values)
    element = framework.type_name(values)
    if needs_detour(values) or (framework.NAME == "torch" and element in ("uint16", "uint32", "uint64")):
        return through_numpy(lambda numbers: summed(numbers, rounds), values)
    if framework.NAME == "numpy":
        with np.errstate(all="ignore"):  # A number without a partner is added to itself, and that sum is dropped.
            return _in_pairs(values, rounds)
    return _in_pairs(values, rounds)


def _in_pairs(values: Any, rounds: list[Any]) -> Any:
    framework = framework_of(values)
    element = framework.type_name(values)
    values = framework.cast(values, sum_type_name(element))
    for firsts, seconds, is_paired in rounds:
        left = taken(values, firsts)
        values = framework.xp.where(beside(is_paired, values), left + taken(values, seconds), left)
    return framework.cast(values, element)
