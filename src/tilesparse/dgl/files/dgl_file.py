"""Files that DGL wrote, read as the items of one of ours: the labels, and then each graph.

docs/saved-graphs.md describes their layout. `restore_graph` makes the checks that apply to any file.
"""

import io
import os
from pathlib import Path

import numpy as np

from tilesparse.dgl.files.dgl_stream import NUMBER, Entries, Reader, from_compressed
from tilesparse.dgl.files.graph_record import Description
from tilesparse.dgl.files.tensor_record import Arrays
from tilesparse.dgl.graphs import FORMATS

GRAPHS_MARK, TENSORS_MARK = 0xDD2E4FF046B4A13F, 0xDD5A9FBE3FA2443F
GRAPH_MARK, TYPES_MARK, RELATION_MARK = 0xDD589FBE35224ABF, 0xDD3C5FFE20046ABF, 0xDD2E60F0F6B4A127
HEADER_BYTES = 4096
IS_BIT_SET = 1 << 32  # Marks a number whose low bits stand for formats. Older files give one format's number, from 1.

_NO_BATCH = (False, False)


def is_dgl_file(path: str | os.PathLike[str]) -> bool:
    with Path(path).open("rb", buffering=0) as stream:
        return stream.read(NUMBER.size) in (NUMBER.pack(GRAPHS_MARK), NUMBER.pack(TENSORS_MARK))


class Items:
    """The items of an open file. A file of tensors has labels alone."""

    def __init__(self, stream: io.BufferedReader) -> None:
        self._reader = reader = Reader(stream)
        self._label_arrays: Arrays = []
        if reader.number() == TENSORS_MARK:
            self._open_tensors()
        elif (version := reader.number()) == 1:
            self._open_version_1()
            self._read_graph = self._graph_of_version_1
        elif version == 2:
            self._open_version_2()
            self._read_graph = self._graph_of_version_2
        else:
            raise ValueError(f"it has version {version} of DGL's format, and only 1 and 2 are known")
        self.count = len(self._bounds)

    def read(self, number: int) -> tuple[Description, Arrays]:
        if number == 0:
            return Description(self._labels), self._label_arrays
        self._reader.enter(int(self._bounds[number - 1]), int(self._bounds[number]))
        item = self._read_graph()
        self._reader.finish()
        return item

    def _open_tensors(self) -> None:
        count = self._reader.number()
        self._labels = self._reader.named_arrays(self._label_arrays)
        if len(self._labels) != count:
            raise ValueError(f"it claims {count:,} tensors, and has {len(self._labels):,}")
        self._set_bounds(np.empty(0, np.int64), 0, self._reader.size)

    def _open_version_1(self) -> None:
        reader = self._reader
        reader.enter(HEADER_BYTES, reader.size)
        count, starts = reader.number(), reader.numbers()
        if not len(reader.numbers()) == len(reader.numbers()) == count:
            raise ValueError(f"it lacks the numbers of nodes and edges of its {count:,} graphs")
        self._labels = reader.named_arrays(self._label_arrays)
        self._set_bounds(starts, count, reader.size)

    def _open_version_2(self) -> None:
        reader = self._reader
        reader.expect(2, "the code of a typed graph")
        count = reader.number()
        index_bytes = (1 + count) * NUMBER.size  # A list of where each graph starts, with its size before and after it.
        index_start = reader.size - index_bytes - 2 * NUMBER.size
        reader.enter(index_start, reader.size)
        reader.expect(index_bytes, "the index of graphs")
        starts = reader.numbers()
        reader.expect(index_bytes, "the end of the index")
        reader.enter(HEADER_BYTES, index_start)
        labels_end = reader.number()
        reader.enter(reader.position, labels_end)
        self._labels = reader.named_arrays(self._label_arrays)
        reader.finish()
        self._set_bounds(starts, count, index_start)

    def _set_bounds(self, starts: np.ndarray, count: int, end: int) -> None:
        """Graphs follow the labels without gaps or overlaps, so that no byte is read for two of them."""
        self._bounds = bounds = np.append(starts, end)
        if len(starts) != count or bounds[0] != self._reader.position or (bounds[1:] <= bounds[:-1]).any():
            raise ValueError(f"its {count:,} graphs do not follow one another from the labels to byte {end:,}")

    def _graph_of_version_1(self) -> tuple[Description, Arrays]:
        """Compressed columns and features. DGL calls the one type of node "_U"."""
        reader = self._reader
        pointers, sources, ids = reader.ids(), reader.ids(), reader.ids()
        count = max(len(pointers) - 1, 0)
        edges = from_compressed((count, count), pointers, sources, ids)
        arrays = [np.array([count]), edges.cols, edges.rows]
        features = [reader.named_arrays(arrays), reader.named_arrays(arrays)]
        return Description([(["_U"], [("_U", "_E", "_U")], None), (FORMATS, ["csc"]), _NO_BATCH, features]), arrays

    def _graph_of_version_2(self) -> tuple[Description, Arrays]:
        reader = self._reader
        reader.expect(GRAPH_MARK, "a graph")
        types = _type_graph(reader)
        ends = list(zip(types.rows.tolist(), types.cols.tolist(), strict=True))
        if not ends:
            raise ValueError("a graph needs a type of edge")
        reader.expect(len(ends), "the number of edge types")
        relations = [_relation(reader) for _ in ends]
        counts = reader.numbers()
        if types.shape != (len(counts), len(counts)):
            raise ValueError("each type of node needs a number of nodes")
        arrays = [counts]
        for (u, v), (edges, _) in zip(ends, relations, strict=True):
            if edges.shape != (int(counts[u]), int(counts[v])):
                raise ValueError(f"edges between {counts[u]:,} and {counts[v]:,} nodes claim the shape {edges.shape}")
            arrays += edges.rows, edges.cols
        features = []
        for frames in (len(counts), len(ends)):
            reader.expect(frames, "the features of each type")
            features += [reader.named_arrays(arrays) for _ in range(frames)]
        ntypes, etypes = reader.texts(), reader.texts()
        if (len(ntypes), len(etypes)) != (len(counts), len(ends)):
            raise ValueError("each type needs a name")
        canonical = [(ntypes[u], name, ntypes[v]) for (u, v), name in zip(ends, etypes, strict=True)]
        formats = relations[0][1]  # DGL, too, reports those of the first type.
        return Description([(ntypes, canonical, None), formats, _NO_BATCH, features]), arrays


def _type_graph(reader: Reader) -> Entries:
    """A node for each type of node, and an edge for each type of edge."""
    reader.expect(TYPES_MARK, "a graph of types")
    return reader.csr()


def _relation(reader: Reader) -> tuple[Entries, tuple[list[str], list[str]]]:
    """The edges of one type, with the formats that they may have and those in which they are stored."""
    reader.expect(RELATION_MARK, "a type of edge")
    stored, allowed = _formats(reader.number()), _formats(reader.number())
    copies = []
    for name in stored:
        _type_graph(reader)
        entries = reader.coo() if name == "coo" else reader.csr()
        copies.append(entries.transposed() if name == "csc" else entries)
    if not all(copies[0].equals(other) for other in copies[1:]):
        raise ValueError("the formats of one type of edge hold different edges")
    return copies[0], (allowed, stored)


def _formats(code: int) -> list[str]:
    if IS_BIT_SET < code < IS_BIT_SET + (1 << len(FORMATS)):
        return [name for bit, name in enumerate(FORMATS) if code >> bit & 1]
    if code > len(FORMATS):
        raise ValueError(f"{code} is no code of sparse formats")
    return [FORMATS[code - 1]] if code else list(FORMATS)
