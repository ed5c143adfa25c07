"""Where a command multiplies."""

from typing import NamedTuple, cast

from tilesparse.api.matrix.index_spec import IndexSpec
from tilesparse.api.matrix.sparse_matrix import SparseMatrix
from tilesparse.frameworks import NAMES, FrameworkName, framework_named
from tilesparse.frameworks.adapter import has_float64
from tilesparse.ops.executor import executor_on, forced_backend


class Placement(NamedTuple):
    """A framework and a device that are present, and the back end that they get."""

    framework: FrameworkName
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
    spec = IndexSpec("numpy", "int64").moved(device, framework)
    on = executor_on(framework_named(spec.framework), spec.device, forced_backend())
    return Placement(cast(FrameworkName, spec.framework), spec.device, on.backend)
