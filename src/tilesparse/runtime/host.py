"""What the processor offers: vector width, registers and caches."""

import functools
import os
from pathlib import Path
from typing import NamedTuple

import llvmlite.binding as llvm

CACHE_LINE = 64

# Processors with a mesh interconnect: Intel's servers since 2017, by LLVM's names. Only the first has been measured.
_MESH_CPUS = ("skylake-avx512", "cascadelake", "cooperlake", "icelake-server", "sapphire", "emerald", "granite")


class Host(NamedTuple):
    """The processor that kernels are compiled for."""

    cpu: str
    isa: str
    vector_bytes: int
    registers: int
    l1_bytes: int
    l2_bytes: int
    l3_bytes: int

    @property
    def has_mesh(self) -> bool:
        """Whether the cores reach L3 over a mesh interconnect, through which one core reads it several times slower."""
        return self.cpu.startswith(_MESH_CPUS)


class Target(NamedTuple):
    """A processor as LLVM names it. `features` is a list such as "+avx2,-avx512f"."""

    triple: str
    cpu: str
    features: str


class InstructionSet(NamedTuple):
    """A family of vector instructions."""

    name: str
    vector_bytes: int
    registers: int


AVX512 = InstructionSet("AVX-512", 64, 32)
AVX2 = InstructionSet("AVX2", 32, 16)
SSE2 = InstructionSet("SSE2", 16, 16)
NEON = InstructionSet("NEON", 16, 32)
GENERIC = InstructionSet("generic", 16, 16)

# Assumed where the system does not say: the sizes of a typical server core, by cache level.
_TYPICAL_CACHES = {1: 32 << 10, 2: 1 << 20, 3: 16 << 20}


@functools.cache
def host_target() -> Target:
    """What kernels are compiled for: this processor, or an older one that the environment names."""
    named = os.environ.get("TILESPARSE_CPU_NAME")
    features = os.environ.get("TILESPARSE_CPU_FEATURES", "" if named else llvm.get_host_cpu_features().flatten())
    return Target(llvm.get_process_triple(), named or llvm.get_host_cpu_name(), features)


@functools.cache
def describe_host() -> Host:
    """The vectors of `host_target`, and this machine's caches."""
    caches = _TYPICAL_CACHES | _cache_sizes()
    return Host(host_target().cpu, *_instruction_set(), caches[1], caches[2], caches[3])


@functools.cache
def cpu_features() -> frozenset[str]:
    """LLVM's names for the features that compiled code may use."""
    return frozenset(name[1:] for name in host_target().features.split(",") if name.startswith("+"))


def is_arm() -> bool:
    """Whether this is a 64-bit Arm processor."""
    return host_target().triple.startswith(("aarch64", "arm64"))


def _instruction_set() -> InstructionSet:
    if is_arm():
        return NEON
    if "avx512f" in cpu_features():
        return AVX512
    if "avx2" in cpu_features():
        return AVX2
    return SSE2 if host_target().triple.startswith("x86_64") else GENERIC


def _cache_sizes() -> dict[int, int]:
    sizes = {}
    for size in Path("/sys/devices/system/cpu/cpu0/cache").glob("index*/size"):
        if size.with_name("type").read_text().strip() != "Instruction":
            sizes[int(size.with_name("level").read_text())] = int(size.read_text().strip("K\n")) << 10
    return {level: size for level, size in sizes.items() if size}
