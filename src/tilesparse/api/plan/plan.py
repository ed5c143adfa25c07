"""Plans: a matrix analysed once, to be multiplied many times."""

import os
from dataclasses import dataclass
from typing import Any, Literal, cast

import numpy as np
from scipy.sparse.linalg import LinearOperator

from tilesparse.api.checks.arguments import type_name_of
from tilesparse.api.checks.promotion import is_exact
from tilesparse.api.matrix.arithmetic import conjugate
from tilesparse.api.matrix.construct import MatrixLike, asmatrix
from tilesparse.api.matrix.dense_product import multiply, multiply_from_left
from tilesparse.api.matrix.index_spec import IndexSpec
from tilesparse.api.matrix.labels import Labels
from tilesparse.api.matrix.sparse_matrix import SparseMatrix, wrap
from tilesparse.api.matrix.sparse_product import multiply_sparse
from tilesparse.api.plan.linear_operator import SparseOperator
from tilesparse.api.plan.options import check_options
from tilesparse.api.plan.record import from_record, to_record
from tilesparse.api.types import Device, DType, Numbers, Scalar
from tilesparse.formats.csr import Array
from tilesparse.formats.tensor import Tensor
from tilesparse.frameworks import framework_named, is_sparse
from tilesparse.frameworks.adapter import FLOAT_TYPES
from tilesparse.frameworks.untraced import untraced
from tilesparse.ops.executor import planning_executor
from tilesparse.ops.live import Values, current, derive
from tilesparse.ops.operand import Operand
from tilesparse.ops.planned import Planned
from tilesparse.ops.prepared import prepare_on_cpu
from tilesparse.planning.planner import Strategy
from tilesparse.planning.program import AmbProgram
from tilesparse.storage.container import Description
from tilesparse.storage.plan_file import PLAN, read_plan_file, write_plan_file


@dataclass(frozen=True)
class PlanStats:
    """What the planner did."""

    strategy: str  # as asked, or for "auto" what came of it: "rows", "tiles", "hybrid" or "amb"
    reordered: bool
    tile_nnz: int  # entries on the tile engine
    row_nnz: int  # entries on the row engine
    tile_density: float  # the share of the tiles' cells that hold an entry; 0 without tiles
    nbytes: int  # beside the matrix and the transpose's plan
    seconds: float  # that the analysis took, with any compilation
    width: int
    dtype: str
    tuned: bool
    windows: int
    tasks: int
    model: str = "cpu"  # the device that it was planned for: "cpu", "hopper", "ascend" or "portable"
    run: int | None = None  # in the AMB format, the consecutive columns under one index
    segment: int | None = None  # and the columns of a segment


