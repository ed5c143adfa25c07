"""A clear refusal to run under MindSpore's graph compiler.

The compiler would store whatever our Python code computes as a constant, which no new input or gradient reaches.
"""

from typing import NoReturn

from tilesparse.frameworks.mindspore import private

_PYNATIVE_ONLY = (
    "tilesparse runs in PyNative mode only: use its matrices outside mindspore.jit and GRAPH_MODE, "
    "and compile the dense layers around them"
)


def refuse_if_compiling() -> None:
    """Raise `TypeError` if the compiler is running the caller."""
    if private.is_compiling():
        raise TypeError(_PYNATIVE_ONLY)


def refuse_when_parsed(*entry_points: object) -> None:
    """Make `jit` refuse these functions with our message, instead of naming some statement that it cannot parse."""
    private.replace_in_parser(entry_points, _refuse)


def _refuse(argument: object) -> NoReturn:
    raise TypeError(_PYNATIVE_ONLY)
