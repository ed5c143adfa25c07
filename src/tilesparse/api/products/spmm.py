"""Products of a sparse matrix and a dense array."""

from typing import cast

from tilesparse.api.checks.arguments import check_choice, check_number
from tilesparse.api.checks.promotion import is_exact, scaled
from tilesparse.api.matrix.construct import MatrixLike, operand_of
from tilesparse.api.matrix.dense_product import accept_dense, as_matrix, autocast_operand, multiply, promoted
from tilesparse.api.products.out import check_out
from tilesparse.api.products.reductions import reduce_products
from tilesparse.backends.contract import REDUCTIONS, Reduction
from tilesparse.formats.tensor import Tensor, TensorT
from tilesparse.frameworks import NUMPY, framework_of
from tilesparse.frameworks.adapter import FLOAT_TYPES, HALF_TYPES
from tilesparse.ops.executor import executor_for
from tilesparse.ops.operand import Operand
from tilesparse.ops.products import spmm as ops


def spmm(
    A: MatrixLike,
    X: TensorT,
    *,
    out: TensorT | None = None,
    alpha: complex = 1,
    beta: complex = 0,
    reduce: Reduction = "sum",
) -> TensorT:
    """Multiply a sparse matrix by a dense array (SpMM): `alpha * A @ X + beta * out`.

    Parameters
    ----------
    A : SparseMatrix, Plan or sparse array of shape (m, n)
        Another library's sparse array is converted on every call.
    X : array or tensor of shape (n, ...)
        A tensor must have a real floating-point type.
    out : array or tensor of shape (m, ...), optional
        Where to write the result, in the framework and on the device of `X`. With `beta=0` it is not read.
    alpha : number
        Scales the product. It gets no gradient.
    beta : number
        Scales the earlier contents of `out`. It must be 0 without `out`.
    reduce : {"sum", "mean", "max", "min"}
        How row `i` combines `values[k] * X[j]` over its entries `k = (i, j)`. An empty row gives 0.

    Returns
    -------
    array or tensor of shape (m, ...)
        `out` if it is given. Otherwise a tensor has the type of `X`, and a NumPy array has the common type of `X` and
        the values. With tensors, gradients reach `X` and live values.

    Raises
    ------
    ValueError
        If `out` overlaps an input, or is given while a gradient is being recorded.

    Examples
    --------
    >>> A = ts.from_coo([0, 0, 1], [0, 2, 1], [1.0, 2.0, 3.0])
    >>> ts.spmm(A, np.ones((3, 4)))
    array([[3., 3., 3., 3.],
           [3., 3., 3., 3.]])
    >>> ts.spmm(A, np.ones((3, 4)), reduce="max")[:, 0]
    array([2., 3.])
    """
    check_choice(reduce, "reduce", REDUCTIONS)
    return cast(TensorT, _scaled_product(operand_of(A), X, out, alpha, beta, reduce))


def spmv(A: MatrixLike, x: TensorT, *, out: TensorT | None = None, alpha: complex = 1, beta: complex = 0) -> TensorT:
    """Multiply a sparse matrix by a vector (SpMV): `alpha * A @ x + beta * out`.

    Types, gradients and the rules for `out` are those of `spmm`.

    Parameters
    ----------
    A : SparseMatrix, Plan or sparse array of shape (m, n)
        For many products, use `plan(A, width=1)`.
    x : array or tensor of shape (n,)
    out : array or tensor of shape (m,), optional
        Where to write the result. With `beta=0` it is not read.
    alpha : number
        Scales the product.
    beta : number
        Scales the earlier contents of `out`. It must be 0 without `out`.

    Returns
    -------
    array or tensor of shape (m,)

    Examples
    --------
    >>> A = ts.from_coo([0, 0, 1], [0, 2, 1], [1.0, 2.0, 3.0])
    >>> b = np.array([10.0, 20.0])
    >>> ts.spmv(A, np.ones(3), out=b, alpha=-1, beta=1)  # the residual b - A @ x, in place
    array([ 7., 17.])
    """
    vector = framework_of(x).accept(x, "x")
    if vector.shape != ((operand := operand_of(A)).shape[1],):
        expected = f"({operand.shape[1]},) to follow a matrix of shape {operand.shape}"
        raise ValueError(f"x must have shape {expected}, got {tuple(vector.shape)}")
    return cast(TensorT, _scaled_product(operand, vector, out, alpha, beta, "sum"))


def _scaled_product(
    operand: Operand, x: Tensor, out: Tensor | None, alpha: complex, beta: complex, reduce: Reduction
) -> Tensor:
    if out is None and type(alpha) is int and type(beta) is int and alpha == 1 and beta == 0 and reduce == "sum":
        return multiply(operand, x)
    return _multiply_and_add(operand, x, out, alpha, beta, reduce)


def _multiply_and_add(
    operand: Operand, x: Tensor, out: Tensor | None, alpha: complex, beta: complex, reduce: Reduction
) -> Tensor:
    """`alpha * A @ x + beta * out`, where the product takes each row's "sum", "mean", "max" or "min"."""
    alpha, beta = check_number(alpha, "alpha"), check_number(beta, "beta")
    framework, given = accept_dense(operand.shape, x, 0)
    operand = operand.with_forced_backend(framework)
    if framework is not NUMPY and (isinstance(alpha, complex) or isinstance(beta, complex)):
        raise TypeError(f"alpha and beta must be real for a tensor X, got {alpha!r} and {beta!r}")
    if out is None and beta != 0:
        raise ValueError(f"beta must be 0 when there is no out to scale, got {beta!r}")
    values = None if operand.live is None else operand.live.compute()
    x = promoted(framework, operand, values, given)
    if out is None and reduce == "sum":  # As in PyTorch, autocast skips other reductions and calls with `out`.
        x = autocast_operand(framework, x)
    element = "float64" if reduce == "mean" and is_exact(framework.type_name(x)) else framework.type_name(x)
    plain = alpha == 1 and beta == 0 and reduce == "sum"
    if out is not None:
        check_out(framework, out, (operand.shape[0], *x.shape[1:]), element, (alpha, beta), given, values)
        plain = plain and element in FLOAT_TYPES and framework.type_name(out) == element
        is_direct = plain and framework.takes_kernel_writes(out)
        if is_direct and (on := executor_for(framework, x, operand.backend)).backend == "cpu":
            ops.spmm_into(on, operand, values, as_matrix(framework, x), as_matrix(framework, out))
            return out
        if framework.NAME == "mindspore" and 0 in out.shape:  # Its kernels refuse empty arrays.
            return out
    wide = "float32" if element in HALF_TYPES and not plain else element  # A half type is rounded once, at the end.
    flat = as_matrix(framework, framework.cast(x, wide))
    if reduce == "sum":
        result = ops.spmm(framework, operand, values, flat, may_repeat=True)
    else:
        result = reduce_products(framework, operand, values, flat, reduce)
    result = result if x.ndim <= 2 else result.reshape(operand.shape[0], *x.shape[1:])
    if alpha != 1 or (out is None and type(alpha) is not int):
        result = scaled(result, alpha, "alpha")
    if out is None:
        return framework.cast(result, element) if framework.type_name(result) == wide else result
    if beta != 0:
        before = out if framework.type_name(out) not in HALF_TYPES else framework.cast(out, "float32")
        result = result + (before if beta == 1 else scaled(before, beta, "beta"))
    out[...] = framework.cast(result, element) if framework.NAME == "mindspore" else result
    return out
