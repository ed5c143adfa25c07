"""Turns a module's text into machine code in this process, through llvmlite."""

import functools
import hashlib
import itertools
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import llvmlite
import llvmlite.binding as llvm

from tilesparse.runtime.generator.disk_cache import read_kernel, write_kernel
from tilesparse.runtime.generator.llvmlite_private import llvm_lock
from tilesparse.runtime.headroom import check_room
from tilesparse.runtime.host import Target, host_target

ENTRY = "entry"  # the one function that a module exports

SLOW_SECONDS = 2.0
_LIBRARIES_PER_LINKER = 256  # A linker keeps 10 KiB for each library that it has unloaded, until it is freed itself.
_ROOM_TO_LOAD, _ROOM_TO_COMPILE = 8 << 20, 32 << 20
_SETTINGS = "function simplification, O2"  # Change this with `_pipeline`: it is part of the disk cache's key.

# A child that was forked while another thread compiled would wait for that thread's lock for ever.
compiler_lock = threading.RLock()
for lock in (llvm_lock, compiler_lock):  # A fork takes them in the reverse order, as a compilation does.
    os.register_at_fork(before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release)

_library_numbers = itertools.count()


@functools.cache
def target_machine(target: Target) -> llvm.TargetMachine:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    llvm.initialize_native_asmparser()
    found = llvm.Target.from_triple(target.triple)
    return found.create_target_machine(target.cpu, target.features, opt=2, reloc="pic", codemodel="small")


@functools.cache
def _pipeline(machine: llvm.TargetMachine) -> llvm.FunctionPassManager:
    """LLVM's simplifications at O2. Kernels bring their own vectors and inlining, so they need no other passes.

    It is made once, since llvmlite never frees one.
    """
    return _pass_builder(machine).getFunctionPassManager()


def _pass_builder(machine: llvm.TargetMachine) -> llvm.PassBuilder:
    options = llvm.create_pipeline_tuning_options(speed_level=2)
    options.loop_unrolling = False
    return llvm.create_pass_builder(machine, options)


def optimised(text: str, machine: llvm.TargetMachine) -> llvm.ModuleRef:
    """Parse and optimise a module."""
    module = llvm.parse_assembly(text, llvm.create_context())
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    module.verify()
    for function in module.functions:
        if not function.is_declaration:
            _pipeline(machine).run(function, _pass_builder(machine))
    return module


@functools.lru_cache(maxsize=1)
def _linker(generation: int) -> llvm.LLJIT:
    """JITLink keeps a module's code and constants together, as the small code model needs."""
    return llvm.create_lljit_compiler(target_machine(host_target()), use_jit_link=True)


@contextmanager
def saying_if_slow(name: str) -> Iterator[None]:
    """Print a line on a terminal if the block is still running after `SLOW_SECONDS`."""
    say = functools.partial(print, f"tilesparse: compiling the kernel `{name}` for this processor", file=sys.stderr)
    timer = threading.Timer(SLOW_SECONDS, say)
    with suppress(RuntimeError, AttributeError, ValueError):  # No thread can start, or there is no open stderr.
        if sys.stderr.isatty():
            timer.start()
    try:
        yield
    finally:
        timer.cancel()


def load_module(text: str) -> llvm.ResourceTracker:
    """Compile a module, or find it on disk, and link it. The address `result[ENTRY]` lasts as the result does."""
    target = host_target()
    key = hashlib.sha256(
        f"{llvmlite.__version__} {llvm.llvm_version_info} {target} {_SETTINGS} {text}".encode()
    ).digest()
    with compiler_lock:
        if (code := read_kernel(key)) is None:
            check_room(_ROOM_TO_COMPILE, "compiling a kernel")
            code = target_machine(target).emit_object(optimised(text, target_machine(target)))
            write_kernel(key, code)
        check_room(_ROOM_TO_LOAD, "loading a kernel")
        number = next(_library_numbers)
        linker, parts = _linker(number // _LIBRARIES_PER_LINKER), llvm.JITLibraryBuilder().add_object_img(code)
        library = parts.add_current_process().export_symbol(ENTRY).link(linker, f"kernel{number}")
        vars(library).update(linker=linker)
        return library
