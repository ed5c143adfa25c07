"""A matrix's values as a dense operand, for the operators that take a weight for each entry."""

from typing import Any

from tilesparse.frameworks import beside, convert
from tilesparse.frameworks.adapter import Framework
from tilesparse.ops.device_cache import kept
from tilesparse.ops.operand import Operand
from tilesparse.ops.primitive import define
from tilesparse.ops.sites import site_of


def entry_values(framework: Framework, operand: Operand, values: Any, like: Any) -> Any:
    """The values in the type and on the device of `like`. None stands for the operand's constants."""
    values = operand.values_for(framework, values)
    if values is None:
        return framework.apply(_CONSTANTS, operand, (framework.number(0, like),))
    return framework.cast(beside(values, like), framework.type_name(like))


def _constants(framework: Framework, operand: Operand, like: Any) -> Any:
    """They go to a device once. Each caller gets a copy, which a compiled graph may reuse for something else."""
    site, element = site_of(framework, framework.device_of(like), "portable"), framework.type_name(like)

    def send() -> Any:
        sent = site.fetch(framework.cast(convert(operand.constants.values, framework), element))
        site.settle()
        return sent

    return framework.copy(kept(operand.constants.resident, ("values", site, element), site, send))


_CONSTANTS = define(
    "constants", _constants, lambda framework, operand, like: [((operand.nnz,), framework.type_name(like))]
)
