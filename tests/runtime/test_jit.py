import os
import subprocess
import sys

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
