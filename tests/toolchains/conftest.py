import importlib.util
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def compile_with(tmp_path_factory):
    """The report of one of the scripts here. `package` is the compiler that it needs, and `advice` installs it."""

    def run(script, package, advice, *arguments):
        if not all(importlib.util.find_spec(name) for name in ("torch", package.partition(".")[0], package)):
            pytest.skip(f"{package} is not installed: {advice}")
        folder = tmp_path_factory.mktemp("toolchain")
        environment = os.environ | {"TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(folder), "OMP_NUM_THREADS": "1"}
        command = [sys.executable, Path(__file__).with_name(script), folder / "report.json", *arguments]
        subprocess.run(command, env=environment, check=True)
        return json.loads((folder / "report.json").read_text())

    return run
