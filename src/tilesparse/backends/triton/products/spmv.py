"""SpMV in the AMB format (`formats/amb.py`). A thread sums one lane; later stages add up rows of several lanes."""

from typing import Any, NamedTuple

import numpy as np
import torch
import triton
import triton.language as tl
from torch import Tensor

from tilesparse.backends.triton.launch import launch, on_device
from tilesparse.backends.triton.operands import own_rows, plain, sum_type
from tilesparse.backends.triton.targets import target_of
from tilesparse.formats.amb import Stage, Stages
from tilesparse.formats.csr import Array, id_type
from tilesparse.frameworks.adapter import sum_type_name

_LANES = 128  # of a program: four warps


class Launch(NamedTuple):
    """The arguments of one `Stage`, on a device."""

    arrays: tuple[Any, ...]  # pointers, bases, indices and places
    cells: Any  # in the first stage each value's id, or `nnz`; in a later one, whether it is a 1
    height: int
    run: int
    source: int


class AmbMatrix(NamedTuple):
    """See `contract.PreparedMatrix`."""

    device: str
    launches: list[Launch]
    rows: int
    size: int
    has_gaps: bool

    def arrange(self, values: Tensor, element: str) -> list[Any]:
        """Each stage's values, in the accumulation type of `element`, with -0.0 for padding."""
        values = values.detach().to(getattr(torch, sum_type_name(element)))
        one, padding = values.new_ones(1), values.new_full((1,), -0.0)
        first = torch.cat([values + 0.0, padding]).index_select(0, self.launches[0].cells)
        return [first, *(torch.where(each.cells, one, padding) for each in self.launches[1:])]

    def accepts(self, x: Tensor, tf32: bool) -> bool:
        return True

    def multiply(self, values: list[Any], x: Tensor, tf32: bool) -> Tensor:
        """The product with a single column `x`, in its accumulation type."""
        with on_device(self.device):
            x, programs = plain(x.to(sum_type(x))), target_of(self.device).row_programs
            sums = (x.new_zeros if self.has_gaps else x.new_empty)((self.size, 1))
            for stage, own in zip(self.launches, values, strict=True):
                chunks = len(stage.arrays[1])
                args = *stage.arrays, own, sums if stage.source else x, sums, chunks, stage.source
                shape = {"HEIGHT": stage.height, "RUN": stage.run, "LANES": _LANES}
                launch(sum_lanes, min(-(-chunks * stage.height // _LANES), programs), *args, **shape)
            # A result should not keep much more memory alive than its own.
            return own_rows(sums, self.rows) if self.size <= 2 * self.rows else sums[: self.rows].clone()


@triton.jit(do_not_specialize=["chunks", "source"])
def sum_lanes(
    chunk_ptr: tl.tensor,
    bases: tl.tensor,
    indices: tl.tensor,
    places: tl.tensor,
    values: tl.tensor,
    x: tl.tensor,
    sums: tl.tensor,
    chunks: tl.tensor,
    source: tl.tensor,
    HEIGHT: tl.constexpr,
    RUN: tl.constexpr,
    LANES: tl.constexpr,
) -> None:
    """Sum each lane. To avoid masks, spare threads repeat the last chunk, and steps past a chunk's end are ignored."""
    lane = tl.arange(0, LANES) % HEIGHT
    for item in range(tl.program_id(0), tl.cdiv(chunks, LANES // HEIGHT), tl.num_programs(0)):
        chunk = tl.minimum(item * (LANES // HEIGHT) + tl.arange(0, LANES) // HEIGHT, chunks - 1)
        first = tl.load(chunk_ptr + chunk)
        steps = (tl.load(chunk_ptr + chunk + 1) - first).to(tl.int32)
        base = tl.load(bases + chunk).to(tl.int64) + source
        total = tl.zeros((LANES,), sums.dtype.element_ty)
        for count in range(tl.max(steps)):
            slot = (first + tl.minimum(count, steps - 1)) * HEIGHT
            column = base + (tl.load(indices + slot + lane).to(tl.int32) & 0xFFFF)
            for cell in tl.static_range(RUN):
                value = tl.load(values + slot * RUN + cell * HEIGHT + lane)
                if value.dtype == tl.float64:
                    is_entry = value.to(tl.int64, bitcast=True) != -(2**63)
                else:
                    is_entry = value.to(tl.int32, bitcast=True) != -(2**31)
                total += tl.where(is_entry & (count < steps), value * tl.load(x + column + cell), 0.0)
        tl.store(sums + tl.load(places + chunk.to(tl.int64) * HEIGHT + lane), total)


def prepare(device: str, staged: Stages, entries: Array) -> AmbMatrix:
    """Upload a matrix to a device. `entries` has the entry id of each cell of the first stage."""

    def send(array: Array) -> Tensor:
        return torch.from_numpy(np.ascontiguousarray(array)).to(device)

    def sent(stage: Stage) -> Launch:
        layout, cells = stage.layout, entries if stage.is_one is None else stage.is_one
        places = stage.places.astype(id_type(staged.size))
        arrays: tuple[Array, ...] = layout.chunk_ptr, layout.bases, layout.indices.view(np.int16), places
        # Lanes go innermost, so that loads coalesce.
        cells = cells[: layout.cells].reshape(-1, layout.height, layout.run).swapaxes(1, 2).ravel()
        return Launch(tuple(map(send, arrays)), send(cells), layout.height, layout.run, stage.source)

    return AmbMatrix(device, [*map(sent, staged.stages)], staged.rows, staged.size, staged.has_gaps)
