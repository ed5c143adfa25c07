"""Plans: a matrix analysed once, to be multiplied many times."""

# SciPy's stubs allow NumPy operands only, and name SciPy's own classes as results.
# mypy: disable-error-code="override"

import os
from dataclasses import dataclass
from typing import Any, Literal, cast, overload

import numpy as np
from scipy.sparse.linalg import LinearOperator

from tilesparse.api.checks.arguments import type_name_of
from tilesparse.api.checks.promotion import is_exact
from tilesparse.api.matrix.arithmetic import conjugate
from tilesparse.api.matrix.construct import MatrixLike, asmatrix
from tilesparse.api.matrix.dense_product import multiply
from tilesparse.api.matrix.index_spec import IndexSpec
from tilesparse.api.matrix.labels import Labels
from tilesparse.api.matrix.sparse_matrix import SharedOperators, SparseLike, SparseMatrix, wrap
from tilesparse.api.matrix.sparse_product import multiply_sparse
from tilesparse.api.plan.linear_operator import LazyOperator, SparseOperator
from tilesparse.api.plan.options import check_options
from tilesparse.api.plan.record import from_record, to_record
from tilesparse.api.types import Device, DType, Numbers, Scalar
from tilesparse.formats.csr import Array
from tilesparse.formats.tensor import Tensor, TensorT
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
    """The planner's decisions and their cost, as `Plan.stats` returns them.

    Attributes
    ----------
    strategy : str
        The strategy that was asked for, or the one that "auto" chose: "rows", "tiles", "hybrid" or "amb".
    reordered : bool
        Whether rows are visited in a new order.
    tile_nnz : int
        The number of entries on the tile engine.
    row_nnz : int
        The number of the other entries, which are on the row engine or in the AMB format.
    tile_density : float
        The fraction of the tiles' cells that hold an entry, or 0 without tiles.
    nbytes : int
        The plan's size with one copy of the values, excluding the matrix and the transpose's plan.
    seconds : float
        The time that the analysis took, including any compilation.
    width : int
        The number of dense columns that was planned for.
    dtype : str
        The floating-point type that was planned for.
    tuned : bool
        Whether the plan was made with `tune=True`.
    windows : int
        The number of windows of rows on the tile engine.
    tasks : int
        The number of units of work that threads share.
    model : str
        The cost model: "cpu", "hopper", "ascend" or "portable".
    run : int or None
        In the AMB format, the number of consecutive columns that one index stands for.
    segment : int or None
        In the AMB format, the number of columns in a segment.

    Examples
    --------
    >>> stats = ts.plan(ts.from_coo([0, 0, 1], [0, 2, 1]), width=4).stats
    >>> stats.strategy, stats.row_nnz, stats.tile_nnz
    ('rows', 3, 0)
    """

    strategy: str
    reordered: bool
    tile_nnz: int
    row_nnz: int
    tile_density: float
    nbytes: int
    seconds: float
    width: int
    dtype: str
    tuned: bool
    windows: int
    tasks: int
    model: str = "cpu"
    run: int | None = None
    segment: int | None = None


