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
# The framework whose word for a device this is. Any other word but "cpu" is PyTorch's.
_OWNERS = {"ascend": "mindspore", "gpu": "mindspore"}


class IndexSpec(NamedTuple):
    """How a matrix's indices were given, which is how it gives them back."""

    framework: str
    index_type: str
    device: str = "cpu"

    def executor(self, *, can_be_forced: bool = True) -> Executor:
        """Where operators on the structure run. A new matrix's indices stay on their device whatever is forced."""
        return index_executor(framework_named(self.framework), self.device, forced_backend() if can_be_forced else None)

    def id_name(self, bound: int) -> str:
        """The type of ids up to `bound`."""
        return "int64" if bound >= 2**31 else self.index_type

    def indices(self, ids: Tensor, bound: int, *, is_fresh: bool = False) -> Any:
        """Ids up to `bound`, as the caller gets them. They are copied unless they are fresh."""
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
        """This on a device that a caller named. Without `framework`, NumPy gives way to one that has devices."""
        check_choice(framework, "framework", (None, *frameworks.NAMES))
        kind = str(device).lower().partition(":")[0]
        if framework is None:
            framework = self.framework if self.framework != "numpy" or kind == "cpu" else _OWNERS.get(kind, "torch")
        if importlib.util.find_spec(framework) is None:
            raise ValueError(
                f"device {str(device)!r} in {_TITLES[framework]} is not available: "
                f"install {_TITLES[framework]} with `pip install {framework}`"
            )
        return IndexSpec(framework, self.index_type, framework_named(framework).find_device(device))
