"""DGL's error and its reserved names."""

import functools
import sys
import warnings
from collections.abc import Callable, Collection
from types import ModuleType
from typing import NoReturn, TypeVar, cast

F = TypeVar("F", bound=Callable[..., object])

ALL = "__ALL__"
NID = EID = "_ID"
NTYPE = ETYPE = "_TYPE"


class DGLError(Exception):
    """Any misuse."""


class LackingError(DGLError, AttributeError):
    """A name that DGL may have, and that we do not."""


class DGLWarning(UserWarning):
    """The category of DGL's warnings, by which programs filter them."""


def dgl_warning(message: str, category: type[Warning] = DGLWarning, stacklevel: int = 2) -> None:
    warnings.warn(message, category, stacklevel)


def is_internal_column(name: str) -> bool:
    """Whether a feature is one that DGL adds, such as `NID`."""
    return name.startswith("_")


def is_all(selection: object) -> bool:
    """Whether an argument is `ALL`."""
    return isinstance(selection, str) and selection == ALL


def lacking(name: str) -> str:
    """What to say of a part of DGL that is not here."""
    return f"tilesparse.dgl does not have {name}; docs/dgl-names.md lists what it covers of DGL"


def refuse_other_names(owner: str) -> Callable[[str], NoReturn]:
    """The `__getattr__` of a module."""

    def refuse(name: str) -> NoReturn:
        raise LackingError(lacking(f"{owner.removeprefix('tilesparse.')}.{name}"))

    return refuse


def publish(owner: str, *submodules: str) -> None:
    """End a module that only gathers the names of others: they, and these submodules, become its `__all__`."""
    names = vars(sys.modules[owner])
    gathered = [name for name, each in names.items() if name[0] != "_" and not isinstance(each, ModuleType)]
    names["__all__"] = sorted({*gathered, *submodules} - {"publish"})
    names["__getattr__"], names["__dir__"] = refuse_other_names(owner), names["__all__"].copy


__getattr__ = refuse_other_names(__name__)
__all__ = [
    "ALL",
    "EID",
    "ETYPE",
    "NID",
    "NTYPE",
    "DGLError",
    "DGLWarning",
    "dgl_warning",
    "is_all",
    "is_internal_column",
]


def check_choice(value: object, name: str, choices: Collection[str | None]) -> None:
    """One of a few strings, or None."""
    if not isinstance(value, (str, type(None))) or value not in choices:
        raise DGLError(f"{name} must be one of {', '.join(map(repr, choices))}, got {value!r}")


def translated(function: F) -> F:
    """Raise tilesparse's complaints about an argument as DGL's. It is not for functions that call the user's."""

    @functools.wraps(function)
    def call(*args: object, **kwargs: object) -> object:
        try:
            return function(*args, **kwargs)
        except MemoryError:  # A job that cannot fit is a `ValueError` too.
            raise
        except (IndexError, TypeError, ValueError) as error:
            raise DGLError(str(error)) from error

    return cast(F, call)
