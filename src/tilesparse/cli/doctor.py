"""`tilesparse doctor`: what this machine has, and what tilesparse would do with it."""

import importlib.metadata
import importlib.util
import os
import platform

import numpy as np

from tilesparse.api.settings import get_num_threads
from tilesparse.cli.common import options
from tilesparse.cli.common.display import Section, print_sections, size
from tilesparse.cli.common.placement import find_placement
from tilesparse.runtime.generator.disk_cache import cache_folder
from tilesparse.runtime.host import describe_host
from tilesparse.runtime.limits import memory_bytes

_PACKAGES = (
    "tilesparse",
    "numpy",
    "scipy",
    "llvmlite",
    "torch",
    "torch-npu",
    "triton",
    "triton-ascend",
    "mindspore",
    "matplotlib",
    "mkl",
)
_SETTINGS = ("TILESPARSE_", "OMP_", "TRITON_")
# They are tried before the "cpu", since MindSpore keeps to the first device that it is given.
_ACCELERATORS = {"torch": ("npu", "cuda"), "mindspore": ("ascend",)}


def doctor(as_json: options.Json = False) -> None:
    """Show the processor, threads, frameworks and back ends."""
    packages, host = {name: _version(name) for name in _PACKAGES}, describe_host()
    warnings, devices = _warnings(packages), _devices()
    environment = {name: value for name, value in sorted(os.environ.items()) if name.startswith(_SETTINGS)}
    report = {
        "host": {**host._asdict(), "memory_bytes": memory_bytes()},
        "threads": get_num_threads(),
        "kernel_cache": str(cache_folder()),
        "python": platform.python_version(),
        "platform": platform.platform(),
        "packages": packages,
        "warnings": warnings,
        "devices": devices,
        "environment": environment,
    }
    facts = [
        ("processor", host.cpu),
        ("instruction set", f"{host.isa}: {host.registers} registers of {8 * host.vector_bytes} bits"),
        ("caches", f"L1 {size(host.l1_bytes)}, L2 {size(host.l2_bytes)}, L3 {size(host.l3_bytes)}"),
        ("memory", size(memory_bytes())),
        ("threads", str(report["threads"])),
        ("kernel cache", str(cache_folder())),
        ("python", f"{report['python']} on {report['platform']}"),
        *((name, version or "not installed") for name, version in packages.items()),
    ]
    for place in devices:
        outcome = f"{place['backend']} back end" if place["backend"] else f"no back end: {place['problem']}"
        facts.append((f"{place['framework']} on {place['device']}", outcome))
    facts += [*environment.items(), *(("warning", text) for text in warnings)]
    print_sections(Section(report, facts), as_json=as_json)


def _version(package: str) -> str | None:
    try:
        return importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:
        return None


def _devices() -> list[dict[str, str | None]]:
    """Each place where a dense operand can be, with its back end, or with why it has none."""
    found = [_device("numpy", "cpu")]
    for framework, accelerators in _ACCELERATORS.items():
        if importlib.util.find_spec(framework) is not None:
            found += [_device(framework, device) for device in (*accelerators, "cpu")][::-1]
    return found


def _device(framework: str, device: str) -> dict[str, str | None]:
    backend = problem = None
    try:
        _, device, backend = find_placement(device, framework)
    except ValueError as error:
        problem = str(error)
    except (ImportError, OSError, RuntimeError) as error:
        problem = f"{framework} does not import: {error}"
    return {"framework": framework, "device": device, "backend": backend, "problem": problem}


def _warnings(packages: dict[str, str | None]) -> list[str]:
    if packages["mindspore"] and not np.__version__.startswith("1."):
        return [f"MindSpore is unreliable with NumPy {np.__version__}: pip install 'numpy<2'"]
    return []
