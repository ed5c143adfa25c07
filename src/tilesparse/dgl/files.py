"""Graphs in a file: tensors in safetensors, with a description in JSON. Nothing in it is executed or trusted."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from torch import Tensor

from tilesparse.dgl.base import DGLError, translated
from tilesparse.dgl.construct import create_block, heterograph
from tilesparse.dgl.graphs import DGLGraph
from tilesparse.storage.atomic import atomic_file
from tilesparse.storage.causes import cause_of

FORMAT, VERSION = "tilesparse-graphs", "1"
_DGL_MAGIC = (0xDD2E4FF046B4A13F).to_bytes(8, "little")
_FAULTS = (
    *(ArithmeticError, AttributeError, LookupError, MemoryError, OSError, RuntimeError, TypeError, ValueError),
    *(DGLError, safetensors.SafetensorError),
)


@translated
def save_graphs(filename: Any, g_list: Any, labels: dict[str, Tensor] | None = None, formats: Any = None) -> None:
    """Write one graph or a list, with features, and tensors by name as `labels`. The file is whole or absent.

    With `formats`, the loaded graphs may have only those.
    """
    tensors: dict[str, Tensor] = {}

    def stored(tensor: Any) -> str:
        if not isinstance(tensor, Tensor):
            raise DGLError(f"labels must be tensors, got {type(tensor).__name__}")
        tensors[key := str(len(tensors))] = tensor.detach().to("cpu", memory_format=torch.contiguous_format, copy=True)
        return key

    def named(features: Any) -> dict[str, str]:
        if not all(isinstance(name, str) for name in features):
            raise DGLError(f"only features that strings name can be saved, got {list(features)}")
        return {name: stored(features[name]) for name in features}

    def described(g: DGLGraph) -> dict[str, Any]:
        if not isinstance(g, DGLGraph):
            raise DGLError(f"g_list must hold graphs, got {type(g).__name__}")
        nodes = zip(g._types.nodes, g._node_frames, strict=True)
        edges = zip(g._types.edges, g._relations, g._edge_frames, strict=True)
        return {
            "nodes": [[name, frame.size, named(frame)] for name, frame in nodes],
            "edges": [[etype, stored(each.src), stored(each.dst), named(frame)] for etype, each, frame in edges],
            "source_types": len(g.srctypes) if g.is_block else None,
            "formats": (g if formats is None else g.formats(formats))._allowed,
        }

    graphs = [g_list] if isinstance(g_list, DGLGraph) else g_list
    text = json.dumps({"graphs": [*map(described, graphs)], "labels": named(labels or {})})
    metadata = {"format": FORMAT, "version": VERSION, "description": text, "sha256": _checksum(text, tensors)}
    Path(filename).parent.mkdir(parents=True, exist_ok=True)
    with atomic_file(filename) as draft:
        try:
            safetensors.torch.save_file(tensors, draft, metadata)  # `save` aborts the process if memory runs out.
        except safetensors.SafetensorError as error:
            raise OSError(f"cannot write {filename}: {error}") from None


def load_graphs(filename: Any, idx_list: Any = None) -> tuple[list[DGLGraph], dict[str, Tensor]]:
    """The graphs, or those at `idx_list`, and the labels, from a file that our `save_graphs` wrote."""
    try:
        with Path(filename).open("rb") as stream:
            if stream.read(len(_DGL_MAGIC)) == _DGL_MAGIC:
                raise DGLError("it is in DGL's own format, which tilesparse does not read; see docs/dgl.md")
        with safetensors.safe_open(os.fspath(filename), "pt") as stored:
            metadata, tensors = stored.metadata() or {}, {key: stored.get_tensor(key) for key in stored.keys()}  # noqa: SIM118
        if (metadata.get("format"), metadata.get("version")) != (FORMAT, VERSION):
            raise DGLError(f"it is not a file of graphs in version {VERSION} of tilesparse's format")
        if metadata["sha256"] != _checksum(metadata["description"], tensors):
            raise DGLError("it is damaged or was altered: its checksum does not match")
        description = json.loads(metadata["description"])
        graphs = description["graphs"]
        if idx_list is not None and not all(0 <= at < len(graphs) for at in idx_list):
            raise DGLError(f"idx_list must be below {len(graphs)}, its number of graphs, got {idx_list}")
        chosen = graphs if idx_list is None else [graphs[at] for at in idx_list]
        return [_graph(each, tensors) for each in chosen], {
            name: tensors[key] for name, key in description["labels"].items()
        }
    except _FAULTS as error:
        raise DGLError(f"cannot load graphs from {filename}: {cause_of(error)}") from None


def _checksum(description: str, tensors: dict[str, Tensor]) -> str:
    digest = hashlib.sha256(description.encode())
    for key, tensor in sorted(tensors.items()):
        digest.update(f"\n{key} {tensor.dtype} {list(tensor.shape)}\n".encode())
        digest.update(tensor.reshape(-1).view(torch.uint8).numpy().data if tensor.numel() else b"")
    return digest.hexdigest()


def _graph(description: dict[str, Any], tensors: dict[str, Tensor]) -> DGLGraph:
    nodes, sources = description["nodes"], description["source_types"]
    edges = {tuple(etype): (tensors[src], tensors[dst]) for etype, src, dst, _ in description["edges"]}
    counts = [(name, count) for name, count, _ in nodes]
    made = (
        heterograph(edges, dict(counts))
        if sources is None
        else create_block(edges, dict(counts[:sources]), dict(counts[sources:]))
    )
    for at, (name, _, features) in enumerate(nodes):
        frame = made._nodes(name) if sources is None or at < sources else made._destinations(name)
        frame.update({field: tensors[key] for field, key in features.items()})
    for etype, _, _, features in description["edges"]:
        made._edges(tuple(etype)).update({field: tensors[key] for field, key in features.items()})
    return made.formats(list(description["formats"]))
