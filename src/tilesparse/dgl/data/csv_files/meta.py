"""`meta.yaml`, which names a dataset's CSV files and their columns of ids."""

import importlib
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple, TypeVar

from tilesparse.dgl.base import DGLError
from tilesparse.dgl.hints import Canonical

_VERSION = "1.0.0"


class NodeFile(NamedTuple):
    file_name: str
    ntype: str = "_V"
    graph_id_field: str = "graph_id"
    node_id_field: str = "node_id"


class EdgeFile(NamedTuple):
    file_name: str
    etype: Canonical = ("_V", "_E", "_V")
    graph_id_field: str = "graph_id"
    src_id_field: str = "src_id"
    dst_id_field: str = "dst_id"


class GraphFile(NamedTuple):
    file_name: str
    graph_id_field: str = "graph_id"


class Meta(NamedTuple):
    dataset_name: str
    separator: str | None
    node_data: list[NodeFile]
    edge_data: list[EdgeFile]
    graph_data: GraphFile | None

    @property
    def file_names(self) -> list[str]:
        return [each.file_name for each in (*self.node_data, *self.edge_data, self.graph_data) if each is not None]


File = TypeVar("File", NodeFile, EdgeFile, GraphFile)


def read_meta(path: Path) -> Meta:
    """Keys that it does not know are ignored, as in DGL."""
    try:
        yaml = importlib.import_module("yaml")
    except ModuleNotFoundError:
        raise DGLError("it needs PyYAML: pip install PyYAML") from None
    try:
        fields = yaml.safe_load(path.read_bytes())
    except yaml.YAMLError as error:
        raise ValueError(f"it is not valid YAML: {error}") from None
    if not isinstance(fields, Mapping):
        raise ValueError("it must have the keys dataset_name, node_data and edge_data")
    if fields.get("version", _VERSION) != _VERSION:
        raise ValueError(f"its version must be {_VERSION}, got {fields['version']!r}")
    separator = _text(fields["separator"], "separator").replace("\\t", "\t") if "separator" in fields else None
    if separator is not None and len(separator) != 1:
        raise ValueError(f"separator must be one character, got {separator!r}")
    nodes, edges = _files(NodeFile, fields, "node_data"), _files(EdgeFile, fields, "edge_data")
    ntypes, etypes = {each.ntype for each in nodes}, {each.etype for each in edges}
    if len(ntypes) < len(nodes) or len(etypes) < len(edges):
        raise ValueError("each file of nodes needs an ntype of its own, and each file of edges an etype")
    if unknown := {end for etype in etypes for end in etype[::2]} - ntypes:
        raise ValueError(f"an etype joins nodes of the type {min(unknown)!r}, which node_data does not have")
    graphs = None if fields.get("graph_data") is None else _file(GraphFile, fields["graph_data"], "graph_data")
    return Meta(_text(fields["dataset_name"], "dataset_name"), separator, nodes, edges, graphs)


def _files(kind: type[File], fields: Mapping[str, object], key: str) -> list[File]:
    entries = fields[key]
    if not isinstance(entries, list) or not entries:
        raise ValueError(f"{key} must be a list of at least one file")
    return [_file(kind, entry, key) for entry in entries]


def _file(kind: type[File], entry: object, key: str) -> File:
    if not isinstance(entry, Mapping) or "file_name" not in entry:
        raise ValueError(f"an entry of {key} needs a file_name")
    given = {name: entry[name] for name in kind._fields if entry.get(name) is not None}
    for name, value in given.items():
        if name != "etype":
            given[name] = _text(value, name)
        elif isinstance(value, list) and len(value) == 3:
            given[name] = tuple(_text(part, "a part of etype") for part in value)
        else:
            raise ValueError(f"etype must be [source type, edge type, destination type], got {value!r}")
    return kind(**given)


def _text(value: object, name: str) -> str:
    if not isinstance(value, str):
        raise ValueError(f"{name} must be text, got {value!r}; put it in quotes")
    return value
