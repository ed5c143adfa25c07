"""Files of version 1, whose header describes every graph and lists every tensor. One checksum covers the whole."""

import io
import os

import numpy as np

from tilesparse.dgl.files.graph_record import Description, chosen_formats, created_among
from tilesparse.dgl.files.tensor_record import PLAIN_TYPES, Arrays
from tilesparse.storage.array_file import TYPES, Header, read_array
from tilesparse.storage.container import Format, reading

HEADER_BYTES = 100_000_000 + 1  # The safetensors library, which wrote these, allows no longer header.

# PyTorch's names of the types that NumPy lacks, by their names in a header.
_OTHER_TYPES = {
    "BF16": "bfloat16",
    "F8_E4M3": "float8_e4m3fn",
    "F8_E4M3FNUZ": "float8_e4m3fnuz",
    "F8_E5M2": "float8_e5m2",
    "F8_E5M2FNUZ": "float8_e5m2fnuz",
    "F8_E8M0": "float8_e8m0fnu",
    "F4": "float4_e2m1fn_x2",
}


class Items:
    """The labels and the graphs of such a file, in the form that a collection of version 2 gives them."""

    def __init__(self, path: str | os.PathLike[str], kind: Format, stream: io.BufferedReader, header: Header) -> None:
        kind.check_kind(path, header.metadata)
        header.check_fits(path)
        self._arrays, self._type_names = {}, {}
        with reading(path):
            for key, entry in header.entries.items():
                name = _OTHER_TYPES.get(entry.type_name) or TYPES[entry.type_name].name
                dtype = TYPES.get(entry.type_name) or np.dtype(f"i{PLAIN_TYPES[name].itemsize}")
                if entry.type_name == "F4" and entry.shape:  # The header counts each half of a byte.
                    entry = entry._replace(shape=(*entry.shape[:-1], entry.shape[-1] // 2))
                self._arrays[key], self._type_names[key] = read_array(stream, entry, dtype), name
        spelled = {key: f"torch.{name}" for key, name in self._type_names.items()}
        description = kind.description(path, header, self._arrays, spelled)
        with kind.interpreting(path):
            self._labels, self._graphs = description["labels"], description["graphs"]
            self.count = 1 + len(self._graphs)

    def read(self, number: int) -> tuple[Description, Arrays]:
        """Types are listed in the order of their ids. Batches were not saved, nor which formats were created."""
        if number == 0:
            arrays: Arrays = []
            return Description(self._named(self._labels, arrays)), arrays
        graph = self._graphs[number - 1]
        nodes, edges, allowed = graph["nodes"], graph["edges"], chosen_formats(graph["formats"])
        arrays = [np.array([count for _, count, _ in nodes])]
        arrays += [self._arrays[key] for _, src, dst, _ in edges for key in (src, dst)]
        types = [each[0] for each in nodes], [each[0] for each in edges], graph["source_types"]
        features = [self._named(each[-1], arrays) for each in (*nodes, *edges)]
        return Description([types, (allowed, created_among(allowed, ["coo"])), (False, False), features]), arrays

    def _named(self, keys: dict[str, str], arrays: Arrays) -> list[tuple[str, str]]:
        arrays += [self._arrays[key] for key in keys.values()]
        return [(name, self._type_names[key]) for name, key in keys.items()]
