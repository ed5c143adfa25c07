"""Saving and loading graphs and tensors. A file is a collection of the labels and then the graphs."""

import gc
import itertools
import operator
import os
import re
import struct
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TypeVar

from torch import Tensor

from tilesparse.dgl.base import DGLError, lacking
from tilesparse.dgl.files import dgl_file, version_1
from tilesparse.dgl.files.graph_record import Description, chosen_formats, record_graph, restore_graph
from tilesparse.dgl.files.tensor_record import Arrays, record_tensors, restore_tensors
from tilesparse.dgl.graphs import DGLGraph
from tilesparse.runtime.headroom import check_room
from tilesparse.storage.causes import cause_of
from tilesparse.storage.collection import Collection, Item, write_collection
from tilesparse.storage.container import Format, reading

GRAPHS = Format("file of graphs", version=2, tag="graphs")
Items = Collection[Description] | version_1.Items | dgl_file.Items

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
    """Read a file that our `save_graphs` wrote, or DGL's.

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
    with _opened(filename, "graphs") as items:
        places = range(items.count - 1)
        wanted = places if idx_list is None else [*map(operator.index, idx_list)]
        if idx_list is not None and (wrong := [at for at in wanted if at not in places]):
            raise ValueError(
                f"idx_list must be from 0 to below {len(places):,}, the graphs in {filename}, got {wrong[0]}"
            )
        return _restore(items, wanted, filename)


def load_labels(filename: str | os.PathLike[str]) -> dict[str, Tensor]:
    """The labels that `load_graphs` would give. No graph is read."""
    return load_graphs(filename, [])[1]


def save_tensors(filename: str | os.PathLike[str], tensor_dict: Mapping[str, Tensor]) -> bool:
    """Write tensors by name, as the labels of a file of no graphs. Returns True, as DGL's does."""
    if not _is_named_tensors(tensor_dict):
        raise DGLError("tensor_dict must be tensors by name, in a dictionary")
    save_graphs(filename, [], tensor_dict)
    return True


def load_tensors(filename: str | os.PathLike[str], return_dgl_ndarray: bool = False) -> dict[str, Tensor]:
    """Read a file that our `save_tensors` wrote, or DGL's."""
    if return_dgl_ndarray:
        raise DGLError(lacking("DGL's own arrays, for return_dgl_ndarray"))
    with _opened(filename, "tensors") as items:
        if items.count > 1:
            raise ValueError(f"{filename} holds graphs; open it with load_graphs or load_labels")
        return _restore(items, [], filename)[1]


@contextmanager
def _opened(path: str | os.PathLike[str], what: str) -> Iterator[Items]:
    """The items of a file in any of the formats. The block's complaints become DGL's error."""
    try:
        with ExitStack() as stack:
            yield _items(path, stack)
    except MemoryError:
        raise
    except (OSError, TypeError, ValueError) as error:
        raise DGLError(f"cannot load {what}: {error}") from None


def _items(path: str | os.PathLike[str], stack: ExitStack) -> Items:
    if Path(path).is_file() and dgl_file.is_dgl_file(path):
        stream = stack.enter_context(Path(path).open("rb"))  # noqa: SIM115
        with reading(path):
            return dgl_file.Items(stream)
    stream, header = stack.enter_context(GRAPHS.opening(path, version_1.HEADER_BYTES))
    if header.metadata.get("version") == "1":
        return version_1.Items(path, GRAPHS._replace(version=1), stream, header)
    return Collection(path, GRAPHS, stream, header, Description)


def _restore(
    items: Items, places: Iterable[int], path: str | os.PathLike[str]
) -> tuple[list[DGLGraph], dict[str, Tensor]]:
    with GRAPHS.interpreting(path, *_FAULTS), _memory_errors(), _collector_paused():
        numbers = itertools.chain([0], (1 + at for at in places))
        read = _with_room(map(items.read, numbers), path)
        description, arrays = next(read)
        labels = restore_tensors(description.fields, arrays[::-1])
        return list(itertools.starmap(restore_graph, read)), labels


def _is_named_tensors(tensors: object) -> bool:
    return isinstance(tensors, Mapping) and all(isinstance(each, Tensor) for each in tensors.values())


def _record_labels(labels: Mapping[str, Tensor]) -> Item:
    if not _is_named_tensors(labels):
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
