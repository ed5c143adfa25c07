"""Compile the generator's GPU kernels as they are first needed, and launch them on PyTorch's current stream."""

import functools
import operator
from ctypes import c_void_p
from typing import NamedTuple, cast

import torch
from torch import Tensor

from tilesparse.backends.cuda.driver import Card
from tilesparse.formats.csr import Array
from tilesparse.runtime.generator.control import leaves, mapped
from tilesparse.runtime.generator.ptx import Signature, kernel_text, to_ptx
from tilesparse.runtime.generator.source import Source
from tilesparse.runtime.generator.specialisation import IS_CHECKED

_TYPES = {getattr(torch, name): name for name in ("int32", "int64", "float32", "float64")}


class Grid(NamedTuple):
    blocks: int
    threads: int  # in each
    shared_bytes: int  # for each


@functools.cache
def card_of(device: str) -> Card:
    return Card(torch.device(device).index)


def launch(kernel: Source, device: str, grid: Grid, *args: object) -> None:
    """Queue a kernel. Its arguments are integers, 1-D tensors, None, and tuples of those."""
    given = mapped(args, lambda leaf: leaf.resolve_neg().contiguous() if isinstance(leaf, Tensor) else leaf)
    stream = torch.cuda.current_stream(device).cuda_stream
    card_of(device).launch(_loaded(kernel, signature_of(args), device), *grid, stream, words_of(given))


def signature_of(args: tuple[object, ...]) -> tuple[Signature, ...]:
    def kind(leaf: object) -> Signature:
        return _TYPES[leaf.dtype] if isinstance(leaf, Tensor) else None if leaf is None else "int"

    return tuple(mapped(each, kind) for each in args)


def words_of(args: object) -> list[int]:
    """The parameters that `kernel_text` declares."""
    words: list[int] = []
    for leaf in leaves(args):
        if isinstance(leaf, Tensor):
            words += leaf.data_ptr(), leaf.numel()
        elif leaf is not None:
            words.append(operator.index(cast(int, leaf)))
    return words


@functools.cache
def _loaded(kernel: Source, signature: tuple[Signature, ...], device: str) -> c_void_p:
    ptx = to_ptx(kernel_text(kernel, signature, is_checked=IS_CHECKED))
    return card_of(device).load(ptx, kernel.function.__name__)


@Source
def _mark(flags: Array) -> None:
    flags[0] = 1


def try_a_kernel(device: str) -> bool:
    """Compile and run the least of kernels, as the others would be."""
    flags = torch.zeros(1, dtype=torch.int32, device=device)
    launch(_mark, device, Grid(1, 1, 0), flags)
    return bool(flags.item())
