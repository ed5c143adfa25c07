"""Lower every launch for a chip with Huawei's compiler: `python lower_for_ascend.py REPORT.json CHIP`.

`triton.compile` needs CANN, so this goes through the stages of triton-ascend 3.2.0 by hand. The last stage, `hivmc`,
comes only with CANN too. By then the work is split between the engines and the buffers are allotted.
"""

import importlib.util
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from launches import KERNELS, record, report
from triton._C.libtriton import ir
from triton.backends.ascend import compiler
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

from tilesparse.backends.triton.targets import ascend

CHIP = sys.argv[2]
IS_950 = CHIP.startswith("Ascend950")
BISHENGIR = Path(importlib.util.find_spec("ascendnpuir").origin).parent / "bin" / f"bishengir-compile{'-a5' * IS_950}"
EXPECTED = re.compile(r"hivmc|^\[ERROR\] Failed to run BiShengIR pipeline$")
FLAGS = ["hfusion-compile", "triton-kernel-compile", *([] if IS_950 else ["auto-multi-buffer", "hivm-compile"])]
# What triton-ascend's defaults are where it finds that chip.
FOR_950 = {
    "compile_on_910_95": True,
    "multibuffer": False,
    "enable_auto_bind_sub_block": False,
    "enable_select_analysis": True,
}


def adapt(module, metadata, options, tries=6):
    """Run `triton-adapter-opt`, again if a signal kills it. A kernel that kills it each time is still a failure.

    It reads a table that it has freed. For a few kernels that crashes up to one run in twenty, as the addresses fall.
    """
    try:
        return compiler.ttir_to_linalg(module, metadata, options, named_ops=True)
    except subprocess.CalledProcessError as error:
        if error.returncode > 0 or tries == 1:
            raise
    return adapt(module, metadata, options, tries - 1)


def to_linalg(launch):
    backend = compiler.AscendBackend(GPUTarget("npu", CHIP, 0))
    options, context = backend.parse_options(launch.options | (FOR_950 if IS_950 else {})), ir.context()
    ir.load_dialects(context)
    backend.load_dialects(context)
    source = ASTSource(KERNELS[launch.full_name], launch.signature, launch.constants)
    module = source.make_ir(options, backend.get_codegen_implementation(), backend.get_module_map(), context)
    metadata = {"hash": source.hash(), **vars(options)}
    text = adapt(compiler.make_ttir(module, metadata, options), metadata, options)
    return compiler._parse_linalg_metadata(text, metadata)


def gathers_by_scalars(text):
    """Whether a loop inside a task's loop of steps moves single numbers from main memory. Indents give the depth."""
    return bool(re.search(r"^ {10,}%\S+ = memref\.load .*address_space<gm>", text, re.MULTILINE))


def check(launch):
    try:
        text, metadata = to_linalg(launch)
    except Exception as error:
        return {"error": f"{error}\n{error.__cause__}"}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "kernel.mlir").write_text(text)
        command = [BISHENGIR, "kernel.mlir", f"--target={CHIP}", *(f"--enable-{flag}=true" for flag in FLAGS)]
        command += ["--enable-auto-multi-buffer=false", "--enable-auto-bind-sub-block=false"] * IS_950
        done = subprocess.run([*command, f"--save-temps={folder}"], cwd=folder, capture_output=True, text=True)
        lowered = [path.read_text() for path in Path(folder).rglob("module.hivm.opt.mlir")]
    # After an overflow the compiler tries again without double buffers. That counts as a failure too.
    complaints = [line for line in done.stderr.splitlines() if line and not EXPECTED.search(line)]
    if complaints or not lowered:
        return {"error": "\n".join(complaints) or done.stderr or f"exit status {done.returncode}"}
    return {
        "error": None,
        "engines": metadata["mix_mode"],
        "gathers_by_scalars": gathers_by_scalars(lowered[0]),
        "operations": sorted(set(re.findall(r"call @(\w+)", lowered[0]))),
    }


if __name__ == "__main__":
    launches = record("ascend", ascend(CHIP, 20, 40), ["float16", "bfloat16", "float32"])
    rows = next(launch for launch in launches if launch.kernel == "sum_segments")
    report(
        check,
        launches,
        oversized=rows.with_constants(BLOCK=8192, UNIT=8192),
        by_rows=rows.with_constants(INTERLEAVED=False),
    )
