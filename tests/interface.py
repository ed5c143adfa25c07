"""The public interface as a listing, and whether one line of it still honours another.

`python tests/interface.py > tests/public/interface.txt` pins it as it stands. A line is a name and its promise:

    tilesparse.sort(A, *, columns=True) -> matrix, entry_ids    parameters, and the fields of a named tuple
    tilesparse.Plan < LinearOperator                            a class, and its base in another library
    tilesparse.dgl.NID = '_ID'                                  a constant
    $ tilesparse prepare: --output MATRIX                       what a command requires, and its [other] arguments
    $ tilesparse prepare --device: VALUE = cpu                  an option's values, and its default
"""

import ast
import dataclasses
import enum
import importlib
import inspect
import re
import typing

import typer

from tilesparse.api.messages.attention import Attention, attention
from tilesparse.cli.app import app

CORE = ("tilesparse", "tilesparse.datasets", "tilesparse.distributed", "tilesparse.ops_gnn", "tilesparse.scipy")
FOR_PYTORCH = ("tilesparse.nn", "tilesparse.pyg")

_PRIVATE_CONSTRUCTORS = ("SparseMatrix", "Plan", "SpgemmPlan", "DistributedMatrix", "EdgeBatch", "NodeBatch")
_SCIPY_CLASSES = (
    "tilesparse.scipy.classes"  # Their constructors and methods have the signatures of the SciPy installed.
)
_OPERATORS = {
    *(f"__{side}{name}__" for side in ("", "r") for name in ("add", "sub", "mul", "truediv", "pow", "matmul")),
    *(f"__{name}__" for name in ("neg", "call", "getitem", "iter", "len")),
}


class _Source(str):
    """A default that prints as it is."""

    __repr__ = str.__str__


def parameters_of(function):
    """Its parameters, without annotations."""
    parameters = []
    for parameter in inspect.signature(function).parameters.values():
        default = parameter.default
        if default is not parameter.empty and callable(default):
            default = _Source(getattr(default, "__name__", None) or f"{type(default).__name__}()")
        parameters.append(parameter.replace(annotation=parameter.empty, default=default))
    return str(inspect.Signature(parameters))


def _fields(result):
    """Those of the named tuple in an annotation, if it has one."""
    parts = () if typing.get_origin(result) is dict else typing.get_args(result)
    return getattr(result, "_fields", None) or next(filter(None, map(_fields, parts)), ())


def _call(function):
    fields = _fields(Attention if function is attention else inspect.signature(function).return_annotation)
    return parameters_of(function) + (f" -> {', '.join(fields)}" if fields else "")


def _is_ours(cls):
    return cls.__module__.startswith("tilesparse.")


def _members(cls):
    """The promise of each attribute that our own code gives a class."""
    found = {}
    for base in filter(_is_ours, reversed(cls.__mro__)):
        for name, member in (dict.fromkeys(inspect.get_annotations(base)) | dict(vars(base))).items():
            if not name.startswith("_") or name == "__call__":
                found[name] = _call(member.__get__(object(), cls)) if inspect.isroutine(member) else ""
            elif name in _OPERATORS:
                found[name] = ""
    return dict(sorted(found.items()))


def _promise(thing):
    if inspect.isroutine(thing):
        return _call(thing)
    if not inspect.isclass(thing) or thing.__module__ == "torch":
        return f" = {thing!r}" if isinstance(thing, str) else ""
    if issubclass(thing, tuple):
        return f"{parameters_of(thing)} -> {', '.join(thing._fields)}"
    is_made = (
        thing.__name__ in _PRIVATE_CONSTRUCTORS or dataclasses.is_dataclass(thing) or thing.__module__ == _SCIPY_CLASSES
    )
    base = next(each for each in thing.__mro__ if not _is_ours(each))
    return ("" if is_made or issubclass(thing, Exception) else parameters_of(thing)) + (
        "" if base is object else f" < {base.__name__}"
    )


def python_interface(modules, *, repeat=True):
    """The promise of each public name. Unless `repeat`, a class's members stand under its first name alone."""
    found, classes = {}, set()
    for module in map(importlib.import_module, modules):
        for name in sorted(module.__all__):
            thing, path = getattr(module, name), f"{module.__name__}.{name}"
            found[path] = _promise(thing)
            if inspect.isclass(thing) and thing.__module__ != _SCIPY_CLASSES and (repeat or thing not in classes):
                classes.add(thing)
                found |= {f"{path}.{member}": promise for member, promise in _members(thing).items()}
    return found


