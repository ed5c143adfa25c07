"""The folder of a partition: a file for each part, and a manifest that lists their checksums."""

import errno
import hashlib
import json
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from tilesparse.storage.array_file import FilePath
from tilesparse.storage.atomic import atomic_write
from tilesparse.storage.container import Format, Record

PARTITION, PART = Format("partition", version=1), Format("part", version=1)

MANIFEST = "manifest.json"
_MANIFEST_BYTES = 1 << 20  # three times the manifest of a partition with the most parts allowed
_OUR_FILES = re.compile(r"manifest\.json|part-\d{4}\.safetensors")


class Manifest(NamedTuple):
    """A partition's description, its parts' checksums, and a checksum of both, which ranks compare to agree on it."""

    description: dict[str, Any]
    parts: list[str]
    checksum: str


def part_path(folder: FilePath, rank: int) -> Path:
    """Where a rank's part is."""
    return Path(folder, f"part-{rank:04}.safetensors")


def check_replaceable(folder: FilePath) -> None:
    """Refuse a folder that holds anything but an earlier partition, which may be damaged."""
    entries, listed = sorted(Path(folder).iterdir()) if Path(folder).is_dir() else [], set()
    with suppress(OSError, ValueError):
        listed = {part_path(folder, rank) for rank in range(len(read_manifest(folder).parts))}
    for entry in entries:
        if not (_OUR_FILES.fullmatch(entry.name) and entry.is_file() and (entry in listed or _names_our_format(entry))):
            raise ValueError(
                f"cannot write {folder}: a partition would replace {entry.name} in it; remove it or name another folder"
            )


def _names_our_format(path: Path) -> bool:
    with path.open("rb") as stream:
        return f'"{PART.name}'.encode() in stream.read(4096)


def write_partition(folder: Path, description: dict[str, Any], parts: Iterable[Record]) -> None:
    """Write a partition into an empty folder, with only one part in memory at a time."""
    checksums = [PART.write(part_path(folder, rank), *record) for rank, record in enumerate(parts)]
    manifest = {"format": PARTITION.name, "version": PARTITION.version, "description": description, "parts": checksums}
    with atomic_write(folder / MANIFEST) as stream:
        stream.write(json.dumps(manifest | {"sha256": _checksum(manifest)}, indent=1).encode() + b"\n")


def read_manifest(folder: FilePath) -> Manifest:
    """Read the manifest, and verify its format and checksum."""
    path = Path(folder, MANIFEST)
    if not path.is_file():
        what = f"the folder has no {MANIFEST}" if path.parent.is_dir() else "there is no such folder"
        raise FileNotFoundError(errno.ENOENT, f"not a partition: {what}", str(folder))
    with path.open("rb") as stream, PARTITION.interpreting(path):
        manifest = dict(json.loads(stream.read(_MANIFEST_BYTES)))
    PARTITION.check_kind(path, manifest)
    if manifest.pop("sha256", None) != (checksum := _checksum(manifest)):
        raise ValueError(f"{path} is damaged or was altered: its checksum does not match")
    with PARTITION.interpreting(path):
        return Manifest(manifest["description"], list(manifest["parts"]), checksum)


def read_part(folder: FilePath, manifest: Manifest, rank: int) -> Record:
    """One part, checked to be the one that the manifest lists."""
    path = part_path(folder, rank)
    if not path.exists():
        raise FileNotFoundError(errno.ENOENT, f"part {rank} of the partition is missing", str(path))
    record, checksum = PART.read(path)
    if checksum != manifest.parts[rank]:
        raise ValueError(f"{path} is not the part that {MANIFEST} lists: it is another rank's or another partition's")
    return record


def _checksum(manifest: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(manifest, sort_keys=True).encode()).hexdigest()
