"""The framework, type and device in which a matrix returns its indices."""

import importlib.util
from typing import Any, NamedTuple

import numpy as np

from tilesparse import frameworks
from tilesparse.api.checks.arguments import check_choice
from tilesparse.api.types import Device
from tilesparse.backends.cpu.operands import copied
from tilesparse.formats.tensor import Tensor
from tilesparse.frameworks import framework_named, framework_of
from tilesparse.ops.executor import Executor, forced_backend, index_executor
from tilesparse.runtime import memory

_ID_TYPES = {name: np.dtype(name) for name in ("int32", "int64")}
_TITLES = {"torch": "PyTorch", "mindspore": "MindSpore"}
# The framework that each device name implies. Any other name but "cpu" implies PyTorch.
_DEVICE_FRAMEWORKS = {"ascend": "mindspore", "gpu": "mindspore"}


class IndexSpec(NamedTuple):
    """The framework, integer type and device of a matrix's given indices, which its accessors also return."""

    framework: str
    index_type: str
    device: str = "cpu"

    def executor(self, *, can_be_forced: bool = True) -> Executor:
        """The executor for operators on the structure. Constructors ignore a forced back end, to keep the device."""
        return index_executor(framework_named(self.framework), self.device, forced_backend() if can_be_forced else None)

    def id_name(self, bound: int) -> str:
        """The integer type for ids up to `bound`: the matrix's own, unless they need int64."""
        return "int64" if bound >= 2**31 else self.index_type

    def indices(self, ids: Tensor, bound: int, *, is_fresh: bool = False) -> Any:
        """Ids up to `bound`, converted for the caller. `is_fresh` says that nothing else holds them, to save a copy."""
        element, target = self.id_name(bound), framework_named(self.framework)
        if isinstance(ids, np.ndarray):
            if not (is_fresh and ids.itemsize == _ID_TYPES[element].itemsize):
                ids = copied(ids, memory.long_lived(len(ids), _ID_TYPES[element]))
            return target.move(target.from_numpy(ids), self.device)
        return target.copy(ids) if target.type_name(ids) == element and not is_fresh else target.cast(ids, element)

    def holds(self, array: Tensor) -> bool:
        """Whether the array is of this framework and on this device."""
        framework = framework_of(array)
        return (framework.NAME, framework.device_of(array)) == (self.framework, self.device)

    def moved(self, device: Device, framework: str | None) -> "IndexSpec":
        """This spec on another device. By default the framework stays, unless it is NumPy and the device no CPU."""
        check_choice(framework, "framework", (None, *frameworks.NAMES))
        kind = str(device).lower().partition(":")[0]
        stays = self.framework != "numpy" or kind == "cpu"
        framework = framework or (self.framework if stays else _DEVICE_FRAMEWORKS.get(kind, "torch"))
        if importlib.util.find_spec(framework) is None:
            raise ValueError(
                f"device {str(device)!r} in {_TITLES[framework]} is not available: "
                f"install {_TITLES[framework]} with `pip install {framework}`"
            )
        return IndexSpec(framework, self.index_type, framework_named(framework).find_device(device))
