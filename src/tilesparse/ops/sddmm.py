"""For each entry (i, j), the dot product of X[i] and Y[j]. Half types give float32."""

from typing import Any

from tilesparse.backends.cpu import sddmm as cpu
from tilesparse.frameworks.adapter import PRIMITIVES, Framework, Primitive, register, sum_type_name
from tilesparse.ops import resident
from tilesparse.ops.backend import stays_on_cpu
from tilesparse.ops.operand import Operand


def _forward(framework: Framework, operand: Operand, x: Any, y: Any) -> Any:
    # A tensor may be resized, or its type changed, between a product and its backward pass.
    expected = (operand.shape[1], *x.shape[1:])
    if x.shape[0] != operand.shape[0] or tuple(y.shape) != expected or x.dtype != y.dtype:
        raise ValueError(
            f"X must keep the shape {expected} and the type {x.dtype} of the forward pass, "
            f"got {tuple(y.shape)} and {y.dtype}"
        )
    if not stays_on_cpu(framework, x, operand.backend):
        return resident.sddmm(framework, operand, x, y)
    compressed = operand.compressed()
    dots = cpu.sddmm(compressed.csr, framework.to_kernel(x), framework.to_kernel(y))
    return framework.from_numpy(compressed.by_entry(dots))


def _backward(
    framework: Framework, operand: Operand, x: Any, y: Any, gradient: Any, wanted: tuple[bool, bool]
) -> tuple[Any, Any]:
    return (
        framework.apply(PRIMITIVES["spmm"], operand, gradient, y) if wanted[0] else None,
        framework.apply(PRIMITIVES["spmm"], operand.transposed(), gradient, x) if wanted[1] else None,
    )


def _describe(framework: Framework, operand: Operand, x: Any, y: Any) -> tuple[tuple[int, ...], str]:
    return (operand.nnz,), sum_type_name(framework.type_name(x))


SDDMM = register(Primitive("sddmm", _forward, _backward, _describe))
