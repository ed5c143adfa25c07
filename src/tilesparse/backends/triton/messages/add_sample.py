"""Elementwise addition of two arrays."""

import triton
import triton.language as tl
from torch import Tensor

from tilesparse.backends.triton.launch import launch, on_device
from tilesparse.backends.triton.operands import padded, store_rows, unpadded
from tilesparse.backends.triton.targets import target_of
from tilesparse.frameworks.torch.devices import device_of

_BLOCK = 1024


@triton.jit(do_not_specialize=["blocks"])
def add_blocks(first: tl.tensor, second: tl.tensor, result: tl.tensor, blocks: tl.tensor, BLOCK: tl.constexpr) -> None:
    for block in range(tl.program_id(0), blocks, tl.num_programs(0)):
        offsets = tl.cast(block, tl.int64) * BLOCK + tl.arange(0, BLOCK)
        left, right = tl.load(first + offsets), tl.load(second + offsets)
        if left.dtype == tl.bfloat16:  # The interpreter has no arithmetic for it.
            left, right = left.to(tl.float32), right.to(tl.float32)
        store_rows(result, offsets, left + right)


def add_sample(first: Tensor, second: Tensor) -> Tensor:
    device = device_of(first)
    with on_device(device):
        left, right = padded(first, _BLOCK), padded(second, _BLOCK)
        result, blocks = left.new_empty(len(left)), len(left) // _BLOCK
        launch(add_blocks, min(blocks, target_of(device).row_programs), left, right, result, blocks, BLOCK=_BLOCK)
        return unpadded(result, len(first))
