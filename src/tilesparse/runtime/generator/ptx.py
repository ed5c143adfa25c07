"""Compiles a kernel to PTX, which NVIDIA's driver turns into machine code. No CUDA toolkit is needed."""

import functools
import itertools

import llvmlite.binding as llvm
import numpy as np

from tilesparse.runtime.generator.arrays import ArrayValue, Pointer
from tilesparse.runtime.generator.builder import Module, current, emit_call, end_block, writing
from tilesparse.runtime.generator.control import leaves, mapped
from tilesparse.runtime.generator.machine_code import compiler_lock, optimised
from tilesparse.runtime.generator.native import go_to_failure
from tilesparse.runtime.generator.source import Source
from tilesparse.runtime.generator.statements import translate
from tilesparse.runtime.generator.values import INT64, Scalar, Value

# What a kernel is compiled for: None, "int" for an integer, the name of a 1-D array's type, or a tuple of those.
Signature = object

_OLDEST = "sm_70", "+ptx63"  # The driver compiles this for any later card.


def kernel_text(source: Source, signature: tuple[Signature, ...], *, is_checked: bool) -> str:
    """The LLVM IR of a kernel with the function's name. It takes an array as its address and its length.

    Where a kernel for the CPU would raise an exception, this one traps.
    """
    module, names = Module(is_checked=is_checked, is_aligned=True), map("%argument{}".format, itertools.count())

    def parameter(kind: object) -> object:
        if kind in (None, "int"):
            return kind and Scalar(INT64, next(names))
        return ArrayValue(np.dtype(str(kind)), Pointer(next(names)), (Scalar(INT64, next(names)),))

    arguments = tuple(mapped(each, parameter) for each in signature)
    listed = ", ".join(" ".join(leaf.typed) for leaf in leaves(arguments) if isinstance(leaf, Value))
    with writing(module, f"ptx_kernel void @{source.function.__name__}({listed})"):
        translate(source, arguments, {})
        if current().block is not None:
            end_block("ret void")
        if go_to_failure() is not None:
            emit_call("void", "llvm.trap")
            end_block("ret void")
    return str(module)


@functools.cache
def _machine() -> llvm.TargetMachine:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    return llvm.Target.from_triple("nvptx64-nvidia-cuda").create_target_machine(*_OLDEST, opt=3)


def to_ptx(text: str) -> str:
    with compiler_lock:
        module, passes = optimised(text, _machine()), llvm.create_new_module_pass_manager()
        passes.add_global_dead_code_eliminate_pass()  # The records of failures name Python's exceptions.
        passes.run(module, llvm.create_pass_builder(_machine(), llvm.create_pipeline_tuning_options()))
        return str(_machine().emit_assembly(module))
