"""Where an operator runs, and the kernels that it finds there."""

import ctypes
import functools
import importlib
import importlib.util
import os
import warnings
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cached_property
from types import SimpleNamespace
from typing import Concatenate, Literal, NamedTuple, ParamSpec, TypeVar, cast, get_args

import numpy as np

from tilesparse.backends.contract import (
    AttentionKernels,
    Backend,
    GeometryKernels,
    MessageKernels,
    OuterKernels,
    ProductKernels,
    StructureKernels,
    UnsortedKernels,
)
from tilesparse.backends.cpu.kernels import CpuKernels
from tilesparse.backends.portable.kernels import PortableKernels
from tilesparse.backends.portable.messages.row_schedule import RowSchedule
from tilesparse.backends.portable.vector_ops import VectorOps
from tilesparse.formats.csr import Array
from tilesparse.formats.tensor import Tensor
from tilesparse.frameworks import NUMPY, convert, framework_named
from tilesparse.frameworks.adapter import STREAMED, Framework

BackendName = Literal["cpu", "triton", "portable"]  # those that a caller can force
BACKENDS = get_args(BackendName)
FORCED: ContextVar[str | None] = ContextVar("tilesparse_backend", default=None)

# For each kind of device that Triton serves: its compiler's package, what installs that, and the planner's model.
_TRITONS = {
    "cpu": ("triton", "triton", "hopper"),
    "cuda": ("triton.backends.nvidia", "triton", "hopper"),
    "npu": ("triton.backends.ascend", "triton-ascend", "ascend"),
}

# `os.environ.get` takes over a microsecond to find that a variable is not set.
_getenv = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.c_char_p)(("getenv", ctypes.pythonapi))

P = ParamSpec("P")
R = TypeVar("R")


class Rows(NamedTuple):
    """A matrix as the argument of a message-passing kernel. The back end that has the kernel gets its own schedule."""

    schedule_on: Callable[["Executor"], object]


