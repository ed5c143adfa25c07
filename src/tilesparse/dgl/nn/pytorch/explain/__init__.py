"""Explainers, which find the edges, features or nodes that a model's prediction rests on."""

from tilesparse.dgl.base import publish
from tilesparse.dgl.nn.pytorch.explain.gnnexplainer import *
from tilesparse.dgl.nn.pytorch.explain.pgexplainer import *
from tilesparse.dgl.nn.pytorch.explain.subgraphx import *

publish(__name__)
