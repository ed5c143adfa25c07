"""The SIMD types, loads, stores and prefetches that every CPU kernel is written in.

A *strip* is a part of a dense row that fits in registers: `count` vectors of `lanes` numbers. To end exactly at the
row's end, its last vector may be shifted back over its neighbour, by the *shift*. Lanes covered twice are computed
twice, to the same bits, so any width works without masks and without reading past a row.

These are LLVM's generic vectors, which it lowers to AVX-512, AVX2 or NEON. An `emit_` function builds LLVM IR.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import models, register_model

from tilesparse.backends.cpu.simd.halves import narrow, widen
from tilesparse.runtime.hints import emit_hint
from tilesparse.runtime.host import CACHE_LINE
from tilesparse.runtime.jit import intrinsic
from tilesparse.runtime.numba_private import cgutils

_I32, _I64 = ir.IntType(32), ir.IntType(64)


class StripType(types.Type):  # type: ignore[misc]
    """The Numba type of a strip's shape. Its run-time value is the shift. For `turned`, see `products/gathering.py`."""

    def __init__(self, element: Any, lanes: int, count: int, turned: bool = False) -> None:
        self.element, self.lanes, self.count, self.turned = element, lanes, count, turned
        super().__init__(f"Strip({element}, {lanes}, {count}, {turned})")

    def parts(self, builder: Any, value: Any, start: Any) -> list[tuple["StripType", Any, Any]]:
        """The plain strips that make up this one, each with its shift and start. A subclass may have several."""
        return [(self, value, start)]

    def pointers(self, context: Any, builder: Any, value: Any, array_type: Any, array: Any, start: Any) -> list[Any]:
        """Emit a pointer to each vector of the strip at `array[start]`."""
        return [
            pointer
            for strip, shift, first in self.parts(builder, value, start)
            for pointer in vector_pointers(context, builder, strip, shift, array_type, array, first)
        ]


class VectorsType(types.Type):  # type: ignore[misc]
    """The Numba type of a strip's numbers, held in registers."""

    def __init__(self, element: Any, lanes: int, count: int) -> None:
        self.element, self.lanes, self.count = element, lanes, count
        super().__init__(f"Vectors({element}, {lanes}, {count})")


class _StripModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, strip: StripType) -> None:
        super().__init__(manager, strip, _I64)


class _VectorsModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vectors: VectorsType) -> None:
        vector = ir.VectorType(manager.lookup(vectors.element).get_value_type(), vectors.lanes)
        super().__init__(manager, vectors, ir.ArrayType(vector, vectors.count))


register_model(StripType)(_StripModel)
register_model(VectorsType)(_VectorsModel)


def vectors_of(strip: Any) -> VectorsType:
    """The type that holds a strip."""
    return VectorsType(strip.element, strip.lanes, strip.count)


@intrinsic
def make_strip(typing: Any, like: Any, lanes: Any, count: Any, shift: Any) -> Any:
    """A strip of the array `like`'s element type. All but `shift` are constants."""
    strip = StripType(like.dtype, lanes.literal_value, count.literal_value)
    return strip(like, lanes, count, types.int64), lambda context, builder, signature, args: args[3]


@intrinsic
def turned_if(typing: Any, strip: Any, turned: Any) -> Any:
    """The same strip, turned if that constant is true."""
    changed = StripType(strip.element, strip.lanes, strip.count, bool(turned.literal_value))
    return changed(strip, turned), lambda context, builder, signature, args: args[0]


@intrinsic
def unshifted(typing: Any, strip: Any) -> Any:
    """The same strip with a shift of 0, so that its vectors do not overlap."""
    return strip(strip), lambda *_: _I64(0)


@intrinsic
def span(typing: Any, strip: Any) -> Any:
    """How many lanes the strip has."""
    return types.int64(strip), lambda *_: _I64(strip.lanes * strip.count)


@intrinsic
def zeros(typing: Any, strip: Any) -> Any:
    """A strip of zeros."""
    vectors = vectors_of(strip)
    return vectors(strip), lambda context, *_: context.get_value_type(vectors)(None)


def vector_pointers(
    context: Any, builder: Any, strip: Any, shift: Any, array_type: Any, value: Any, start: Any
) -> list[Any]:
    """Emit a pointer to each vector of the plain strip at `array[start]`."""
    array = context.make_array(array_type)(context, builder, value)
    stored = ir.VectorType(context.get_data_type(array_type.dtype), strip.lanes)
    head = builder.gep(array.data, [start])
    tail = builder.gep(builder.gep(array.data, [builder.neg(shift)]), [start])
    if context.enable_boundscheck:
        last = builder.sub(builder.add(start, _I64(strip.lanes * strip.count - 1)), shift)
        for index in (start, last):
            cgutils.do_boundscheck(context, builder, index, array.nitems)
    bases = [head] * (strip.count - 1) + [tail]
    return [
        builder.bitcast(builder.gep(base, [_I64(i * strip.lanes)]), stored.as_pointer()) for i, base in enumerate(bases)
    ]


def _pointers(context: Any, builder: Any, signature: Any, args: Any) -> list[Any]:
    """The vector pointers for an intrinsic whose first arguments are a strip, a flat array and a start."""
    strip: StripType = signature.args[0]
    return strip.pointers(context, builder, args[0], signature.args[1], args[1], args[2])


