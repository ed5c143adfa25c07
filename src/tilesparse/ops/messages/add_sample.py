"""The sum of two vectors. It is the smallest operator, and the model in docs/adding-an-operator.md."""

from typing import Any

from tilesparse.frameworks.adapter import Framework
from tilesparse.frameworks.primitive import Description
from tilesparse.ops.primitive import Kernels, define


def add_sample(framework: Framework, first: Any, second: Any) -> Any:
    """For vectors of one length and type, other than 16-bit integers."""
    return framework.apply(_ADD_SAMPLE, None, (first, second))


def _forward(framework: Framework, operand: None, first: Any, second: Any) -> Any:
    return Kernels(framework, operand, first).run("add_sample.add_sample", (), (first, second))


def _describe(framework: Framework, operand: Any, first: Any, second: Any) -> list[Description]:
    return [(tuple(first.shape), framework.type_name(first))]


def _keep(wanted: tuple[bool, bool], first: Any, second: Any, result: Any) -> tuple[()]:
    return ()


def _backward(framework: Framework, operand: Any, gradient: Any, wanted: tuple[bool, bool]) -> tuple[Any, Any]:
    return gradient if wanted[0] else None, gradient if wanted[1] else None


_ADD_SAMPLE = define("add_sample", _forward, _describe, _keep, _backward)
