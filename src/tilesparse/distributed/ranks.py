"""All that passes between ranks: `all_gather` of int8, and `batch_isend_irecv`. Gloo, NCCL and HCCL document both."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
import torch.distributed as dist

from tilesparse.runtime import memory

_WORD_BYTES = 1024
_in_use: dict[str, threading.Lock] = {}  # by the name of the group


class Ranks:
    """A process group, as one of its members sees it."""

    def __init__(self, group: "dist.ProcessGroup | None") -> None:
        if not (dist.is_available() and dist.is_initialized()):
            raise ValueError("there is no process group: start with torchrun, and call init_process_group before load")
        if not (group is None or isinstance(group, dist.ProcessGroup)):
            raise TypeError(f"group must be None or a process group that this rank belongs to, got {group!r}")
        self.group, self.rank, self.size = group, dist.get_rank(group), dist.get_world_size(group)
        carriers = (pair.split(":") for pair in dist.get_backend_config(group).split(","))
        # Gloo claims CUDA too, but cannot send or receive there.
        self.device_types = [device for device, library in carriers if device == "cpu" or library != "gloo"]
        self._agreed: set[str] = set()
        self._in_use = _in_use.setdefault((group or dist.group.WORLD).group_name, threading.Lock())  # type: ignore[union-attr]
        self._out_of_step: str | None = None

    def hear(self, word: str) -> list[str]:
        """What every rank says, cut to a few lines."""
        said = bytearray(word.encode(errors="backslashreplace")[:_WORD_BYTES].ljust(_WORD_BYTES, b"\0"))
        own = torch.frombuffer(said, dtype=torch.int8).to("cpu" if "cpu" in self.device_types else self.device_types[0])
        heard = own.new_empty(self.size, _WORD_BYTES)
        with self._naming_failure("the other ranks"):
            dist.all_gather(list(heard), own, self.group)
        return [row.tobytes().rstrip(b"\0").decode(errors="ignore") for row in heard.cpu().numpy()]

    @contextmanager
    def taking(self, product: str) -> Iterator[None]:
        """Keep the group for one product, which all ranks must describe alike, or other messages would fool them.

        Without a library for the host, asking would wait for the device, so each description is asked about once.
        """
        if self.size == 1:
            yield
            return
        with self._alone():
            if product not in self._agreed or "cpu" in self.device_types:
                _check_same(self.hear(product))
                self._agreed.add(product)
            yield

    def refuse(self, error: Exception) -> None:
        """Keep the others from pairing the product that this rank refuses with its next one."""
        if "cpu" in self.device_types:
            with self._alone():
                self.hear(f"refused it ({error})")
        elif self.size > 1:
            self._out_of_step = "it refused an operand"

    @contextmanager
    def _alone(self) -> Iterator[None]:
        if self._out_of_step or not self._in_use.acquire(blocking=False):
            self._out_of_step = self._out_of_step or "two threads used one process group at once"
            raise RuntimeError(f"rank {self.rank} is out of step with the others: {self._out_of_step}")
        try:
            yield
        finally:
            self._in_use.release()

    def swap(self, outgoing: Any, send_counts: list[int], fetch_counts: list[int]) -> Callable[[], Any]:
        """Start to send each rank so many of these rows. The call returned waits, and gives the rows fetched."""
        shape = sum(fetch_counts), outgoing.shape[1]
        if outgoing.is_cpu:  # Fresh pages would take as long as the messages.
            nbytes = memory.empty((shape[0], shape[1] * outgoing.itemsize), np.dtype(np.uint8))
            incoming = torch.from_numpy(nbytes).view(outgoing.dtype) if nbytes.size else outgoing.new_empty(shape)
        else:
            incoming = outgoing.new_empty(shape)
        messages = [
            dist.P2POp(verb, rows, group=self.group, group_peer=peer)
            for verb, whole, counts in ((dist.irecv, incoming, fetch_counts), (dist.isend, outgoing, send_counts))
            for peer, rows in enumerate(whole.split(counts))
            if rows.numel()
        ]
        with self._naming_failure("the other ranks"):
            requests = dist.batch_isend_irecv(messages) if messages else []

        def finish() -> Any:
            for request, message in zip(requests, messages, strict=False):  # NCCL has one request for all.
                is_own = len(requests) == len(messages)
                with self._naming_failure(f"rank {message.group_peer}" if is_own else "the other ranks"):
                    request.wait()
            return incoming

        return finish

    @contextmanager
    def _naming_failure(self, others: str) -> Iterator[None]:
        try:
            yield
        except RuntimeError as error:
            raise RuntimeError(
                f"rank {self.rank} of {self.size} lost touch with {others}: "
                f"a rank has died, or did not take part within the group's timeout ({error})"
            ) from error


def _check_same(products: list[str]) -> None:
    for rank, theirs in enumerate(products):
        if theirs != products[0]:
            raise ValueError(
                f"all ranks must take the same product, but rank 0 has {products[0]} and rank {rank} has {theirs}"
            )
