"""The one line that a PyG program adds, and its reverse."""

import importlib
import importlib.util
import warnings

from tilesparse.pyg import extensions
from tilesparse.pyg.patches import Patches

_TESTED_RELEASES = ("2.6", "2.7", "2.8")
_installed: list[Patches] = []


def install() -> None:
    """Run PyG's stock layers on our operators, and stand in for its extensions.

    Call it before or after PyG is imported and models are made. From then on `torch_scatter`, `torch_sparse`,
    `torch_cluster` and `pyg_lib` resolve to ours, unless the real one is installed. A second call does nothing.

    Warns
    -----
    UserWarning
        If PyG's release is not one of those tested. Its layers are then left as they are.

    Examples
    --------
    >>> import tilesparse.pyg
    >>> tilesparse.pyg.install()
    >>> import torch_scatter
    >>> torch_scatter.scatter_add(torch.ones(3), torch.tensor([1, 0, 1]))
    tensor([1., 2.])
    >>> tilesparse.pyg.uninstall()
    """
    if _installed:
        return
    # PyG is imported first, so that there is one order of events, and one state to return to.
    pyg = importlib.import_module("torch_geometric") if importlib.util.find_spec("torch_geometric") else None
    _installed.append(patches := Patches())
    ours = extensions.alias_missing(patches)
    if pyg is None:
        return
    extensions.show_to_pyg(patches, ours)
    if ".".join(pyg.__version__.split(".")[:2]) in _TESTED_RELEASES:
        from tilesparse.pyg.layers import speed_up  # It imports PyG.

        speed_up(patches)
    else:
        tested = ", ".join(_TESTED_RELEASES)
        message = f"tilesparse is tested with PyG {tested}, so the layers of PyG {pyg.__version__} are left as they are"
        warnings.warn(message, stacklevel=2)


def uninstall() -> None:
    """Undo `install`. Names that a program has imported from the extensions go on working.

    Examples
    --------
    >>> import tilesparse.pyg
    >>> tilesparse.pyg.uninstall()
    """
    while _installed:
        _installed.pop().undo()
