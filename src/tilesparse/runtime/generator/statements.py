"""The front end: walks a function's syntax tree, and writes its statements in line at each call."""

import ast
import functools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import ParamSpec, TypeVar, cast

from tilesparse.runtime.generator.arrays import ArrayValue
from tilesparse.runtime.generator.builder import current, emit, enter, fork, is_building
from tilesparse.runtime.generator.control import UNASSIGNED, Edge, Loop, join, leave, truth
from tilesparse.runtime.generator.expressions import Scope, apply, unsupported
from tilesparse.runtime.generator.loops import Outlined, Range
from tilesparse.runtime.generator.source import KernelError, Source, names_in
from tilesparse.runtime.generator.values import INT64, Scalar, integer, require, select

P = ParamSpec("P")
R = TypeVar("R")


def inline(function: Callable[P, R]) -> Callable[P, R]:
    """Mark a function with run-time branches or loops, which kernels call. Outside a kernel it is plain Python."""
    source = Source(function)

    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        if not is_building():
            return function(*args, **kwargs)
        return cast(R, translate(source, args, kwargs))

    return call


def translate(source: Source, args: Sequence[object], kwargs: dict[str, object]) -> object:
    """Write the function's body at the current place, and return its result."""
    bound = source.signature.bind(*args, **kwargs)
    bound.apply_defaults()
    body = _Body(source, dict(bound.arguments))
    body.run(source.statements)
    return join(body.returns + leave(None))


@dataclass
class _Exits:
    """The edges that leave an iteration of a loop."""

    breaks: list[Edge] = field(default_factory=list)
    continues: list[Edge] = field(default_factory=list)


