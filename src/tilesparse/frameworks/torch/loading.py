"""Makes `import tilesparse` enough for `torch.export.load` to find our operator, without importing PyTorch."""

import sys
from importlib.abc import MetaPathFinder

from tilesparse.frameworks import framework_named
from tilesparse.frameworks.torch_private_modules import EXPORT_LOADER


class _Watcher(MetaPathFinder):
    """An import hook that finds no modules. It loads our adapter when PyTorch imports its loader of programs."""

    def find_spec(self, fullname: str, *_: object, **__: object) -> None:
        if fullname == EXPORT_LOADER:
            framework_named("torch")


def define_operator_before_loading() -> None:
    """Have PyTorch's adapter, which defines our operator, loaded by the time that a saved program needs it."""
    if EXPORT_LOADER in sys.modules:
        framework_named("torch")
    else:
        sys.meta_path.insert(0, _Watcher())
