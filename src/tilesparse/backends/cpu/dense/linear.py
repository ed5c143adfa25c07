"""`activation(x @ weight + bias)`, with perhaps a second product added: alone, or as the end of a fused layer."""

from collections.abc import Sequence
from typing import NamedTuple

from tilesparse.backends.cpu import traffic
from tilesparse.backends.cpu.dense.blocks import BLOCK_ROWS, add_terms, block_strip, strip_start
from tilesparse.backends.cpu.operands import contiguous, scratch_rows
from tilesparse.backends.cpu.simd.strips import Strip
from tilesparse.formats.csr import Array
from tilesparse.runtime import memory
from tilesparse.runtime.generator import Team, Vector, fence, inline, kernel, parallel, prefetch, where
from tilesparse.runtime.host import CACHE_LINE
from tilesparse.runtime.launch import launch

CHUNK_ROWS = 4 * BLOCK_ROWS  # These stay in the L1 cache while the weights' panels stream past.
_TASK_ROWS = 8 * CHUNK_ROWS


class Linear(NamedTuple):
    """Row `i` of the result is `(its input @ weight + root[i] @ root_weight + bias) / divisors[i]`.

    Each part is left out where it is None.
    """

    weight: Array | None
    root: Array | None = None
    root_weight: Array | None = None
    bias: Array | None = None
    divisors: Array | None = None

    @inline
    def packed(self, strip: Strip) -> "Linear":
        """With both weights in panels, as `write_rows` takes them."""
        weight, root_weight = _in_panels(self.weight, strip), _in_panels(self.root_weight, strip)
        return Linear(weight, self.root, root_weight, self.bias, self.divisors)


@inline
def _in_panels(weight: Array | None, strip: Strip) -> Array | None:
    """A weight as (strips, rows, span)."""
    if weight is None:
        return None
    size = strip.count * len(weight) * strip.span
    panels: Array = scratch_rows(1, size, weight.dtype)[0][:size].reshape(strip.count, len(weight), strip.span)
    for number in range(strip.count):
        for row in range(len(weight)):
            numbers = strip.load(weight[row], strip_start(strip, number))
            strip.packed.store(panels[number, row], 0, numbers)
    return panels


@inline
def _add_product(strip: Strip, sums: Sequence[Vector], rows: Sequence[Array], panel: Array) -> Sequence[Vector]:
    return add_terms(strip.packed, sums, rows, 1, panel.reshape(-1), None, (0, len(panel)))


@inline
def _block_sums(
    linear: Linear, strip: Strip, number: int, inputs: Sequence[Array], targets: Sequence[int]
) -> Sequence[Vector]:
    """One strip of a block of the result's rows, before any activation."""
    start = strip_start(strip, number)
    sums: Sequence[Vector] = [strip.zeros()] * BLOCK_ROWS
    if linear.weight is None:
        sums = [strip.load(row, start) for row in inputs]
    else:
        sums = _add_product(strip, sums, inputs, linear.weight[number])
    if linear.root is not None and linear.root_weight is not None:
        roots = [linear.root[target] for target in targets]
        sums = _add_product(strip, sums, roots, linear.root_weight[number])
    if linear.bias is not None:
        sums = [partial + strip.load(linear.bias, start) for partial in sums]
    if linear.divisors is not None:
        sums = [partial / linear.divisors[target] for partial, target in zip(sums, targets, strict=True)]
    return sums


class Output(NamedTuple):
    """The constants of a kernel that writes rows."""

    strip: Strip
    has_relu: bool
    streaming: bool  # With non-temporal stores, `fence` must follow.

    @staticmethod
    def of(result: Array, *, has_relu: bool = False) -> "Output":
        return Output(block_strip(result.shape[1], result.dtype), has_relu, traffic.should_stream(result))


@inline
def _prefetch_row(rows: Array, row: int) -> None:
    for column in range(0, rows.shape[1], CACHE_LINE // rows.itemsize):
        prefetch(rows, row * rows.shape[1] + column, 2)


@inline
def write_rows(
    linear: Linear, output: Output, inputs: Array, targets: Array | None, result: Array, first: int, end: int
) -> None:
    """Map a range of the rows of `inputs` to their `targets` in `result`, or else to the same rows of it."""
    strip = output.strip
    for chunk in range(first, end, CHUNK_ROWS):
        for number in range(strip.count):
            for block in range(chunk, min(chunk + CHUNK_ROWS, end), BLOCK_ROWS):
                for coming in range(block + CHUNK_ROWS + number, block + CHUNK_ROWS + BLOCK_ROWS, strip.count):
                    if targets is None:
                        _prefetch_row(inputs, coming)
                    elif linear.root is not None:
                        _prefetch_row(linear.root, targets[min(coming, end - 1)])
                rows = [min(block + r, end - 1) for r in range(BLOCK_ROWS)]  # A short block repeats its last row.
                places = rows if targets is None else [targets[row] for row in rows]
                sums = _block_sums(linear, strip, number, [inputs[row] for row in rows], places)
                for place, numbers in zip(places, sums, strict=True):
                    activated = where(numbers < 0, numbers.filled(0), numbers) if output.has_relu else numbers
                    strip.store(result[place], strip_start(strip, number), activated, output.streaming)


@kernel
def _multiply(team: Team, x: Array, linear: Linear, result: Array, *, output: Output) -> None:
    packed = linear.packed(output.strip)
    for task, _ in parallel(team, -(-len(x) // _TASK_ROWS)):
        write_rows(packed, output, x, None, result, task * _TASK_ROWS, min((task + 1) * _TASK_ROWS, len(x)))
        fence()


def dense_product(x: Array, weight: Array, divisors: Array | None = None) -> Array:
    """`x @ weight`. With `divisors`, each row is divided by its own."""
    result, linear = memory.empty((len(x), weight.shape[1]), x.dtype), Linear(contiguous(weight), divisors=divisors)
    threads = 1 + len(x) * weight.size // traffic.WORK_PER_THREAD
    launch(_multiply, threads, contiguous(x), linear, result, output=Output.of(result))
    return result
