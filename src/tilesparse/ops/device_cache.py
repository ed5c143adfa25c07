"""Records of arrays that stay on a device, for any of its streams to read."""

from collections.abc import Callable
from typing import Any, TypeVar

from tilesparse.ops.executor import Place
from tilesparse.ops.sites import Site

Record = TypeVar("Record")

# Each record, and the streams that have borrowed it.
Store = dict[Any, tuple[Any, set[Any]]]


def kept(store: Store, key: Any, where: Place | Site, make: Callable[[], Record]) -> Record:
    """The record under `key`, made on first use and lent to the current stream. Of two threads', the first stays."""
    found: tuple[Record, set[Any]] = store.get(key) or store.setdefault(key, (make(), set()))
    where.framework.lend(where.device, *found)
    return found[0]