@dataclass(frozen=True, eq=False)
class Executor:
    """A back end, for one framework's arrays on one device. There is one for each, from the functions below.

    Each family of kernels is the back end's own, and the portable back end's where it has none. `messages` and
    `attention` take and give the caller's arrays. `products`, `structure` and `geometry` are used through `native`.
    """

    backend: str
    framework: Framework
    device: str
    model: str  # the planner's name for the device

    @cached_property
    def native(self) -> "Executor":
        """This back end for the arrays that its kernels take. What is cached for a device is cached under it."""
        if self.backend == "cpu":
            return HOST
        framework = framework_named("torch") if self.backend == "triton" else self.framework
        return _executor(self.backend, framework, self.device, self.model)

    @cached_property
    def portable(self) -> "Executor":
        return _executor("portable", self.framework, self.device, "portable")

    @cached_property
    def vectors(self) -> VectorOps:
        return VectorOps(self.framework, self.device)

    @cached_property
    def products(self) -> ProductKernels[Tensor, object]:
        return cast("ProductKernels[Tensor, object]", self._family(ProductKernels, converts=False))

    @cached_property
    def structure(self) -> StructureKernels[Tensor]:
        return cast("StructureKernels[Tensor]", self._family(StructureKernels, converts=False))

    @cached_property
    def geometry(self) -> GeometryKernels[Tensor]:
        return cast("GeometryKernels[Tensor]", self._family(GeometryKernels, converts=False))

    @cached_property
    def messages(self) -> MessageKernels[Tensor, Rows]:
        return cast("MessageKernels[Tensor, Rows]", self._family(MessageKernels, converts=True))

    @cached_property
    def attention(self) -> AttentionKernels[Tensor, Rows] | None:
        """None where there is no fused attention, which has no portable kernels."""
        return cast("AttentionKernels[Tensor, Rows] | None", self._optional_family(AttentionKernels))

    @cached_property
    def outer(self) -> OuterKernels[Tensor, Rows] | None:
        """None where a vector that all heads share is copied for each."""
        return cast("OuterKernels[Tensor, Rows] | None", self._optional_family(OuterKernels))

    @cached_property
    def unsorted(self) -> UnsortedKernels[Tensor, Rows] | None:
        """None where groups are always sorted first."""
        return cast("UnsortedKernels[Tensor, Rows] | None", self._optional_family(UnsortedKernels))

    def run_portable(
        self, kernel: Callable[Concatenate[RowSchedule, P], R], rows: Rows, *args: P.args, **kwargs: P.kwargs
    ) -> R:
        """Call a portable definition that is not in the contract, because no other back end has a kernel for it."""
        with np.errstate(all="ignore"):
            return kernel(cast(RowSchedule, rows.schedule_on(self.portable)), *args, **kwargs)

    def fetch(self, array: Tensor) -> Tensor:
        """An array of any framework and device, here. It may share the original's memory."""
        return convert(array, self.framework, self.device)

    def synchronize(self) -> None:
        """Wait for arrays that will be cached, so that any stream may read them."""
        if self.device.startswith(STREAMED):
            self.framework.synchronize(self.device)

    @cached_property
    def _kernels(self) -> Backend:
        if self.backend == "portable":
            return PortableKernels(self.framework, self.device)  # mypy refuses this unless it has every kernel.
        return _import_kernels(self.backend)(self.native.framework, self.device)

    def _family(self, protocol: type, *, converts: bool) -> SimpleNamespace:
        kernels = {}
        for name in (name for name in vars(protocol) if not name.startswith("_")):
            on = self if name in vars(type(self._kernels)) else self.portable
            kernels[name] = on._converting(getattr(on._kernels, name)) if converts else getattr(on._kernels, name)
        return SimpleNamespace(**kernels)

    def _optional_family(self, protocol: type) -> SimpleNamespace | None:
        return self._family(protocol, converts=True) if protocol in type(self._kernels).__mro__ else None

    def _converting(self, kernel: Callable[..., object]) -> Callable[..., object]:
        """The kernel for `Rows` and for the caller's arrays, with results like the first of those."""
        framework, native = self.framework, self.native
        to_kernel = framework.to_kernel if native is HOST else functools.partial(convert, target=native.framework)

        def call(*args: object) -> object:
            converted, like = list(args), None
            for at, given in enumerate(args):
                if type(given) is Rows:
                    converted[at] = given.schedule_on(native)
                elif hasattr(given, "shape"):
                    array = cast(Tensor, given)
                    converted[at], like = to_kernel(array), array if like is None else like
            with np.errstate(all="ignore"):
                results = kernel(*converted)
            if like is None:
                return results
            if isinstance(results, tuple):
                return tuple([self._from_kernel(result, like) for result in results])
            return self._from_kernel(cast(Array, results), like)

        return call

    def _from_kernel(self, result: Array, like: Tensor) -> Tensor:
        return self.framework.from_kernel(result, like) if self.backend == "cpu" else convert(result, self.framework)


_EXECUTORS: dict[tuple[str, Framework, str, str], Executor] = {}


def _executor(backend: str, framework: Framework, device: str, model: str) -> Executor:
    """Caches compare executors by identity, so threads that ask at once must get the same one."""
    key = backend, framework, device, model
    return _EXECUTORS.get(key) or _EXECUTORS.setdefault(key, Executor(*key))


HOST = _executor("cpu", NUMPY, "cpu", "cpu")


def _import_kernels(backend: str) -> type[Backend]:
    """Those for accelerators are imported on first use, since they need packages that may be missing."""
    if backend == "cpu":
        return CpuKernels
    if backend == "triton":
        from tilesparse.backends.triton.kernels import TritonKernels

        return TritonKernels
    from tilesparse.backends.cuda.kernels import CudaKernels

    return CudaKernels


def forced_backend() -> str | None:
    """What `use_backend` or else `TILESPARSE_BACKEND` names, if anything."""
    name = FORCED.get() or (_getenv(b"TILESPARSE_BACKEND") and os.environ.get("TILESPARSE_BACKEND"))
    if name and name not in BACKENDS:
        raise ValueError(f"TILESPARSE_BACKEND must be one of {', '.join(map(repr, BACKENDS))}, got {name!r}")
    return name or None