def dgl_modules():
    """They need PyTorch."""
    from tilesparse.dgl.alias import _MODULES

    return ["tilesparse.dgl", *(f"tilesparse.dgl.{name}" for name in sorted(_MODULES))]


def _choices(annotation):
    """The values of the enumeration in an annotation, if it has one."""
    if isinstance(annotation, enum.EnumType):
        return [member.value for member in annotation]
    return [choice for part in typing.get_args(annotation) for choice in _choices(part)]


def _option(command, option):
    if option.is_flag:
        return ""
    default = getattr(option.default, "value", option.default)
    choices = _choices(inspect.signature(command.callback).parameters[option.name].annotation)
    values = ("|".join(choices) or "VALUE") + " ..." * option.multiple
    return f": {values}" + (f" = {default}" if isinstance(default, str | int | float) else "")


def command_interface():
    """The promise of each command and of each of its options."""
    program, found = typer.main.get_command(app), {}
    for path, command in {"": program, **{f" {name}": each for name, each in program.commands.items()}}.items():
        options = [each for each in command.params if each.param_type_name == "option"]
        usage = [each.opts[0] for each in options if each.required]
        for argument in (each for each in command.params if each.param_type_name == "argument"):
            word = argument.metavar.strip("[.] ") + "..." * (argument.nargs == -1)
            usage.append(word if argument.required else f"[{word}]")
        found[f"$ tilesparse{path}"] = f": {' '.join(usage)}" if usage else ""
        flags = {flag: each for each in options for flag in each.opts + each.secondary_opts}
        found |= {f"$ tilesparse{path} {flag}": _option(command, each) for flag, each in flags.items()}
    return found


def split(line):
    """A line's name and its promise."""
    name = re.match(r"\$ [^:]+|[\w.]+", line)[0]
    return name, line.removeprefix(name)


class _Parameters(typing.NamedTuple):
    by_position: list[str]
    by_name: set[str]
    defaults: dict[str, str | None]  # None for one that is required
    stars: set[str]

    @staticmethod
    def parse(text):
        found = ast.parse(f"def function{text}: ...").body[0].args
        positional = [each.arg for each in (*found.posonlyargs, *found.args)]
        names = positional + [each.arg for each in found.kwonlyargs]
        defaults = [None] * (len(positional) - len(found.defaults)) + found.defaults + found.kw_defaults
        return _Parameters(
            positional,
            set(names[len(found.posonlyargs) :]),
            {name: default and ast.unparse(default) for name, default in zip(names, defaults, strict=True)},
            {star for star in ("vararg", "kwarg") if getattr(found, star)},
        )


def takes_every_call(new, old):
    """Whether every call that fits the `old` parameters means the same to the `new` ones."""
    new, old = _Parameters.parse(new), _Parameters.parse(old)
    return (
        new.by_position[: len(old.by_position)] == old.by_position
        and ("vararg" not in old.stars or new.by_position == old.by_position)
        and new.by_name >= old.by_name
        and new.stars >= old.stars
        and all(default in (None, new.defaults[name]) for name, default in old.defaults.items())
        and all(default is not None for name, default in new.defaults.items() if name not in old.defaults)
    )


def _takes_every_usage(new, old):
    is_optional = {word.strip("[]"): word.startswith("[") for word in new}
    required = {word for word, optional in is_optional.items() if not optional}
    new_order, old_order = ([word.strip("[]") for word in words if word[0] != "-"] for words in (new, old))
    return new_order[: len(old_order)] == old_order and required <= set(old)


def honours(name, new, old):
    """Whether all that worked under the `old` promise of a name still works under the `new` one."""
    if name.startswith("$") and " -" not in name:
        return _takes_every_usage(new.split()[1:], old.split()[1:])
    if name.startswith("$") and new and old:
        (new_values, _, new_default), (old_values, _, old_default) = new.partition(" = "), old.partition(" = ")
        return new_default == old_default and set(re.split("[| ]", new_values)) >= set(re.split("[| ]", old_values))
    calls = [re.fullmatch(r"(\(.*\))(.*)", promise) for promise in (new, old)]
    if all(calls):
        return takes_every_call(calls[0][1], calls[1][1]) and calls[1][2] in ("", calls[0][2])
    return new == old


if __name__ == "__main__":
    print("# What every later release must honour. tests/interface.py explains the lines, and writes them.")
    for part in (
        python_interface((*CORE, *FOR_PYTORCH)),
        command_interface(),
        python_interface(dgl_modules(), repeat=False),
    ):
        print("", *(name + promise for name, promise in part.items()), sep="\n")
