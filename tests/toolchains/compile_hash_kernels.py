"""Compile the hash kernels for sm_90, as real calls need them: `python compile_hash_kernels.py REPORT.json`."""

import json
import re
import sys
from pathlib import Path
from unittest import mock

import torch
from numba import cuda, typeof

from tilesparse.backends.cuda import hash_kernels, launch, spgemm
from tilesparse.backends.portable.vector_ops import VectorOps
from tilesparse.formats.csr import Csr
from tilesparse.frameworks import framework_named


def record():
    """Each kernel with each signature, for a short row and one that is too long for shared memory."""
    found, columns = {}, torch.arange(20_001, dtype=torch.int32)
    left, right = Csr(torch.tensor([0, 1, 2]), columns[:2], 2), Csr(torch.tensor([0, 1, 20_001]), columns, 20_001)

    def note(kernel, device, blocks, threads, shared_bytes, *args):
        found[kernel.py_func, tuple(map(typeof, launch._viewed(args)))] = None

    with mock.patch.object(spgemm, "launch", note):
        passes = spgemm.Passes(VectorOps(framework_named("torch"), "cpu"), left, right)
        passes.count()
        passes.fill(right.indptr, right.nnz, sort=True)
        for dtype in (torch.float32, torch.float64):
            passes.multiply(right, torch.ones(2, dtype=dtype), torch.ones(right.nnz, dtype=dtype))
            passes.left_gradient(right, *torch.ones(2, right.nnz, dtype=dtype))
    return found


def check(function, signature):
    from cuda.core import Linker, LinkerOptions, ObjectCode

    with mock.patch("numba.cuda.dispatcher.get_current_device", return_value=mock.Mock(compute_capability=(9, 0))):
        ptx = cuda.compile(function, signature, device=False, abi="numba", cc=(9, 0), output="ptx")[0]
    linker = Linker(
        ObjectCode.from_ptx(ptx.encode()), options=LinkerOptions(arch="sm_90", ptxas_options="-v", no_cache=True)
    )
    linker.link("cubin")
    log = linker.get_info_log()
    return {
        "kernel": function.__name__,
        "double": "float64" in str(signature),
        "registers": int(re.search(r"(\d+) registers", log)[1]),
        "spilled_bytes": int(re.search(r"(\d+) bytes spill stores", log)[1]),
        "instructions": sorted(set(re.findall(r"^\s*(?:@\S+\s+)?([a-z][\w.:]+)", ptx, re.MULTILINE))),
    }


if __name__ == "__main__":
    defined = [
        name
        for name, item in vars(hash_kernels).items()
        if hasattr(item, "py_func") and not item.targetoptions.get("device")
    ]
    Path(sys.argv[1]).write_text(json.dumps({"defined": defined, "kernels": [check(*each) for each in record()]}))
