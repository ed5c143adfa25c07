"""All communication between ranks, by `all_gather` and `batch_isend_irecv` alone, which Gloo, NCCL and HCCL have."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
import torch.distributed as dist

from tilesparse.runtime import memory

_TEXT_BYTES = 1024
_in_use: dict[str, threading.Lock] = {}  # by the name of the group


class Ranks:
    """A process group, as one of its members sees it."""

    def __init__(self, group: "dist.ProcessGroup | None") -> None:
        if not (dist.is_available() and dist.is_initialized()):
            raise ValueError("there is no process group: start with torchrun, and call init_process_group before load")
        if not (group is None or isinstance(group, dist.ProcessGroup)):
            raise TypeError(f"group must be None or a process group that this rank belongs to, got {group!r}")
        self.group, self.rank, self.size = group, dist.get_rank(group), dist.get_world_size(group)
        backends = (pair.split(":") for pair in dist.get_backend_config(group).split(","))
        # Gloo claims CUDA too, but cannot send or receive there.
        self.device_types = [device for device, library in backends if device == "cpu" or library != "gloo"]
        self._agreed: set[str] = set()
        self._connected: set[torch.device] = set()
        self._in_use = _in_use.setdefault((group or dist.group.WORLD).group_name, threading.Lock())  # type: ignore[union-attr]
        self._out_of_step: str | None = None

    def all_gather_text(self, text: str) -> list[str]:
        """All-gather one string from each rank, truncated to `_TEXT_BYTES`."""
        encoded = bytearray(text.encode(errors="backslashreplace")[:_TEXT_BYTES].ljust(_TEXT_BYTES, b"\0"))
        sent = torch.frombuffer(encoded, dtype=torch.int8).to(
            "cpu" if "cpu" in self.device_types else self.device_types[0]
        )
        received = sent.new_empty(self.size, _TEXT_BYTES)
        with self._naming_failure("the other ranks"):
            dist.all_gather(list(received), sent, self.group)
        return [row.tobytes().rstrip(b"\0").decode(errors="ignore") for row in received.cpu().numpy()]

    @contextmanager
    def lock_for_product(self, product: str) -> Iterator[None]:
        """Lock the group for one product, and check that all ranks give the same description of it.

        Otherwise a rank could receive messages of another size or type. In a group without a CPU backend the check
        would synchronise the device, so there each description is checked only once.
        """
        if self.size == 1:
            yield
            return
        with self._exclusive():
            if product not in self._agreed or "cpu" in self.device_types:
                _check_same(self.all_gather_text(product))
                self._agreed.add(product)
            yield

    def refuse(self, error: Exception) -> None:
        """Report that this rank rejected its operand, so that the others do not pair their product with its next."""
        if "cpu" in self.device_types:
            with self._exclusive():
                self.all_gather_text(f"refused it ({error})")
        elif self.size > 1:
            self._out_of_step = "it refused an operand"

    @contextmanager
    def _exclusive(self) -> Iterator[None]:
        if self._out_of_step or not self._in_use.acquire(blocking=False):
            self._out_of_step = self._out_of_step or "two threads used one process group at once"
            raise RuntimeError(f"rank {self.rank} is out of step with the others: {self._out_of_step}")
        try:
            yield
        finally:
            self._in_use.release()

    def exchange(self, outgoing: Any, send_counts: list[int], fetch_counts: list[int]) -> Callable[[], Any]:
        """Start sending `send_counts[r]` rows to each rank `r`. The returned function waits for the rows fetched."""
        shape = sum(fetch_counts), outgoing.shape[1]
        if outgoing.is_cpu:  # A pooled buffer, because faulting in fresh pages would take as long as the messages.
            nbytes = memory.empty((shape[0], shape[1] * outgoing.itemsize), np.dtype(np.uint8))
            incoming = torch.from_numpy(nbytes).view(outgoing.dtype) if nbytes.size else outgoing.new_empty(shape)
        else:
            incoming = outgoing.new_empty(shape)
        self._connect(outgoing.device)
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
                is_per_peer = len(requests) == len(messages)
                with self._naming_failure(f"rank {message.group_peer}" if is_per_peer else "the other ranks"):
                    request.wait()
            return incoming

        return finish

    def _connect(self, device: torch.device) -> None:
        """NCCL connects all of a group's ranks at its first call, so that call must not be one that some ranks skip."""
        if device not in self._connected and self.size > 1:
            marks = torch.zeros(self.size + 1, 1, device=device)
            with self._naming_failure("the other ranks"):
                dist.all_gather(list(marks[1:]), marks[0], self.group)
            self._connected.add(device)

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
