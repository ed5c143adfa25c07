"""Compile every launch for sm_90, and report on the code: `python compile_for_hopper.py REPORT.json`."""

import re
import subprocess
import tempfile

import triton
from launches import KERNELS, record, report
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

from tilesparse.backends.triton.targets import CUDA


def gathers_in(sass):
    """In order: G for a load of 16 bytes, B for a barrier, and f for arithmetic, which waits for earlier loads."""
    letters = {"LDG": "G", "BAR": "B", "FFMA": "f", "FADD": "f", "HADD2": "f"}
    found = re.findall(r"\b(LDG(?=[\w.]*\.128)|BAR|FFMA|FADD|HADD2)\b", sass)
    return re.sub("f+", "f", "".join(map(letters.get, found)))


def check(launch):
    kernel = KERNELS[launch.full_name]
    signature = {name: launch.signature.get(name, "constexpr") for name in kernel.arg_names}
    aligned = {(k,): [["tt.divisibility", 16]] for k, kind in enumerate(signature.values()) if kind[0] == "*"}
    try:
        source = ASTSource(kernel, signature, launch.constants, aligned)
        compiled = triton.compile(source, target=GPUTarget("cuda", 90, 32), options=launch.options)
    except Exception as error:
        return {"error": f"{error}\n{error.__cause__}"}
    with tempfile.NamedTemporaryFile() as cubin:
        cubin.write(compiled.asm["cubin"])
        cubin.flush()
        command = [triton.knobs.nvidia.cuobjdump.path, "--dump-resource-usage", cubin.name]
        usage = dict(re.findall(r"(REG|STACK):(\d+)", subprocess.check_output(command, text=True)))
        is_gather = launch.kernel in ("sum_segments", "edge_dot_kernel")
        sass = (
            subprocess.check_output([triton.knobs.nvidia.nvdisasm.path, "-c", cubin.name], text=True)
            if is_gather
            else ""
        )
    ptx = compiled.asm["ptx"]
    return {
        "error": None,
        "registers": int(usage["REG"]),
        "spilled_bytes": int(usage["STACK"]),
        "shared_bytes": compiled.metadata.shared,
        "gathers": gathers_in(sass),
        "instructions": sorted(set(re.findall(r"^\s*(?:@\S+\s+)?([a-z][\w.:]+)", ptx, re.MULTILINE))),
    }


if __name__ == "__main__":
    launches = record("hopper", CUDA, ["float16", "bfloat16", "float32", "float64"])
    tile = next(launch for launch in launches if launch.kernel == "multiply_tiles")
    rows = next(each for each in launches if each.kernel == "sum_segments" and each.constants["UNIT"] == 128)
    oversized = tile.with_constants(HEIGHT=16, DEPTH=512, BLOCK=256, UNIT=256, PACKED=False)
    report(check, launches, oversized=oversized, without_limit=rows._replace(options={"enable_fp_fusion": True}))