class Plan(SharedOperators, SparseOperator):  # type: ignore[misc]
    """A sparse matrix with an analysis that speeds up repeated products.

    Make one with `plan` or `load_plan`. Every operator that takes a matrix takes a plan, and gives the same result up
    to rounding. A plan is also a `LinearOperator`, for the solvers of `scipy.sparse.linalg`.

    Attributes
    ----------
    shape : (int, int)
        The numbers of rows and columns.

    Examples
    --------
    >>> P = ts.plan(ts.from_coo([0, 1], [0, 1], [2.0, 4.0]))
    >>> P @ np.ones(2)
    array([2., 4.])
    >>> from scipy.sparse.linalg import cg
    >>> cg(P, np.ones(2))[0].round(6)
    array([0.5 , 0.25])
    """

    def __init__(self, matrix: SparseMatrix, planned: Planned) -> None:
        if not isinstance(planned, Planned):
            raise TypeError("make a Plan with plan or load_plan")
        self._matrix, self._planned = matrix, planned
        self._operand = matrix._operand.with_plan(planned)
        super().__init__(None, matrix.shape)  # type: ignore[call-arg]

    @property
    def dtype(self) -> np.dtype[np.generic]:
        """The values' type as a NumPy type, with float32 for bfloat16. A pattern has the type that was planned for."""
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
        """The plan of the transpose. It is analysed on first use, once for this plan and all those derived from it."""
        return self._derive(self._matrix.T, self._operand.transposed())

    @property
    def stats(self) -> PlanStats:
        """The planner's decisions and their cost."""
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
        """The same plan with other values. The analysis is shared, not repeated.

        Parameters
        ----------
        values : list, array or tensor of shape (nnz,), or None
            In entry order. They are copied unless they are live. None gives a pattern.

        Returns
        -------
        Plan

        Examples
        --------
        >>> P = ts.plan(ts.from_coo([0, 0], [0, 1], [2.0, 3.0]))
        >>> P.with_values([10.0, 1.0]) @ np.ones(2)
        array([11.])
        """
        return self._with_matrix(self._matrix.with_values(values))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the plan and its matrix to one file, atomically, for `load_plan`.

        Live values are saved as they are now. The transpose's plan is not saved.

        Parameters
        ----------
        path : str or path
            With any suffix. An existing file is replaced.

        Examples
        --------
        >>> ts.plan(ts.from_coo([0, 1], [1, 0]), width=4).save("graph.plan")
        >>> ts.load_plan("graph.plan").stats.width
        4
        """
        write_plan_file(path, *to_record(self._matrix, self._planned))

    @overload
    def __matmul__(self, X: "LinearOperator[Any]") -> LazyOperator: ...
    @overload
    def __matmul__(self, X: SparseLike) -> SparseMatrix: ...
    @overload
    def __matmul__(self, X: TensorT) -> TensorT: ...
    def __matmul__(self, X: "MatrixLike | LinearOperator[Any]") -> Any:
        """`P @ X`: `spmm` for a dense `X` of shape `(n, ...)`, and `spgemm` for a sparse matrix.

        With a plan or another `LinearOperator`, the result is a lazy `LinearOperator` that applies the two in turn.
        """
        if isinstance(X, LinearOperator):
            return super().__matmul__(X)
        return wrap(multiply_sparse(self._matrix, X)) if is_sparse(X) else multiply(self._operand, cast(Tensor, X))

    def __truediv__(self, divisor: Scalar) -> "Plan":
        """`P / c`: the same analysis with the values divided by a number."""
        return self._with_matrix(self._scalable() / divisor)

    def __bool__(self) -> bool:
        """`bool(P)` is `bool(P.matrix)`."""
        return bool(self._matrix)

    def __reduce__(self) -> tuple[object, ...]:
        pattern = self._matrix.with_values(None)
        return _unpickle, (*to_record(pattern, self._planned), self._operand.picklable_source(), pattern._spec)

    def __repr__(self) -> str:
        return f"<Plan for width {self._planned.options.width} of {repr(self._matrix)[1:]}"

    @property
    def _labels(self) -> Labels:
        return self._matrix._labels

    def _matmat(self, X: Tensor) -> Any:
        return multiply(self._operand, X)

    def _unrounded(self, X: Tensor) -> Any:
        return multiply(self._operand, X, autocast=False)

    def _scaled(self, factor: Scalar) -> "Plan":
        return self._with_matrix(self._scalable() * factor)

    def _conjugated(self) -> "Plan":
        return self._with_matrix(self._matrix._with_source(derive(conjugate, self._matrix._source())))

    def _scalable(self) -> SparseMatrix:
        """The matrix in a type in which scaling its values equals scaling its products, as SciPy's operators do."""
        if self._matrix.is_pattern:
            return self._matrix.astype(self._sum_type())
        return self._matrix.astype("int64") if is_exact(self.dtype.name) else self._matrix

    def _with_matrix(self, matrix: SparseMatrix) -> "Plan":
        """A plan that shares this analysis, for a matrix of the same structure."""
        return self._derive(matrix, self._operand.with_values(matrix._operand.source))

    def _derive(self, matrix: SparseMatrix, operand: Operand) -> "Plan":
        """A shallow copy with another matrix. It bypasses SciPy's constructor, which `torch.compile` cannot trace."""
        derived = object.__new__(Plan)
        for name, value in vars(self).items():
            setattr(derived, name, value)
        derived._matrix, derived._operand, derived.shape = matrix, operand, matrix.shape  # type: ignore[misc]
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
    """Analyse a sparse matrix once, to speed up repeated products with it.

    The planner may reorder the rows, and divides the entries between the tile engine and the row engine. Results are
    always in the caller's order. A plan needs tens to thousands of products to repay its planning time.

    Parameters
    ----------
    A : SparseMatrix, Plan or sparse array of shape (m, n)
    width : int
        The number of columns of the dense operands to plan for, or 1 for SpMV. Other widths still work.
    dtype : str, or a data type of NumPy, PyTorch or MindSpore, optional
        The type of those operands: by default that of the values, or float32 for a pattern. Other types still work.
    device : str or torch.device, optional
        The device to plan for, by default the matrix's. On another kind of device, the first product plans again.
    strategy : {"auto", "rows", "tiles", "hybrid", "amb"}
        "rows" and "tiles" use one engine alone, and "hybrid" gives each window of rows to the faster one. "amb" is a
        format for SpMV, and needs `width=1`. With "auto", a cost model chooses.
    reorder : {"auto", True, False}
        Whether to visit the rows community by community. "auto" does so if the cost model predicts a gain.
    tune : bool
        Refine the plan by timing the kernels. Two tuned plans of one matrix may differ, and so round differently.
    precision : {None, "tf32"}
        "tf32" lets float32 tiles use TF32 on CUDA. Other devices ignore it.

    Returns
    -------
    Plan

    Examples
    --------
    >>> P = ts.plan(ts.from_coo([0, 0, 1], [0, 2, 1], [1.0, 2.0, 3.0]), width=4)
    >>> P @ np.ones((3, 4))
    array([[3., 3., 3., 3.],
           [3., 3., 3., 3.]])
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
    return _prepared_plan(matrix, Planned(matrix._operand.structure, options, model, on))


@untraced
def load_plan(path: str | os.PathLike[str]) -> Plan:
    """Read a plan, with its matrix, from a file that `Plan.save` wrote.

    Parameters
    ----------
    path : str or path

    Returns
    -------
    Plan
        With the decisions that it was saved with. Its matrix's accessors return NumPy arrays.

    Raises
    ------
    ValueError
        If the file is truncated, altered or of a newer format.

    Examples
    --------
    >>> ts.plan(ts.from_coo([0, 1], [1, 0]), width=4).save("graph.plan")
    >>> ts.load_plan("graph.plan")
    <Plan for width 4 of SparseMatrix 2 x 2, 2 entries, pattern>
    """
    record = read_plan_file(path)
    with PLAN.interpreting(path):
        return _prepared_plan(*from_record(*record))


def _prepared_plan(matrix: SparseMatrix, planned: Planned) -> Plan:
    """A plan with its analysis done now, and on a CPU its values packed, so that the first product pays for neither."""
    result = Plan(matrix, planned)
    planned.analysis(matrix._operand.is_transposed)
    if planned.model == "cpu" and result._operand.live is None and result.dtype.kind == "f":
        prepare_on_cpu(result._operand, None, result._sum_type(), for_vector=True)
    return result


def _unpickle(description: Description, arrays: dict[str, Array], values: Values | None, spec: IndexSpec) -> Plan:
    matrix, planned = from_record(description, arrays)
    return Plan(SparseMatrix(matrix._operand, spec, matrix._labels)._with_source(values), planned)
