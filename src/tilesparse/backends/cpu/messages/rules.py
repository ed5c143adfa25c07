"""Message-passing *rules*: a binary operation and a reduction, held in a Numba type so that they cost no branch."""

import math
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import models, register_model

from tilesparse.backends.cpu.messages.bands import emit_width
from tilesparse.backends.cpu.simd.instructions import emit_constant
from tilesparse.backends.cpu.simd.lanes import emit_arithmetic, emit_vectors, lanewise
from tilesparse.backends.cpu.simd.vectors import VectorsType, emit_broadcast, emit_fma, emit_item, emit_load, vectors_of
from tilesparse.runtime.jit import intrinsic
from tilesparse.runtime.numba_private import cgutils


class _RuleType(types.Type):  # type: ignore[misc]
    def __init__(self, code: str) -> None:
        self.op, self.reduce, weights = code.split("_")
        self.is_per_head = weights == "heads"
        super().__init__(f"Rule({code})")


register_model(_RuleType)(models.OpaqueModel)


def rule_code(op: str, reduce: str = "sum", *, per_head: bool = False) -> str:
    """Encode a rule as a compile-time constant. With `per_head`, `e` has one number for each head, not each lane."""
    return f"{op}_{reduce}_{'heads' if per_head else 'lanes'}"


@intrinsic
def make_rule(typing: Any, code: Any) -> Any:
    """A rule from a constant `rule_code`."""
    return _RuleType(code.literal_value)(code), lambda context, *_: context.get_dummy_value()


@intrinsic
def load_weights(typing: Any, rule: Any, band: Any, e: Any, entry: Any, head: Any, start: Any) -> Any:
    """Load an entry's `e` for the band at `start`, whose first head is `head`. If `e` is None, so is the result."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if e == types.none:
            return context.get_dummy_value()
        if not rule.is_per_head:
            first = builder.add(builder.mul(args[3], emit_width(builder, args[1])), args[5])
            return emit_load(builder, band.pointers(context, builder, args[1], e, args[2], first), e.dtype)
        first, vectors = builder.add(builder.mul(args[3], builder.extract_value(args[1], 0)), args[4]), []
        for within in range(band.shape.heads):
            number = emit_item(context, builder, e, args[2], builder.add(first, first.type(within)))
            vectors += [emit_broadcast(builder, number, band.lanes)] * band.shape.vectors
        return cgutils.pack_array(builder, vectors)

    return (types.none if e == types.none else vectors_of(band))(rule, band, e, *[types.int64] * 3), emit


def _emit_messages(builder: Any, rule: Any, kinds: Any, values: Any) -> list[Any]:
    given = [
        cgutils.unpack_tuple(builder, value) for kind, value in zip(kinds, values, strict=True) if kind != types.none
    ]
    if len(given) == 1:
        return list(given[0])
    return [emit_arithmetic(rule.op, builder, *pair) for pair in zip(*given, strict=True)]


@intrinsic
def message(typing: Any, rule: Any, left: Any, right: Any) -> Any:
    """Apply the rule's binary operation. If one operand is None, the message is the other."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return cgutils.pack_array(builder, _emit_messages(builder, rule, (left, right), args[1:]))

    return (right if left == types.none else left)(rule, left, right), emit


@intrinsic
def begin(typing: Any, rule: Any, band: Any, argmax: Any, entry: Any, is_empty: Any) -> Any:
    """The initial state of a reduction: the accumulators, and with an `argmax` array, each lane's best entry so far.

    A row that `is_empty` gets zeros, and an argmax of -1.
    """
    ids = types.none if argmax == types.none else VectorsType(argmax.dtype, band.lanes, band.count)
    state = types.Tuple([vectors_of(band), ids])
    highest = 2**63 - 1 if isinstance(band.element, types.Integer) else math.inf
    neutral = {"max": -highest - 1, "min": highest}.get(rule.reduce, 0)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        zero = context.get_value_type(state[0]).element(None)
        best = cgutils.pack_array(builder, [builder.select(args[4], zero, emit_constant(zero, neutral))] * band.count)
        won = context.get_dummy_value()
        if ids != types.none:
            first = builder.select(args[4], args[3].type(-1), args[3])
            won = cgutils.pack_array(builder, emit_vectors(context, builder, ids, types.int64, first))
        return context.make_tuple(builder, state, [best, won])

    return state(rule, band, argmax, types.int64, types.boolean), emit


def _emit_extreme(builder: Any, sign: str, best: Any, new: Any) -> Any:
    """A maximum or minimum that propagates NaN. x86's instruction keeps a NaN in `best`; one in `new` sets all bits."""
    if isinstance(new.type.element, ir.IntType):
        return builder.select(builder.icmp_signed(sign, new, best), new, best)
    bits = ir.VectorType(ir.IntType(32 if isinstance(new.type.element, ir.FloatType) else 64), new.type.count)
    chosen = builder.bitcast(builder.select(builder.fcmp_ordered(sign, new, best), new, best), bits)
    return builder.bitcast(builder.or_(chosen, builder.sext(builder.fcmp_unordered("uno", new, new), bits)), new.type)


@intrinsic
def fold(typing: Any, rule: Any, state: Any, left: Any, right: Any, entry: Any) -> Any:
    """Add one entry's message to a reduction's state. For argmax the first NaN wins, and ties go to the first entry."""
    sign = {"max": ">", "min": "<"}.get(rule.reduce)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        so_far, won = cgutils.unpack_tuple(builder, args[1], 2)
        olds, news = cgutils.unpack_tuple(builder, so_far), _emit_messages(builder, rule, (left, right), args[2:4])
        if sign is None and rule.op == "mul" and types.none not in (left, right):
            factors = (cgutils.unpack_tuple(builder, value) for value in args[2:4])
            best = [emit_fma(builder, *three) for three in zip(*factors, olds, strict=True)]
        elif sign is None:
            best = [emit_arithmetic("add", builder, *pair) for pair in zip(olds, news, strict=True)]
        elif state[1] == types.none:
            best = [_emit_extreme(builder, sign, *pair) for pair in zip(olds, news, strict=True)]
        else:
            wins = [
                builder.and_(builder.fcmp_unordered(sign, new, old), builder.fcmp_ordered("ord", old, old))
                for old, new in zip(olds, news, strict=True)
            ]
            best = [builder.select(*three) for three in zip(wins, news, olds, strict=True)]
            ids = emit_vectors(context, builder, state[1], types.int64, args[4]), cgutils.unpack_tuple(builder, won)
            won = cgutils.pack_array(builder, [builder.select(*three) for three in zip(wins, *ids, strict=True)])
        return context.make_tuple(builder, state, [cgutils.pack_array(builder, best), won])

    return state(rule, state, left, right, types.int64), emit


@intrinsic
def finish(typing: Any, rule: Any, vectors: Any, divisor: Any) -> Any:
    """A reduction's result. Only a mean is divided."""

    def emit_one(builder: Any, vector: Any, count: Any) -> Any:
        return builder.fdiv(vector, count) if rule.reduce == "mean" else vector

    signature, emit = lanewise(emit_one, vectors, types.int64)
    return vectors(rule, *signature.args), lambda context, builder, _, args: emit(context, builder, signature, args[1:])
