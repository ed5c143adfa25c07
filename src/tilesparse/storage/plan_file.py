"""The plan file: named arrays and a JSON description in safetensors, with a version and a checksum."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any

import safetensors
import safetensors.numpy

from tilesparse.formats.csr import Array
from tilesparse.storage.atomic import atomic_write

FORMAT = "tilesparse-plan"
VERSION = 1

_HEADER_BYTES = 4096  # The safetensors header of a plan is well within this.


def _checksum(description: str, arrays: dict[str, Array]) -> str:
    digest = hashlib.sha256(description.encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"\n{name} {array.dtype.name} {list(array.shape)}\n".encode())
        digest.update(array.data)
    return digest.hexdigest()


def is_plan_file(path: str | os.PathLike[str]) -> bool:
    """Whether the file begins like a plan, whole or not. No text starts with a small 64-bit number and a brace."""
    if not Path(path).is_file():
        return False
    with Path(path).open("rb") as stream:
        head = stream.read(9)
    return head[8:] == b"{" and int.from_bytes(head[:8], "little") < _HEADER_BYTES


def names_plan_format(path: str | os.PathLike[str]) -> bool:
    """Whether the file is a plan, rather than any other safetensors file."""
    with Path(path).open("rb") as stream:
        return is_plan_file(path) and f'"{FORMAT}"'.encode() in stream.read(_HEADER_BYTES)


def write_plan_file(path: str | os.PathLike[str], description: dict[str, Any], arrays: dict[str, Array]) -> None:
    """Write the file, whole or not at all."""
    text = json.dumps(description)
    metadata = {
        "format": FORMAT,
        "version": str(VERSION),
        "description": text,
        "sha256": _checksum(text, arrays),
    }
    with atomic_write(path) as stream:
        stream.write(safetensors.numpy.save(arrays, metadata))


def read_plan_file(path: str | os.PathLike[str]) -> tuple[dict[str, Any], dict[str, Array]]:
    """The description and the arrays, exactly as they were written."""
    Path(path).open("rb").close()  # A missing or unreadable file gets the usual error.
    if not is_plan_file(path):
        raise ValueError(f"{path} is not a tilesparse plan, or its start is damaged")
    try:
        with safetensors.safe_open(os.fspath(path), "numpy") as stored:
            metadata = stored.metadata() or {}
            _check_kind(path, metadata)
            arrays = {name: stored.get_tensor(name) for name in stored.keys()}  # noqa: SIM118
    except (safetensors.SafetensorError, TypeError) as error:
        raise ValueError(f"{path} is cut short or damaged: {error}") from None
    text = metadata.get("description", "")
    if metadata.get("sha256") != _checksum(text, arrays):
        raise ValueError(f"{path} is damaged or was altered: its checksum does not match")
    try:
        return json.loads(text), arrays
    except (RecursionError, ValueError) as error:
        raise ValueError(f"{path} does not hold a valid plan: its description is not JSON: {error}") from None


def _check_kind(path: str | os.PathLike[str], metadata: dict[str, str]) -> None:
    if metadata.get("format") != FORMAT:
        raise ValueError(f"{path} is not a tilesparse plan, or its header is damaged")
    if metadata.get("version") != str(VERSION):
        raise ValueError(
            f"{path} has plan format version {metadata.get('version')!r}, and this release reads {VERSION}; "
            "upgrade tilesparse"
        )
