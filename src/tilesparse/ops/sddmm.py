"""For each entry (i, j), the dot product of X[i] and Y[j]. Half types give float32."""

from typing import Any

from tilesparse.backends.cpu import sddmm as cpu
from tilesparse.frameworks.adapter import HALF_TYPES, PRIMITIVES, Framework, Primitive, register
from tilesparse.ops.operand import Operand


def _forward(framework: Framework, operand: Operand, x: Any, y: Any) -> Any:
    left, right, compressed = framework.to_kernel(x), framework.to_kernel(y), operand.compressed()
    # A tensor may be resized, or its type changed, between a product and its backward pass.
    expected = (operand.shape[1], *left.shape[1:])
    if len(left) != operand.shape[0] or right.shape != expected or left.dtype != right.dtype:
        raise ValueError(
            f"X must keep the shape {expected} and the type {x.dtype} of the forward pass, "
            f"got {right.shape} and {y.dtype}"
        )
    dots = cpu.sddmm(compressed.csr, left, right)
    return framework.from_numpy(compressed.by_entry(dots))


def _backward(
    framework: Framework, operand: Operand, x: Any, y: Any, gradient: Any, wanted: tuple[bool, bool]
) -> tuple[Any, Any]:
    return (
        framework.apply(PRIMITIVES["spmm"], operand, gradient, y) if wanted[0] else None,
        framework.apply(PRIMITIVES["spmm"], operand.transposed(), gradient, x) if wanted[1] else None,
    )


def _describe(framework: Framework, operand: Operand, x: Any, y: Any) -> tuple[tuple[int, ...], str]:
    return (operand.nnz,), "float32" if framework.type_name(x) in HALF_TYPES else framework.type_name(x)


SDDMM = register(Primitive("sddmm", _forward, _backward, _describe))
