"""Seeded generators of test matrices: stand-ins for well-known graphs, grids and random matrices."""

from tilesparse.datasets.catalog import NAMES, generate, generate_pattern, planted_communities
from tilesparse.datasets.communities import community_graph, community_labels
from tilesparse.datasets.controls import fem, hub_graph, stencil, uniform
from tilesparse.datasets.mycielski import mycielskian
from tilesparse.datasets.pattern import Pattern

__all__ = [
    "NAMES",
    "Pattern",
    "community_graph",
    "community_labels",
    "fem",
    "generate",
    "generate_pattern",
    "hub_graph",
    "mycielskian",
    "planted_communities",
    "stencil",
    "uniform",
]


def __dir__() -> list[str]:
    return [*__all__]
