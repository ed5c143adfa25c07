"""A sparse matrix inside a PyTorch model."""

from typing import cast

import torch

from tilesparse.api.checks.arguments import check_choice
from tilesparse.api.index_tensor import CheckedIndices, MatrixKey, deferred_operand, look_up, remember
from tilesparse.api.matrix.construct import MatrixLike, asmatrix, operand_of
from tilesparse.api.matrix.index_spec import IndexSpec
from tilesparse.api.matrix.sparse_matrix import SparseMatrix
from tilesparse.api.products.spmm import spmm
from tilesparse.frameworks import convert, framework_named, framework_of
from tilesparse.frameworks.torch.private import assert_on_device, write_count
from tilesparse.ops.live import Live, hold
from tilesparse.ops.operand import Constants

__all__ = ["Sparse"]

_TORCH = framework_named("torch")


class Sparse(torch.nn.Module):
    """A module that holds a matrix or a plan. `module(X)` is `A @ X`, and `module.matrix` goes to any operator.

    The matrix is whatever the module's buffers and parameter hold at the moment. So it follows `state_dict`,
    `load_state_dict`, `to`, `deepcopy`, `functional_call`, DDP, `torch.compile` and `torch.export`.

    Parameters
    ----------
    A : SparseMatrix, Plan or sparse array of shape (m, n)
        It is copied. A plan's analysis is kept, and made again with the same options if the indices change.
    learn : bool
        Whether the values are a parameter. If they are one already, it is that one. A pattern starts from ones.

    Attributes
    ----------
    indices : buffer of shape (2, nnz)
        Each entry's row and column, in entry order.
    shape : buffer of shape (2,)
        `(m, n)`. A state with another shape is refused.
    values : buffer or parameter of shape (nnz,), or None for a pattern

    Examples
    --------
    >>> layer = ts.nn.Sparse(ts.from_coo([0, 0], [0, 1], [2.0, 3.0]))
    >>> layer(torch.ones(2))
    tensor([5.])
    """

    indices: torch.Tensor
    shape: torch.Tensor
    values: torch.Tensor | None

    def __init__(self, A: MatrixLike, *, learn: bool = False) -> None:
        super().__init__()
        check_choice(learn, "learn", (False, True))
        operand, matrix = operand_of(A), asmatrix(A)
        device = matrix._spec.device if matrix._spec.framework == "torch" else "cpu"
        indices = torch.stack([cast(torch.Tensor, convert(ids, _TORCH, device)).int() for ids in matrix.coo()])
        self.register_buffer("indices", indices)
        self.register_buffer("shape", torch.tensor(matrix.shape, device=device))
        if learn:
            self.values = _parameter_of(matrix, device)
        else:
            self.register_buffer("values", _buffer_of(matrix, device))
        self._key = MatrixKey(matrix.shape, operand.constants.plan_options())
        self._index_type, self._labels = matrix._spec.index_type, matrix._labels
        pattern = Constants(operand.structure, operand.constants.planned, None).operand(operand.is_transposed)
        # Never read. This reference keeps the plan's analysis alive when the buffer is replaced, as `to` does.
        self._checked: CheckedIndices | None = remember(CheckedIndices(self._key, indices, pattern), indices)
        self.register_load_state_dict_pre_hook(_refuse_other_shapes)  # type: ignore[no-untyped-call]

    @property
    def matrix(self) -> SparseMatrix:
        """The matrix as it is now, with its plan. It refers to `values`, and its ids are on the device of `indices`."""
        deferred = _TORCH.deferred_ids(self.indices)
        values = None if self.values is None else hold(self.values, "values")
        if deferred is None:
            checked = self._look_up()
            operand = checked.operand
            if values is not None:
                values = Live(
                    _values_if_indices_unchanged, values, self.indices, write_count(self.indices), checked.indices
                )
        else:
            operand = deferred_operand(self._key, cast(torch.Tensor, deferred))
        spec = IndexSpec("torch", self._index_type, _TORCH.device_of(self.indices))
        return SparseMatrix(operand.with_live(values), spec, self._labels)

    def forward(self, X: torch.Tensor) -> torch.Tensor:
        """`A @ X`, for `X` of shape `(n, ...)`."""
        product: torch.Tensor = spmm(self.matrix, X)
        return product

    def _look_up(self) -> CheckedIndices:
        if self.shape.is_cpu and (shape := tuple(self.shape.tolist())) != self._key.shape:
            raise ValueError(f"shape must stay {self._key.shape}, which the module was made with, got {shape}")
        self._checked = look_up(self._key, self.indices)
        return self._checked

    def extra_repr(self) -> str:
        rows, cols = self._key.shape
        return f"{rows:,} x {cols:,}, {self.indices.shape[1]:,} entries, planned={bool(self._key.options)}"

    def __getstate__(self) -> dict[str, object]:
        """The analysis is not pickled. A copy in this process finds it again, and one elsewhere plans on first use."""
        return super().__getstate__() | {"_checked": None}  # type: ignore[no-any-return,no-untyped-call]


def _values_if_indices_unchanged(
    values: torch.Tensor, indices: torch.Tensor, writes: int | None, known: torch.Tensor
) -> torch.Tensor:
    """The values for a matrix that was read from the module earlier, unless the module's indices have changed since."""
    message = "the module's indices have changed since its matrix was read; read module.matrix again"
    if _TORCH.is_tracing():
        is_unchanged = (indices == known.to(indices.device)).all()
        if indices.device.type == "npu":  # It has no assertion for a compiled graph, so NaN must tell.
            return torch.where(is_unchanged, values, torch.nan)
        assert_on_device(is_unchanged, message)
    elif (writes is None or writes != write_count(indices)) and not indices.equal(known.to(indices.device)):
        raise ValueError(message)
    return values


def _parameter_of(matrix: SparseMatrix, device: str) -> torch.nn.Parameter:
    values = matrix.values
    if isinstance(values, torch.nn.Parameter):
        return values
    tensor = _own_tensor(matrix, device)
    if not tensor.is_floating_point():
        raise TypeError(f"values must be floating-point numbers to be learnt, got {matrix.dtype}; see astype")
    return torch.nn.Parameter(tensor)


def _buffer_of(matrix: SparseMatrix, device: str) -> torch.Tensor | None:
    if matrix._needs_gradient():
        raise ValueError(
            "A has values that require gradients, which a buffer would never get: "
            "pass learn=True, or A.with_values(A.values.detach())"
        )
    return None if matrix.is_pattern else _own_tensor(matrix, device)


def _own_tensor(matrix: SparseMatrix, device: str) -> torch.Tensor:
    values = matrix.values
    return cast(torch.Tensor, convert(framework_of(values).detached(values), _TORCH, device)).clone()


def _refuse_other_shapes(module: Sparse, state: dict[str, torch.Tensor], prefix: str, *_: object) -> None:
    """Refuse another matrix's state before any of it is loaded. PyTorch would copy each tensor whose size fits."""
    own_shape, own_nnz = module._key.shape, module.indices.shape[1]
    stored = state.get(f"{prefix}shape")
    shape = own_shape if stored is None or stored.is_meta else tuple(stored.tolist())
    nnz = state.get(f"{prefix}indices", module.indices).shape[-1]
    if (shape, nnz) != (own_shape, own_nnz):
        raise RuntimeError(
            f"size mismatch for {prefix}indices: the state has a matrix of shape {shape} with {nnz:,} entries, "
            f"and the module one of shape {own_shape} with {own_nnz:,}"
        )


def __dir__() -> list[str]:
    return __all__