class Plan(SparseOperator):
    """A matrix with its analysis. Make one with `plan` or `load_plan`.

    It multiplies as its matrix does, only sooner, and is a `LinearOperator` to `scipy.sparse.linalg`.
    """

    def __init__(self, matrix: SparseMatrix, planned: Planned) -> None:
        if not isinstance(planned, Planned):
            raise TypeError("make a Plan with plan or load_plan")
        self._matrix, self._planned = matrix, planned
        self._operand = matrix._operand.with_plan(planned)
        super().__init__(None, matrix.shape)

    @property
    def dtype(self) -> np.dtype[np.generic]:
        """The values' type as SciPy knows it. A pattern has the type that it was planned for."""
        name = self._operand.value_type(current(self._operand.live)) or self._planned.options.dtype
        return np.dtype("float32" if name == "bfloat16" else name)

    @dtype.setter
    def dtype(self, dtype: None) -> None:
        if dtype is not None:  # SciPy's constructor passes None.
            raise AttributeError("a plan's type is that of its values; see with_values")

    @property
    def matrix(self) -> SparseMatrix:
        """The matrix that was planned."""
        return self._matrix

    @property
    def nnz(self) -> int:
        """The number of entries."""
        return self._matrix.nnz

    @property
    def T(self) -> "Plan":
        """The transpose's plan. It is analysed on first use, once for this plan and all its copies."""
        return self._derive(self._matrix.T, self._operand.transposed())

    @property
    def stats(self) -> PlanStats:
        """What the planner did."""
        options, analysis = self._planned.options, self._planned.analysis(self._operand.is_transposed)
        program = analysis.program
        if isinstance(program, AmbProgram):
            outcome, tile_nnz, density, windows, blocking = "amb", 0, 0.0, 0, program.blocking._asdict()
        else:
            tile_nnz, density, windows, blocking = program.tile_nnz, program.tile_density, program.windows, {}
            outcome = "rows" if not tile_nnz else "tiles" if tile_nnz == self.nnz else "hybrid"
        return PlanStats(
            strategy=outcome if options.strategy == "auto" else options.strategy,
            reordered=analysis.reordered,
            tile_nnz=tile_nnz,
            row_nnz=self.nnz - tile_nnz,
            tile_density=density,
            nbytes=program.nbytes + len(program.positions) * self._sum_type().itemsize,
            seconds=analysis.seconds,
            width=options.width,
            dtype=options.dtype,
            tuned=options.tune,
            windows=windows,
            tasks=program.tasks,
            model=self._planned.model,
            **blocking,
        )

    def with_values(self, values: Numbers | None) -> "Plan":
        """The same plan for other values, in entry order. Nothing is analysed again."""
        return self._for(self._matrix.with_values(values))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the plan and its matrix to one file, whole or not at all."""
        write_plan_file(path, *to_record(self._matrix, self._planned))

    def __matmul__(self, X: "MatrixLike | LinearOperator[Any]") -> Any:
        if isinstance(X, LinearOperator):
            return super().__matmul__(X)
        return wrap(multiply_sparse(self._matrix, X)) if is_sparse(X) else multiply(self._operand, cast(Tensor, X))

    def __rmatmul__(self, X: MatrixLike) -> Any:
        return (
            wrap(multiply_sparse(X, self._matrix))
            if is_sparse(X)
            else multiply_from_left(self._operand, cast(Tensor, X))
        )

    def __truediv__(self, divisor: Scalar) -> "Plan":
        return self._for(self._scalable() / divisor)

    def __eq__(self, other: object) -> Any:
        return self._matrix.__eq__(other)

    def __ne__(self, other: object) -> Any:
        return self._matrix.__ne__(other)

    def __lt__(self, other: object) -> Any:
        return self._matrix.__lt__(other)

    def __le__(self, other: object) -> Any:
        return self._matrix.__le__(other)

    def __gt__(self, other: object) -> Any:
        return self._matrix.__gt__(other)

    def __ge__(self, other: object) -> Any:
        return self._matrix.__ge__(other)

    __hash__ = object.__hash__

    def __bool__(self) -> bool:
        return bool(self._matrix)

    def __reduce__(self) -> tuple[object, ...]:
        shell = self._matrix.with_values(None)
        return _unpickle, (*to_record(shell, self._planned), self._operand.picklable_source(), shell._spec)

    def __repr__(self) -> str:
        return f"<Plan for width {self._planned.options.width} of {repr(self._matrix)[1:]}"

    @property
    def _labels(self) -> Labels:  # type: ignore[override]
        return self._matrix._labels

    def _matmat(self, X: Tensor) -> Any:
        return multiply(self._operand, X)

    def _unrounded(self, X: Tensor) -> Any:
        return multiply(self._operand, X, autocast=False)

    def _scaled(self, factor: Scalar) -> "Plan":
        return self._for(self._scalable() * factor)

    def _conjugated(self) -> "Plan":
        return self._for(self._matrix._with_source(derive(conjugate, self._matrix._source())))

    def _scalable(self) -> SparseMatrix:
        """The matrix in a type in which scaling its values equals scaling its products, as SciPy's operators do."""
        if self._matrix.is_pattern:
            return self._matrix.astype(self._sum_type())
        return self._matrix.astype("int64") if is_exact(self.dtype.name) else self._matrix

    def _for(self, matrix: SparseMatrix) -> "Plan":
        """This analysis for a matrix of the same structure."""
        return self._derive(matrix, self._operand.with_values(matrix._operand.source))

    def _derive(self, matrix: SparseMatrix, operand: Operand) -> "Plan":
        """A copy, made without SciPy's constructor, which `torch.compile` cannot follow."""
        derived = object.__new__(Plan)
        for name, value in vars(self).items():
            setattr(derived, name, value)
        derived._matrix, derived._operand, derived.shape = matrix, operand, matrix.shape
        return derived

    def _sum_type(self) -> np.dtype[np.generic]:
        return np.dtype("float64" if self._planned.options.dtype == "float64" else "float32")


@untraced
def plan(
    A: MatrixLike,
    width: int = 128,
    *,
    dtype: DType | None = None,
    device: Device | None = None,
    strategy: Strategy = "auto",
    reorder: bool | Literal["auto"] = "auto",
    tune: bool = False,
    precision: Literal["tf32"] | None = None,
) -> Plan:
    """Analyse `A` for dense operands of about `width` columns and of `dtype`. Any width and type still work.

    `strategy` is "rows" (the row engine alone), "tiles" (the tile engine alone), "hybrid", "amb" (a format
    for vectors, so with `width=1`) or "auto".
    `reorder="auto"` reorders only where that pays; results are always in the caller's order.
    With `tune`, the engines are timed and work moves between them until the total time stops falling.
    Otherwise a cost model decides, the same way every time. `precision="tf32"` allows TF32 on devices that
    have it, and no CPU does. `device` is by default the matrix's; on any other, the first product analyses again.
    """
    matrix = asmatrix(A)
    spec = matrix._spec if device is None else matrix._spec.moved(device, None)
    if dtype is None:
        element = "float32" if matrix.is_pattern else type_name_of(matrix.dtype, "A.dtype")
    else:
        element = type_name_of(dtype, "dtype")
    if element not in FLOAT_TYPES:  # Integers are summed in 64 bits, and complex numbers as pairs.
        element = "float32" if element == "complex64" else "float64"
    options = check_options(width, element, strategy, reorder, tune, precision)
    model, on = planning_executor(framework_named(spec.framework), spec.device, options.tune)
    return _ready(matrix, Planned(matrix._operand.structure, options, model, on))


@untraced
def load_plan(path: str | os.PathLike[str]) -> Plan:
    """Open a file that `Plan.save` wrote. Its matrix answers in NumPy arrays."""
    record = read_plan_file(path)
    with PLAN.interpreting(path):
        return _ready(*from_record(*record))


def _ready(matrix: SparseMatrix, planned: Planned) -> Plan:
    """A plan whose first product has nothing left to analyse."""
    result = Plan(matrix, planned)
    planned.analysis(matrix._operand.is_transposed)
    if planned.model == "cpu" and result._operand.live is None and result.dtype.kind == "f":
        prepare_on_cpu(result._operand, None, result._sum_type(), for_vector=True)
    return result


def _unpickle(description: Description, arrays: dict[str, Array], values: Values | None, spec: IndexSpec) -> Plan:
    matrix, planned = from_record(description, arrays)
    return Plan(SparseMatrix(matrix._operand, spec, matrix._labels)._with_source(values), planned)
