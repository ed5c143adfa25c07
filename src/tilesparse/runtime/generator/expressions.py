"""Evaluates a kernel's expressions. What has only constants in it is computed now, and the rest writes instructions."""

import ast
import builtins
import functools
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from types import FunctionType

import numpy as np

from tilesparse.runtime.generator.arrays import ArrayValue, array_value
from tilesparse.runtime.generator.control import UNASSIGNED, Unusable, branch, truth
from tilesparse.runtime.generator.substitutes import SUBSTITUTES
from tilesparse.runtime.generator.values import Scalar, Value


def _negation(value: object) -> object:
    holds = truth(value)
    return holds ^ True if isinstance(holds, Scalar) else not holds


def _is_among(value: object, options: Iterable[object]) -> object:
    return functools.reduce(operator.or_, (value == option for option in options), False)


def _is_same(first: object, second: object) -> bool:
    if any(isinstance(each, Value | ArrayValue) for each in (first, second)) and not (first is None or second is None):
        raise TypeError("`is` can compare a run-time value only with None")
    return first is second


OPERATORS: dict[type[ast.AST], Callable[..., object]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.LShift: operator.lshift,
    ast.RShift: operator.rshift,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.BitXor: operator.xor,
    ast.USub: operator.neg,
    ast.Invert: operator.invert,
    ast.Not: _negation,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Is: _is_same,
    ast.IsNot: lambda first, second: not _is_same(first, second),
    ast.In: _is_among,
    ast.NotIn: lambda value, options: _negation(_is_among(value, options)),
}


def unsupported(node: ast.AST) -> TypeError:
    return TypeError(f"a kernel cannot use this construct ({type(node).__name__})")


def apply(symbol: ast.AST, *operands: object) -> object:
    """Apply an operator of the syntax tree."""
    if type(symbol) not in OPERATORS:
        raise unsupported(symbol)
    return OPERATORS[type(symbol)](*operands)


def _usable(value: object, what: str) -> object:
    if isinstance(value, Unusable):
        raise TypeError(f"{what} {value.reason}")
    return value


class Scope:
    """The variables of one call of a function, and the expressions and assignments over them."""

    def __init__(self, function: FunctionType, variables: dict[str, object]) -> None:
        self.function, self.variables = function, variables

    def value(self, node: ast.expr) -> object:
        """The value of an expression. Lists and iterators become tuples: no change to one could follow a branch."""
        match node:
            case ast.Name(name):
                return _usable(self._look_up(name), f"`{name}`")
            case ast.Constant(constant):
                return constant
            case ast.BinOp(left, symbol, right):
                return apply(symbol, self.value(left), self.value(right))
            case ast.Subscript(container, index):
                return _item(self.value(container), self.value(index))
            case ast.Attribute(owner, name):
                return getattr(self.value(owner), name)
            case ast.Call(callee, arguments, keywords):
                return self._call(self.value(callee), self._items(arguments), keywords)
            case ast.Tuple(items) | ast.List(items):
                return self._items(items)
            case ast.Compare(left, symbols, rights):
                return self._compare(self.value(left), symbols, rights)
            case ast.UnaryOp(symbol, operand):
                return apply(symbol, self.value(operand))
            case ast.Slice(lower, upper, step):
                return slice(*(bound and self.value(bound) for bound in (lower, upper, step)))
            case ast.BoolOp(symbol, operands):
                return _usable(self._short_circuit(isinstance(symbol, ast.And), operands), "this expression")
            case ast.IfExp(test, taken, other):
                chosen = branch(truth(self.value(test)), lambda: self.value(taken), lambda: self.value(other))
                return _usable(chosen, "this expression")
            case ast.ListComp(item, generators) | ast.GeneratorExp(item, generators):
                return tuple(Scope(self.function, dict(self.variables))._generate(item, generators))
        raise unsupported(node)

    def assign(self, target: ast.expr, value: object) -> None:
        """Assign to a name, an array's item, or a tuple of those."""
        match target:
            case ast.Name(name):
                self.variables[name] = value
            case ast.Subscript(container, index):
                self.store(self.value(container), self.value(index), value)
            case ast.Tuple(targets) | ast.List(targets):
                for each, item in zip(targets, _unpacked(value, len(targets)), strict=True):
                    self.assign(each, item)
            case _:
                raise unsupported(target)

    @staticmethod
    def store(array: object, index: object, value: object) -> None:
        if not isinstance(array, ArrayValue):
            raise TypeError(f"only an array's items can be assigned, and not those of {array!r}")
        operator.setitem(array, index, value)  # type: ignore[call-overload]

    def _look_up(self, name: str) -> object:
        code = self.function.__code__
        if name in self.variables or name in code.co_varnames or name in code.co_cellvars:
            return self.variables.get(name, UNASSIGNED)
        if name in code.co_freevars and self.function.__closure__:
            return self.function.__closure__[code.co_freevars.index(name)].cell_contents
        for names in (self.function.__globals__, vars(builtins)):
            if name in names:
                return names[name]
        raise NameError(f"`{name}` is not defined")

    def _items(self, nodes: Sequence[ast.expr]) -> tuple[object, ...]:
        items: list[object] = []
        for node in nodes:
            items += _unpacked(self.value(node.value)) if isinstance(node, ast.Starred) else [self.value(node)]
        return tuple(items)

    def _call(self, callee: object, arguments: tuple[object, ...], keywords: Sequence[ast.keyword]) -> object:
        function = SUBSTITUTES.get(callee, callee)
        if not callable(function):
            raise TypeError(f"{function!r} cannot be called")
        if any(keyword.arg is None for keyword in keywords):
            raise TypeError("a kernel cannot use `**` in a call")
        result = function(*arguments, **{str(keyword.arg): self.value(keyword.value) for keyword in keywords})
        if isinstance(result, dict | set):
            raise TypeError(f"a kernel cannot hold a {type(result).__name__}")
        return tuple(result) if isinstance(result, list | Iterator) else _usable(result, "the result of this call")

    def _compare(self, left: object, symbols: Sequence[ast.cmpop], rights: Sequence[ast.expr]) -> object:
        right = self.value(rights[0])
        holds = apply(symbols[0], left, right)
        if len(symbols) == 1:
            return holds
        return branch(truth(holds), lambda: self._compare(right, symbols[1:], rights[1:]), lambda: False)

    def _short_circuit(self, is_and: bool, operands: Sequence[ast.expr]) -> object:
        first = self.value(operands[0])
        if len(operands) == 1:
            return first
        sides = (lambda: self._short_circuit(is_and, operands[1:]), lambda: first)
        return branch(truth(first), *(sides if is_and else sides[::-1]))

    def _generate(self, item: ast.expr, generators: Sequence[ast.comprehension]) -> Iterator[object]:
        if not generators:
            yield self.value(item)
            return
        for each in _unpacked(self.value(generators[0].iter)):
            self.assign(generators[0].target, each)
            if all(self.value(condition) for condition in generators[0].ifs):
                yield from self._generate(item, generators[1:])


def _item(container: object, index: object) -> object:
    if isinstance(container, np.ndarray):
        container = array_value(container)
    elif isinstance(index, Value) and not isinstance(container, ArrayValue):
        raise TypeError("only an array can have an index that is known only at run time")
    return operator.getitem(container, index)  # type: ignore[call-overload]


def _unpacked(value: object, count: int | None = None) -> tuple[object, ...]:
    if not isinstance(value, Iterable):
        raise TypeError(f"{value!r} cannot be unpacked")
    items = tuple(value)
    if count not in (None, len(items)):
        raise TypeError(f"expected {count} values, got {len(items)}")
    return items
