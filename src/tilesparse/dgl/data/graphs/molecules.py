"""The small molecules of QM9 (Ramakrishnan and others, 2014). Each graph is made when it is asked for."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from tilesparse.dgl.base import check_choice
from tilesparse.dgl.construct import graph
from tilesparse.dgl.data.builtin import CachedDataset, floats, hosted, integers
from tilesparse.dgl.data.dataset import Transform
from tilesparse.dgl.data.downloads import FilePath
from tilesparse.dgl.graphs import DGLGraph

__all__ = ["QM9", "QM9Dataset", "QM9Edge", "QM9EdgeDataset"]


class _MoleculeDataset(CachedDataset):
    """From one file of arrays, which lies in `raw_dir` itself. Subclasses in users' programs read its attributes."""

    _FILE: str

    def _plain_file(self) -> Path:
        return Path(self.raw_dir, f"{self._FILE}.npz").expanduser()


def _starts(counts: np.ndarray, *arrays: np.ndarray) -> np.ndarray:
    """Where each molecule's rows start in these arrays, and where the last one's end."""
    if (counts < 0).any() or any(len(each) != counts.sum() for each in arrays):
        raise ValueError("the molecules' sizes do not add up to the rows of their arrays")
    return np.concatenate([[0], counts.cumsum()]).astype(np.int64)


class QM9Dataset(_MoleculeDataset):
    """Atoms with their positions `R` and numbers `Z`, joined if they are within `cutoff`, and the named targets."""

    _FILE = "qm9_eV"

    def __init__(
        self,
        label_keys: Sequence[str],
        cutoff: float = 5.0,
        raw_dir: FilePath | None = None,
        force_reload: bool = False,
        verbose: bool = False,
        transform: Transform = None,
    ) -> None:
        self.label_keys, self.cutoff = label_keys, cutoff
        self.num_labels = self.num_classes = self.num_tasks = len(label_keys)
        super().__init__("qm9", hosted(self._FILE, ".npz"), raw_dir, (), force_reload, verbose, transform)

    def _read(self, folder: Path) -> None:
        with np.load(self._plain_file()) as arrays:
            self.N, self.R, self.Z = arrays["N"], arrays["R"], arrays["Z"]
            self.label = np.stack([arrays[key] for key in self.label_keys], axis=1)
        self.N_cumsum = _starts(self.N, self.R, self.Z)

    def __len__(self) -> int:
        return len(self.label)

    def __getitem__(self, idx: int) -> tuple[DGLGraph, Tensor]:
        at = range(len(self))[idx]
        atoms = slice(*self.N_cumsum[at : at + 2])
        positions = self.R[atoms]
        is_near = np.linalg.norm(positions[:, None] - positions, axis=-1) <= self.cutoff
        np.fill_diagonal(is_near, False)
        g = graph(is_near.nonzero(), num_nodes=len(positions), idtype=torch.int32)
        g.ndata["R"], g.ndata["Z"] = floats(positions), integers(self.Z[atoms])
        return self._transformed(g), floats(self.label[at])


class QM9EdgeDataset(_MoleculeDataset):
    """Atoms with `pos` and `attr`, their bonds with `edge_attr`, and the named targets, by default all of `keys`."""

    _FILE = "qm9_edge"
    keys = (
        *("mu", "alpha", "homo", "lumo", "gap", "r2", "zpve", "U0", "U", "H", "G", "Cv"),
        *("U0_atom", "U_atom", "H_atom", "G_atom", "A", "B", "C"),
    )

    def __init__(
        self,
        label_keys: Sequence[str] | None = None,
        raw_dir: FilePath | None = None,
        force_reload: bool = False,
        verbose: bool = True,
        transform: Transform = None,
    ) -> None:
        for key in label_keys or ():
            check_choice(key, "a key of label_keys", self.keys)
        self.label_keys = None if label_keys is None else [self.keys.index(key) for key in label_keys]
        self.num_labels = self.num_tasks = len(self.keys if label_keys is None else label_keys)
        super().__init__("qm9Edge", hosted(self._FILE, ".npz"), raw_dir, (), force_reload, verbose, transform)

    def _read(self, folder: Path) -> None:
        with np.load(self._plain_file()) as arrays:
            self.n_node, self.node_attr, self.node_pos = arrays["n_node"], arrays["node_attr"], arrays["node_pos"]
            self.n_edge, self.edge_attr, self.targets = arrays["n_edge"], arrays["edge_attr"], arrays["targets"]
            self.src, self.dst = arrays["src"], arrays["dst"]
        self.n_cumsum = _starts(self.n_node, self.node_attr, self.node_pos)
        self.ne_cumsum = _starts(self.n_edge, self.edge_attr, self.src, self.dst)

    def __len__(self) -> int:
        return len(self.n_node)

    def __getitem__(self, idx: int) -> tuple[DGLGraph, Tensor]:
        at = range(len(self))[idx]
        atoms, bonds = slice(*self.n_cumsum[at : at + 2]), slice(*self.ne_cumsum[at : at + 2])
        g = graph((self.src[bonds], self.dst[bonds]), num_nodes=self.n_node[at])
        g.ndata["pos"], g.ndata["attr"] = floats(self.node_pos[atoms]), floats(self.node_attr[atoms])
        g.edata["edge_attr"] = floats(self.edge_attr[bonds])
        return self._transformed(g), floats(self.targets[at][self.label_keys])  # As in DGL, None adds an axis.


QM9, QM9Edge = QM9Dataset, QM9EdgeDataset
