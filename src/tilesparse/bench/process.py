"""Measurements that need a process in which nothing has happened yet."""

import json
import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from tilesparse.api.settings import get_num_threads


def run_module(module: str, arguments: Sequence[str], environment: Mapping[str, str] | None = None) -> Any:
    """Run `python -m module` with this process's thread count, and return the JSON that it prints."""
    done = subprocess.run(
        [sys.executable, "-m", module, *arguments],
        env={**os.environ, "TILESPARSE_NUM_THREADS": str(get_num_threads()), **(environment or {})},
        capture_output=True,
        text=True,
        check=False,
    )
    if done.returncode < 0:
        raise RuntimeError(f"the measured process was stopped: {signal.strsignal(-done.returncode)}")
    if done.returncode > 0:
        last_line = done.stderr.strip().rpartition("\n")[2]
        raise RuntimeError(f"the measured process failed: {last_line.removeprefix('error: ')}")
    return json.loads(done.stdout)
