"""Each row of `x` times its group's matrix. The operand's rows are the groups, and its entries are the rows of `x`."""

from typing import Any

from tilesparse.frameworks.adapter import Framework
from tilesparse.frameworks.primitive import Description
from tilesparse.ops.primitive import Kernels, define


def segment_mm(framework: Framework, groups: Any, x: Any, w: Any) -> Any:
    """For `x` of (nnz, inner) and `w` of (groups, inner, width)."""
    return framework.apply(_APPLY, groups, (x, w))


def _forward(function: str) -> Any:
    def forward(framework: Framework, groups: Any, x: Any, other: Any) -> Any:
        kernels = Kernels(framework, groups, x)
        return kernels.run(f"segment_mm.{function}", (kernels.walk(groups),), (x, other))

    return forward


def _describe(framework: Framework, groups: Any, x: Any, w: Any) -> list[Description]:
    return [((x.shape[0], w.shape[2]), framework.type_name(x))]


def _describe_outer(framework: Framework, groups: Any, x: Any, g: Any) -> list[Description]:
    return [((groups.shape[0], x.shape[1], g.shape[1]), framework.type_name(x))]


def _keep(wanted: tuple[bool, bool], x: Any, other: Any, result: Any) -> tuple[Any, Any]:
    return x if wanted[1] else None, other if wanted[0] else None


def _backward(framework: Framework, groups: Any, gradient: Any, wanted: Any, x: Any, w: Any) -> tuple[Any, Any]:
    return (
        segment_mm(framework, groups, gradient, framework.permute(w, [0, 2, 1])) if wanted[0] else None,
        framework.apply(_OUTER, groups, (x, gradient)) if wanted[1] else None,
    )


def _backward_outer(framework: Framework, groups: Any, gradient: Any, wanted: Any, x: Any, g: Any) -> tuple[Any, Any]:
    return (
        segment_mm(framework, groups, g, framework.permute(gradient, [0, 2, 1])) if wanted[0] else None,
        segment_mm(framework, groups, x, gradient) if wanted[1] else None,
    )


_APPLY = define("segment_mm", _forward("apply"), _describe, _keep, _backward)
_OUTER = define("segment_outer", _forward("outer"), _describe_outer, _keep, _backward_outer)
