"""SpMV in the AMB format (`formats/amb.py`). A thread sums one lane; later stages add up rows of several lanes."""

from typing import NamedTuple

import numpy as np
import torch
import triton
import triton.language as tl
from torch import Tensor

from tilesparse.backends.triton.launch import Launch, LaunchCache, on_device
from tilesparse.backends.triton.operands import own_rows, plain, sum_type
from tilesparse.backends.triton.targets import target_of
from tilesparse.formats.amb import Stage, Stages
from tilesparse.formats.csr import Array, id_type
from tilesparse.frameworks.adapter import sum_type_name

_LEAST_SPAN = 8  # numbers. Ascend's compiler gathers fewer than 32 bytes one at a time, on the scalar unit.


class _DeviceStage(NamedTuple):
    arrays: tuple[Tensor, ...]  # pointers, bases, indices and places
    cells: Tensor  # in the first stage each value's id, or `nnz`; in a later one, whether it is a 1
    height: int
    run: int
    source: int


class AmbMatrix:
    """A `contract.PreparedMatrix`."""

    def __init__(self, device: str, staged: Stages, entries: Array, nnz: int) -> None:
        """`entries` has the entry id of each cell of the first stage, or `nnz`."""
        self._device, self._target, self._rows, self._has_gaps = device, target_of(device), staged.rows, staged.has_gaps
        self._spare = 0 if self._target.is_cuda else _span(staged.stages[0].layout.run)  # after a vector that is read
        self._size, self._launches = staged.size + self._spare, LaunchCache[list[Launch]](self._target)
        self._stages = [self._sent(stage, entries, nnz) for stage in staged.stages]

    def arrange(self, values: Tensor, element: str) -> list[Tensor]:
        """Each stage's values, in the accumulation type of `element`, with -0.0 for padding."""
        values = values.detach().to(getattr(torch, sum_type_name(element)))
        one, padding = values.new_ones(1), values.new_full((1,), -0.0)
        first = torch.cat([values + 0.0, padding]).index_select(0, self._stages[0].cells)
        return [first, *(torch.where(each.cells, one, padding) for each in self._stages[1:])]

    def accepts(self, x: Tensor, tf32: bool) -> bool:
        return True

    def multiply(self, values: list[Tensor], x: Tensor, tf32: bool) -> Tensor:
        """The product with a single column `x`, in its accumulation type."""
        with on_device(self._device):
            x = plain(x.to(sum_type(x)) if x.itemsize == 2 else x)
            x = torch.cat([x, x.new_zeros(self._spare, 1)]) if self._spare else x
            sums = (x.new_zeros if self._has_gaps else x.new_empty)(self._size, 1)
            for at, launch in enumerate(self._launches.get(x.dtype, self._new_launches)):
                launch(sums if at else x, sums, values[at])
            # A result should not keep much more memory alive than its own.
            return own_rows(sums, self._rows) if self._size <= 2 * self._rows else sums[: self._rows].clone()

    def _new_launches(self) -> list[Launch]:
        target, launches = self._target, []
        for arrays, _, height, run, source in self._stages:
            chunks = len(arrays[1])
            if target.is_cuda:
                shape = target.shape_of("vectors")
                kernel, programs = sum_lanes, -(-chunks * height // shape.block)
                constants = {"RUN": run, "LANES": shape.block, **target.options(shape)}
            else:
                kernel, programs = sum_lanes_by_transfers, min(chunks, target.row_programs)
                constants = {"STORED": _stored(run), "SPAN": _span(run)}
            launches.append(Launch(kernel, programs, *arrays, chunks, source, HEIGHT=height, **constants))
        return launches

    def _sent(self, stage: Stage, entries: Array, nnz: int) -> _DeviceStage:
        def send(array: Array) -> Tensor:
            return torch.from_numpy(np.ascontiguousarray(array)).to(self._device)

        layout, cells = stage.layout, entries if stage.is_one is None else stage.is_one
        places = stage.places.astype(id_type(self._size))
        arrays: tuple[Array, ...] = layout.chunk_ptr, layout.bases, layout.indices.view(np.int16), places
        cells = cells[: layout.cells].reshape(-1, layout.height, layout.run)
        if self._target.is_cuda:
            cells = cells.swapaxes(1, 2)  # Lanes go innermost, so that loads coalesce.
        else:  # Only the first stage has runs to pad.
            cells = np.pad(cells, ((0, 0), (0, 0), (0, _stored(layout.run) - layout.run)), constant_values=nnz)
        return _DeviceStage(tuple(map(send, arrays)), send(cells.ravel()), layout.height, layout.run, stage.source)


def _span(run: int) -> int:
    """How many numbers of the operand Ascend transfers for a run."""
    return max(1 << (run - 1).bit_length(), _LEAST_SPAN)


def _stored(run: int) -> int:
    """How many values it stores for one."""
    return 1 if run == 1 else _span(run)


@triton.jit
def _is_entry(value: tl.tensor) -> tl.tensor:
    """Padding is -0.0."""
    if value.dtype == tl.float64:
        is_entry = value.to(tl.int64, bitcast=True) != -(2**63)
    else:
        is_entry = value.to(tl.int32, bitcast=True) != -(2**31)
    return is_entry


@triton.jit(do_not_specialize=["chunks", "source"])
def sum_lanes(
    x: tl.tensor,
    sums: tl.tensor,
    values: tl.tensor,
    chunk_ptr: tl.tensor,
    bases: tl.tensor,
    indices: tl.tensor,
    places: tl.tensor,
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
                total += tl.where(_is_entry(value) & (count < steps), value * tl.load(x + column + cell), 0.0)
        tl.store(sums + tl.load(places + chunk.to(tl.int64) * HEIGHT + lane), total)


@triton.jit(do_not_specialize=["chunks", "source"])
def sum_lanes_by_transfers(
    x: tl.tensor,
    sums: tl.tensor,
    values: tl.tensor,
    chunk_ptr: tl.tensor,
    bases: tl.tensor,
    indices: tl.tensor,
    places: tl.tensor,
    chunks: tl.tensor,
    source: tl.tensor,
    HEIGHT: tl.constexpr,
    STORED: tl.constexpr,
    SPAN: tl.constexpr,
) -> None:
    """The same for Ascend. One transfer brings a step's indices, one its values, and one each lane's run."""
    lane, cell = tl.arange(0, HEIGHT), tl.arange(0, SPAN)[None, :]
    for chunk in range(tl.program_id(0), chunks, tl.num_programs(0)):
        segment = x + tl.load(bases + chunk).to(tl.int64) + source
        totals = tl.zeros((HEIGHT, SPAN), sums.dtype.element_ty)
        for step in range(tl.load(chunk_ptr + chunk), tl.load(chunk_ptr + chunk + 1)):
            column = tl.load(indices + step * HEIGHT + lane).to(tl.int32) & 0xFFFF
            value = tl.load(values + step * (HEIGHT * STORED) + lane[:, None] * STORED + tl.arange(0, STORED)[None, :])
            terms = value * tl.load(segment + column[:, None] + cell)
            totals += tl.where(_is_entry(value) & (cell < STORED), terms, 0.0)
        tl.store(sums + tl.load(places + tl.cast(chunk, tl.int64) * HEIGHT + lane), tl.sum(totals, 1))
