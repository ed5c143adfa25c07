"""Run a planning kernel over blocks of rows in batches, so that progress is shown and Ctrl-C handled between them."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np

from tilesparse.formats.csr import Array
from tilesparse.runtime.launch import launch, thread_count
from tilesparse.runtime.progress import step

_ENTRIES_PER_THREAD = 4 << 20  # a tenth of a second, or a little more


def for_each_block(
    label: str, entries: int, block_ptr: Array, kernel: Callable[..., None], *args: Any, **constants: Any
) -> None:
    """Call `kernel(team, first, end, *args, **constants)` on successive ranges of the blocks, which hold `entries`."""
    blocks = len(block_ptr) - 1
    batches = min(blocks, 1 + entries // (_ENTRIES_PER_THREAD * thread_count()))
    with step(label, blocks) as advance:
        for first, end in pairwise(np.linspace(0, blocks, batches + 1).astype(int).tolist()):
            launch(kernel, end - first, first, end, *args, **constants)
            advance(end - first)
