"""The options of `ts.load`, for every command that takes a matrix."""

import functools
import inspect
import re
from ast import literal_eval
from collections.abc import Callable
from typing import Annotated

from typer import Option

from tilesparse.cli.common.sources import flag_for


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
_VALUE = r"True|False|'[\w-]+'|\((?:(?:0|[1-9]\d{0,5})(?:, |(?=\))))+\)"
_KEYWORD = re.compile(rf"""\b({"|".join(_OPTIONS)})=({_VALUE})|(?<!\w)'[^']*'|"[^"]*\"""")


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
    return _KEYWORD.sub(lambda found: flag_for(found[1], literal_eval(found[2])) if found[1] else found[0], message)
