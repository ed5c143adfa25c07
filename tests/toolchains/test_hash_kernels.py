"""What NVIDIA's assembler, which Triton carries, makes of the hash kernels' PTX for an H100."""

import re
import subprocess
from types import SimpleNamespace
from unittest import mock

import pytest

pytestmark = pytest.mark.toolchain


@pytest.fixture(scope="module")
def kernels():
    """Each kernel with each signature, for a short row and one that is too long for shared memory."""
    torch = pytest.importorskip("torch")
    from tilesparse.backends.cuda import launch, spgemm
    from tilesparse.backends.portable.vector_ops import VectorOps
    from tilesparse.formats.csr import Csr
    from tilesparse.frameworks import framework_named
    from tilesparse.runtime.generator.ptx import kernel_text, to_ptx

    found, columns = {}, torch.arange(20_001, dtype=torch.int32)
    left, right = Csr(torch.tensor([0, 1, 2]), columns[:2], 2), Csr(torch.tensor([0, 1, 20_001]), columns, 20_001)

    def note(kernel, device, grid, *args):
        found[kernel, launch.signature_of(args)] = None

    with mock.patch.multiple(spgemm, launch=note, card_of=lambda _: SimpleNamespace(shared_bytes=48 << 10)):
        passes = spgemm.Passes(VectorOps(framework_named("torch"), "cpu"), left, right)
        passes._find(spgemm.bin_rows(right.indptr.diff()), 8, right.indptr, None)
        passes.fill(right.indptr, right.nnz, sort=True)
        for dtype in (torch.float32, torch.float64):
            passes.multiply(right, torch.ones(2, dtype=dtype), torch.ones(right.nnz, dtype=dtype))
            passes.left_gradient(right, *torch.ones(2, right.nnz, dtype=dtype))
    assert len(found) == 12
    return [(signature, to_ptx(kernel_text(kernel, signature, is_checked=False))) for kernel, signature in found]


def test_every_kernel_assembles_within_the_registers_of_the_largest_block(kernels, tmp_path):
    assembler = pytest.importorskip("triton.knobs").nvidia.ptxas.path
    for _, ptx in kernels:
        (tmp_path / "kernel.ptx").write_text(ptx)
        command = [assembler, "-v", "--gpu-name=sm_90", "kernel.ptx"]
        log = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stderr
        assert int(re.search(r"(\d+) registers", log)[1]) <= 128
        assert "0 bytes stack frame, 0 bytes spill stores" in log


def test_tables_are_addressed_where_they_are_and_items_are_loaded_whole(kernels):
    for signature, ptx in kernels:
        swaps = re.findall(r"atom\S*\.(\w+)\.cas", ptx)
        assert set(swaps) == {"shared" if signature[-1] is None else "global"}
        assert not re.search(r"\b(ld|st)\S*\.[bu](8|16)\b", ptx)


def test_float32_is_summed_in_float32(kernels):
    for signature, ptx in kernels:
        assert (".f64" in ptx) == ("float64" in str(signature))
