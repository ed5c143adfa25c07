"""Two linear maps, each the other's transpose, between an operand and the numbers that won a maximum or a minimum.

`winners` holds an entry's id for each number of a result. The `site` of the operand is "col" or "entry".
"""

from typing import Any

from tilesparse.frameworks.adapter import Framework
from tilesparse.frameworks.primitive import Description
from tilesparse.ops.primitive import Kernels, define


def _pick(framework: Framework, operand: Any, array: Any, winners: Any, site: str) -> Any:
    kernels = Kernels(framework, operand, array)
    return kernels.run("argmax.pick", (kernels.walk(operand),), (array, winners), site)


def _place(framework: Framework, operand: Any, array: Any, winners: Any, site: str) -> Any:
    kernels = Kernels(framework, operand, array)
    gathers = site == "col" and kernels.place.module("argmax").GATHERS
    walk = kernels.walk(operand.transposed(), array) if gathers else kernels.walk(operand)
    return kernels.run("argmax.place", (walk,), (array, winners), site)


def _describe_pick(framework: Framework, operand: Any, array: Any, winners: Any, site: str) -> list[Description]:
    return [(tuple(winners.shape), framework.type_name(array))]


def _describe_place(framework: Framework, operand: Any, array: Any, winners: Any, site: str) -> list[Description]:
    shape = (operand.shape[1], *winners.shape[1:]) if site == "col" else (operand.nnz, winners.shape[1])
    return [(shape, framework.type_name(array))]


def _keep(wanted: tuple[bool, bool], array: Any, winners: Any, *_: Any) -> tuple[Any]:
    return (winners,)


def _unpick(
    framework: Framework, operand: Any, gradient: Any, wanted: Any, winners: Any, site: str
) -> tuple[Any, None]:
    return framework.apply(PLACE, operand, (gradient, winners), site), None


def _unplace(
    framework: Framework, operand: Any, gradient: Any, wanted: Any, winners: Any, site: str
) -> tuple[Any, None]:
    return framework.apply(PICK, operand, (gradient, winners), site), None


PICK = define("pick", _pick, _describe_pick, _keep, _unpick)
PLACE = define("place", _place, _describe_place, _keep, _unplace)
