"""DGL's module paths, and making `import dgl` resolve here."""

import importlib
import sys
from collections.abc import Sequence
from types import ModuleType

from tilesparse.dgl.base import DGLError, lacking

_PACKAGE = "tilesparse.dgl"


def _under(parent: str, names: str) -> tuple[str, ...]:
    return tuple(f"{parent}.{name}" for name in names.split())


def _conv(names: str) -> tuple[str, ...]:
    return tuple(f"nn.pytorch.conv.{name}conv" for name in names.split())


# Those of our modules that have a namesake in DGL.
_MODULES = (
    *("base", "function", "geometry", "init", "optim", "propagate", "random", "readout", "sampling", "sparse"),
    *("transforms", "traversal", "udf", "utils", "ops", "ops.segment", "data", "data.utils"),
    *("dataloading", "dataloading.negative_sampler", "nn", "nn.functional", "nn.pytorch"),
    *_under("nn.pytorch", "conv explain factory glob gt hetero linear link network_emb sparse_emb utils"),
)
# For each of our modules, DGL's other modules whose names it has.
_ELSEWHERE = {
    "": (
        *("batch", "convert", "generators", "global_config", "heterograph", "homophily", "label_informativeness"),
        *("merge", "subgraph", "_ffi"),
    ),
    "base": ("_ffi.base",),
    "data.adapters": ("data.adapter",),
    "data.citations": _under("data", "citation_graph citegrh"),
    "data.csv_files": ("data.csv_dataset",),
    "data.dataset": ("data.dgl_dataset",),
    "data.generated.communities": _under("data", "karate sbm"),
    "data.generated.motifs": ("data.synthetic",),
    "data.generated.shapes": ("data.minigc",),
    "data.graphs.fake_news": ("data.fakenews",),
    "data.graphs.gin": ("data.gindt",),
    "data.graphs.molecules": _under("data", "qm9 qm9_edge"),
    "data.graphs.ready_made": _under("data", "cluster pattern zinc"),
    "data.graphs.sentiment": ("data.tree",),
    "data.graphs.temporal": _under("data", "bitcoinotc gdelt icews18"),
    "data.graphs.tu": ("data.tu",),
    "data.knowledge.entities": ("data.rdf",),
    "data.knowledge.links": ("data.knowledge_graph",),
    "data.nodes.benchmark": _under("data", "gnn_benchmark wikics"),
    "data.nodes.fraud": ("data.fraud",),
    "data.nodes.heterophily": _under("data", "actor geom_gcn heterophilous_graphs"),
    "data.nodes.large": _under("data", "flickr reddit yelp"),
    "data.nodes.ppi": ("data.ppi",),
    "dataloading": _under(
        "dataloading",
        "base capped_neighbor_sampler cluster_gcn dataloader graphsaint labor_sampler neighbor_sampler shadow "
        "spot_target",
    ),
    "files": _under("data", "graph_serialize tensor_serialize"),
    "function": _under("function", "base message reducer"),
    "geometry": _under("geometry", "edge_coarsening fps"),
    "nn.functional": ("nn.pytorch.softmax",),
    "nn.pytorch.conv": (
        *_conv("agnn appnp cheb densecheb densegraph densesage dotgat edge edgegat egat gat gatedgcn gatedgraph gatv2"),
        *_conv("gcn2 gin gine gmm graph hgt nn relgraph sage sg tag"),
        "nn.pytorch.conv.grouprevres",
    ),
    "nn.pytorch.conv.molecular": _conv("atomic cf egnn"),
    "nn.pytorch.conv.pna": _conv("dgn pna"),
    "nn.pytorch.conv.twirls": _conv("twirls"),
    "nn.pytorch.explain": _under("nn.pytorch.explain", "gnnexplainer pgexplainer subgraphx"),
    "nn.pytorch.gt": _under(
        "nn.pytorch.gt", "biased_mha degree_encoder egt graphormer lap_pos_encoder path_encoder spatial_encoder"
    ),
    "nn.pytorch.link": _under("nn.pytorch.link", "edgepred transe transr"),
    "ops": _under("ops", "edge_softmax gather_mm sddmm spmm"),
    "ops.edgewise": ("mpops",),
    "optim": ("optim.pytorch", "optim.pytorch.sparse_optim"),
    "sampling": _under("sampling", "labor negative neighbor node2vec_randomwalk pinsage randomwalks utils"),
    "sparse": _under(
        "sparse",
        "broadcast elementwise_op elementwise_op_sp matmul reduction sddmm softmax sparse_matrix unary_op",
    ),
    "support.backend": ("backend", "backend.pytorch", "backend.pytorch.tensor"),
    "support.frame": ("frame",),
    "support.multiprocessing": ("multiprocessing", "multiprocessing.pytorch"),
    "transforms": _under("transforms", "functional module to_block"),
    "utils": _under("utils", "checks filter internal pin_memory"),
}


def modules_by_path() -> dict[str, ModuleType]:
    """The module that answers for each of DGL's paths, such as "nn.pytorch.conv.cfconv". Parents come first."""
    homes = {path: path for path in _MODULES} | {path: home for home, paths in _ELSEWHERE.items() for path in paths}
    return {path: importlib.import_module(f"{_PACKAGE}.{homes[path]}".rstrip(".")) for path in sorted(homes)}


def add_paths() -> None:
    """Make DGL's paths importable under our package, and attributes of their parents. A function keeps its name."""
    modules = {"": sys.modules[_PACKAGE]} | modules_by_path()
    for path in filter(None, modules):
        parent, _, name = path.rpartition(".")
        sys.modules.setdefault(f"{_PACKAGE}.{path}", modules[path])
        vars(modules[parent]).setdefault(name, modules[path])


class _Refuser:
    """Without it, Python would look for DGL's other modules among our private ones."""

    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None = None, target: ModuleType | None = None) -> None:
        if name.startswith("dgl."):
            raise ModuleNotFoundError(lacking(name), name=name)


def install() -> None:
    """From now on, `import dgl` and its submodules give ours. DGL itself must not have been imported."""
    ours = sys.modules[_PACKAGE]
    if sys.modules.setdefault("dgl", ours) is not ours:
        raise DGLError("DGL itself has been imported already; call install() before anything imports it")
    sys.modules.update({f"dgl.{path}": module for path, module in modules_by_path().items()})
    if _Refuser not in sys.meta_path:
        sys.meta_path.insert(0, _Refuser)
