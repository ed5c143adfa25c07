"""The searches of points that are timed, through our `torch_cluster` and through the compiled one."""

import importlib
from collections.abc import Callable, Iterator
from functools import partial

import torch

from tilesparse.pyg import torch_cluster as ours

Case = tuple[str, Callable[[], object], dict[str, Callable[[], object]]]


def cases() -> Iterator[Case]:
    """A name, our call and each peer's, for the searches that models of point clouds and molecules make."""
    theirs, generator = importlib.import_module("torch_cluster"), torch.Generator().manual_seed(0)

    def case(name: str, function: str, *args: object, **options: object) -> Case:
        mine, peer = (partial(getattr(module, function), *args, **options) for module in (ours, theirs))
        return name, mine, {"torch_cluster": peer}

    def batch_of(clouds: int, size: int) -> torch.Tensor:
        return torch.arange(clouds).repeat_interleave(size)

    scan, batch = torch.rand(500_000, 3, generator=generator), batch_of(32, 1024)
    spheres = torch.nn.functional.normalize(torch.randn(len(batch), 3, generator=generator))
    features, atoms = torch.randn(8 * 1024, 64, generator=generator), torch.randn(512 * 18, 3, generator=generator)
    mesh = ours.knn_graph(scan[:100_000], 8)
    yield case("knn_graph, 500,000 points, k = 16", "knn_graph", scan, 16)
    yield case("knn_graph, 32 clouds of 1,024, k = 20", "knn_graph", spheres, 20, batch)
    yield case("knn_graph, 8 clouds of 1,024 in 64 dimensions", "knn_graph", features, 20, batch_of(8, 1024))
    yield case("radius_graph, 500,000 points", "radius_graph", scan, 0.02)
    yield case("radius_graph, 512 molecules of 18 atoms", "radius_graph", atoms, 3.0, batch_of(512, 18))
    yield case("radius, 32 clouds of 1,024", "radius", spheres, spheres[::2], 0.4, batch, batch[::2].contiguous(), 64)
    yield case("fps, half of 32 clouds of 1,024", "fps", spheres, batch, 0.5, random_start=False)
    yield case("fps, 2,000 of 100,000 points", "fps", scan[:100_000], ratio=0.02, random_start=False)
    yield case("grid_cluster, 500,000 points", "grid_cluster", scan, torch.full((3,), 0.05))
    yield case("graclus_cluster, 800,000 edges", "graclus_cluster", *mesh, torch.rand(800_000, generator=generator))
