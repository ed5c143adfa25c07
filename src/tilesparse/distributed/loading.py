"""Each rank opens its own part, and all of them learn whether every other could."""

import json
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from tilesparse.api.checks.arguments import check_count, check_shape
from tilesparse.api.matrix.construct import from_csr
from tilesparse.api.plan.options import PlanOptions
from tilesparse.api.plan.plan import plan
from tilesparse.api.structure.selection import submatrix
from tilesparse.distributed.matrix import DistributedMatrix
from tilesparse.distributed.part_record import StoredPart, restore_part
from tilesparse.distributed.product import Share, Side
from tilesparse.frameworks.handles import Handle
from tilesparse.frameworks.untraced import untraced
from tilesparse.runtime.headroom import reserve
from tilesparse.storage.partition_folder import PART, PARTITION, part_path, read_manifest, read_part

if TYPE_CHECKING:
    from torch.distributed import ProcessGroup

    from tilesparse.distributed.ranks import Ranks

_FAILED, _OUT_OF_MEMORY = "!", "?"  # What a rank's word begins with, where a report in JSON would begin with "[".
_ROOM_TO_REPORT = 2 << 20  # The process group's threads abort if the block has left them no memory.


@untraced
def load(
    directory: str | os.PathLike[str], group: "ProcessGroup | None" = None, **plan_options: Unpack[PlanOptions]
) -> DistributedMatrix:
    """Load and plan this rank's part of a partitioned matrix.

    This is a collective call: every rank of `group` must make it, and if one fails, all raise. A rank reads only the
    manifest and its own file.

    Parameters
    ----------
    directory : str or path
        A folder that `partition` wrote, with as many parts as the group has ranks.
    group : torch.distributed.ProcessGroup, optional
        By default, the world.
    **plan_options
        Options of `tilesparse.plan`, such as `width`. `device` is by default the group's accelerator, if it has one.

    Returns
    -------
    DistributedMatrix

    Raises
    ------
    ValueError
        If there is no process group, its size is not the number of parts, a file is damaged, or the ranks have opened
        different partitions.

    Examples
    --------
    A group of one rank stands in here for the one that `torchrun` sets up.

    >>> import torch.distributed as dist
    >>> stats = ts.distributed.partition(ts.from_coo([0, 1], [1, 0]), 1, "parts")
    >>> dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
    >>> ts.distributed.load("parts", width=4)
    <DistributedMatrix 2 x 2, 2 entries; rank 0 of 1 owns 2 rows>
    >>> dist.destroy_process_group()
    """
    from tilesparse.distributed.ranks import Ranks

    ranks = Ranks(group)
    with _all_or_none(ranks) as reports:
        shape, nnz, checksum, part = _open(directory, ranks)
        reports.append([checksum, _imbalance(part, ranks.rank)])
    _check_together(directory, reports)
    with _all_or_none(ranks):
        share = _plan(ranks, checksum[:8], part, plan_options)
    return DistributedMatrix(Side(share, Handle(share), False), shape, nnz, part.rows, part.cols, part.labels)


@contextmanager
def _all_or_none(ranks: "Ranks") -> Iterator[list[Any]]:
    """A block that fails on every rank if it does on any. Afterwards the list has what all of them put in theirs."""
    reports: list[Any] = []
    try:
        with reserve(_ROOM_TO_REPORT, "loading a part"):
            yield reports
    except Exception as error:
        mark = _OUT_OF_MEMORY if isinstance(error, MemoryError) else _FAILED
        ranks.hear(f"{mark}{str(error) or type(error).__name__}")
        raise
    heard = ranks.hear(json.dumps(reports))
    for rank, word in enumerate(heard):
        if word[0] in (_FAILED, _OUT_OF_MEMORY):
            kind = MemoryError if word[0] == _OUT_OF_MEMORY else ValueError
            raise kind(f"rank {rank} cannot load its part: {word[1:]}")
    reports[:] = [report for word in heard for report in json.loads(word)]


def _plan(ranks: "Ranks", name: str, part: StoredPart, options: PlanOptions) -> Share:
    options.setdefault("device", next((kind for kind in ranks.device_types if kind != "cpu"), None))
    owned, everything = len(part.cols), slice(None)
    local, remote = (
        plan(submatrix(part.matrix, everything, columns).matrix, **options)._operand
        for columns in (slice(owned), slice(owned, None))
    )
    pick = from_csr(np.arange(len(part.send) + 1), part.send, shape=(len(part.send), owned))._operand
    return Share(ranks, name, local, remote, pick, part.send_counts, part.fetch_counts)


def _open(directory: str | os.PathLike[str], ranks: "Ranks") -> tuple[tuple[int, int], int, str, StoredPart]:
    manifest = read_manifest(directory)
    if len(manifest.parts) != ranks.size:
        raise ValueError(
            f"{directory} has {len(manifest.parts):,} parts, but the world size is {ranks.size:,}: "
            "start a rank for each part, or partition the matrix again"
        )
    with PARTITION.interpreting(directory):
        shape, nnz = check_shape(manifest.description["shape"]), check_count(manifest.description["nnz"], "nnz", 0)
    record = read_part(directory, manifest, ranks.rank)
    with PART.interpreting(part_path(directory, ranks.rank)):
        return shape, nnz, manifest.checksum, restore_part(*record, shape, ranks.size)


def _imbalance(part: StoredPart, rank: int) -> int:
    """A hash of each message that the rank sends, less one of each that it expects. Over all ranks they cancel."""
    return sum(
        zlib.crc32(b"%d %d %d" % (rank, other, sent)) - zlib.crc32(b"%d %d %d" % (other, rank, fetched))
        for other, (sent, fetched) in enumerate(zip(part.send_counts, part.fetch_counts, strict=True))
    )


def _check_together(directory: str | os.PathLike[str], reports: list[Any]) -> None:
    checksums, imbalances = zip(*reports, strict=True)
    for rank, checksum in enumerate(checksums):
        if checksum != checksums[0]:
            raise ValueError(f"ranks 0 and {rank} have opened different partitions; here it is {directory}")
    if sum(imbalances):
        raise ValueError(f"{directory} does not hold a valid partition: its parts disagree on what they exchange")
