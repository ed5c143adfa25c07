"""The options of `plan`: their types and their checks."""

from typing import Literal, TypedDict

from tilesparse.api.checks.arguments import check_choice, check_count
from tilesparse.api.types import Device, DType
from tilesparse.frameworks.adapter import FLOAT_TYPES
from tilesparse.planning.planner import STRATEGIES, Options, Strategy
from tilesparse.runtime.limits import MAX_DIMENSION


class PlanOptions(TypedDict, total=False):
    """The keyword arguments of `plan`, for functions that pass them on."""

    width: int
    dtype: DType | None
    device: Device | None
    strategy: Strategy
    reorder: bool | Literal["auto"]
    tune: bool
    precision: Literal["tf32"] | None


def check_options(
    width: int, dtype: str, strategy: str, reorder: bool | str, tune: bool, precision: str | None
) -> Options:
    """The options as the planner takes them."""
    width = check_count(width, "width", 1, MAX_DIMENSION)
    check_choice(dtype, "dtype", FLOAT_TYPES)
    check_choice(strategy, "strategy", STRATEGIES)
    if strategy == "amb" and width != 1:
        raise ValueError(f"width must be 1 for the strategy 'amb', which multiplies vectors, got {width:,}")
    check_choice(reorder, "reorder", (True, False, "auto"))
    check_choice(tune, "tune", (True, False))
    check_choice(precision, "precision", (None, "tf32"))
    return Options(width, dtype, strategy, reorder if reorder == "auto" else bool(reorder), bool(tune), precision)
