"""Datasets, and what is needed to write one. docs/dgl-datasets.md describes them."""

from tilesparse.dgl import files
from tilesparse.dgl.base import publish
from tilesparse.dgl.data import adapters, citations, csv_files, dataset, generated, graphs, knowledge, nodes, utils
from tilesparse.dgl.data.adapters import *
from tilesparse.dgl.data.arguments import *
from tilesparse.dgl.data.citations import *
from tilesparse.dgl.data.csv_files import *
from tilesparse.dgl.data.dataset import *
from tilesparse.dgl.data.generated import *
from tilesparse.dgl.data.graphs import *
from tilesparse.dgl.data.knowledge import *
from tilesparse.dgl.data.nodes import *
from tilesparse.dgl.data.utils import *

# DGL's modules, as programs reach them through this one, and the modules that have their names here.
_DGL_MODULES = {
    adapters: ("adapter",),
    citations: ("citation_graph", "citegrh"),
    csv_files: ("csv_dataset",),
    dataset: ("dgl_dataset",),
    files: ("graph_serialize", "tensor_serialize"),
    generated.communities: ("karate", "sbm"),
    generated.motifs: ("synthetic",),
    generated.shapes: ("minigc",),
    graphs.fake_news: ("fakenews",),
    graphs.gin: ("gindt",),
    graphs.molecules: ("qm9", "qm9_edge"),
    graphs.ready_made: ("cluster", "pattern", "zinc"),
    graphs.sentiment: ("tree",),
    graphs.temporal: ("bitcoinotc", "gdelt", "icews18"),
    graphs.tu: ("tu",),
    knowledge.entities: ("rdf",),
    knowledge.links: ("knowledge_graph",),
    nodes.benchmark: ("gnn_benchmark", "wikics"),
    nodes.fraud: ("fraud",),
    nodes.heterophily: ("actor", "geom_gcn", "heterophilous_graphs"),
    nodes.large: ("flickr", "reddit", "yelp"),
    nodes.ppi: ("ppi",),
}
globals().update({name: module for module, names in _DGL_MODULES.items() for name in names})

publish(__name__, "utils")
