"""Where a command multiplies."""

from typing import NamedTuple

from tilesparse.api.home import Home
from tilesparse.api.matrix import SparseMatrix
from tilesparse.frameworks import NAMES, framework_named
from tilesparse.frameworks.adapter import has_float64
from tilesparse.ops.backend import forced_backend, place_on


class Placement(NamedTuple):
    """A framework and a device that are present, and the back end that they get."""

    framework: str
    device: str
    backend: str

    def holding(self, matrix: SparseMatrix) -> SparseMatrix:
        """The matrix's structure and values, there."""
        return matrix.to(self.device, framework=self.framework)

    def check_type(self, dtype: str | None) -> None:
        """Refuse a type that a product cannot have there."""
        if (self.framework, dtype) == ("numpy", "bfloat16"):
            raise ValueError("NumPy has no bfloat16; add --framework torch")
        if dtype == "float64" and not has_float64(self.device):
            raise ValueError("the product would be in float64, which Ascend lacks; add --dtype float32 or float16")


def find_placement(device: str, framework: str | None) -> Placement:
    """What is missing is an error that says what to install, and never a reason to use the CPU."""
    if framework not in (None, *NAMES):
        raise ValueError(f"--framework must be one of {', '.join(NAMES)}, got {framework!r}")
    home = Home("numpy", "int64").moved(device, framework)
    place = place_on(framework_named(home.framework), home.device, forced_backend())
    return Placement(home.framework, home.device, place.backend)
