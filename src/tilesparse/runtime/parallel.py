"""The parallel loop inside a kernel.

Each thread starts on its own contiguous share of the tasks, because neighbouring tasks touch the same memory,
and then steals tasks from the others' shares. Under OpenMP threads have fixed numbers, so each gets the same share in
every product, and finds that data in its own caches.

Which thread runs a task must never change what the task computes.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import config, types

from tilesparse.runtime.jit import intrinsic
from tilesparse.runtime.numba_private import Callee, cgutils, emit_raise

_WORD = ir.IntType(64)
_WORK = ir.FunctionType(ir.VoidType(), [_WORD])
_ENTRY = ir.FunctionType(ir.VoidType(), [_WORD] * 4)
_NUMBER = ir.FunctionType(ir.IntType(32), [])
_SPACING = _WORD(16)  # Words between two shares' counters, so that they sit in different cache lines.

# A task's exception cannot leave its thread, so the launch raises this instead. It names the only possible causes.
_FAILURE = "a parallel task could not get memory" + (", or went out of bounds" if config.BOUNDSCHECK else "")

# The fields of a job, which lives on the launching thread's stack.
_THREADS, _TASKS, _COUNTERS, _ARRIVED, _FAILED, _ASK_NUMBER, _ARGS = range(7)


def parallel(body: Callable[..., None]) -> Callable[..., None]:
    """Make `loop(team, tasks, args)`, which calls the compiled `body(task, worker, *args)` for every task.

    `worker` is below the team's size, and no two threads have the same one.
    """

    def loop(typing: Any, team: Any, tasks: Any, args: Any) -> Any:
        args = types.BaseTuple.from_types([types.unliteral(member) for member in args])
        callee = Callee(body, types.void(types.int64, types.int64, *args))

        def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> None:
            _emit_launch(context, builder, callee, *values)

        return types.void(team, types.int64, args), emit

    return intrinsic(loop)


def _field(builder: ir.IRBuilder, job: ir.Value, field: int) -> ir.Value:
    return cgutils.gep_inbounds(builder, job, 0, field)


def _emit_launch(
    context: Any, builder: ir.IRBuilder, callee: Callee, team: ir.Value, tasks: ir.Value, args: ir.Value
) -> None:
    threads, entry, entry_argument, ask_number = cgutils.unpack_tuple(builder, team)
    counters = builder.alloca(_WORD, builder.mul(threads, _SPACING))
    with cgutils.for_range(builder, threads) as share:
        builder.store(_WORD(0), builder.gep(counters, [builder.mul(share.index, _SPACING)]))
    fields = [threads, tasks, counters, _WORD(0), _WORD(0), ask_number, args]
    job = cgutils.alloca_once_value(builder, cgutils.make_anonymous_struct(builder, fields))
    work = _define_work(context, builder.module, callee, job.type)
    address = builder.ptrtoint(job, _WORD)
    with builder.if_else(builder.icmp_signed(">", threads, _WORD(1))) as (together, alone):
        with together:
            arguments = [builder.ptrtoint(work, _WORD), address, threads, entry_argument]
            builder.call(builder.inttoptr(entry, _ENTRY.as_pointer()), arguments)
        with alone:
            builder.call(work, [address])
    with builder.if_then(cgutils.is_not_null(builder, builder.load(_field(builder, job, _FAILED)))):
        emit_raise(context, builder, MemoryError, _FAILURE)


def _emit_worker_number(builder: ir.IRBuilder, job: ir.Value) -> ir.Value:
    ask, number = builder.load(_field(builder, job, _ASK_NUMBER)), cgutils.alloca_once(builder, _WORD)
    with builder.if_else(cgutils.is_not_null(builder, ask)) as (fixed, by_arrival):
        with fixed:
            builder.store(builder.zext(builder.call(builder.inttoptr(ask, _NUMBER.as_pointer()), []), _WORD), number)
        with by_arrival:
            builder.store(builder.atomic_rmw("add", _field(builder, job, _ARRIVED), _WORD(1), "monotonic"), number)
    return builder.load(number)


def _define_work(context: Any, module: ir.Module, callee: Callee, job_type: ir.Type) -> ir.Function:
    """Define what each thread of the team runs."""
    work = ir.Function(module, _WORK, module.get_unique_name("tilesparse_work"))
    work.linkage = "internal"
    work.attributes.add("noinline")
    builder = ir.IRBuilder(work.append_basic_block())
    job = builder.inttoptr(work.args[0], job_type)
    threads, tasks, counters, args = (
        builder.load(_field(builder, job, field)) for field in (_THREADS, _TASKS, _COUNTERS, _ARGS)
    )
    worker = _emit_worker_number(builder, job)
    with cgutils.for_range(builder, threads) as turn:
        share = builder.urem(builder.add(worker, turn.index), threads)
        first = builder.udiv(builder.mul(tasks, share), threads)
        end = builder.udiv(builder.mul(tasks, builder.add(share, _WORD(1))), threads)
        counter = builder.gep(counters, [builder.mul(share, _SPACING)])
        claim, run, drained = (work.append_basic_block() for _ in range(3))
        builder.branch(claim)
        builder.position_at_end(claim)
        task = builder.add(first, builder.atomic_rmw("add", counter, _WORD(1), "monotonic"))
        builder.cbranch(builder.icmp_signed("<", task, end), run, drained)
        builder.position_at_end(run)
        has_raised = callee.emit_call(context, builder, [task, worker, *cgutils.unpack_tuple(builder, args)])
        with builder.if_then(has_raised, likely=False):
            builder.atomic_rmw("or", _field(builder, job, _FAILED), _WORD(1), "monotonic")
        builder.branch(claim)
        builder.position_at_end(drained)
    builder.ret_void()
    return work
