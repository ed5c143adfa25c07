"""Collective loading: each rank reads its own part, and a failure on any rank is raised on all."""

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
from tilesparse.distributed.product import DistributedOperand, RankPart
from tilesparse.frameworks.handles import Handle
from tilesparse.frameworks.untraced import untraced
from tilesparse.runtime.headroom import reserve
from tilesparse.storage.partition_folder import PART, PARTITION, part_path, read_manifest, read_part

if TYPE_CHECKING:
    from torch.distributed import ProcessGroup

    from tilesparse.distributed.ranks import Ranks

_FAILED, _OUT_OF_MEMORY = "!", "?"  # Prefixes of an error message. A successful rank's JSON begins with "[".
_ROOM_TO_REPORT = 2 << 20  # Bytes held back, since the process group's threads abort if memory has run out.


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
        reports.append([checksum, _exchange_checksum(part, ranks.rank)])
    _check_together(directory, reports)
    with _all_or_none(ranks):
        planned = _plan(ranks, checksum[:8], part, plan_options)
    return DistributedMatrix(
        DistributedOperand(planned, Handle(planned), False), shape, nnz, part.rows, part.cols, part.labels
    )


@contextmanager
def _all_or_none(ranks: "Ranks") -> Iterator[list[Any]]:
    """A block that raises on every rank if it does on any. On exit, the yielded list holds all ranks' items."""
    reports: list[Any] = []
    try:
        with reserve(_ROOM_TO_REPORT, "loading a part"):
            yield reports
    except Exception as error:
        mark = _OUT_OF_MEMORY if isinstance(error, MemoryError) else _FAILED
        ranks.all_gather_text(f"{mark}{str(error) or type(error).__name__}")
        raise
    messages = ranks.all_gather_text(json.dumps(reports))
    for rank, text in enumerate(messages):
        if text[0] in (_FAILED, _OUT_OF_MEMORY):
            kind = MemoryError if text[0] == _OUT_OF_MEMORY else ValueError
            raise kind(f"rank {rank} cannot load its part: {text[1:]}")
    reports[:] = [report for text in messages for report in json.loads(text)]


def _plan(ranks: "Ranks", name: str, part: StoredPart, options: PlanOptions) -> RankPart:
    options.setdefault("device", next((kind for kind in ranks.device_types if kind != "cpu"), None))
    owned, everything = len(part.cols), slice(None)
    local, remote = (
        plan(submatrix(part.matrix, everything, columns).matrix, **options)._operand
        for columns in (slice(owned), slice(owned, None))
    )
    gather = from_csr(np.arange(len(part.send) + 1), part.send, shape=(len(part.send), owned))._operand
    return RankPart(ranks, name, local, remote, gather, part.send_counts, part.fetch_counts)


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


def _exchange_checksum(part: StoredPart, rank: int) -> int:
    """Hashes of the rank's send counts, minus those of its receive counts. They sum to 0 if all the parts agree."""
    return sum(
        zlib.crc32(b"%d %d %d" % (rank, other, sent)) - zlib.crc32(b"%d %d %d" % (other, rank, fetched))
        for other, (sent, fetched) in enumerate(zip(part.send_counts, part.fetch_counts, strict=True))
    )


def _check_together(directory: str | os.PathLike[str], reports: list[Any]) -> None:
    checksums, exchanges = zip(*reports, strict=True)
    for rank, checksum in enumerate(checksums):
        if checksum != checksums[0]:
            raise ValueError(f"ranks 0 and {rank} have opened different partitions; here it is {directory}")
    if sum(exchanges):
        raise ValueError(f"{directory} does not hold a valid partition: its parts disagree on what they exchange")
