"""The settings that only timing a device can decide: how kernels are launched, and what the planner's engines cost.

Each of the planner's models of an accelerator has a JSON file here. `scripts/check-device tune` writes another, which
can replace it, or be named by `TILESPARSE_TUNING`. docs/devices.md describes the format.
"""

import functools
import json
import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

VERSION = 1
_MODELS = ("hopper", "ascend")


class LaunchShape(NamedTuple):
    """How one kernel is launched. Ascend has no warps, and no limit on registers."""

    block: int  # the most columns in a product's program, or the lanes or numbers in another kernel's
    warps: int
    stages: int  # the tile engine's pipeline, or the steps that the row engine unrolls
    registers: int


class Costs(NamedTuple):
    """In the time that it takes to gather one byte from the shared cache."""

    gather: float  # the fixed cost of gathering one row of the dense operand
    miss: float  # the extra cost of a byte that comes from main memory
    tiles: dict[str, float]  # by kind of arithmetic: the tile engine's true cost, over what the hardware's rates imply


class Tuning(NamedTuple):
    model: str
    measured_on: str | None  # the device's name, or None for estimates
    launches: dict[str, LaunchShape]
    costs: Costs

    def to_json(self) -> str:
        launches = {name: shape._asdict() for name, shape in self.launches.items()}
        fields = self._asdict() | {"launches": launches, "costs": self.costs._asdict()}
        return json.dumps({"version": VERSION} | fields, indent=1) + "\n"


_in_use: dict[str, Tuning] = {}


def kind_of(itemsize: int, tf32: bool = False) -> str:
    """The name of a kind of arithmetic."""
    return {2: "half", 4: "tf32" if tf32 else "float32", 8: "float64"}[itemsize]


def tuning_of(model: str) -> Tuning:
    """That of "hopper" or "ascend". `TILESPARSE_TUNING` is read once."""
    if model not in _in_use:
        named = read(Path(path)) if (path := os.environ.get("TILESPARSE_TUNING")) else None
        _in_use[model] = named if named and named.model == model else _packaged(model)
    return _in_use[model]


@contextmanager
def trying(tuning: Tuning) -> Iterator[None]:
    """Use a tuning in the whole process for a while. What is planned or launched meanwhile keeps it."""
    before, _in_use[tuning.model] = tuning_of(tuning.model), tuning
    try:
        yield
    finally:
        _in_use[tuning.model] = before


def read(path: Path) -> Tuning:
    """A file that has every setting, each in its range."""
    try:
        tuning = _parse(path)
        _check(tuning)
    except (AttributeError, KeyError, OSError, TypeError, ValueError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise ValueError(f"{path} is not a tuning that `scripts/check-device tune` wrote: {cause}") from None
    return tuning


@functools.cache
def _packaged(model: str) -> Tuning:
    return _parse(Path(__file__).with_name(f"{model}.json"))


def _parse(path: Path) -> Tuning:
    fields = json.loads(path.read_bytes())
    if fields["version"] != VERSION or fields["model"] not in _MODELS:
        raise ValueError(f"it must be of version {VERSION} and for one of {', '.join(_MODELS)}")
    launches = {name: LaunchShape(**shape) for name, shape in fields["launches"].items()}
    return Tuning(fields["model"], fields["measured_on"], launches, Costs(**fields["costs"]))


def _check(tuning: Tuning) -> None:
    packaged = _packaged(tuning.model)
    for name in packaged.launches:
        block, warps, stages, registers = shape = tuning.launches[name]
        is_whole = all(type(number) is int for number in shape) and block.bit_count() == warps.bit_count() == 1
        if not (is_whole and 32 <= block <= 8192 and 1 <= warps <= 16 and 1 <= stages <= 16 and 32 <= registers <= 255):
            raise ValueError(f"no kernel takes {name} = {tuple(shape)}")
    costs = tuning.costs
    if not all(
        0 < cost < math.inf for cost in (costs.gather, costs.miss, *map(costs.tiles.__getitem__, packaged.costs.tiles))
    ):
        raise ValueError("every cost must be above 0")
