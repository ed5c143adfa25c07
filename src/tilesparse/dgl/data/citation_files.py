"""A citation graph's files: Planetoid's, which DGL and PyG download, or the same data in one `.npz`."""

import pickle
import zipfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tilesparse.dgl.base import DGLError

MASKS = ("train_mask", "val_mask", "test_mask")
_VALIDATED = 500  # nodes after those for training, in Planetoid's split

# All that Planetoid's pickles may call. Their modules have moved over the years.
_NUMPY_NAMES = ("_reconstruct", "ndarray", "dtype", "scalar")
_PYTHON_NAMES = {
    "defaultdict": "collections",
    "list": "builtins",
    "encode": "_codecs",
    "object": "builtins",
    "_reconstructor": "copyreg",
}


class Citations(NamedTuple):
    """Edges in any order, and for each node its features, its label and its place in each of `MASKS`."""

    src: Any
    dst: Any
    features: Any
    labels: Any
    masks: list[Any]


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if name == "csr_matrix":
            from scipy.sparse import csr_matrix

            return csr_matrix
        if name in _NUMPY_NAMES and module.startswith("numpy"):
            return {"_reconstruct": np.empty(0).__reduce__()[0], "scalar": np.int64(0).__reduce__()[0]}.get(
                name
            ) or getattr(np, name)
        if name in _PYTHON_NAMES:
            return super().find_class(_PYTHON_NAMES[name], name)
        raise pickle.UnpicklingError(f"it refers to {module}.{name}, which no file of Planetoid's does")


def read_citations(folder: Path, name: str) -> Citations:
    """From the folder, or from one inside it whose name begins with the dataset's."""
    inner = sorted(each for each in folder.glob("*") if each.is_dir() and each.name.lower().startswith(name))
    places = [folder, *(place for each in inner for place in (each, each / "raw"))]
    found = [
        file
        for place in places
        for pattern in (f"{name}.npz", f"ind.{name}*.graph")
        for file in sorted(place.glob(pattern))
    ]
    if not found:
        raise DGLError(f"{folder} has neither {name}.npz nor Planetoid's ind.{name}.* files, and nothing is downloaded")
    try:
        return _from_npz(found[0]) if found[0].suffix == ".npz" else _from_planetoid(found[0])
    except (
        AttributeError,
        EOFError,
        LookupError,
        OSError,
        TypeError,
        ValueError,
        pickle.UnpicklingError,
        zipfile.BadZipFile,
    ) as error:
        raise DGLError(f"cannot read {name} from {found[0].parent}: {error}") from error


def _from_npz(path: Path) -> Citations:
    import scipy.sparse

    with np.load(path) as arrays:
        parts = arrays["feat_data"], arrays["feat_indices"], arrays["feat_indptr"]
        features = scipy.sparse.csr_matrix(parts, tuple(arrays["feat_shape"]))
        features.check_format()
        return Citations(
            arrays["src"], arrays["dst"], features.toarray(), arrays["labels"], [arrays[mask] for mask in MASKS]
        )


def _from_planetoid(path: Path) -> Citations:
    import scipy.sparse

    def part(suffix: str) -> Any:
        with path.with_suffix(suffix).open("rb") as stream:
            found = _Unpickler(stream, encoding="latin1").load()
        if scipy.sparse.issparse(found):
            found.check_format()  # type: ignore[attr-defined]
            return found.toarray()  # type: ignore[attr-defined]
        return found

    tested = np.array(path.with_suffix(".test.index").read_text(encoding="utf-8-sig").split(), np.int64)
    known, trained, neighbours = part(".allx"), len(part(".y")), part(".graph")
    if tested.min() < len(known) or tested.max() >= len(neighbours):
        raise ValueError(f"the nodes for testing must be from {len(known)} to {len(neighbours) - 1}")
    features = np.zeros((len(neighbours), known.shape[1]), np.float32)
    labels = np.zeros(len(neighbours), np.int64)
    ids = np.arange(len(neighbours))
    features[: len(known)], features[tested] = known, part(".tx")
    labels[: len(known)], labels[tested] = part(".ally").argmax(1), part(".ty").argmax(1)
    src, dst = (
        np.array([(node, other) for node, others in neighbours.items() for other in others], np.int64).reshape(-1, 2).T
    )
    return Citations(
        src,
        dst,
        features,
        labels,
        [ids < trained, (trained <= ids) & (ids < trained + _VALIDATED), np.isin(ids, tested)],
    )
