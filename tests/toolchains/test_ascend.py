"""What Huawei's compiler makes of every kernel for a 910B or a 950, in each configuration that is recorded."""

import pytest

pytestmark = pytest.mark.toolchain


@pytest.fixture(scope="module", params=["Ascend910B3", pytest.param("Ascend950PR_9599", marks=pytest.mark.long)])
def report(compile_with, request):
    advice = "pip install triton-ascend==3.2.0 ascendnpu-ir==1.2.0 pybind11"
    return compile_with("lower_for_ascend.py", "triton.backends.ascend", advice, request.param)


def test_every_kernel_lowers_within_the_buffers(report):
    assert [(kernel["kernel"], kernel["error"]) for kernel in report["kernels"] if kernel["error"]] == []


def test_an_oversized_kernel_does_not(report):
    assert "ub overflow" in report["oversized"]["error"]


def test_no_kernel_is_forgotten(report):
    assert report["forgotten"] == ["sum_lanes"]  # CUDA's
    assert "multiply_tiles" in report["forgotten_alone"]


def test_matrix_products_and_nothing_else_run_on_the_cube(report):
    products = ("multiply_tiles", "apply_matrices", "sum_outer_products")
    lowered = [kernel for kernel in report["kernels"] if not kernel["error"]]
    assert {(kernel["kernel"] in products, kernel["engines"]) for kernel in lowered} == {(True, "mix"), (False, "aiv")}
    for kernel in lowered:
        assert any(name.startswith("mma_tile") for name in kernel["operations"]) == (kernel["engines"] == "mix"), kernel


@pytest.mark.parametrize("report", ["Ascend910B3"], indirect=True)  # The 950's code has no loops left to read.
def test_the_row_and_vector_kernels_move_blocks_and_compute_in_vectors(report):
    kernels = [kernel for kernel in report["kernels"] if kernel["kernel"] in ("sum_segments", "sum_lanes_by_transfers")]
    assert len({kernel["kernel"] for kernel in kernels}) == 2
    for kernel in kernels:
        assert not kernel["gathers_by_scalars"], kernel
        assert any(name.startswith("vadd") for name in kernel["operations"]), kernel
    assert report["by_rows"]["gathers_by_scalars"]