def emit_load(builder: Any, pointers: list[Any], stored: Any) -> Any:
    """Emit loads of the vectors at these pointers, widened if the `stored` type is a half."""
    return cgutils.pack_array(builder, [widen(builder, builder.load(each, align=1), stored) for each in pointers])


@intrinsic
def load(typing: Any, strip: Any, array: Any, start: Any) -> Any:
    """The strip at `array[start]`, widened if the array holds a half type."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return emit_load(builder, _pointers(context, builder, signature, args), array.dtype)

    return vectors_of(strip)(strip, array, types.int64), emit


def _storing(*, past_caches: bool) -> Any:
    def definition(typing: Any, strip: Any, array: Any, start: Any, vectors: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
            pointers = _pointers(context, builder, signature, args)
            for pointer, vector in zip(pointers, cgutils.unpack_tuple(builder, args[3]), strict=True):
                written = builder.store(narrow(builder, vector, array.dtype), pointer, align=1)
                if past_caches:
                    written.align = strip.lanes * array.dtype.bitwidth // 8
                    written.set_metadata("nontemporal", builder.module.add_metadata([_I32(1)]))
            if past_caches:
                # Without this, LLVM merges the stores with the ordinary ones of another branch.
                builder.asm(ir.FunctionType(ir.VoidType(), []), "", "", [], side_effect=True)

        return types.void(strip, array, types.int64, vectors), emit

    return intrinsic(definition)


store = _storing(past_caches=False)
# A non-temporal store, which skips reading the cache line. Each vector must be aligned, and `fence` must follow.
stream = _storing(past_caches=True)


@intrinsic
def fence(typing: Any) -> Any:
    """A memory fence, which makes non-temporal stores visible to other threads."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.fence("seq_cst")

    return types.void(), emit


def emit_prefetch(
    context: Any, builder: Any, pointers: list[Any], part: range, *, straddles: bool, level: int = 1
) -> None:
    """Emit software prefetches for the cache lines of the vectors in `part` of a strip.

    A strip that does not begin on a cache line `straddles` one more. With `level` 2 they go to the L2 cache, which can
    have many more misses outstanding than L1.
    """
    nbytes = context.get_abi_sizeof(pointers[0].type.pointee)
    places = [(i, 0) for i in part if i * nbytes % CACHE_LINE == 0]
    if straddles and part.stop == len(pointers):
        places.append((part[-1], nbytes - 1))
    for i, offset in places:
        emit_hint(builder, pointers[i], offset, level)


@intrinsic
def prefetch(typing: Any, strip: Any, array: Any, start: Any, straddles: Any) -> Any:
    """Prefetch the cache lines of the strip at `array[start]`. It cannot fault. `straddles` is a constant."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointers = _pointers(context, builder, signature, args)
        emit_prefetch(context, builder, pointers, range(strip.count), straddles=straddles.literal_value)

    return types.void(strip, array, types.int64, straddles), emit


def emit_fma(builder: Any, factor: Any, vector: Any, partial: Any) -> Any:
    """Emit `partial + factor * vector`."""
    if isinstance(vector.type.element, ir.IntType):
        return builder.add(partial, builder.mul(factor, vector))
    name = f"llvm.fmuladd.v{vector.type.count}{vector.type.element.intrinsic_name}"
    fused = cgutils.get_or_insert_function(builder.module, ir.FunctionType(vector.type, [vector.type] * 3), name)
    return builder.call(fused, [factor, vector, partial])


def emit_broadcast(builder: Any, number: Any, lanes: int) -> Any:
    """Emit a vector with `number` in every lane."""
    single = builder.insert_element(ir.VectorType(number.type, lanes)(ir.Undefined), number, _I32(0))
    return builder.shuffle_vector(single, single, ir.VectorType(_I32, lanes)(None))


@intrinsic
def fma(typing: Any, factor: Any, vectors: Any, sums: Any) -> Any:
    """`sums + factor * vectors`, fused. `factor` is a number."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        factors = [emit_broadcast(builder, args[0], sums.lanes)] * sums.count
        operands = zip(factors, *(cgutils.unpack_tuple(builder, each) for each in args[1:]), strict=True)
        return cgutils.pack_array(builder, [emit_fma(builder, *three) for three in operands])

    return sums(sums.element, vectors, sums), emit


def emit_item(context: Any, builder: Any, array_type: Any, value: Any, index: Any) -> Any:
    """Emit a load of `array[index]`."""
    array = context.make_array(array_type)(context, builder, value)
    if context.enable_boundscheck:
        cgutils.do_boundscheck(context, builder, index, array.nitems)
    return builder.load(builder.gep(array.data, [index]))


@intrinsic
def item(typing: Any, array: Any, index: Any) -> Any:
    """`array.flat[index]`, without the test for a negative index that Numba would put in the loop."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return emit_item(context, builder, array, *args)

    return array.dtype(array, types.int64), emit


@intrinsic
def onward(typing: Any, values: Any, start: Any) -> Any:
    """`values[start:]`, or None for None. The view is not reference-counted, so only `hot` and `inline` may use it."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if values == types.none:
            return args[0]
        array = context.make_array(values)(context, builder, args[0])
        array.data, array.nitems = builder.gep(array.data, [args[1]]), builder.sub(array.nitems, args[1])
        array.shape = cgutils.pack_array(builder, [array.nitems])
        return array._getvalue()

    return values(values, types.int64), emit
