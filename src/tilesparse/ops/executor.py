"""Which back end runs an operator."""

import functools
import importlib
import importlib.util
import os
from contextvars import ContextVar
from typing import Any, NamedTuple

from tilesparse.frameworks import framework_named
from tilesparse.frameworks.adapter import Framework

BACKENDS = ("cpu", "triton", "portable")
FORCED: ContextVar[str | None] = ContextVar("tilesparse_backend", default=None)

# For each kind of device that Triton serves: its compiler's package, what installs that, and the planner's model.
_TRITONS = {
    "cpu": ("triton", "triton", "hopper"),
    "cuda": ("triton.backends.nvidia", "triton", "hopper"),
    "npu": ("triton.backends.ascend", "triton-ascend", "ascend"),
}


class Place(NamedTuple):
    """A back end, the framework and device of the arrays that it is given, and the planner's model of it."""

    backend: str
    framework: Framework
    device: str
    model: str

    def module(self, name: str) -> Any:
        """One operator's file in this back end. Triton is imported only once it is needed."""
        return _module(self.backend, name)


@functools.cache
def _module(backend: str, name: str) -> Any:
    family = {"launch": "", "spmm": "products.", "spmv": "products."}.get(name, "messages.")
    return importlib.import_module(f"tilesparse.backends.{backend}.{family}{name}")


def forced_backend() -> str | None:
    """What `use_backend` or else `TILESPARSE_BACKEND` names, if anything."""
    name = FORCED.get() or os.environ.get("TILESPARSE_BACKEND")
    if name and name not in BACKENDS:
        raise ValueError(f"TILESPARSE_BACKEND must be one of {', '.join(map(repr, BACKENDS))}, got {name!r}")
    return name or None


def stays_on_cpu(framework: Framework, array: Any, forced: str | None) -> bool:
    """Whether the array goes to the cpu back end. It is the quick part of `place_on`."""
    return (forced is None or forced == "cpu") and framework.device_of(array) == "cpu"


def place_on(framework: Framework, device: str, forced: str | None) -> Place:
    """Where operands on a device are multiplied. A forced back end that cannot take them is an error."""
    kind = device.partition(":")[0]
    if forced == "cpu" and device != "cpu":
        raise ValueError(f"the cpu back end takes operands in host memory, got one on {device}; move it, or force none")
    if device == "cpu" and forced in (None, "cpu"):
        return Place("cpu", framework, device, "cpu")
    if forced == "portable" or (forced is None and not _has_triton(kind, device)):
        return Place("portable", framework, device, "portable")
    if kind not in _TRITONS:
        raise ValueError(f"the triton back end takes PyTorch tensors on cuda or npu, got an operand on {device}")
    package, distribution, model = _TRITONS[kind]
    if not (_is_installed("torch") and _is_installed(package)):
        raise ValueError(f"the triton back end needs PyTorch and Triton: pip install torch {distribution}")
    if device == "cpu" and not _module("triton", "launch").INTERPRETED:
        raise ValueError(
            "the triton back end takes operands on cuda or npu, got one on the cpu; "
            "to run it in Triton's interpreter, set TRITON_INTERPRET=1 before Triton is imported"
        )
    return Place("triton", framework_named("torch"), device, model)


def place_of(framework: Framework, backend: str | None, x: Any) -> Place:
    """Where an operator runs, given its dense operand and any back end that is forced."""
    place = place_on(framework, framework.device_of(x), backend)
    if place.model == "ascend" and framework.type_name(x) == "float64":
        raise TypeError(f"operands must be float16, bfloat16 or float32 on {place.device}, which has no float64")
    return place


def planning_place(framework: Framework, device: str, tune: bool) -> tuple[str, Place | None]:
    """The model that a matrix on a device is planned for, and where that can be timed.

    Triton may be forced while the matrix is still on the host, and only tuning needs the device.
    """
    forced = forced_backend()
    if (forced, device, tune) == ("triton", "cpu", False):
        return _TRITONS["cpu"][2], None
    place = place_on(framework, device, forced)
    return place.model, place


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


def has_hash_kernels(framework: Framework, device: str, forced: str | None) -> bool:
    """Whether SpGEMM runs in numba-cuda's kernels. They belong to the triton back end, which cannot express them."""
    if framework.NAME != "torch":
        return False
    if device.startswith("cuda"):
        return forced != "portable" and not framework.xp.version.hip and _has_numba_cuda()
    return (device, forced) == ("cpu", "triton") and os.environ.get("NUMBA_ENABLE_CUDASIM") == "1"


@functools.cache
def _has_numba_cuda() -> bool:
    """With NVIDIA's compiler, which it does not bring unless asked to."""
    return _is_installed("numba_cuda") and bool(importlib.import_module("numba.cuda").is_available())
