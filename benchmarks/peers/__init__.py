"""Peers that only these benchmarks need: DGL, PyG, and PyTorch's operators for message passing."""

from collections.abc import Callable, Mapping
from typing import TypeVar

Result = TypeVar("Result")


def flattened(peers: Mapping[str, Mapping[str, Callable[[], Result]]]) -> dict[str, Callable[[], Result]]:
    """Every form of every peer, under a name such as "dgl (int32)"."""
    return {f"{peer} ({form})": call for peer, forms in peers.items() for form, call in forms.items()}