class _Body(Scope):
    """One call of a function."""

    def __init__(self, source: Source, variables: dict[str, object]) -> None:
        super().__init__(source.function, variables)
        self._source = source
        self.returns: list[Edge] = []
        self._loops: list[_Exits] = []

    def run(self, statements: Iterable[ast.stmt]) -> None:
        module, file = current().module, self._source.file
        around = module.place
        for statement in statements:
            if current().block is None:
                break
            module.place = place = f"{file}:{statement.lineno}"
            try:
                self._statement(statement)
            except KernelError as error:
                if not isinstance(statement, ast.If | ast.For | ast.While):
                    error.add_note(f"called from {place}")
                raise
            except (TypeError, ValueError, LookupError, AttributeError, NameError, ArithmeticError) as error:
                line = self._source.lines[statement.lineno - 1].strip()
                raise KernelError(f"{place}: {error}\n    {line}") from error
        module.place = around

    def _statement(self, node: ast.stmt) -> None:
        match node:
            case ast.Assign(targets, expression):
                value = self.value(expression)
                for target in targets:
                    self.assign(target, value)
            case ast.AnnAssign(target, _, ast.expr() as expression):
                self.assign(target, self.value(expression))
            case ast.AugAssign(ast.Subscript(container, place), symbol, expression):
                array, index = self.value(container), self.value(place)
                self.store(array, index, apply(symbol, array[index], self.value(expression)))  # type: ignore[index]
            case ast.AugAssign(target, symbol, expression):
                self.assign(target, apply(symbol, self.value(target), self.value(expression)))
            case ast.Expr(expression):
                self.value(expression)
            case ast.If(test, taken, other):
                self._if(truth(self.value(test)), taken, other)
            case ast.For(orelse=[]):
                self._for(node, self.value(node.iter))
            case ast.While(test, body, []):
                self._loop(node, {}, lambda: self.value(test), lambda: self.run(body))
            case ast.Return(expression):
                self.returns += leave(expression and self.value(expression))
            case ast.Break():
                self._loops[-1].breaks += leave(self.variables)
            case ast.Continue():
                self._loops[-1].continues += leave(self.variables)
            case ast.Assert(test):
                holds = truth(self.value(test))
                if holds is False:
                    raise TypeError("this assertion does not hold")
                require(holds, AssertionError, f"an assertion in `{self.function.__name__}` does not hold")
            case ast.Pass():
                pass
            case _:
                raise unsupported(node)

    def _join(self, edges: Sequence[Edge]) -> None:
        merged = join(edges)
        self.variables = dict(merged) if isinstance(merged, dict) else {}

    def _if(self, condition: Scalar | bool, taken: Sequence[ast.stmt], other: Sequence[ast.stmt]) -> None:
        if isinstance(condition, bool):
            self.run(taken if condition else other)
            return
        before, edges = self.variables, []
        for block, statements in zip(fork(condition.register), (taken, other), strict=True):
            enter(block)
            self.variables = dict(before)
            self.run(statements)
            edges += leave(self.variables)
        self._join(edges)

    def _for(self, node: ast.For, items: object) -> None:
        if isinstance(items, ArrayValue):
            items = Range(0, items.shape[0], 1, items.__getitem__)
        if isinstance(items, Outlined):
            self._outline(node, items)
        elif isinstance(items, Range) and ((numbers := items.constant()) is None or len(numbers) > 1):
            self._count(node, items)
        elif isinstance(items, Iterable):
            self._unroll(node, items)
        else:
            raise TypeError(f"a kernel cannot loop over {items!r}")

    def _iteration(self, exits: _Exits, body: Callable[[], None]) -> None:
        """Write one iteration, and go on from its end and from each `continue`."""
        self._loops.append(exits)
        body()
        self._loops.pop()
        self._join(exits.continues + leave(self.variables))
        exits.continues.clear()

    def _unroll(self, node: ast.For, items: Iterable[object]) -> None:
        exits = _Exits()
        for item in items:
            self.assign(node.target, item)
            self._iteration(exits, lambda: self.run(node.body))
            if current().block is None:
                break
        self._join(exits.breaks + leave(self.variables))

    def _count(self, node: ast.For, items: Range) -> None:
        counter, stop, step = current().module.name("counter "), integer(items.stop), items.step
        require(step != 0, ValueError, "a range in a kernel has a step of zero")

        def goes_on() -> Scalar:
            index = integer(self.variables[counter])
            if isinstance(step, Scalar):
                return select(step > 0, index < stop, index > stop)
            return index < stop if step > 0 else index > stop

        def body() -> None:
            self.assign(node.target, items.item(integer(self.variables[counter])))
            self.run(node.body)

        def advance() -> None:
            following = emit(f"add nsw i64 {integer(self.variables[counter]).register}, {integer(step).register}")
            self.variables[counter] = Scalar(INT64, following)

        self._loop(node, {counter: integer(items.start)}, goes_on, body, advance)
        self.variables.pop(counter, None)

    def _loop(
        self,
        node: ast.stmt,
        counters: dict[str, object],
        goes_on: Callable[[], object],
        body: Callable[[], None],
        advance: Callable[[], None] = lambda: None,
    ) -> None:
        changed = {name: self.variables.get(name, UNASSIGNED) for name in names_in(node, ast.Store)}
        loop, exits = Loop(changed | counters), _Exits()
        self.variables = self.variables | loop.variables
        condition = truth(goes_on())
        if isinstance(condition, Scalar):
            inside, outside = fork(condition.register)
            exits.breaks.append(Edge(outside, dict(self.variables)))
            enter(inside)
        elif not condition:
            return
        self._iteration(exits, body)
        if current().block is not None:
            advance()
            loop.repeat(self.variables)
        self._join(exits.breaks)

    def _outline(self, node: ast.For, items: Outlined) -> None:
        for name in names_in(node, ast.Store):
            if name in self.variables and name != "_" and self.variables[name] is not UNASSIGNED:
                raise TypeError(f"the tasks of this loop cannot assign `{name}`, which belongs to the code around it")
        used = [name for name in names_in(node, ast.Load) if name in self.variables]

        def write_task(values: tuple[object, ...], item: object) -> None:
            task, exits = _Body(self._source, dict(zip(used, values, strict=True))), _Exits()
            task.assign(node.target, item)
            task._iteration(exits, lambda: task.run(node.body))
            if task.returns or exits.breaks:
                raise TypeError("a task cannot `break` or `return`")

        items.emit(tuple(self.variables[name] for name in used), write_task)
