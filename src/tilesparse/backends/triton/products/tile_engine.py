"""The tile engine: a program multiplies some tiles of one window by the gathered rows of the dense operand.

A tile's zeros turn an infinity in the operand into a NaN. So each program sets a flag if it produced a NaN, and
`repair_tiles` recomputes the flagged tasks entry by entry. As two kernels they need fewer registers than as one.
A value that a half type cannot hold goes to the matrix units as a NaN, so its task is repaired from the true values.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

from tilesparse.backends.triton.launch import INTERPRETED
from tilesparse.backends.triton.operands import columns_inside, store_sums
from tilesparse.formats.hybrid import STRIP

_STRIP = tl.constexpr(STRIP)
_INTERPRETED = tl.constexpr(INTERPRETED)
_EXPONENT_BITS = 0x7F800000  # of a float32
_HALF_PEAK = 2.0**14  # The largest value is scaled to between this and twice this.


def in_half_type(values: Tensor, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
    """float32 values in a half type, and for float16 the power of two by which their sums must be multiplied."""
    scale = values.new_ones(1)
    if dtype == torch.float16:
        sizes = values.abs()
        peak = torch.where(sizes < torch.inf, sizes, 0).amax(0, keepdim=True)
        power = (peak.view(torch.int32) & _EXPONENT_BITS).view(torch.float32)
        scale = (power / _HALF_PEAK).clamp(min=torch.finfo(torch.float32).tiny)
    cells = (values / scale).to(dtype)
    is_held = (cells.float() * scale - values).abs() <= values.abs() * (torch.finfo(dtype).eps / 2)
    return torch.where(is_held, cells, torch.nan), scale


@triton.jit
def _nearest_tf32(numbers: tl.tensor) -> tl.tensor:
    """The tensor cores would cut off the low 13 bits, and so shrink every product."""
    rounded = ((numbers.to(tl.int32, bitcast=True) + 0x1000) & -0x2000).to(tl.float32, bitcast=True)
    return tl.where(tl.abs(numbers) < 3.4e38, rounded, numbers)


@triton.jit
def _bits_below(words: tl.tensor, bit: tl.tensor) -> tl.tensor:
    """The number of set bits below `bit`. LLVM recognises this idiom, and emits one popcount instruction."""
    count = words.to(tl.uint32, bitcast=True) & ((1 << bit.to(tl.uint32)) - 1)
    count -= count >> 1 & 0x55555555
    count = (count & 0x33333333) + (count >> 2 & 0x33333333)
    return ((count + (count >> 4) & 0x0F0F0F0F) * 0x01010101 >> 24).to(tl.int32)


@triton.jit
def _locate(
    masks: tl.tensor, starts: tl.tensor, strip_ptr: tl.tensor, strip: tl.tensor, HEIGHT: tl.constexpr
) -> tuple[tl.tensor, tl.tensor]:
    """For each row of a strip, its mask and where its values begin."""
    rows = tl.cast(strip, tl.int64) * HEIGHT + tl.arange(0, HEIGHT)
    return tl.load(masks + rows), tl.load(strip_ptr + strip) + tl.load(starts + rows)


@triton.jit
def _unpack(values: tl.tensor, words: tl.tensor, place: tl.tensor) -> tl.tensor:
    """Expand a packed strip to a dense one, with zeros where its masks have no bit."""
    bit = tl.arange(0, _STRIP)[None, :]
    return tl.load(values + place[:, None] + _bits_below(words[:, None], bit), (words[:, None] >> bit & 1) != 0, 0.0)


@triton.jit(do_not_specialize=["tasks", "final_tasks", "units"])
def multiply_tiles(
    x: tl.tensor,
    result: tl.tensor,
    spill: tl.tensor,
    flags: tl.tensor,
    values: tl.tensor,
    scale: tl.tensor,
    bounds: tl.tensor,
    targets: tl.tensor,
    columns: tl.tensor,
    masks: tl.tensor,
    starts: tl.tensor,
    strip_ptr: tl.tensor,
    tasks: tl.tensor,
    final_tasks: tl.tensor,
    units: tl.tensor,
    UNIT: tl.constexpr,
    HEIGHT: tl.constexpr,
    DEPTH: tl.constexpr,
    BLOCK: tl.constexpr,
    PACKED: tl.constexpr,
    PRECISION: tl.constexpr,
) -> None:
    """Multiply each task's tiles. If `PACKED`, a tile is one strip without its zeros; otherwise it is stored dense.

    Triton pipelines the gathers by itself, but not a packed tile's loads, which are too small. So masks are loaded two
    iterations early and values one, and no iteration waits for a load that it issued.
    """
    width, down, along = units.to(tl.int64) * UNIT, tl.arange(0, HEIGHT), tl.arange(0, DEPTH)
    for item in range(tl.program_id(0), tasks * tl.cdiv(units * UNIT, BLOCK), tl.num_programs(0)):
        task = item % tasks
        across = (item // tasks * BLOCK + tl.arange(0, BLOCK))[None, :]
        inside = columns_inside(across, units * UNIT, UNIT, BLOCK)
        sums = tl.zeros((HEIGHT, BLOCK), spill.dtype.element_ty)
        first, end = tl.load(bounds + 2 * task), tl.load(bounds + 2 * task + 1)
        if PACKED:
            words, place = _locate(masks, starts, strip_ptr, first, HEIGHT)
            coming = _unpack(values, words, place)
            words, place = _locate(masks, starts, strip_ptr, tl.minimum(first + 1, end - 1), HEIGHT)
        for tile in range(first, end):
            number = tl.cast(tile, tl.int64)
            column = tl.load(columns + number * DEPTH + along).to(tl.int64)
            gathered = tl.load(x + column[:, None] * width + across, inside, 0.0)
            if PACKED:
                cells = coming
                coming = _unpack(values, words, place)
                words, place = _locate(masks, starts, strip_ptr, tl.minimum(tile + 2, end - 1), HEIGHT)
            else:
                cells = tl.load(values + number * (HEIGHT * DEPTH) + down[:, None] * DEPTH + along[None, :])
            if PRECISION == "tf32":
                cells, gathered = _nearest_tf32(cells), _nearest_tf32(gathered)
            if _INTERPRETED:  # The interpreter would multiply the bit patterns of bfloat16.
                cells, gathered = cells.to(sums.dtype), gathered.to(sums.dtype)
            sums = tl.dot(cells, gathered, sums, input_precision=PRECISION, out_dtype=sums.dtype)
        if x.dtype.element_ty == tl.float16:
            sums *= tl.load(scale)
        offsets = tl.load(targets + task * HEIGHT + down).to(tl.int64)[:, None] * width + across
        store_sums(result, spill, task < final_tasks, offsets, sums, inside)
        tl.store(flags + item, tl.max(tl.max(tl.where(sums == sums, 0.0, 1.0), 1), 0))


@triton.jit(do_not_specialize=["tasks", "final_tasks", "units"])
def repair_tiles(
    x: tl.tensor,
    result: tl.tensor,
    spill: tl.tensor,
    flags: tl.tensor,
    values: tl.tensor,
    bounds: tl.tensor,
    targets: tl.tensor,
    columns: tl.tensor,
    masks: tl.tensor,
    starts: tl.tensor,
    strip_ptr: tl.tensor,
    tasks: tl.tensor,
    final_tasks: tl.tensor,
    units: tl.tensor,
    UNIT: tl.constexpr,
    HEIGHT: tl.constexpr,
    DEPTH: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """Recompute the tasks that `multiply_tiles` flagged, column by column, leaving out the padding.

    `values` are packed, in the type of the sums, and have a spare one at their end.
    """
    width, down = units.to(tl.int64) * UNIT, tl.arange(0, HEIGHT)
    for item in range(tl.program_id(0), tasks * tl.cdiv(units * UNIT, BLOCK), tl.num_programs(0)):
        if tl.load(flags + item) != 0:
            task = item % tasks
            across = item // tasks * BLOCK + tl.arange(0, BLOCK)
            inside = columns_inside(across, units * UNIT, UNIT, BLOCK)
            sums = tl.zeros((HEIGHT, BLOCK), spill.dtype.element_ty)
            first, end = tl.load(bounds + 2 * task), tl.load(bounds + 2 * task + 1)
            for strip in range(first * (DEPTH // _STRIP), end * (DEPTH // _STRIP)):
                number = tl.cast(strip, tl.int64)
                words, place = _locate(masks, starts, strip_ptr, strip, HEIGHT)
                for bit in range(_STRIP):
                    present = words >> bit & 1
                    column = tl.load(columns + number * _STRIP + bit).to(tl.int64)
                    row = tl.load(x + column * width + across, inside, 0.0).to(sums.dtype)
                    terms = tl.load(values + place)[:, None] * row[None, :]
                    place += present
                    sums += tl.where(present[:, None] != 0, terms, 0.0)
            offsets = tl.load(targets + task * HEIGHT + down).to(tl.int64)[:, None] * width + across[None, :]
            store_sums(result, spill, task < final_tasks, offsets, sums, inside[None, :])
