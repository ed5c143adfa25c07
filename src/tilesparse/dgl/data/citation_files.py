"""A citation graph's files: Planetoid's, which DGL and PyG download, or the same data in one `.npz`."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from tilesparse.dgl.data.raw_files import check_compressed, compressed_rows, read_pickle
from tilesparse.dgl.data.splits import MASKS

_VALIDATED = 500  # nodes after those for training, in Planetoid's split


class Citations(NamedTuple):
    """Edges in any order, and for each node its features, its label and its place in each of `MASKS`."""

    src: np.ndarray
    dst: np.ndarray
    features: np.ndarray
    labels: np.ndarray
    masks: list[np.ndarray]


def find_citations(folder: Path, name: str) -> Path | None:
    """The main file, in the folder or in one inside it whose name begins with the dataset's."""
    inner = sorted(each for each in folder.glob("*") if each.is_dir() and each.name.lower().startswith(name))
    places = [folder, *(place for each in inner for place in (each, each / "raw"))]
    patterns = f"{name}.npz", f"ind.{name}*.graph"
    return next((file for place in places for pattern in patterns for file in sorted(place.glob(pattern))), None)


def read_citations(path: Path) -> Citations:
    """From what `find_citations` found."""
    if path.suffix != ".npz":
        return _from_planetoid(path)
    with np.load(path) as arrays:
        features = compressed_rows(arrays, "feat").toarray()
        return Citations(arrays["src"], arrays["dst"], features, arrays["labels"], [arrays[mask] for mask in MASKS])


def _from_planetoid(path: Path) -> Citations:
    from scipy.sparse import csr_matrix

    def part(suffix: str) -> np.ndarray:
        found = read_pickle(path.with_suffix(suffix))
        if isinstance(found, csr_matrix):
            check_compressed(found)
            return found.toarray()
        return np.asarray(found)

    tested = np.array(path.with_suffix(".test.index").read_text(encoding="utf-8-sig").split(), np.int64)
    known, trained, neighbours = part(".allx"), len(part(".y")), read_pickle(path)
    if not isinstance(neighbours, dict):
        raise ValueError(f"{path.name} must hold each node's neighbours in a dictionary")
    if tested.min() < len(known) or tested.max() >= len(neighbours):
        raise ValueError(f"the nodes for testing must be from {len(known)} to {len(neighbours) - 1}")
    features = np.zeros((len(neighbours), known.shape[1]), np.float32)
    labels = np.zeros(len(neighbours), np.int64)
    ids = np.arange(len(neighbours))
    features[: len(known)], features[tested] = known, part(".tx")
    labels[: len(known)], labels[tested] = part(".ally").argmax(1), part(".ty").argmax(1)
    edges = [(node, other) for node, others in neighbours.items() for other in others]
    src, dst = np.array(edges, np.int64).reshape(-1, 2).T
    masks = [ids < trained, (trained <= ids) & (ids < trained + _VALIDATED), np.isin(ids, tested)]
    return Citations(src, dst, features, labels, masks)
