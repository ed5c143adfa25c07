"""Where a matrix's accessors answer."""

import importlib.util
from typing import Any, NamedTuple

import numpy as np

from tilesparse import frameworks
from tilesparse.api.checks import check_choice
from tilesparse.formats.csr import Array, id_type
from tilesparse.frameworks import framework_named, framework_of, upload

_TITLES = {"torch": "PyTorch", "mindspore": "MindSpore"}
# The framework whose word for a device this is. Any other word but "cpu" is PyTorch's.
_OWNERS = {"ascend": "mindspore", "gpu": "mindspore"}


class Home(NamedTuple):
    """How a matrix's indices were given, which is how it gives them back."""

    framework: str
    index_type: str
    device: str = "cpu"

    def indices(self, ids: Array, bound: int) -> Any:
        """A fresh array of ids up to `bound`, widened if the index type could not hold that."""
        dtype = np.promote_types(self.index_type, id_type(bound))
        return upload(framework_named(self.framework), self.device, ids.astype(dtype))

    def holds(self, array: Any) -> bool:
        """Whether the array is of this framework and on this device."""
        framework = framework_of(array)
        return (framework.NAME, framework.device_of(array)) == (self.framework, self.device)

    def moved(self, device: Any, framework: str | None) -> "Home":
        """This home on a device that a caller named. Without `framework`, NumPy gives way to one that has devices."""
        check_choice(framework, "framework", (None, *frameworks.NAMES))
        kind = str(device).lower().partition(":")[0]
        if framework is None:
            framework = self.framework if self.framework != "numpy" or kind == "cpu" else _OWNERS.get(kind, "torch")
        if importlib.util.find_spec(framework) is None:
            raise ValueError(
                f"device {str(device)!r} in {_TITLES[framework]} is not available: "
                f"install {_TITLES[framework]} with `pip install {framework}`"
            )
        return Home(framework, self.index_type, framework_named(framework).find_device(device))
