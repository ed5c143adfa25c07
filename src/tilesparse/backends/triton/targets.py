"""What the kernels need to know of a device."""

import functools
from typing import Any, NamedTuple

import torch

BLOCKS = (16, 32, 64, 128)  # the columns of the dense operand that one program may take

_BLOCK_OVERHEAD = 16  # A pass reads the matrix again, which costs about as much as this many columns.
# Ascend's unified buffer, by the start of the chip's name. No property reports it.
_BUFFERS = {"Ascend910B": 192 << 10, "Ascend910_93": 192 << 10, "Ascend910_95": 248 << 10, "Ascend950": 248 << 10}
# What the greediest kernel keeps there for each column of its block, with every buffer doubled.
_BUFFER_PER_COLUMN = 1536


class Target(NamedTuple):
    """A device. CUDA queues any number of programs; Ascend wants one for each core, which then loops."""

    is_cuda: bool
    tile_programs: int
    row_programs: int
    widest_block: int

    def block(self, width: int) -> int:
        """The block that covers a width most cheaply."""
        fitting = [block for block in BLOCKS if block <= self.widest_block]
        return min(fitting, key=lambda block: -(-width // block) * (block + _BLOCK_OVERHEAD))


CUDA = Target(is_cuda=True, tile_programs=1 << 30, row_programs=1 << 30, widest_block=BLOCKS[-1])


def ascend(chip: str, cube_cores: int, vector_cores: int) -> Target:
    """An Ascend chip. One that we do not know is given the smallest buffer of those that we do."""
    buffer = next((size for name, size in _BUFFERS.items() if chip.startswith(name)), min(_BUFFERS.values()))
    return Target(False, cube_cores, vector_cores, buffer // _BUFFER_PER_COLUMN)


@functools.cache
def target_of(device: str) -> Target:
    """The interpreter, on the "cpu", runs what CUDA would."""
    if not device.startswith("npu"):
        return CUDA
    properties: Any = torch.get_device_module("npu").get_device_properties(device)
    return ascend(properties.name, properties.cube_core_num, properties.vector_core_num)
