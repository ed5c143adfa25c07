"""A function's source and syntax tree."""

import ast
import functools
import inspect
import linecache
from collections.abc import Callable
from types import FunctionType
from typing import cast


class KernelError(TypeError):
    """A kernel uses something outside the subset of Python that is compiled. The message names the line."""


class Source:
    """The text is read at once, so that an upgrade under a running program cannot mix two releases in one kernel."""

    def __init__(self, function: Callable[..., object]) -> None:
        self.function = cast(FunctionType, function)
        self.file = self.function.__code__.co_filename
        linecache.checkcache(self.file)
        self.lines = linecache.getlines(self.file, self.function.__globals__)

    @functools.cached_property
    def signature(self) -> inspect.Signature:
        return inspect.signature(self.function)

    @functools.cached_property
    def statements(self) -> list[ast.stmt]:
        name, line = self.function.__name__, self.function.__code__.co_firstlineno
        if (found := _definitions("".join(self.lines)).get((name, line))) is None:
            raise KernelError(f"the source of `{name}` is needed to compile it, and is not at {self.file}:{line}")
        return found.body


@functools.lru_cache(maxsize=16)
def _definitions(text: str) -> dict[tuple[str, int], ast.FunctionDef]:
    """A file's functions, by name and first line."""
    found, pending = {}, list(ast.parse(text).body)
    while pending:
        node = pending.pop()
        pending += getattr(node, "body", ())
        if isinstance(node, ast.FunctionDef):
            found[node.name, (node.decorator_list[0] if node.decorator_list else node).lineno] = node
    return found


@functools.lru_cache(maxsize=1024)
def names_in(node: ast.stmt, context: type[ast.expr_context]) -> tuple[str, ...]:
    """The variables that a statement reads (`ast.Load`) or assigns (`ast.Store`), less its comprehensions' own."""
    nodes = list(ast.walk(node))
    inner = {id(name) for each in nodes if isinstance(each, ast.comprehension) for name in ast.walk(each.target)}
    names = (each for each in nodes if isinstance(each, ast.Name) and id(each) not in inner)
    return tuple(dict.fromkeys(name.id for name in names if isinstance(name.ctx, context)))
