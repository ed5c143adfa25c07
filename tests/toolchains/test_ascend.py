"""What Huawei's compiler makes of every kernel for a 910B, in each configuration that the planner can choose."""

import pytest

pytestmark = pytest.mark.toolchain


@pytest.fixture(scope="module")
def report(compile_with):
    advice = "pip install triton-ascend==3.2.0 ascendnpu-ir==1.2.0 pybind11"
    return compile_with("lower_for_ascend.py", "triton.backends.ascend", advice)


def test_every_kernel_lowers_within_the_buffers(report):
    assert [(kernel["kernel"], kernel["error"]) for kernel in report["kernels"] if kernel["error"]] == []


def test_an_oversized_kernel_does_not(report):
    assert "ub overflow" in report["oversized"]["error"]


def test_no_kernel_is_forgotten(report):
    assert report["forgotten"] == []
    assert "multiply_tiles" in report["forgotten_alone"]


def test_matrix_products_and_nothing_else_run_on_the_cube(report):
    products = ("multiply_tiles", "apply_matrices", "sum_outer_products")
    lowered = [kernel for kernel in report["kernels"] if not kernel["error"]]
    assert {(kernel["kernel"] in products, kernel["engines"]) for kernel in lowered} == {(True, "mix"), (False, "aiv")}
    for kernel in lowered:
        assert any(name.startswith("mma_tile") for name in kernel["operations"]) == (kernel["engines"] == "mix"), kernel