def executor_on(framework: Framework, device: str, forced: str | None) -> Executor:
    """The executor for dense operands on a device. A forced back end that cannot take them is an error."""
    if device == "cpu" and forced in (None, "cpu"):
        return _executor("cpu", framework, device, "cpu")
    kind = device.partition(":")[0]
    if forced == "cpu":
        raise ValueError(f"the cpu back end takes operands in host memory, got one on {device}; move it, or force none")
    if forced == "portable" or (forced is None and not _has_triton(kind, device)):
        return _executor("portable", framework, device, "portable")
    if kind not in _TRITONS:
        raise ValueError(f"the triton back end takes PyTorch tensors on cuda or npu, got an operand on {device}")
    package, distribution, model = _TRITONS[kind]
    if not (_is_installed("torch") and _is_installed(package)):
        raise ValueError(f"the triton back end needs PyTorch and Triton: pip install torch {distribution}")
    if device == "cpu" and not _is_triton_interpreted():
        raise ValueError(
            "the triton back end takes operands on cuda or npu, got one on the cpu; "
            "to run it in Triton's interpreter, set TRITON_INTERPRET=1 before Triton is imported"
        )
    return _executor("triton", framework, device, model)


def executor_for(framework: Framework, x: Tensor, forced: str | None) -> Executor:
    """The executor for one dense operand."""
    on = executor_on(framework, framework.device_of(x), forced)
    if on.model == "ascend" and framework.type_name(x) == "float64":
        raise TypeError(f"operands must be float16, bfloat16 or float32 on {on.device}, which has no float64")
    return on


def index_executor(framework: Framework, device: str, forced: str | None) -> Executor:
    """The executor for a matrix's indices. It is a native one, and needs no Triton, which has no kernels for them."""
    is_host = forced == "cpu" or (device, forced) == ("cpu", None)
    return HOST if is_host else _executor("portable", framework, device, "portable")


def spgemm_executor(indices_on: Executor, forced: str | None) -> Executor:
    """The executor for the product of two structures. Forcing "triton" means the hash kernels, if they can run."""
    if indices_on is HOST or forced == "portable" or not _has_hash_kernels(indices_on.framework, indices_on.device):
        return indices_on
    return _executor("cuda", indices_on.framework, indices_on.device, "hopper")


def planning_executor(framework: Framework, device: str, tune: bool) -> tuple[str, Executor | None]:
    """The model that a matrix on a device is planned for, and where that can be timed.

    Triton may be forced while the matrix is still on the host, and only tuning needs the device.
    """
    forced = forced_backend()
    if (forced, device, tune) == ("triton", "cpu", False):
        return _TRITONS["cpu"][2], None
    on = executor_on(framework, device, forced).native
    return on.model, on


def _is_triton_interpreted() -> bool:
    from tilesparse.backends.triton import launch

    return launch.INTERPRETED


def _has_triton(kind: str, device: str) -> bool:
    return kind in _TRITONS and _is_installed(_TRITONS[kind][0]) and (kind != "cuda" or _suits_triton(device))


@functools.cache
def _suits_triton(device: str) -> bool:
    """Triton supports no card before Ampere, and the kernels need 3.6. PyTorch calls AMD's cards "cuda" too."""
    torch, release = framework_named("torch").xp, importlib.import_module("triton").__version__.split(".")[:2]
    return (
        tuple(map(int, release)) >= (3, 6)
        and not torch.version.hip
        and torch.cuda.get_device_capability(device)[0] >= 8
    )


@functools.cache
def _is_installed(package: str) -> bool:
    return all(importlib.util.find_spec(name) for name in (package.partition(".")[0], package))


def _has_hash_kernels(framework: Framework, device: str) -> bool:
    is_nvidia = framework.NAME == "torch" and device.startswith("cuda") and not framework.xp.version.hip
    return is_nvidia and _runs_ptx(device)


@functools.cache
def _runs_ptx(device: str) -> bool:
    """Whether a kernel compiles and runs there. LLVM may lack PTX, or the card be too old."""
    from tilesparse.backends.cuda.launch import try_a_kernel

    framework = framework_named("torch")
    try:
        with framework.outside_transforms():
            return try_a_kernel(device)
    except framework.xp.OutOfMemoryError:
        raise
    except (OSError, RuntimeError) as error:
        warnings.warn(f"SpGEMM on {device} takes the slower portable kernels: {error}", stacklevel=1)
        return False
