"""The dataset of a folder of CSV files."""

from collections.abc import Mapping
from pathlib import Path
from typing import TypeVar

from torch import Tensor
from torch.utils.data import Subset

from tilesparse.dgl.data.builtin import CachedDataset
from tilesparse.dgl.data.csv_files.assembly import Assembly
from tilesparse.dgl.data.csv_files.meta import read_meta
from tilesparse.dgl.data.csv_files.table import Parser, Table
from tilesparse.dgl.data.dataset import Transform
from tilesparse.dgl.data.downloads import FilePath, sha1_of
from tilesparse.dgl.data.raw_files import reading
from tilesparse.dgl.graphs import DGLGraph
from tilesparse.dgl.hints import Canonical

__all__ = ["CSVDataset"]

Item = DGLGraph | tuple[DGLGraph, Tensor | dict[str, Tensor]]
T = TypeVar("T")


class CSVDataset(CachedDataset):
    """Graphs from CSV files, which `meta.yaml` in the same folder lists. docs/dgl-datasets.md describes them.

    An item is a graph. If the graphs have features of their own, it is a pair of the graph and its one feature, or a
    dictionary of several. A vector of ids gives a `Subset`.

    Parameters
    ----------
    data_path : path
        The folder.
    force_reload : bool
        Whether to ignore the cache. A changed file is read again anyway.
    verbose : bool
    ndata_parser, edata_parser, gdata_parser : callable, optional
        Takes a pandas `DataFrame` of the columns that are not ids, and gives features by name. The first two may be
        dictionaries by type. With any of them there is no cache.
    transform : callable, optional
        Is applied to a graph whenever it is asked for.
    """

    META_YAML_NAME = "meta.yaml"

    def __init__(
        self,
        data_path: FilePath,
        force_reload: bool = False,
        verbose: bool = True,
        ndata_parser: Parser | Mapping[str, Parser] | None = None,
        edata_parser: Parser | Mapping[Canonical, Parser] | None = None,
        gdata_parser: Parser | None = None,
        transform: Transform = None,
    ) -> None:
        self._folder = Path(data_path).expanduser()
        with reading(self.META_YAML_NAME, data_path):
            self.meta_yaml = read_meta(self._folder / self.META_YAML_NAME)
        self.ndata_parser, self.edata_parser, self.gdata_parser = parsers = ndata_parser, edata_parser, gdata_parser
        self._CACHED = () if any(parsers) else ("graphs", "data", "_checksums")
        super().__init__(self.meta_yaml.dataset_name, None, data_path, self.meta_yaml, force_reload, verbose, transform)
        if len(self.data) == 1:
            [self.labels] = self.data.values()

    def process(self) -> None:
        meta, assembly = self.meta_yaml, Assembly()

        def table(name: str, *id_names: str) -> Table:
            return Table(self._folder / name, meta.separator, *id_names)

        with reading(self.name, self._folder):
            self._checksums = self._present_checksums()
            if (graphs := meta.graph_data) is not None:
                assembly.add_graphs(table(graphs.file_name, graphs.graph_id_field), graphs, self.gdata_parser)
            for nodes in meta.node_data:
                found = table(nodes.file_name, nodes.node_id_field)
                assembly.add_nodes(found, nodes, _for_type(self.ndata_parser, nodes.ntype))
            for edges in meta.edge_data:
                found = table(edges.file_name, edges.src_id_field, edges.dst_id_field)
                assembly.add_edges(found, edges, _for_type(self.edata_parser, edges.etype))
            self.graphs, self.data = list(assembly.graphs()), assembly.labels

    def load(self) -> None:
        """The cache serves if the files are as they were, or are gone."""
        super().load()
        if not self._present_checksums().items() <= self._checksums.items():
            self.process()
            self.save()

    def _present_checksums(self) -> dict[str, str]:
        paths = {name: self._folder / name for name in self.meta_yaml.file_names}
        return {name: sha1_of(path) for name, path in paths.items() if path.is_file()}

    def __len__(self) -> int:
        return len(self.graphs)

    def __getitem__(self, i: int | Tensor) -> Item | Subset[Item]:
        if isinstance(i, Tensor) and i.ndim == 1:
            return Subset(self, i.tolist())  # type: ignore[arg-type]
        g, labels = self._transformed(self.graphs[i]), {name: each[i] for name, each in self.data.items()}
        if not labels:
            return g
        return g, labels if len(labels) > 1 else labels.popitem()[1]


def _for_type(parsers: Parser | Mapping[T, Parser] | None, name: T) -> Parser | None:
    return parsers.get(name) if isinstance(parsers, Mapping) else parsers
