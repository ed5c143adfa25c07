"""`tilesparse doctor`: what this machine has, and what tilesparse would do with it."""

import importlib.metadata
import importlib.util
import os
import platform
from typing import Any

from tilesparse.api.settings import current_backend, get_num_threads
from tilesparse.cli import options
from tilesparse.cli.display import print_facts, print_json, size
from tilesparse.runtime.host import describe_host
from tilesparse.runtime.limits import memory_bytes

_PACKAGES = ("tilesparse", "numpy", "scipy", "numba", "llvmlite", "torch", "mindspore", "matplotlib", "mkl")
_SETTINGS = ("TILESPARSE_", "NUMBA_", "OMP_")


def doctor(as_json: options.Json = False) -> None:
    """Show the processor, threads, frameworks and back ends."""
    report: dict[str, Any] = {
        "host": {**describe_host()._asdict(), "memory_bytes": memory_bytes()},
        "threads": get_num_threads(),
        "python": platform.python_version(),
        "platform": platform.platform(),
        "packages": {name: _version(name) for name in _PACKAGES},
        "devices": _devices(),
        "environment": {name: value for name, value in sorted(os.environ.items()) if name.startswith(_SETTINGS)},
    }
    if as_json:
        print_json(report)
    else:
        print_facts(_facts(report))


def _version(package: str) -> str | None:
    try:
        return importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:
        return None


def _devices() -> list[dict[str, str | None]]:
    """Each place where a dense operand can be, with its back end, or with why it has none."""
    found = [_device("numpy", "cpu")]
    if importlib.util.find_spec("torch") is not None:
        try:
            import torch
        except (ImportError, OSError) as error:
            found.append(_device("torch", "cpu", f"PyTorch does not import: {error}"))
        else:
            found.append(_device("torch", "cpu"))
            # Counting raises in a CUDA build that has no driver.
            for index in range(torch.accelerator.device_count() if torch.accelerator.is_available() else 0):
                name = f"{torch.accelerator.current_accelerator()}:{index}"
                found.append(_device("torch", name, "this version has the cpu back end only"))
    if importlib.util.find_spec("mindspore") is not None:
        found.append(_device("mindspore", "any", "this version takes NumPy and PyTorch operands only"))
    return found


def _device(framework: str, device: str, problem: str | None = None) -> dict[str, str | None]:
    try:
        backend = None if problem else current_backend()
    except ValueError as error:
        backend, problem = None, str(error)
    return {
        "framework": framework,
        "device": device,
        "backend": backend,
        "problem": problem,
    }


def _facts(report: dict[str, Any]) -> list[tuple[str, str]]:
    host = report["host"]
    facts = [
        ("processor", host["cpu"]),
        (
            "instruction set",
            f"{host['isa']}: {host['registers']} registers of {8 * host['vector_bytes']} bits",
        ),
        ("caches", ", ".join(f"L{level} {size(host[f'l{level}_bytes'])}" for level in (1, 2, 3))),
        ("memory", size(host["memory_bytes"])),
        ("threads", str(report["threads"])),
        ("python", f"{report['python']} on {report['platform']}"),
        *((name, version or "not installed") for name, version in report["packages"].items()),
    ]
    for place in report["devices"]:
        outcome = f"{place['backend']} back end" if place["backend"] else f"no back end: {place['problem']}"
        facts.append((f"{place['framework']} on {place['device']}", outcome))
    return [*facts, *report["environment"].items()]
