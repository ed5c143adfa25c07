"""Changes to other packages' modules and classes, which can all be undone."""

import gc
import sys
import typing
from collections.abc import Callable, Iterator, MutableMapping
from functools import partial
from types import FunctionType, ModuleType, UnionType
from typing import TypeVar

T = TypeVar("T")
Replacements = list[tuple[object, object]]  # each old object, with its new one


class Patches:
    def __init__(self) -> None:
        self._undo: list[Callable[[], object]] = []

    def undo(self) -> None:
        while self._undo:
            self._undo.pop()()

    def set_item(self, mapping: MutableMapping[str, T], name: str, value: T) -> None:
        is_there = name in mapping
        self._undo.append(
            partial(mapping.__setitem__, name, mapping[name]) if is_there else partial(mapping.pop, name, None)
        )
        mapping[name] = value

    def add_method(self, owner: type, name: str, method: Callable[..., object]) -> None:
        """Give a class a method that it has only inherited."""
        self._undo.append(partial(delattr, owner, name))
        setattr(owner, name, method)

    def fill_in_pyg(self, values: dict[str, object]) -> None:
        """Set these names wherever one of PyG's modules has False, None or `object` for something absent."""
        for namespace in _namespaces("torch_geometric"):
            for name in values.keys() & namespace.keys():
                if any(namespace[name] is absent for absent in (False, None, object)):
                    self.set_item(namespace, name, values[name])

    def replace_everywhere(self, replacements: Replacements) -> None:
        """Rebind objects in every module that has imported them, and in its annotations, which TorchScript reads."""
        new_by_id, changed = {id(old): new for old, new in replacements}, set()
        for namespace in _namespaces(""):
            for name in [name for name, value in namespace.items() if id(value) in new_by_id]:
                self.set_item(namespace, name, new_by_id[id(namespace[name])])
                changed.add(namespace["__name__"])
        if any(isinstance(old, type) for old, _ in replacements):
            for annotations in _annotations_in(changed):
                for name, annotation in list(annotations.items()):
                    if (new := _substituted(annotation, new_by_id)) is not annotation:
                        self.set_item(annotations, name, new)


def _namespaces(prefix: str) -> list[dict[str, object]]:
    """Those of the modules whose names begin so, but for our own. A lazy module would load if asked for its own."""
    modules = [module for module in list(sys.modules.values()) if issubclass(type(module), ModuleType)]
    spaces = {id(module): object.__getattribute__(module, "__dict__") for module in modules}.values()
    names = [(str(space.get("__name__", "tilesparse")), space) for space in spaces]
    return [space for name, space in names if name.startswith(prefix) and name.partition(".")[0] != "tilesparse"]


def _annotations_in(modules: set[object]) -> Iterator[dict[str, object]]:
    """Those of the modules' functions and classes. Only the garbage collector knows of a function's overloads."""
    for each in gc.get_objects():
        if type(each) is FunctionType and each.__module__ in modules:
            yield each.__annotations__
        elif issubclass(type(each), type) and str(vars(each).get("__module__")) in modules:
            yield vars(each).get("__annotations__", {})


def _substituted(annotation: object, new_by_id: dict[int, object]) -> object:
    """The annotation with the new types in it, or itself if it has none of the old ones."""
    if id(annotation) in new_by_id:
        return new_by_id[id(annotation)]
    old = typing.get_args(annotation)
    new = tuple(_substituted(each, new_by_id) for each in old)
    if all(first is second for first, second in zip(old, new, strict=True)):
        return annotation
    origin = typing.get_origin(annotation)
    return typing.cast(dict[object, object], typing.Union if origin is UnionType else origin)[new]
