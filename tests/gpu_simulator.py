"""Runs the generator's GPU kernels on the CPU: their own LLVM IR, with every index checked, and a thread for each."""

import ctypes
import functools
import re
import threading
from types import SimpleNamespace

import llvmlite.binding as llvm

from tilesparse.backends.cuda.launch import signature_of, words_of
from tilesparse.runtime.generator.machine_code import target_machine
from tilesparse.runtime.generator.ptx import kernel_text
from tilesparse.runtime.host import host_target

_place, _one_launch = threading.local(), threading.Lock()
_memory = (ctypes.c_ubyte * (1 << 18))()
_JUNK = 0xA5


def _barrier():
    try:
        _place.barrier.wait(60)
    except threading.BrokenBarrierError:
        _place.faults.append("a thread missed a barrier")


def _trap():
    _place.faults.append("an index is out of bounds")
    _place.barrier.abort()


_SYMBOLS = {
    "simulated.barrier0": ctypes.CFUNCTYPE(None)(_barrier),
    "simulated.trap": ctypes.CFUNCTYPE(None)(_trap),
    "shared_memory": _memory,
} | {
    f"simulated.{name}.x": ctypes.CFUNCTYPE(ctypes.c_int)(functools.partial(getattr, _place, name))
    for name in ("tid", "ntid", "ctaid", "nctaid")
}


@functools.cache
def _compiled(kernel, signature):
    text = kernel_text(kernel, signature, is_checked=True).replace("ptx_kernel ", "")
    text = re.sub(r"llvm\.(nvvm\.read\.ptx\.sreg\.|nvvm\.|(?=trap))", "simulated.", text)
    text = re.sub(r"addrspacecast ptr addrspace\(3\) (\S+) to ptr", r"bitcast ptr \1 to ptr", text)
    machine, module = target_machine(host_target()), llvm.parse_assembly(text.replace("addrspace(3) ", ""))
    parts = llvm.JITLibraryBuilder().add_object_img(machine.emit_object(module)).add_current_process()
    for name, target in _SYMBOLS.items():
        parts.import_symbol(name, ctypes.cast(target, ctypes.c_void_p).value)
    linker = llvm.create_lljit_compiler(machine, use_jit_link=True)
    return parts.export_symbol(kernel.function.__name__).link(linker, "simulated"), linker


def launch(kernel, device, grid, *args):
    """As `backends.cuda.launch.launch`, for tensors on the host. The blocks run one after another."""
    words, faults = words_of(args), []
    address = _compiled(kernel, signature_of(args))[0][kernel.function.__name__]
    function = ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * len(words))(address)

    def run(**place):
        vars(_place).update(place, ntid=grid.threads, nctaid=grid.blocks, faults=faults)
        function(*words)

    with _one_launch:
        for block in range(grid.blocks):
            ctypes.memset(_memory, _JUNK, len(_memory))
            shared = {"ctaid": block, "barrier": threading.Barrier(grid.threads)}
            threads = [threading.Thread(target=run, kwargs=shared | {"tid": k}) for k in range(grid.threads)]
            for action in (threading.Thread.start, threading.Thread.join):
                list(map(action, threads))
            assert not faults, faults[0]
            assert set(bytes(_memory)[grid.shared_bytes :]) == {_JUNK}, "a block wrote beyond its shared memory"


def simulate(monkeypatch, shared_bytes=48 << 10):
    """Give SpGEMM of PyTorch's tensors on the host to the hash kernels, in blocks of few threads."""
    from tilesparse.backends.cuda import bins, spgemm

    monkeypatch.setattr("tilesparse.ops.executor._has_hash_kernels", lambda framework, _: framework.NAME == "torch")
    monkeypatch.setattr(spgemm, "launch", launch)
    monkeypatch.setattr(spgemm, "card_of", lambda device: SimpleNamespace(shared_bytes=shared_bytes))
    monkeypatch.setattr(bins, "_BLOCK_THREADS", 16)
    monkeypatch.setattr(bins, "_LARGEST_TEAM", 8)
