"""A dataset's attributes in one file of graphs, which unlike a pickle cannot run code."""

import json
from collections.abc import Mapping
from pathlib import Path

import torch
from torch import Tensor

from tilesparse.dgl.files import load_graphs, save_graphs
from tilesparse.dgl.graphs import DGLGraph

_CONTENTS = "table of contents"  # A label that holds JSON. No attribute has this name.


def save_values(path: Path, values: Mapping[str, object]) -> None:
    """Each is a graph, a tensor, a value that JSON has, or a list or dictionary of those."""
    graphs: list[DGLGraph] = []
    tensors: dict[str, Tensor] = {}

    def described(value: object) -> tuple[str, object]:
        if isinstance(value, DGLGraph):
            graphs.append(value)
            return "graph", len(graphs) - 1
        if isinstance(value, Tensor):
            tensors[key := str(len(tensors))] = value
            return "tensor", key
        if isinstance(value, list):
            return "list", [described(each) for each in value]
        if isinstance(value, Mapping):
            return "dict", [(key, described(each)) for key, each in value.items()]
        return "plain", value

    contents = json.dumps([(name, described(value)) for name, value in values.items()])
    save_graphs(path, graphs, tensors | {_CONTENTS: torch.frombuffer(bytearray(contents.encode()), dtype=torch.uint8)})


def load_values(path: Path) -> dict[str, object]:
    """The reverse."""
    graphs, tensors = load_graphs(path)

    def restored(description: list[object]) -> object:
        match description:
            case ["graph", int(place)]:
                return graphs[place]
            case ["tensor", str(key)]:
                return tensors[key]
            case ["list", list(items)]:
                return [restored(each) for each in items]
            case ["dict", list(pairs)]:
                return {key: restored(each) for key, each in pairs}
        return description[1]

    return {name: restored(each) for name, each in json.loads(tensors[_CONTENTS].numpy().tobytes())}
