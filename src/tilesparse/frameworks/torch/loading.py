"""`import tilesparse` is enough to load an exported program, although it does not import PyTorch."""

import sys
from importlib.abc import MetaPathFinder

from tilesparse.frameworks import framework_named

_LOADER = "torch.export.pt2_archive"  # `torch.export.load` imports it, and then looks for the program's operators.


class _Watcher(MetaPathFinder):
    """It finds no module itself, and only sees that one being imported."""

    def find_spec(self, fullname: str, *_: object, **__: object) -> None:
        if fullname == _LOADER:
            framework_named("torch")


def define_operator_before_loading() -> None:
    """Have PyTorch's adapter, which defines our operator, loaded by the time that a saved program needs it."""
    if _LOADER in sys.modules:
        framework_named("torch")
    else:
        sys.meta_path.insert(0, _Watcher())
