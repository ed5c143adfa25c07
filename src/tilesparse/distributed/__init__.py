"""Products with a matrix that is partitioned across the ranks of `torch.distributed`. `partition` needs no PyTorch."""

from tilesparse.distributed.loading import load
from tilesparse.distributed.matrix import DistributedMatrix
from tilesparse.distributed.partitioning import PartitionStats, partition

__all__ = ["DistributedMatrix", "PartitionStats", "load", "partition"]


def __dir__() -> list[str]:
    return [*__all__]
