"""Device limits for the Triton kernels: how many programs to launch, and how wide a block of columns may be."""

import functools
from typing import Any, NamedTuple

import torch

from tilesparse.runtime.tuning import LaunchShape, tuning_of

BLOCKS = (16, 32, 64, 128)  # the columns of the dense operand that one program may take

_REGISTERS_IN_ALL = 1 << 16  # for one program on CUDA
_BLOCK_OVERHEAD = 16  # A pass reads the matrix again, which costs about as much as this many columns.
# The size of Ascend's unified buffer, by the prefix of the chip's name. No device property reports it.
_BUFFERS = {"Ascend910B": 192 << 10, "Ascend910_93": 192 << 10, "Ascend910_95": 248 << 10, "Ascend950": 248 << 10}
# The most bytes of that buffer that any kernel needs for each column of its block, with double buffering.
_BUFFER_PER_COLUMN = 1536


class Target(NamedTuple):
    """A device's launch limits. CUDA queues any number of programs; Ascend wants one for each core, which loops."""

    is_cuda: bool
    tile_programs: int
    row_programs: int
    widest_block: int

    @property
    def model(self) -> str:
        return "hopper" if self.is_cuda else "ascend"

    def block(self, width: int, widest: int = BLOCKS[-1]) -> int:
        """The block size that covers `width` columns most cheaply."""
        fitting = [block for block in BLOCKS if block <= min(widest, self.widest_block)]
        return min(fitting, key=lambda block: -(-width // block) * (block + _BLOCK_OVERHEAD))

    def shape_of(self, kernel: str) -> LaunchShape:
        """By its name in the tuning."""
        return tuning_of(self.model).launches[kernel]

    def options(self, shape: LaunchShape) -> dict[str, int]:
        """The compiler's. Without a stated limit, the assembler serialises loads, or spills, to save registers."""
        most = _REGISTERS_IN_ALL // (32 * shape.warps)
        return {"num_warps": shape.warps, "maxnreg": min(shape.registers, most)} if self.is_cuda else {}


CUDA = Target(is_cuda=True, tile_programs=1 << 30, row_programs=1 << 30, widest_block=BLOCKS[-1])


def ascend(chip: str, cube_cores: int, vector_cores: int) -> Target:
    """The target for an Ascend chip. An unknown chip is given the smallest known buffer."""
    buffer = next((size for name, size in _BUFFERS.items() if chip.startswith(name)), min(_BUFFERS.values()))
    return Target(False, cube_cores, vector_cores, buffer // _BUFFER_PER_COLUMN)


@functools.cache
def target_of(device: str) -> Target:
    """The target for a device. Triton's interpreter, on "cpu", takes CUDA's."""
    if not device.startswith("npu"):
        return CUDA
    properties: Any = torch.get_device_module("npu").get_device_properties(device)
    return ascend(properties.name, properties.cube_core_num, properties.vector_core_num)
