"""Compiled kernels in memory and on disk."""

import io
import os
import resource
import shutil
import subprocess
import sys
import threading
import weakref
from collections import deque

import pytest

from tilesparse.runtime.generator import disk_cache, kernel, machine_code, specialisation

PROGRAM = """
import sys
from helpers import constant
from tilesparse.runtime.generator import kernel, machine_code

@kernel
def scaled(number):
    return number * constant()

scaled(True)  # This also compiles what every kernel needs.
compiled, optimised = [], machine_code.optimised
machine_code.optimised = lambda *args: compiled.append(1) or optimised(*args)
print(*[scaled({"int": 3, "float": 0.25}[kind]) for kind in sys.argv[1:]], len(compiled))
"""


@pytest.fixture
def scale(tmp_path):
    """Run `PROGRAM` on a cache folder. Gives its results, and then how many kernels it compiled for them."""
    (tmp_path / "main.py").write_text(PROGRAM)

    def run(cache, *kinds, constant=2, environment=None, **options):
        (tmp_path / "helpers.py").write_text(f"def constant():\n    return {constant}\n")
        environment = os.environ | {"TILESPARSE_CACHE_DIR": cache and str(tmp_path / cache)} | (environment or {})
        command = [sys.executable, "-B", tmp_path / "main.py", *kinds]
        return subprocess.check_output(command, text=True, env=environment, **options).split()

    return run


def test_a_cached_kernel_notices_a_change_in_its_helper_or_its_processor(scale):
    assert [scale("cache", "int", constant=each) for each in (2, 2, 5)] == [["6", "1"], ["6", "0"], ["15", "1"]]
    assert (
        scale("cache", "int", environment={"TILESPARSE_CPU_NAME": "generic", "TILESPARSE_CPU_FEATURES": ""})[1] == "1"
    )


def test_the_default_is_the_users_cache_folder(scale, tmp_path):
    scale("", environment={"XDG_CACHE_HOME": "", "HOME": str(tmp_path / "home")})
    scale("", environment={"XDG_CACHE_HOME": str(tmp_path / "xdg")})
    assert list(tmp_path.glob("home/.cache/tilesparse/kernels/*/*.kernel"))
    assert list(tmp_path.glob("xdg/tilesparse/kernels/*/*.kernel"))


def test_processes_that_do_not_see_each_others_kernels_can_share_a_cache(scale, tmp_path):
    assert (scale("one", "int"), scale("other", "float")) == (["6", "1"], ["0.5", "1"])
    shutil.copytree(tmp_path / "other", tmp_path / "one", dirs_exist_ok=True)
    assert scale("one", "int", "float") == ["6", "0.5", "0"]


def test_a_full_disk_or_a_folder_that_cannot_be_made_only_costs_a_compilation(scale, tmp_path):
    assert scale("cache", "int", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (99, 99))) == ["6", "1"]
    assert not list((tmp_path / "cache").rglob("*.kernel"))
    assert scale("main.py/cache", "int") == ["6", "1"]


def test_a_damaged_kernel_is_compiled_again_and_replaced(scale, tmp_path):
    def flipped(at):
        return lambda stored, other: bytes(byte ^ 4 * (k == at) for k, byte in enumerate(stored))

    assert scale("cache", "int") == ["6", "1"]
    files = sorted((tmp_path / "cache").rglob("*.kernel"))
    for damage in (flipped(0), flipped(120), lambda stored, other: b"", lambda stored, other: other):
        contents = [file.read_bytes() for file in files]
        for k, file in enumerate(files):
            file.write_bytes(damage(contents[k], contents[k - 1]))
        assert scale("cache", "int") == ["6", "1"]
    assert scale("cache", "int") == ["6", "0"]


def test_the_disk_keeps_only_the_newest_kernels_and_others_files(tmp_path, monkeypatch):
    monkeypatch.setenv("TILESPARSE_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(disk_cache, "FILES_PER_FOLDER", 3)
    (notes := tmp_path / "kernels/00/notes.txt").parent.mkdir(parents=True)
    notes.touch()
    keys = [bytes([0, number]) for number in range(5)]
    for age, key in enumerate(keys):
        disk_cache.write_kernel(key, b"code")
        os.utime(next(tmp_path.rglob(f"{key.hex()}.kernel")), (age, age))
    assert [disk_cache.read_kernel(key) for key in keys] == [None, None, b"code", b"code", b"code"]
    assert notes.exists()


def plus(number, *, constant):
    return number + constant


@pytest.mark.parametrize("is_bound", [False, True])
def test_memory_keeps_only_the_newest_kernels(monkeypatch, is_bound):
    kernel(plus)(0, constant=0)
    libraries, load_module = [], specialisation.load_module

    def watched(*args):
        libraries.append(weakref.ref(library := load_module(*args)))
        return library

    monkeypatch.setattr(specialisation, "load_module", watched)
    monkeypatch.setattr(specialisation, "MOST_KERNELS", 2)
    monkeypatch.setattr(specialisation, "_oldest_first", deque())
    compiled = kernel(plus)
    bound = {each: compiled.with_constants(constant=each) for each in (1, 2, 3)}
    results = [bound[each]((1,)) if is_bound else compiled(1, constant=each) for each in (1, 2, 2, 3, 1)]
    assert results == [2, 3, 3, 4, 2]
    assert [library() is not None for library in libraries] == [False, False, True, True]


class Terminal(io.StringIO):
    def __init__(self, is_real):
        super().__init__()
        self.isatty, self.was_written = lambda: is_real, threading.Event()

    def write(self, text):
        super().write(text)
        if text.endswith("\n"):
            self.was_written.set()


@pytest.mark.parametrize("is_terminal", [True, False])
def test_a_slow_compilation_says_so_on_a_terminal_only(is_terminal, tmp_path, monkeypatch):
    kernel(plus)(0, constant=0)
    stream, optimised = Terminal(is_terminal), machine_code.optimised

    def slowly(*args):
        stream.was_written.wait(30 if is_terminal else 0.1)
        return optimised(*args)

    monkeypatch.setenv("TILESPARSE_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(machine_code, "SLOW_SECONDS", 0)
    monkeypatch.setattr(machine_code, "optimised", slowly)
    monkeypatch.setattr(sys, "stderr", stream)
    assert kernel(plus)(1, constant=1) == 2
    assert stream.getvalue() == "tilesparse: compiling the kernel `plus` for this processor\n" * is_terminal


FORK = """
import os, signal, threading, time
from tilesparse.runtime.generator import kernel
from tilesparse.runtime.generator.machine_code import compiler_lock
from llvmlite.binding import ffi

def compile_slowly():
    with LOCK:
        compiling.set()
        time.sleep(0.5)

@kernel
def answer(*, number):
    return number

answer(number=1)
compiling = threading.Event()
threading.Thread(target=compile_slowly).start()
compiling.wait()
if not os.fork():
    signal.alarm(60)
    os._exit(answer(number=41) + answer(number=1))
print(os.waitstatus_to_exitcode(os.wait()[1]))
"""


@pytest.mark.parametrize("lock", ["compiler_lock", "ffi.lib._lock"], ids=["with tilesparse", "with llvmlite"])
def test_a_child_forked_while_another_thread_compiles_can_compile(tmp_path, lock):
    (tmp_path / "main.py").write_text(FORK.replace("LOCK", lock))
    assert subprocess.check_output([sys.executable, tmp_path / "main.py"], text=True).strip() == "42"
