"""The options of `ts.load`, for every command that takes a matrix."""

import functools
import inspect
import re
from collections.abc import Callable
from typing import Annotated

from typer import Option


def _switch(name: str, meaning: str) -> object:
    return Annotated[bool | None, Option(f"--{name}/--no-{name}", help=meaning, show_default=False)]


_OPTIONS = {
    "format": Annotated[
        str | None,
        Option(metavar="NAME", help="mtx, npz, mat, edges, adjacency, metis, dimacs, smtx, svmlight or csr-folder."),
    ],
    "columns": Annotated[
        str | None, Option(metavar="U,V[,W]", help="An edge list's source, target and weight, by position or name.")
    ],
    "header": _switch("header", "Whether an edge list's first row is one."),
    "bipartite": _switch("bipartite", "Rows and columns are different things."),
    "one_based": _switch("one-based", "Ids count from 1."),
    "symmetric": _switch("symmetric", "Add the mirror of each edge."),
    "relabel": Annotated[bool | None, Option("--relabel", help="Number names by first appearance.")],
}
# Text in quotes comes from the file, and stays as it is.
_KEYWORD = re.compile(rf"""\b({"|".join(_OPTIONS)})=(True|False|'[\w-]+'|\([\d, ]+\))|(?<!\w)'[^']*'|"[^"]*\"""")


def with_reading_options(command: Callable[..., None]) -> Callable[..., None]:
    """The command with these options in the place of its parameter `reading`, which gets those that were given."""

    @functools.wraps(command)
    def call(**arguments: object) -> None:
        reading = {name: value for name in _OPTIONS if (value := arguments.pop(name)) is not None}
        if "columns" in reading:
            names = [name.strip() for name in str(reading["columns"]).split(",")]
            reading["columns"] = [int(name) if name.isdecimal() else name for name in names]
        command(**arguments, reading=reading)

    parameters = []
    for own in inspect.signature(command).parameters.values():
        options = [own.replace(name=name, annotation=option, default=None) for name, option in _OPTIONS.items()]
        parameters += options if own.name == "reading" else [own]
    call.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    call.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return call


def in_flags(message: str) -> str:
    """A message that recommends arguments of `ts.load`, with the command line's options for them."""

    def flag(found: re.Match[str]) -> str:
        if found[1] is None:
            return found[0]
        name, value = found[1].replace("_", "-"), re.sub(r"[()' ]", "", found[2])
        return {"True": f"--{name}", "False": f"--no-{name}"}.get(value, f"--{name} {value}")

    return _KEYWORD.sub(flag, message)
