"""What Triton makes of every kernel for an H100, in each configuration that the planner can choose."""

from pathlib import Path

import pytest

pytestmark = pytest.mark.toolchain
MESSAGE_KERNELS = ("reduce_segments", "edge_combine_kernel", "attend_segments", "backward_segments")


@pytest.fixture(scope="module")
def report(compile_with):
    return compile_with("compile_for_hopper.py", "triton.backends.nvidia", "pip install triton")


def uses(kernel, *parts):
    return any(all(part in instruction for part in parts) for instruction in kernel["instructions"])


def named(report, *names):
    kernels = [kernel for kernel in report["kernels"] if kernel["kernel"] in names]
    assert {kernel["kernel"] for kernel in kernels} == set(names)
    return kernels


def test_every_kernel_compiles(report):
    assert [(kernel["kernel"], kernel["error"]) for kernel in report["kernels"] if kernel["error"]] == []


def test_no_kernel_is_forgotten(report):
    assert report["forgotten"] == ["sum_lanes_by_transfers"]  # Ascend's
    assert "multiply_tiles" in report["forgotten_alone"]


def test_no_kernel_spills_registers_or_overflows_shared_memory(report):
    def fits(kernel):
        return kernel["spilled_bytes"] == 0 and kernel["shared_bytes"] <= 99 << 10  # the least of any card since Ampere

    assert [kernel for kernel in report["kernels"] if not fits(kernel)] == []
    assert not fits(report["oversized"])


def test_tiles_use_the_tensor_cores_unless_that_would_round_float32(report):
    for kernel in named(report, "multiply_tiles"):
        element, precision = kernel["signature"]["x"], kernel["constants"]["PRECISION"]
        assert uses(kernel, "mma") == (element != "*fp32" or precision == "tf32"), kernel


def test_tiles_are_unpacked_by_counting_bits_and_gathered_ahead(report):
    for kernel in named(report, "multiply_tiles"):
        assert uses(kernel, "popc"), kernel
        assert uses(kernel, "cp.async.cg" if kernel["constants"]["BLOCK"] > 16 else "cp.async"), kernel  # 16 bytes each


def test_rows_of_a_wide_operand_are_loaded_16_bytes_at_a_time(report):
    for kernel in named(report, "sum_segments", "edge_dot_kernel", *MESSAGE_KERNELS):
        if kernel["constants"].get("UNIT") != 1 and kernel["constants"]["BLOCK"] >= (
            32 if kernel["kernel"] in MESSAGE_KERNELS else 64
        ):
            assert uses(kernel, "ld.global", "v4.b32") or uses(kernel, "ld.global", "v2.b64"), kernel


def test_nothing_is_added_atomically(report):
    for kernel in report["kernels"]:
        assert not [name for name in kernel["instructions"] if name.startswith(("atom.", "red."))], kernel


def test_the_row_engine_gathers_its_unrolled_steps_in_at_most_two_trips(report):
    def trips(kernel):
        return kernel["gathers"].count("Gf")

    for kernel in named(report, "sum_segments"):
        assert trips(kernel) <= 2, kernel
    assert trips(report["without_limit"]) > 2


def test_a_dot_product_loads_without_passing_addresses_through_shared_memory(report):
    for kernel in named(report, "edge_dot_kernel"):
        assert "B" not in kernel["gathers"].strip("Bf"), kernel


def test_a_repeated_launch_passes_what_tritons_own_did(report, fresh_python, monkeypatch):
    """It goes straight to the compiled kernel."""
    monkeypatch.setenv("TRITON_INTERPRET", "0")
    monkeypatch.chdir(Path(__file__).parents[2])
    printed = fresh_python("""
        from unittest import mock
        from benchmarks.device.stub_driver import products, stub_driver

        def described(launch):
            arrays = [(each.dtype, each.shape) if hasattr(each, "shape") else each for each in launch.arguments]
            return launch.function, launch.grid, arrays

        with stub_driver() as launches:
            for call in products().values():
                launches.clear()
                call()
                count = len(launches)
                with mock.patch("triton.runtime.jit.JITFunction.run", None):
                    call()
                assert [*map(described, launches[:count])] == [*map(described, launches[count:])]
                print(launches[0].function)
        """)
    assert printed.split() == ["sum_segments", "sum_segments", "sum_lanes", "sum_segments"]
