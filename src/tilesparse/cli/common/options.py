"""The arguments and options that several commands share."""

from enum import StrEnum
from typing import Annotated

from typer import Argument, Option

from tilesparse.runtime.limits import MAX_DIMENSION

DEFAULT_WIDTH = 128
MAX_WIDTH = MAX_DIMENSION
MATRIX_HELP = "A matrix file, a saved plan, or gen:NAME[@SCALE]."


class Strategy(StrEnum):
    auto = "auto"
    rows = "rows"
    tiles = "tiles"
    hybrid = "hybrid"
    amb = "amb"


class Dtype(StrEnum):
    float32 = "float32"
    float64 = "float64"
    float16 = "float16"
    bfloat16 = "bfloat16"


Matrix = Annotated[str, Argument(metavar="MATRIX", help=MATRIX_HELP, show_default=False)]
Json = Annotated[bool, Option("--json", help="Print one JSON object and nothing else.")]

Width = Annotated[
    int | None,
    Option(min=1, max=MAX_WIDTH, metavar="N", help=f"Columns of the dense operand; {DEFAULT_WIDTH} unless given."),
]
StrategyOption = Annotated[
    Strategy | None, Option(help="Force one engine, both, or for vectors the AMB format; auto unless given.")
]
Tune = Annotated[bool, Option("--tune", help="Time the engines and move work between them.")]

Rounding = Annotated[Dtype | None, Option(help="Round the inputs to this type; otherwise they promote as in SciPy.")]
Device = Annotated[str, Option(metavar="cpu|cuda|npu|ascend", help="Where the product is taken.")]
Framework = Annotated[
    str | None,
    Option(metavar="numpy|torch|mindspore", help="Whose arrays; by default the one that has the device."),
]
