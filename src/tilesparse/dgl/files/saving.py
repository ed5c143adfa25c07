"""`save_graphs` and `load_graphs`. A file is a collection whose first item is the labels, and the rest the graphs."""

import gc
import itertools
import operator
import os
import re
import struct
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from torch import Tensor

from tilesparse.dgl.base import DGLError
from tilesparse.dgl.files import version_1
from tilesparse.dgl.files.graph_record import Description, chosen_formats, record_graph, restore_graph
from tilesparse.dgl.files.tensor_record import Arrays, record_tensors, restore_tensors
from tilesparse.dgl.graphs import DGLGraph
from tilesparse.runtime.headroom import check_room
from tilesparse.storage.causes import cause_of
from tilesparse.storage.collection import Collection, Item, write_collection
from tilesparse.storage.container import Format

GRAPHS = Format("file of graphs", version=2, tag="graphs")
Items = Collection[Description] | version_1.Items

_DGL_MAGIC = (0xDD2E4FF046B4A13F).to_bytes(8, "little")
# Beside ValueError and TypeError, what a description of the wrong form, or PyTorch's checks of it, may raise.
_FAULTS = (AttributeError, DGLError, LookupError, RuntimeError, struct.error)
_OUT_OF_MEMORY = re.compile(r"can't allocate memory|out of memory|bad_alloc|Failed to allocate")
_TENSOR_BYTES = 1024  # More than a tensor's own objects take.
_STRETCH_BYTES = 1 << 20

T = TypeVar("T")


def save_graphs(
    filename: str | os.PathLike[str],
    g_list: DGLGraph | Iterable[DGLGraph],
    labels: Mapping[str, Tensor] | None = None,
    formats: str | Sequence[str] | None = None,
) -> None:
    """Write graphs, with their features and batches. The file is replaced whole or not at all.

    Parameters
    ----------
    filename : path
        Its folder is made if need be.
    g_list : DGLGraph or iterable of them
        On any device. They are written one at a time, so a generator need not fit in memory.
    labels : dict of tensors by name, optional
    formats : str or list of str, optional
        Of "coo", "csr" and "csc", those that the loaded graphs may have. By default each keeps its own.

    Examples
    --------
    >>> dgl.save_graphs("graphs.bin", [g, h], {"y": torch.tensor([0, 1])})
    """
    try:
        allowed = None if formats is None else chosen_formats(formats)
        graphs = (record_graph(g, allowed) for g in ([g_list] if isinstance(g_list, DGLGraph) else g_list))
        Path(filename).parent.mkdir(parents=True, exist_ok=True)
        with _memory_errors():
            items = itertools.chain([_record_labels(labels or {})], graphs)
            write_collection(filename, GRAPHS, _with_room(items, filename))
    except MemoryError:
        raise
    except (TypeError, ValueError) as error:
        raise DGLError(f"save_graphs: {error}") from error


def load_graphs(
    filename: str | os.PathLike[str], idx_list: Iterable[int] | None = None
) -> tuple[list[DGLGraph], dict[str, Tensor]]:
    """Read a file that our `save_graphs` wrote.

    Parameters
    ----------
    filename : path
    idx_list : integers, optional
        The places of the graphs to read, in any order. By default, all.

    Returns
    -------
    graphs : list of DGLGraph
        On the CPU.
    labels : dict of tensors by name
        Whole, whatever `idx_list` is.

    Examples
    --------
    >>> [h], labels = dgl.load_graphs("graphs.bin", [1])
    """
    try:
        return _load(filename, None if idx_list is None else [*map(operator.index, idx_list)])
    except MemoryError:
        raise
    except (OSError, TypeError, ValueError) as error:
        raise DGLError(f"cannot load graphs: {error}") from None


def _load(path: str | os.PathLike[str], idx_list: list[int] | None) -> tuple[list[DGLGraph], dict[str, Tensor]]:
    if Path(path).is_file():
        with Path(path).open("rb", buffering=0) as start:
            if start.read(len(_DGL_MAGIC)) == _DGL_MAGIC:
                raise ValueError(f"{path} is in DGL's own format, which is not read here; see docs/saved-graphs.md")
    with GRAPHS.opening(path, version_1.HEADER_BYTES) as (stream, header):
        if header.metadata.get("version") == "1":
            items: Items = version_1.Items(path, GRAPHS._replace(version=1), stream, header)
        else:
            items = Collection(path, GRAPHS, stream, header, Description)
        places = range(items.count - 1)
        if wrong := [at for at in idx_list or () if at not in places]:
            raise ValueError(f"idx_list must be from 0 to below {len(places):,}, the graphs in {path}, got {wrong[0]}")
        with GRAPHS.interpreting(path, *_FAULTS), _memory_errors(), _collector_paused():
            numbers = itertools.chain([0], (1 + at for at in (places if idx_list is None else idx_list)))
            read = _with_room(map(items.read, numbers), path)
            description, arrays = next(read)
            labels = restore_tensors(description.fields, arrays[::-1])
            return list(itertools.starmap(restore_graph, read)), labels


def _record_labels(labels: Mapping[str, Tensor]) -> Item:
    if not isinstance(labels, Mapping) or not all(isinstance(each, Tensor) for each in labels.values()):
        raise DGLError("labels must be tensors by name, in a dictionary")
    arrays: Arrays = []
    return record_tensors(labels, arrays), arrays


def _with_room(items: Iterable[tuple[T, Arrays]], path: str | os.PathLike[str]) -> Iterator[tuple[T, Arrays]]:
    """PyTorch aborts if it cannot allocate a tensor's small objects. So look ahead after each stretch of items."""
    taken = _STRETCH_BYTES
    for item in items:
        for array in item[1]:
            taken += array.nbytes + _TENSOR_BYTES
        if taken >= _STRETCH_BYTES:
            check_room(4 * _STRETCH_BYTES + len(item[1]) * _TENSOR_BYTES, f"the next graph of {path}")
            taken = 0
        yield item


@contextmanager
def _memory_errors() -> Iterator[None]:
    """PyTorch reports a lack of memory as a `RuntimeError`."""
    try:
        yield
    except RuntimeError as error:
        if _OUT_OF_MEMORY.search(str(error)):
            raise MemoryError(cause_of(error)) from None
        raise


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Loading makes no garbage, yet Python's collector would spend a third of the time on walking the new graphs."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
