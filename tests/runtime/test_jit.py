import os
import resource
import shutil
import subprocess
import sys

import pytest

from tilesparse.runtime.source_digest import source_digest

KERNEL = """
from helpers import constant
from tilesparse.runtime.jit import kernel

@kernel
def answer():
    return constant()

print(answer(), sum(answer.stats.cache_hits.values()))
"""


def test_a_cached_kernel_notices_a_change_in_its_helper(tmp_path):
    (tmp_path / "main.py").write_text(KERNEL)

    def answer_and_cache_hits(constant):
        source = f"from tilesparse.runtime.jit import hot\n@hot\ndef constant():\n    return {constant}\n"
        (tmp_path / "helpers.py").write_text(source)
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        return subprocess.check_output([sys.executable, "-B", tmp_path / "main.py"], text=True, env=environment).split()

    assert [answer_and_cache_hits(constant) for constant in (1, 1, 2)] == [["1", "0"], ["1", "1"], ["2", "0"]]


def test_the_digest_follows_imports_through_other_folders(tmp_path):
    sources = {
        "a/kernel.py": "import numpy\nfrom package.b import (\n    first,\n    second as other,\n)\n",
        "b/first.py": "",
        "b/second.py": "from package.c.deep import CONSTANT\n",
        "c/deep.py": "from package.a import kernel\nCONSTANT = 1\n",
        "c/unused.py": "",
    }

    def digest_after_editing(edited):
        package = tmp_path / edited.replace("/", "-") / "package"
        for name, text in sources.items():
            (package / name).parent.mkdir(parents=True, exist_ok=True)
            (package / name).write_text(text + "# edited" * (name == edited))
        return source_digest(str(package / "a/kernel.py"), "package.a.kernel")

    noticed = [name for name in sources if digest_after_editing(name) != digest_after_editing("nothing")]
    assert noticed == ["a/kernel.py", "b/first.py", "b/second.py", "c/deep.py"]


FORK = """
import os, signal, threading, time
from numba.core.compiler_lock import global_compiler_lock
from tilesparse.runtime.jit import kernel

def compile_slowly():
    with global_compiler_lock:
        compiling.set()
        time.sleep(0.5)

@kernel
def answer():
    return 42

compiling = threading.Event()
threading.Thread(target=compile_slowly).start()
compiling.wait()
if not os.fork():
    signal.alarm(60)
    os._exit(answer())
print(os.waitstatus_to_exitcode(os.wait()[1]))
"""


def test_a_child_forked_while_another_thread_compiles_can_compile(tmp_path):
    (tmp_path / "main.py").write_text(FORK)
    assert subprocess.check_output([sys.executable, tmp_path / "main.py"], text=True).strip() == "42"


SIGNATURES = """
import sys
from tilesparse.runtime.jit import kernel

@kernel
def doubled(number):
    return number + number

for kind in sys.argv[1:]:
    print(repr(doubled({"int": 3, "float": 0.25}[kind])))
print(sum(doubled.stats.cache_hits.values()))
"""


@pytest.fixture
def double(tmp_path):
    """Run `SIGNATURES` on a cache folder. Gives its results, and then its cache hits."""
    (tmp_path / "main.py").write_text(SIGNATURES)

    def run(cache, *kinds, **options):
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / cache)}
        command = [sys.executable, "-B", tmp_path / "main.py", *kinds]
        return subprocess.check_output(command, text=True, env=environment, **options).split()

    return run


def test_processes_that_do_not_see_each_others_kernels_can_share_a_cache(double, tmp_path):
    assert (double("one", "int"), double("other", "float")) == (["6", "0"], ["0.5", "0"])
    shutil.copytree(tmp_path / "other", tmp_path / "one", dirs_exist_ok=True)
    assert double("one", "int", "float") == ["6", "0.5", "2"]


def test_a_full_disk_or_an_emptied_file_only_costs_a_compilation(double, tmp_path):
    assert double("cache", "int", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (99, 99))) == ["6", "0"]
    assert double("cache", "int") == ["6", "0"]
    [file] = (tmp_path / "cache").rglob("*.nbc")
    file.write_bytes(b"")
    assert double("cache", "int") == ["6", "0"]


def test_a_damaged_kernel_is_compiled_again_and_replaced(double, tmp_path):
    assert double("cache", "int") == ["6", "0"]
    [file] = (tmp_path / "cache").rglob("*.nbc")
    for share in (0, 0.3, 0.999):  # The checksum, the machine code and the end of the pickle.
        damaged = bytearray(file.read_bytes())
        damaged[int(share * len(damaged))] ^= 4
        file.write_bytes(damaged)
        assert double("cache", "int") == ["6", "0"]
    assert double("cache", "int") == ["6", "1"]
