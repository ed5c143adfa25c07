"""The source of random graphs and samples. As in DGL, it takes nothing from PyTorch's generator."""

import numpy as np
import torch
from torch import Tensor

from tilesparse.dgl.base import DGLError, refuse_other_names, translated

__getattr__ = refuse_other_names(__name__)
__all__ = ["choice", "seed"]


class _Stream:
    generator: np.random.Generator
    given: int | None = None  # to `seed`
    origin: object = None  # the seeds that the generator began from


@translated
def seed(val: int) -> None:
    """Fix every later draw. Without this, they follow from the seed that PyTorch has."""
    _Stream.given, _Stream.origin = int(val) % 2**64, None


@translated
def choice(a: Tensor | int, size: int | tuple[int, ...], replace: bool = True, prob: Tensor | None = None) -> Tensor:
    """A tensor of shape `size` that is drawn from the rows of `a`, or from the integers below `a`.

    `prob` has a weight for each of them, which need not add up to 1. By default all are equally likely.
    """
    shape = torch.Size(size if isinstance(size, (tuple, list)) else [int(size)])
    count, population = shape.numel(), len(a) if isinstance(a, Tensor) else int(a)
    weights = None if prob is None else torch.as_tensor(prob).detach().cpu().double().numpy()
    if weights is not None and (weights.shape != (population,) or not (np.isfinite(weights) & (weights >= 0)).all()):
        raise DGLError(f"prob must hold {population} finite numbers, none of them negative")
    possible = population if weights is None else np.count_nonzero(weights)
    if min(shape, default=0) < 0 or possible < (min(count, 1) if replace else count):
        raise DGLError(f"cannot draw {size} items from {possible}{'' if replace else ' without replacement'}")
    if weights is None or not count:
        drawn = generator().choice(population, count, replace=bool(replace))
    elif replace:
        sums = np.cumsum(weights / weights.max())  # The plain sum might overflow.
        drawn = np.searchsorted(sums, generator().random(count) * sums[-1], side="right")
    else:  # Each item arrives after an exponential time, at the rate of its weight, and the first are taken.
        items = np.flatnonzero(weights)
        times = np.log(generator().standard_exponential(len(items))) - np.log(weights[items])
        first = np.argpartition(times, count - 1)[:count]
        drawn = items[first[np.argsort(times[first])]]
    places = torch.from_numpy(drawn.astype(np.int64, copy=False)).reshape(shape)
    return a[places.to(a.device)] if isinstance(a, Tensor) else places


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
