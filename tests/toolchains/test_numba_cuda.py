"""What NVIDIA's compiler makes of the hash kernels for an H100."""

import pytest

pytestmark = pytest.mark.toolchain


@pytest.fixture(scope="module")
def report(compile_with):
    return compile_with("compile_hash_kernels.py", "numba_cuda", "pip install 'numba-cuda[cu12]'")


def test_every_kernel_compiles_within_the_registers_of_the_largest_block(report):
    assert {kernel["kernel"] for kernel in report["kernels"]} == set(report["defined"])
    assert len(report["kernels"]) == 6
    assert [kernel for kernel in report["kernels"] if kernel["registers"] > 128 or kernel["spilled_bytes"]] == []


def test_tables_are_where_the_kernels_name_says(report):
    for kernel in report["kernels"]:
        swaps = [name for name in kernel["instructions"] if name.startswith("atom") and ".cas" in name]
        assert swaps, kernel
        assert {".shared" in name for name in swaps} == {kernel["kernel"].endswith("shared")}, kernel


def test_float32_is_summed_in_float32(report):
    for kernel in report["kernels"]:
        assert any(name.endswith(".f64") for name in kernel["instructions"]) == kernel["double"], kernel
