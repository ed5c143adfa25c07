"""One source for AVX-512, AVX2 and NEON.

Each set's shapes of strips and tiles are run here, where LLVM cuts or joins their vectors to suit this processor.
The same code is then compiled for a processor that has the set, and read.
"""

import re

import llvmlite.binding as llvm
import numpy as np
import pytest
import reference
from structures import any_schedule, ragged, rows_of

from tilesparse.backends.cpu.products import row_engine, tile_engine
from tilesparse.backends.cpu.products import spmm as cpu
from tilesparse.backends.cpu.simd.strips import choose_strip
from tilesparse.backends.cpu.traffic import Traffic
from tilesparse.formats.pieces import cut_hubs
from tilesparse.planning.program import Program
from tilesparse.runtime.generator import Team, kernel, specialisation
from tilesparse.runtime.generator.machine_code import optimised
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
    return machine.emit_assembly(optimised(code, machine))


def fmas_in_loops(text, instruction):
    """How many fused multiply-adds lie in each loop that has no other inside it."""
    loops = re.findall(r"^(\.LBB\w+):[^\n]*\n((?:[^.\n][^\n]*\n)*?)[^\n]*[\s,]\1\n", text, re.MULTILINE)
    return [len(re.findall(instruction, body)) for _, body in loops]


@pytest.mark.skipif(specialisation.IS_CHECKED, reason="bounds checks cut the loops into pieces")
@pytest.mark.parametrize("isa", TARGETS, ids=lambda isa: isa.name)
def test_both_engines_are_right_and_loop_over_vector_fmas(isa, monkeypatch):
    for module in (row_engine, tile_engine):
        monkeypatch.setattr(module, "describe_host", lambda: describe_host()._replace(registers=isa.registers))
    monkeypatch.setattr(cpu, "host_strip", lambda width, dtype: choose_strip(width, dtype, isa.vector_bytes))
    monkeypatch.setattr(cpu, "multiply", kernel(cpu.multiply.source.function))  # which has compiled nothing yet

    rng = np.random.default_rng(0)
    csr = ragged(rng, 200, 12, 150)
    program = Program.build(cut_hubs(csr), any_schedule(rng, cut_hubs(csr)))
    values = rng.integers(-3, 4, csr.nnz).astype(np.float32)
    for width in (61, 602, 128):
        x = rng.integers(-3, 4, (csr.cols, width)).astype(np.float32)
        expected = reference.spmm((csr.rows, csr.cols), rows_of(csr), csr.indices, values, x)
        np.testing.assert_array_equal(cpu.spmm(program.layout, values[program.positions], x), expected)

    triple, processor, instruction = TARGETS[isa]
    strip = choose_strip(128, x.dtype, isa.vector_bytes)
    arguments = Team(1), cpu.Factors(program.layout, values, x), x
    constants = {"variant": cpu.Variant(strip, True, Traffic())}
    code = specialisation.module_text(cpu.multiply.source, arguments, constants)
    counts = fmas_in_loops(assembly(code, triple, processor), instruction)
    assert strip.vectors in counts  # the row engine
    for rows in (1, 2, 3, 4):
        for part in tile_engine.split_strip(strip.vectors, rows, isa.registers):
            assert rows * len(part) in counts
