"""Small graphs of eight shapes, for trying a classifier of graphs."""

import math

import numpy as np

from tilesparse.dgl.base import DGLError
from tilesparse.dgl.data.builtin import LabelledGraphsDataset, integers
from tilesparse.dgl.data.dataset import Transform
from tilesparse.dgl.data.splits import numpy_stream
from tilesparse.dgl.graphs import DGLGraph
from tilesparse.dgl.networkx_graphs import from_networkx
from tilesparse.dgl.transforms import add_self_loop

__all__ = ["MiniGCDataset"]

_SHAPES = ("cycle", "star", "wheel", "lollipop", "hypercube", "grid", "clique", "circular ladder")


class MiniGCDataset(LabelledGraphsDataset):
    """Cycles, stars, wheels, lollipops, hypercubes, grids, cliques and circular ladders, in that order, with loops.

    Sizes are drawn from `min_num_v` to below `max_num_v`, and rounded down to what the shape allows.
    """

    num_classes = len(_SHAPES)

    def __init__(
        self,
        num_graphs: int,
        min_num_v: int,
        max_num_v: int,
        seed: int | None = 0,
        save_graph: bool = True,
        force_reload: bool = False,
        verbose: bool = False,
        transform: Transform = None,
    ) -> None:
        if not 0 < min_num_v < max_num_v:
            raise DGLError(f"min_num_v must be positive and below max_num_v, got {min_num_v} and {max_num_v}")
        self.num_graphs, self.min_num_v, self.max_num_v, self.seed = key = num_graphs, min_num_v, max_num_v, seed
        self.save_graph = save_graph
        super().__init__("minigc", None, None, key, force_reload, verbose, transform)

    def process(self) -> None:
        stream, each = numpy_stream(self.seed), self.num_graphs // len(_SHAPES)
        labels = [min(at // each, len(_SHAPES) - 1) if each else len(_SHAPES) - 1 for at in range(self.num_graphs)]
        self.graphs = [
            _shape(_SHAPES[label], stream.randint(self.min_num_v, self.max_num_v), stream) for label in labels
        ]
        self.labels = integers(labels)

    def save(self) -> None:
        if self.save_graph:
            super().save()


def _shape(name: str, size: int, stream: np.random.RandomState) -> DGLGraph:
    import networkx

    def side() -> int:
        """A lollipop's stick, or a grid's rows."""
        return stream.randint(2, max(size // 2, 3))

    match name:
        case "cycle":
            made = networkx.cycle_graph(size)
        case "star":
            made = networkx.star_graph(size - 1)
        case "wheel":
            made = networkx.wheel_graph(size)
        case "lollipop":
            stick = side()
            made = networkx.lollipop_graph(max(size - stick, 2), stick)
        case "hypercube":
            made = networkx.hypercube_graph(int(math.log2(size)))
        case "grid":
            rows = side()
            made = networkx.grid_graph([rows, size // rows])
        case "clique":
            made = networkx.complete_graph(size)
        case _:
            made = networkx.circular_ladder_graph(size // 2)
    is_of_tuples = name in ("hypercube", "grid")
    return add_self_loop(from_networkx(networkx.convert_node_labels_to_integers(made) if is_of_tuples else made))
