"""Compile every launch for sm_90, and report on the code: `python compile_for_hopper.py REPORT.json`."""

import re
import subprocess
import tempfile

import triton
from launches import KERNELS, record, report
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

from tilesparse.backends.triton.targets import CUDA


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
    ptx = compiled.asm["ptx"]
    return {
        "error": None,
        "registers": int(usage["REG"]),
        "spilled_bytes": int(usage["STACK"]),
        "shared_bytes": compiled.metadata.shared,
        "instructions": sorted(set(re.findall(r"^\s*(?:@\S+\s+)?([a-z][\w.:]+)", ptx, re.MULTILINE))),
    }


if __name__ == "__main__":
    launches = record("hopper", CUDA, ["float16", "bfloat16", "float32", "float64"])
    tile = next(launch for launch in launches if launch.kernel == "multiply_tiles")
    report(check, launches, tile.with_constants(HEIGHT=16, DEPTH=512, BLOCK=256, PACKED=False))
