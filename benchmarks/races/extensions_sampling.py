"""Walks and neighbour sampling against pyg_lib, torch_sparse and torch_cluster, which must be installed."""

import importlib
from collections.abc import Callable, Iterator
from functools import partial

import torch
from torch import Tensor

import tilesparse as ts

Call = Callable[[], object]
Case = tuple[str, Call, dict[str, Call]]


def cases() -> Iterator[Case]:
    """`(name, ours, {peer: call})`. Both sides go through PyTorch's dispatcher wherever PyG's call does."""
    for extension, module in ("pyg_lib", "sampler"), ("torch_cluster", "rw"), ("torch_sparse", "samplers"):
        importlib.import_module(extension)  # Each import defines operators.
        importlib.import_module(f"tilesparse.pyg.{extension}.{module}")
    for name, scale in ("arxiv", 1.0), ("products", 0.25):
        pattern = ts.datasets.generate_pattern(name, scale=scale)
        graph = torch.tensor(pattern.indptr).long(), torch.tensor(pattern.indices).long()
        order = torch.randperm(len(graph[0]) - 1, generator=torch.Generator().manual_seed(0))
        for family in _samples, _typed_samples, _walks:
            for call, ours, peers in family(graph, order):
                yield f"{name}: {call}", ours, peers


def _calls(operator: str, *args: object, **options: object) -> tuple[Call, dict[str, Call]]:
    """Our operator and the extension's, for a name such as "pyg.subgraph"."""
    namespace, name = operator.split(".")
    ours, theirs = getattr(torch.ops.tilesparse, f"{namespace}_{name}"), getattr(getattr(torch.ops, namespace), name)
    peer = "pyg_lib" if namespace == "pyg" else namespace
    return partial(ours, *args, **options), {peer: partial(theirs, *args, **options)}


def _samples(graph: tuple[Tensor, Tensor], order: Tensor) -> Iterator[Case]:
    for size, fanouts in (32, [10, 10]), (1024, [15, 10, 5]):
        ours, peers = _calls("pyg.neighbor_sample", *graph, order[:size], fanouts)
        peers["torch_sparse"] = partial(
            torch.ops.torch_sparse.neighbor_sample, *graph, order[:size], fanouts, False, True
        )
        yield f"{size} seeds, {fanouts}", ours, peers
    nnz, batch = len(graph[1]), (*graph, order[:512], [10, 10])
    weights = torch.rand(nnz, generator=torch.Generator().manual_seed(0)) + 0.01
    times = {"edge_time": torch.arange(nnz), "seed_time": graph[0][order[:512] + 1], "disjoint": True}
    yield "512 seeds, weighted", *_calls("pyg.neighbor_sample", *batch, edge_weight=weights)
    yield "512 seeds, edge times", *_calls("pyg.neighbor_sample", *batch, **times)
    yield "512 seeds, induced", *_calls("torch_sparse.neighbor_sample", *batch, False, False)
    yield "128 ego graphs", *_calls("torch_sparse.ego_k_hop_sample_adj", *graph, order[:128], 2, 5, False)


def _typed_samples(graph: tuple[Tensor, Tensor], order: Tensor) -> Iterator[Case]:
    """Two node types, with the graph's edges within each and between them."""
    nodes, start = ["a", "b"], {"a": order[:256]}
    edges = [(source, "to", destination) for source in nodes for destination in nodes]
    pointers, indices, fanouts = (dict.fromkeys(map("__".join, edges), each) for each in (*graph, [5, 5]))
    arguments = nodes, edges, pointers, indices, start, fanouts
    yield "256 seeds, 4 edge types", *_calls("pyg.hetero_neighbor_sample", *arguments, csc=True)
    yield (
        "256 seeds, HGT",
        *_calls("torch_sparse.hgt_sample", pointers, indices, start, dict.fromkeys(nodes, [512] * 4), 4),
    )


def _walks(graph: tuple[Tensor, Tensor], order: Tensor) -> Iterator[Case]:
    for count, length in (1280, 20), (100_000, 40):
        ours, peers = _calls("pyg.random_walk", *graph, order[:count], length, 1.0, 1.0)
        peers["torch_cluster"] = partial(torch.ops.torch_cluster.random_walk, *graph, order[:count], length, 1.0, 1.0)
        yield f"{count:,} walks of {length}", ours, peers
    yield "1,280 node2vec walks of 20", *_calls("torch_cluster.random_walk", *graph, order[:1280], 20, 0.5, 2.0)
