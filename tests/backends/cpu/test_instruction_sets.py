"""One source for AVX-512, AVX2 and NEON.

Each set's shapes of strips and tiles are run here, where LLVM cuts or joins their vectors to suit this processor.
The same code is then compiled for a processor that has the set, and read.
"""

import re

import llvmlite.binding as llvm
import numba
import numpy as np
import pytest
import reference
from structures import any_schedule, ragged, rows_of

from tilesparse.backends.cpu.products import row_kernel, tile_kernel
from tilesparse.backends.cpu.products import spmm as cpu
from tilesparse.backends.cpu.simd.strips import choose_cover
from tilesparse.formats.pieces import cut_hubs
from tilesparse.planning.program import Program
from tilesparse.runtime.host import AVX2, AVX512, NEON, describe_host

TARGETS = {
    AVX512: ("x86_64-unknown-linux-gnu", "skylake-avx512", r"vfmadd\d+ps\s.*%zmm"),
    AVX2: ("x86_64-unknown-linux-gnu", "haswell", r"vfmadd\d+ps\s.*%ymm"),
    NEON: ("aarch64-unknown-linux-gnu", "tsv110", r"fmla\s+v\d+\.4s"),  # the Kunpeng 920 of Ascend hosts
}


def assembly(code, triple, processor):
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    machine = llvm.Target.from_triple(triple).create_target_machine(processor)
    # Compiling for the host has left its own intrinsics in Numba's reference counting. They become plain calls.
    module = llvm.parse_assembly(re.sub(r"@llvm\.(x86|aarch64)\.", "@host.", code).replace(" immarg", ""))
    module.triple, module.data_layout = triple, str(machine.target_data)
    return machine.emit_assembly(module)


def fmas_in_loops(text, instruction):
    """How many fused multiply-adds lie in each loop that has no other inside it."""
    loops = re.findall(r"^(\.LBB\w+):[^\n]*\n((?:[^.\n][^\n]*\n)*?)[^\n]*[\s,]\1\n", text, re.MULTILINE)
    return [len(re.findall(instruction, body)) for _, body in loops]


@pytest.mark.skipif(bool(numba.config.BOUNDSCHECK), reason="bounds checks cut the loops into pieces")
@pytest.mark.parametrize("isa", TARGETS, ids=lambda isa: isa.name)
def test_both_engines_are_right_and_loop_over_vector_fmas(isa, monkeypatch):
    cover = choose_cover(128, 4, isa.vector_bytes)
    for module in (row_kernel, tile_kernel):
        monkeypatch.setattr(module, "describe_host", lambda: describe_host()._replace(registers=isa.registers))
    monkeypatch.setattr("tilesparse.runtime.jit.KernelCache", lambda function: numba.core.caching.NullCache())
    kernel = cpu.specialised.__wrapped__(*cover, True)
    monkeypatch.setattr(cpu, "host_cover", lambda *_: cover)
    monkeypatch.setattr(cpu, "specialised", lambda *_: kernel)

    rng = np.random.default_rng(0)
    csr = ragged(rng, 200, 12, 150)
    program = Program.build(cut_hubs(csr), any_schedule(rng, cut_hubs(csr)))
    values = rng.integers(-3, 4, csr.nnz).astype(np.float32)
    for width in (cover.span - 3, 128, 602):
        x = rng.integers(-3, 4, (csr.cols, width)).astype(np.float32)
        expected = reference.spmm((csr.rows, csr.cols), rows_of(csr), csr.indices, values, x)
        np.testing.assert_array_equal(cpu.spmm(program.layout, values[program.positions], x), expected)

    triple, processor, instruction = TARGETS[isa]
    counts = fmas_in_loops(assembly(kernel.inspect_llvm(kernel.signatures[0]), triple, processor), instruction)
    assert cover.vectors in counts  # the row engine
    for rows in (1, 2, 3, 4):
        for part in tile_kernel.split_strip(cover.vectors, rows, isa.registers):
            assert rows * len(part) in counts
