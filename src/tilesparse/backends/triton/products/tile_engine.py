"""The tile engine: a program multiplies some tiles of one window by the gathered rows of the dense operand.

A tile's zeros turn an infinity in the operand into a NaN. So each program sets a flag if it produced a NaN, and
`repair_tiles` recomputes the flagged tasks entry by entry. As two kernels they need fewer registers than as one.
"""

import triton
import triton.language as tl

from tilesparse.backends.triton.launch import INTERPRETED
from tilesparse.backends.triton.operands import store_sums
from tilesparse.formats.hybrid import STRIP

_STRIP = tl.constexpr(STRIP)
_INTERPRETED = tl.constexpr(INTERPRETED)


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


@triton.jit(do_not_specialize=["tasks", "final_tasks", "blocks"])
def multiply_tiles(
    bounds: tl.tensor,
    targets: tl.tensor,
    columns: tl.tensor,
    masks: tl.tensor,
    starts: tl.tensor,
    strip_ptr: tl.tensor,
    values: tl.tensor,
    x: tl.tensor,
    result: tl.tensor,
    spill: tl.tensor,
    flags: tl.tensor,
    tasks: tl.tensor,
    final_tasks: tl.tensor,
    blocks: tl.tensor,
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
    width, down, along = blocks.to(tl.int64) * BLOCK, tl.arange(0, HEIGHT), tl.arange(0, DEPTH)
    for item in range(tl.program_id(0), tasks * blocks, tl.num_programs(0)):
        task = item % tasks
        across = (item // tasks * BLOCK + tl.arange(0, BLOCK))[None, :]
        sums = tl.zeros((HEIGHT, BLOCK), spill.dtype.element_ty)
        first, end = tl.load(bounds + 2 * task), tl.load(bounds + 2 * task + 1)
        if PACKED:
            words, place = _locate(masks, starts, strip_ptr, first, HEIGHT)
            coming = _unpack(values, words, place)
            words, place = _locate(masks, starts, strip_ptr, tl.minimum(first + 1, end - 1), HEIGHT)
        for tile in range(first, end):
            number = tl.cast(tile, tl.int64)
            column = tl.load(columns + number * DEPTH + along).to(tl.int64)
            gathered = tl.load(x + column[:, None] * width + across)
            if PACKED:
                cells = coming
                coming = _unpack(values, words, place)
                words, place = _locate(masks, starts, strip_ptr, tl.minimum(tile + 2, end - 1), HEIGHT)
            else:
                cells = tl.load(values + number * (HEIGHT * DEPTH) + down[:, None] * DEPTH + along[None, :])
            if _INTERPRETED:  # The interpreter would multiply the bit patterns of bfloat16.
                cells, gathered = cells.to(sums.dtype), gathered.to(sums.dtype)
            sums = tl.dot(cells, gathered, sums, input_precision=PRECISION, out_dtype=sums.dtype)
        offsets = tl.load(targets + task * HEIGHT + down).to(tl.int64)[:, None] * width + across
        store_sums(result, spill, task < final_tasks, offsets, sums)
        tl.store(flags + item, tl.max(tl.max(tl.where(sums == sums, 0.0, 1.0), 1), 0))


@triton.jit(do_not_specialize=["tasks", "final_tasks", "blocks"])
def repair_tiles(
    bounds: tl.tensor,
    targets: tl.tensor,
    columns: tl.tensor,
    masks: tl.tensor,
    starts: tl.tensor,
    strip_ptr: tl.tensor,
    values: tl.tensor,
    x: tl.tensor,
    result: tl.tensor,
    spill: tl.tensor,
    flags: tl.tensor,
    tasks: tl.tensor,
    final_tasks: tl.tensor,
    blocks: tl.tensor,
    HEIGHT: tl.constexpr,
    DEPTH: tl.constexpr,
    BLOCK: tl.constexpr,
    PACKED: tl.constexpr,
) -> None:
    """Recompute the tasks that `multiply_tiles` flagged, column by column, leaving out the padding."""
    width, down = blocks.to(tl.int64) * BLOCK, tl.arange(0, HEIGHT)
    for item in range(tl.program_id(0), tasks * blocks, tl.num_programs(0)):
        if tl.load(flags + item) != 0:
            task = item % tasks
            across = item // tasks * BLOCK + tl.arange(0, BLOCK)
            sums = tl.zeros((HEIGHT, BLOCK), spill.dtype.element_ty)
            first, end = tl.load(bounds + 2 * task), tl.load(bounds + 2 * task + 1)
            for strip in range(first * (DEPTH // _STRIP), end * (DEPTH // _STRIP)):
                number = tl.cast(strip, tl.int64)
                words, place = _locate(masks, starts, strip_ptr, strip, HEIGHT)
                if not PACKED:
                    place = number * _STRIP // DEPTH * (HEIGHT * DEPTH) + number * _STRIP % DEPTH + down * DEPTH
                for bit in range(_STRIP):
                    present = words >> bit & 1
                    row = tl.load(x + tl.load(columns + number * _STRIP + bit).to(tl.int64) * width + across)
                    if PACKED:
                        weights = tl.load(values + place, present != 0, 0.0)
                        place += present
                    else:
                        weights = tl.load(values + place + bit)
                    terms = weights.to(sums.dtype)[:, None] * row.to(sums.dtype)[None, :]
                    sums += tl.where(present[:, None] != 0, terms, 0.0)
            offsets = tl.load(targets + task * HEIGHT + down).to(tl.int64)[:, None] * width + across[None, :]
            store_sums(result, spill, task < final_tasks, offsets, sums)
