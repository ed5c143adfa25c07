"""The inner loop of SpMV: one chunk of the AMB format (`formats/amb.py`), with every lane's sum in registers.

If the run length is a power of two that fits in a vector, several lanes share one. Otherwise each lane has a vector of
sums to itself, and its run is loaded in as many parts as it takes.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import models, register_model

from tilesparse.backends.cpu.simd.instructions import Typed, emit_shuffle
from tilesparse.backends.cpu.simd.vectors import emit_fma, emit_item
from tilesparse.formats.amb import planes_of
from tilesparse.runtime.hints import emit_hint
from tilesparse.runtime.host import CACHE_LINE
from tilesparse.runtime.jit import intrinsic
from tilesparse.runtime.numba_private import cgutils

_I32, _I64 = ir.IntType(32), ir.IntType(64)
# The prefetch distance for values, over all planes together. Hardware prefetch stops at each page boundary.
_AHEAD_BYTES = 2048


class _ShapeType(types.Type):  # type: ignore[misc]
    """The constants of a kernel: a chunk's height and run, and the lanes of a vector."""

    def __init__(self, height: int, run: int, lanes: int) -> None:
        self.height, self.run, self.lanes = height, run, lanes
        super().__init__(f"ChunkShape({height}, {run}, {lanes})")


register_model(_ShapeType)(models.OpaqueModel)


@intrinsic
def make_shape(typing: Any, height: Any, run: Any, lanes: Any) -> Any:
    """A value whose type carries these constants."""
    shape = _ShapeType(height.literal_value, run.literal_value, lanes.literal_value)
    return shape(height, run, lanes), lambda context, *_: context.get_dummy_value()


def _joined(builder: Any, vectors: list[Any]) -> Any:
    while len(vectors) > 1:
        pairs = zip(vectors[::2], vectors[1::2], strict=True)
        vectors = [emit_shuffle(builder, left, right, range(2 * left.type.count)) for left, right in pairs]
    return vectors[0]


