"""Measurements that need a process in which nothing has happened yet."""

import json
import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from tilesparse import get_num_threads

_CHECKOUT = Path(__file__).parents[1]


def run_module(module: str, arguments: Sequence[str], environment: Mapping[str, str] | None = None) -> Any:
    """Run `python -m module` with this process's thread count, and return the JSON that it prints."""
    paths = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(_CHECKOUT)]))
    own = {"PYTHONPATH": paths, "TILESPARSE_NUM_THREADS": str(get_num_threads())}
    done = subprocess.run(
        [sys.executable, "-m", module, *arguments],
        env={**os.environ, **own, **(environment or {})},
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
