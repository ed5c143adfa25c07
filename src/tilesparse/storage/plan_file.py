"""The file format of a saved plan."""

from pathlib import Path

from tilesparse.storage.array_file import FilePath
from tilesparse.storage.container import HEADER_BYTES, Format, Record, is_container

PLAN = Format("plan", version=1)

write_plan_file = PLAN.write


def read_plan_file(path: FilePath) -> Record:
    """The description and the arrays, exactly as they were written."""
    return PLAN.read(path)[0]


def names_plan_format(path: FilePath) -> bool:
    """Whether the file is a plan, rather than any other safetensors file."""
    with Path(path).open("rb") as stream:
        return is_container(path) and f'"{PLAN.name}"'.encode() in stream.read(HEADER_BYTES)
