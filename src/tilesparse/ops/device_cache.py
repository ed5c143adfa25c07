"""Arrays that stay on a device, for any of its streams to read."""

from collections.abc import Callable, Hashable
from typing import TypeVar, cast

from tilesparse.ops.executor import HOST, Executor

Record = TypeVar("Record")


class DeviceCache:
    """Records of arrays, each with the streams that have used it. If two threads make one, the first is kept."""

    def __init__(self) -> None:
        self._records: dict[Hashable, tuple[object, set[object]]] = {}

    def has(self, on: Executor, key: Hashable) -> bool:
        return (on, key) in self._records

    def get(self, on: Executor, key: Hashable, make: Callable[[], Record]) -> Record:
        """The record, made on first use. Its memory is not reused until the current stream has read it."""
        if (known := self._records.get((on, key))) is None:
            with on.framework.outside_transforms():
                known = self._records.setdefault((on, key), (make(), set()))
        record, streams = known
        if on is not HOST:
            on.framework.record_stream(on.device, record, streams)
        return cast(Record, record)
