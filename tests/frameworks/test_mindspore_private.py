"""Each private interface of MindSpore still does what we rely on.

`test_mindspore_gradients.py` has those that need a compiler or mixed precision: the frames of `jit`, the parser's
tables and `without_mixed_precision`.
"""

import pytest

import tilesparse as ts

pytestmark = pytest.mark.mindspore


@pytest.fixture
def private(ms):
    from tilesparse.frameworks.mindspore import private

    return private


def test_the_context_knows_the_target_and_that_an_operator_started_it(ms, private):
    ms.ops.ones(1).asnumpy()
    assert private.device_target() == ms.get_current_device().device_target == "CPU"
    assert (private.is_built_for("CPU"), private.is_built_for("Ascend")) == (True, False)
    assert (private.has_started("CPU"), private.has_started("Ascend")) == (True, False)


def test_the_calls_of_grad_around_a_function_are_counted(ms, private):
    seen, x = [], ms.Tensor(2.0)

    def function(x):
        seen.append((private.is_grad_enabled(), private.derivative_order(), private.is_compiling()))
        return x * x * x

    for run in (function, ms.grad(function), ms.grad(ms.grad(function)), function):
        run(x)
    assert seen == [(False, 0, False), (True, 1, False), (True, 2, False), (False, 0, False)]


def test_a_function_has_its_own_gradient_and_is_told_which_are_wanted(ms, private):
    wanted = []

    class Product(private.Function):
        @staticmethod
        def forward(ctx, x, y):
            wanted.append(tuple(ctx.needs_input_grad))
            ctx.save_for_backward(y)
            return x * y

        @staticmethod
        def backward(ctx, gradient):
            return 10 * gradient * ctx.saved_tensors[0], None

    constant = ms.Tensor([3.0])
    assert ms.grad(lambda x: Product.apply(x, constant))(ms.Tensor([2.0])).item() == 30
    assert wanted == [(True, False)]


def test_the_patched_matmul_defers_to_our_matrices_and_still_multiplies_tensors(ms):
    A, X = ts.from_coo([0], [1], shape=(2, 2)), ms.Tensor([[1.0, 2.0], [3.0, 4.0]])
    A @ X  # This loads the adapter, which patches the operator.
    assert (X @ A).asnumpy().tolist() == [[0, 1], [0, 3]]
    assert (X @ X).asnumpy().tolist() == [[7, 10], [15, 22]]
