"""The source of random graphs and samples. As in DGL, it takes nothing from PyTorch's generator."""

import numpy as np
import torch

from tilesparse.dgl.base import refuse_other_names, translated

__getattr__ = refuse_other_names(__name__)
__all__ = ["seed"]


class _Stream:
    generator: np.random.Generator
    given: int | None = None  # to `seed`
    origin: object = None  # the seeds that the generator began from


@translated
def seed(val: int) -> None:
    """Fix every later draw. Without this, they follow from the seed that PyTorch has."""
    _Stream.given, _Stream.origin = int(val) % 2**64, None


def generator() -> np.random.Generator:
    """NumPy's. A loader's worker has a stream of its own in each epoch."""
    worker = torch.utils.data.get_worker_info()
    origin = [torch.initial_seed() if _Stream.given is None else _Stream.given, worker.seed % 2**64 if worker else 0]
    if origin != _Stream.origin:
        _Stream.generator, _Stream.origin = np.random.default_rng(origin), origin
    return _Stream.generator


def next_seed() -> int:
    """A seed for one draw."""
    return int(generator().integers(2**62))
