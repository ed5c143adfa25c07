"""Which ids go in which batch."""

from collections.abc import Iterator

import numpy as np
import torch
from numpy.typing import NDArray


class Batches:
    """Each batch's places among `count` ids. With a `ddp_seed`, a process has every so-manyth of a common order.

    PyTorch's own samplers would pass every place through Python.
    """

    def __init__(
        self,
        count: int,
        size: int,
        *,
        drop_last: bool,
        shuffle: bool,
        generator: torch.Generator | None,
        ddp_seed: int | None,
    ) -> None:
        self.count, self.size, self.drop_last, self.shuffle = count, size, drop_last, shuffle
        self.generator, self.ddp_seed, self.epoch = generator, ddp_seed, 0
        self.rank = 0 if ddp_seed is None else torch.distributed.get_rank()
        self.ranks = 1 if ddp_seed is None else torch.distributed.get_world_size()
        self.share = self._groups(count, self.ranks)

    def __len__(self) -> int:
        return self._groups(self.share, self.size)

    def __iter__(self) -> Iterator[NDArray[np.int64]]:
        order = self._order()
        self.epoch += 1
        # Every process takes equally many, so the first may come twice. NumPy's arrays reach a worker sooner.
        turns = torch.arange(self.rank, self.share * self.ranks, self.ranks, device="cpu") % max(self.count, 1)
        own = order[turns].numpy()
        return (own[at * self.size : (at + 1) * self.size] for at in range(len(self)))

    def _groups(self, count: int, size: int) -> int:
        return count // size if self.drop_last else -(-count // size)

    def _order(self) -> torch.Tensor:
        if not self.shuffle:
            return torch.arange(self.count, device="cpu")
        own = self.generator if self.ddp_seed is None else torch.Generator().manual_seed(self.ddp_seed + self.epoch)
        return torch.randperm(self.count, generator=own, device="cpu")