class _Chunk:
    """Emits the instructions for one chunk."""

    def __init__(self, context: Any, builder: Any, shape: _ShapeType, arrays: list[Typed]) -> None:
        run, lanes = shape.run, shape.lanes
        self.context, self.builder, self.height, self.run = context, builder, shape.height, run
        self.indices, self.values, self.x = arrays
        self.element = context.get_data_type(self.x.type.dtype)
        self.span = min(1 << (run - 1).bit_length(), lanes)  # the sums of one lane
        self.group = lanes // run if run == self.span else 1  # the lanes in one vector
        self.planes, self.plane_lanes = planes_of(run), shape.height // planes_of(run)
        slots = context.make_array(self.indices.type)(context, builder, self.indices.value).nitems
        self.plane_cells = builder.mul(builder.udiv(slots, _I64(self.planes)), _I64(run))

    def address(self, array: Typed, start: Any) -> Any:
        return self.builder.gep(
            self.context.make_array(array.type)(self.context, self.builder, array.value).data, [start]
        )

    def _checked(self, array: Typed, start: Any, count: int, kind: Any) -> Any:
        """A pointer of type `kind` to `count` items, bounds-checked if Numba's checks are on."""
        if self.context.enable_boundscheck:
            emit_item(self.context, self.builder, *array, self.builder.add(start, _I64(count - 1)))
        return self.builder.bitcast(self.address(array, start), kind.as_pointer())

    def _load(self, array: Typed, start: Any, offset: int, count: int, size: int) -> Any:
        """Load `count` numbers, and pad the vector with zeros up to `size`."""
        builder, kind = self.builder, ir.VectorType(self.element, count)
        vector = builder.load(self._checked(array, builder.add(start, _I64(offset)), count, kind), align=1)
        return emit_shuffle(builder, vector, kind(None), (min(k, count) for k in range(size)))

    def _columns(self, slot: Any) -> list[Any]:
        """Load a step's 16-bit indices, four to a word, which leaves the load ports free for the operand."""
        builder, columns = self.builder, []
        for first in range(0, self.height, 4):
            word = builder.load(self._checked(self.indices, builder.add(slot, _I64(first)), 4, _I64), align=2)
            columns += [builder.and_(builder.lshr(word, _I64(16 * k)), _I64(0xFFFF)) for k in range(4)]
        return columns

    def _prefetch(self, first_cell: Any) -> None:
        builder, nbytes = self.builder, self.plane_lanes * self.run * self.context.get_abi_sizeof(self.element)
        here = self.address(self.values, first_cell)
        for line in range(0, nbytes, CACHE_LINE):
            emit_hint(builder, here, _AHEAD_BYTES // self.planes + line)

    def _step(self, step: Any, totals: list[Any], careful: bool) -> None:
        builder, size = self.builder, self.group * self.span
        slot = builder.mul(step, _I64(self.height))
        within = builder.mul(step, _I64(self.plane_lanes * self.run))
        cells = [builder.add(builder.mul(self.plane_cells, _I64(plane)), within) for plane in range(self.planes)]
        for cell in () if careful else cells:
            self._prefetch(cell)
        every = self._columns(slot)
        for total, first in zip(totals, range(0, self.height, self.group), strict=True):
            columns = every[first : first + self.group]
            sums = builder.load(total)
            for part in range(0, self.run, self.span):
                count = min(self.span, self.run - part)
                x = _joined(builder, [self._load(self.x, column, part, count, self.span) for column in columns])
                # Values past a run's end are multiplied by zeros. An infinite one gives NaN, and so the careful pass.
                loaded = count * self.group if careful else size
                plane, lane = divmod(first, self.plane_lanes)
                values = self._load(self.values, cells[plane], lane * self.run + part, loaded, size)
                if careful:
                    bits = ir.VectorType(ir.IntType(self.x.type.dtype.bitwidth), size)
                    padding = builder.bitcast(values.type([-0.0] * size), bits)
                    x = builder.select(
                        builder.icmp_signed("==", builder.bitcast(values, bits), padding), x.type(None), x
                    )
                sums = emit_fma(builder, values, x, sums)
            builder.store(sums, total)

    def sums(self, first: Any, end: Any, *, careful: bool) -> Any:
        """A vector of each lane's sum over a range of steps. If `careful`, padding is masked out."""
        builder, kind = self.builder, ir.VectorType(self.element, self.group * self.span)
        totals = [cgutils.alloca_once_value(builder, kind(None)) for _ in range(self.height // self.group)]
        with cgutils.for_range(builder, end, first) as loop:
            self._step(loop.index, totals, careful)
        sums = _joined(builder, [builder.load(total) for total in totals])
        while sums.type.count > self.height:
            sums = builder.fadd(*(emit_shuffle(builder, sums, sums, range(k, sums.type.count, 2)) for k in (0, 1)))
        return sums


@intrinsic
def add_chunk(
    typing: Any, shape: Any, indices: Any, values: Any, x: Any, rows: Any, sums: Any, number: Any, steps: Any
) -> Any:
    """Add each lane's sum over a range of `steps` to its row of `sums`. `x` begins at the chunk's base.

    A chunk that gives a NaN is recomputed with its padding masked out, since padding times an infinity is NaN too.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        arrays = [Typed(*pair) for pair in zip(signature.args[1:6], args[1:6], strict=True)]
        chunk, bounds = _Chunk(context, builder, shape, arrays[:3]), cgutils.unpack_tuple(builder, args[7])
        found = chunk.sums(*bounds, careful=False)
        kept = cgutils.alloca_once_value(builder, found)
        is_nan = builder.bitcast(builder.fcmp_unordered("uno", found, found), ir.IntType(shape.height))
        with builder.if_then(cgutils.is_not_null(builder, is_nan), likely=False):
            builder.store(chunk.sums(*bounds, careful=True), kept)
        found, first = builder.load(kept), builder.mul(args[6], _I64(shape.height))
        for lane in range(shape.height):
            row = builder.zext(emit_item(context, builder, *arrays[3], builder.add(first, _I64(lane))), _I64)
            total = builder.fadd(
                emit_item(context, builder, *arrays[4], row), builder.extract_element(found, _I32(lane))
            )
            builder.store(total, chunk.address(arrays[4], row))

    return types.void(shape, indices, values, x, rows, sums, types.int64, steps), emit
