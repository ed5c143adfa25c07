"""The checks of `plan`'s options."""

from tilesparse.api.checks.arguments import check_choice, check_count
from tilesparse.frameworks.adapter import FLOAT_TYPES
from tilesparse.planning.planner import STRATEGIES, Options
from tilesparse.runtime.limits import MAX_DIMENSION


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
