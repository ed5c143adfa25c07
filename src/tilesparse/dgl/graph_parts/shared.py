"""A graph's edges in memory that processes share by name: a file that each of them maps."""

import contextlib
import os
import tempfile
import urllib.parse
import weakref
from pathlib import Path
from typing import TypeVar

import torch

from tilesparse.dgl.base import DGLError
from tilesparse.dgl.frames import Frame
from tilesparse.dgl.relation import Relation
from tilesparse.dgl.schema import Schema, Types

Graph = TypeVar("Graph", bound=Schema)

_IN_MEMORY = Path("/dev/shm")  # Linux's. Elsewhere a temporary file is shared through the page cache.


def share(graph: Graph, name: str) -> Graph:
    """Publish the edges under a name, and return a graph of them. The name is withdrawn when that is collected."""
    path = _path_of(name)
    record = {
        "types": tuple(graph._types),
        "counts": [frame.size for frame in graph._node_frames],
        # Copies, since `torch.save` writes the whole storage of a view.
        "ends": [(each.src.to("cpu", copy=True), each.dst.to("cpu", copy=True)) for each in graph._relations],
    }
    handle, draft = tempfile.mkstemp(dir=path.parent, prefix=path.name)
    try:
        with os.fdopen(handle, "wb") as stream:
            torch.save(record, stream)
        shared, written = _mapped(type(graph), Path(draft)), Path(draft).stat()
        Path(draft).replace(path)  # Readers see the old graph or the new one, never a part.
    finally:
        Path(draft).unlink(missing_ok=True)
    weakref.finalize(shared._relations[0], _withdraw, path, written, os.getpid())
    return shared


def open_shared(kind: type[Graph], name: str) -> Graph:
    """The graph that `share` published."""
    path = _path_of(name)
    try:
        if path.lstat().st_uid != _user():
            raise DGLError(f"the shared memory named {name!r} belongs to another user")
        return _mapped(kind, path)
    except FileNotFoundError:
        raise DGLError(
            f"no graph is shared under the name {name!r}; a name lasts as long as the graph that shared_memory returned"
        ) from None


def _mapped(kind: type[Graph], path: Path) -> Graph:
    record = torch.load(path, mmap=True, weights_only=True)
    nodes, edges, ends, sources, destinations, is_block = record["types"]
    types = Types.of_block(list(sources), list(destinations), edges) if is_block else Types.of(nodes, edges)
    counts = record["counts"]
    relations = [
        Relation(src, dst, counts[u], counts[v]) for (src, dst), (u, v) in zip(record["ends"], ends, strict=True)
    ]
    return kind._of(types, relations, [Frame(count, torch.device("cpu")) for count in counts])


def _withdraw(path: Path, written: os.stat_result, owner: int) -> None:
    """A forked child does not own the name, and another graph may have taken it since."""
    with contextlib.suppress(FileNotFoundError):
        if os.getpid() == owner and os.path.samestat(path.stat(), written):
            path.unlink()


def _path_of(name: str) -> Path:
    if not isinstance(name, str) or not 0 < len(quoted := urllib.parse.quote(name, safe="")) <= 200:
        raise DGLError(f"the name of shared memory must be a string of 1 to 200 plain characters, got {name!r}")
    folder = _IN_MEMORY if _IN_MEMORY.is_dir() else Path(tempfile.gettempdir())
    return folder / f"tilesparse-graph-{_user()}-{quoted}"


def _user() -> int:
    """Windows has no such ids, and gives 0 as every file's owner."""
    return os.geteuid() if hasattr(os, "geteuid") else 0
