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
