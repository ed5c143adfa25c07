"""Each private interface of Numba still does what we rely on. See `test_jit.py` too, for the cache and the lock."""

import ctypes

import llvmlite.binding as llvm
import numba
import numpy as np
import pytest
from numba import types

from tilesparse.runtime import numba_private as private
from tilesparse.runtime.jit import intrinsic


def test_the_hosts_features_are_llvms_signed_names():
    listed = private.host_cpu_features().split(",")
    assert {name[0] for name in listed} <= {"+", "-"}
    assert {name[1:] for name in listed} == set(llvm.get_host_cpu_features())


def test_only_code_with_reference_counts_can_allocate():
    def allocate():
        return np.empty(3).size

    assert numba.njit(allocate, **private.REFERENCE_COUNTS)() == 3
    with pytest.raises(numba.errors.TypingError, match="empty"):
        numba.njit(allocate, **private.NO_REFERENCE_COUNTS)()


@pytest.mark.parametrize(
    ("options", "wrappers"),
    [({}, {"cpython", "cfunc"}), (private.CALLED_FROM_PYTHON, {"cpython"}), (private.CALLED_FROM_KERNELS, set())],
)
def test_unneeded_wrappers_are_not_compiled(options, wrappers):
    compiled = numba.njit("int64(int64)", **options)(lambda number: number + 1)
    definitions = [line for line in compiled.inspect_llvm(compiled.signatures[0]).splitlines() if "define " in line]
    assert {kind for kind in ("cpython", "cfunc") if any(kind in line for line in definitions)} == wrappers


def test_a_c_function_is_compiled_late_and_then_comes_from_our_cache(monkeypatch, tmp_path):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))

    def doubled(number):
        return 2 * number

    for hits in (0, 1):
        compiled = private.uncompiled_c_function(doubled, "int64(int64)")
        private.set_cache(compiled, private.KernelCache(doubled))
        compiled.compile()
        assert (ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64)(compiled.address)(21), compiled.cache_hits) == (
            42,
            hits,
        )
    assert [path.suffix for path in tmp_path.rglob("*") if path.is_file()] == [".nbc"]  # Numba's own has an index.


def test_handwritten_code_learns_that_its_callee_raised_and_can_raise_itself():
    @numba.njit
    def refuse_zero(number):
        if not number:
            raise ValueError

    @intrinsic
    def checked(typing, number):
        callee = private.Callee(refuse_zero, types.void(types.int64))

        def emit(context, builder, signature, args):
            with private.cgutils.if_unlikely(builder, callee.emit_call(context, builder, args)):
                private.emit_raise(context, builder, MemoryError, "the callee failed")
            return args[0]

        return types.int64(types.int64), emit

    caller = numba.njit(lambda number: checked(number))
    assert caller(7) == 7
    with pytest.raises(MemoryError, match="the callee failed"):
        caller(0)
