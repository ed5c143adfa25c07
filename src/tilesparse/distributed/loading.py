"""Each rank opens its own part, and all of them learn whether every other could."""

import json
import os
import zlib
from typing import TYPE_CHECKING, Any

import numpy as np

from tilesparse.api.checks import check_count, check_shape
from tilesparse.api.construct import from_csr
from tilesparse.api.plan import plan
from tilesparse.api.selection import submatrix
from tilesparse.distributed.matrix import DistributedMatrix
from tilesparse.distributed.part_record import StoredPart, restore_part
from tilesparse.distributed.product import Share, Side
from tilesparse.frameworks.handles import Handle
from tilesparse.frameworks.untraced import untraced
from tilesparse.storage.partition_folder import PART, PARTITION, part_path, read_manifest, read_part

if TYPE_CHECKING:
    from tilesparse.distributed.ranks import Ranks


@untraced
def load(directory: str | os.PathLike[str], group: Any = None, **plan_options: Any) -> DistributedMatrix:
    """This rank's part of what `partition` wrote. Every rank of `group`, by default the world, must call it.

    A rank reads the manifest and its own file alone. If any rank fails to, all of them raise. Further arguments are
    those of `plan`, whose `device` is by default the group's accelerator, if it has one.
    """
    from tilesparse.distributed.ranks import Ranks

    ranks = Ranks(group)
    try:
        shape, nnz, checksum, part = _open(directory, ranks)
    except Exception as error:
        ranks.hear(f"!{error}")
        raise
    _check_together(directory, ranks.hear(json.dumps([checksum, _imbalance(part, ranks.rank)])))

    plan_options.setdefault("device", next((kind for kind in ranks.device_types if kind != "cpu"), None))
    owned, everything = len(part.cols), slice(None)
    local, remote = (
        plan(submatrix(part.matrix, everything, columns).matrix, **plan_options)._operand
        for columns in (slice(owned), slice(owned, None))
    )
    pick = from_csr(np.arange(len(part.send) + 1), part.send, shape=(len(part.send), owned))._operand
    share = Share(ranks, local, remote, pick, (part.send_counts, part.fetch_counts))
    return DistributedMatrix(Side(share, Handle(share), False), shape, nnz, part.rows, part.cols, part.labels)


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


def _check_together(directory: str | os.PathLike[str], verdicts: list[str]) -> None:
    for rank, verdict in enumerate(verdicts):
        if verdict.startswith("!"):
            raise ValueError(f"rank {rank} cannot load its part: {verdict[1:]}")
    checksums, imbalances = zip(*map(json.loads, verdicts), strict=True)
    for rank, checksum in enumerate(checksums):
        if checksum != checksums[0]:
            raise ValueError(f"ranks 0 and {rank} have opened different partitions; here it is {directory}")
    if sum(imbalances):
        raise ValueError(f"{directory} does not hold a valid partition: its parts disagree on what they exchange")
