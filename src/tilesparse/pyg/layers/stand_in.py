"""What a stock layer's own `forward` gets as `self`, so that everything but its message passing stays PyG's code."""

import functools
from collections.abc import Callable, Sequence
from types import FunctionType, SimpleNamespace
from typing import NamedTuple, cast

import torch
from torch import Tensor
from torch.utils.weak import WeakTensorKeyDictionary
from torch_geometric.nn import Linear, MessagePassing, aggr

from tilesparse.pyg.adjacency import Adjacency
from tilesparse.pyg.layers import graphs, private
from tilesparse.pyg.layers.graphs import Graph
from tilesparse.pyg.layers.modes import may_be_recomputed

Features = Tensor | Sequence[Tensor | None]  # of all nodes, or of the sources and the destinations
_REDUCTIONS = {
    aggr.SumAggregation: "sum",
    aggr.MeanAggregation: "mean",
    aggr.MaxAggregation: "max",
    aggr.MinAggregation: "min",
}
# The numbers in all of a call's messages decide. With few, PyG's own path is as quick as any.
_FEWEST_NUMBERS = 1 << 12
# From so many, one call repays making a matrix. On an accelerator that takes some hundred small launches.
_NUMBERS_ON_CPU, _NUMBERS_ON_DEVICE = 1 << 18, 1 << 28
# From so many, a matrix that has been made is quicker, so a graph that has come so often gets one.
_NUMBERS_TO_REUSE, _USES = 1 << 15, 8
_PREPARERS = ("gcn_norm", "remove_self_loops", "add_self_loops")
_uses = WeakTensorKeyDictionary()


class Sizes(NamedTuple):
    sources: int
    destinations: int
    is_reversed: bool  # whether an edge list has the destinations first
    numbers: int  # in the messages


class StandIn:
    """It has the layer's attributes. Subclasses replace steps such as `propagate`, or else call the layer's."""

    __slots__ = ("layer", "shows_graph")
    layer: MessagePassing
    shows_graph: bool  # whether the prepared graph or the attention reaches the user

    def __init__(self, layer: MessagePassing, shows_graph: bool) -> None:
        object.__setattr__(self, "layer", layer)
        object.__setattr__(self, "shows_graph", shows_graph)

    def __getattr__(self, name: str) -> object:
        return getattr(self.layer, name)

    def __setattr__(self, name: str, value: object) -> None:
        setattr(self.layer, name, value)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self.layer)

    def run(self, *args: object, **kwargs: object) -> object:
        """The layer's result. A function that a program has put in place of `gcn_norm` runs at every call."""
        forward = type(self.layer).forward
        names = forward.__globals__
        remembers = not self.shows_graph and all(is_pygs_own(names[name]) for name in _PREPARERS if name in names)
        return (_remembering(forward) if remembers else forward)(self, *args, **kwargs)

    def reduction(self) -> str | None:
        """How the layer aggregates, if that is by a plain sum, mean, maximum or minimum."""
        module = self.layer.aggr_module
        return _REDUCTIONS.get(type(module)) if type(module) in _REDUCTIONS and not private.is_watched(module) else None

    def sizes(self, graph: Graph, size: Sequence[int] | None, x: Features, width: int) -> Sizes | None:
        """The numbers of nodes, for these features and messages of this width. None leaves the call to PyG."""
        layer, (source, own) = self.layer, sides(x)
        is_reversed = layer.flow != "source_to_target"
        if not (graphs.is_supported(graph) and is_plain(source)) or (is_reversed and own is not source):
            return None
        numbers = graphs.edge_count(graph) * width
        if numbers < _FEWEST_NUMBERS or source.device != (
            graph.device if isinstance(graph, Tensor) else graph.device()
        ):
            return None
        stated = private.declared_sizes(layer, graph, size)[:: -1 if is_reversed else 1]
        counts = [stated[1], None if own is None or isinstance(x, Tensor) else own.shape[layer.node_dim]]
        sources = source.shape[layer.node_dim]
        destinations, *others = [count for count in counts if count is not None] or [sources]
        if stated[0] not in (None, sources) or others not in ([], [destinations]):
            return None
        return Sizes(sources, destinations, is_reversed, numbers)

    def adjacency(self, graph: Graph, sizes: Sizes) -> Adjacency | None:
        """The graph's matrix. None leaves the call to PyG, which has its own error for a node out of range."""
        memo = graphs.memo_of_structure(graph)
        try:
            return graphs.adjacency_of(graph, memo, sizes.sources, sizes.destinations, sizes.is_reversed)
        except ValueError:
            return None


def repays_matrix(graph: Graph, numbers: int) -> bool:
    """Whether a call with so many numbers in its messages should get a matrix. It counts as a use of the graph."""
    tensor = graph if isinstance(graph, Tensor) else graph.storage.col()
    if numbers >= (_NUMBERS_ON_CPU if tensor.is_cpu else _NUMBERS_ON_DEVICE):
        return True
    if numbers < _NUMBERS_TO_REUSE or torch.are_deterministic_algorithms_enabled():  # The two paths round differently.
        return False
    uses = _uses[tensor] = _uses.get(tensor, 0) + 1  # type: ignore[no-untyped-call]
    return uses >= _USES and not may_be_recomputed()


def sides(x: Features) -> tuple[Tensor, Tensor | None]:
    """The sources' features and the destinations'."""
    return (x, x) if isinstance(x, Tensor) else (cast(Tensor, x[0]), x[1])


def is_plain(tensor: object) -> bool:
    """Whether this is a dense tensor of floating-point numbers, and no subclass that watches operators."""
    is_tensor = type(tensor) in (Tensor, torch.nn.Parameter)
    return is_tensor and cast(Tensor, tensor).is_floating_point() and cast(Tensor, tensor).layout == torch.strided


def is_plain_linear(module: torch.nn.Module) -> bool:
    """Whether calling a module only applies its `weight` and `bias`. A lazy one has a hook until its first call."""
    return type(module) is Linear and not private.is_watched(module)


def initialize_if_lazy(module: torch.nn.Module, x: Tensor) -> None:
    """Do what a lazy map's first call on `x` would, so that the first call of its layer takes the later ones' path."""
    if type(module) is Linear and isinstance(module.weight, torch.nn.UninitializedParameter):
        cast(Callable[..., None], module.initialize_parameters)(module, (x,))


def is_pygs_own(function: object) -> bool:
    """Whether PyG defined this function or method. A wrapper can copy its `__module__`, but not its globals."""
    return str(getattr(function, "__globals__", {}).get("__name__")).startswith("torch_geometric.")


@functools.cache
def _remembering(forward: FunctionType) -> Callable[..., object]:
    """A layer's `forward`, with its module's functions that prepare a graph replaced by ones that remember."""
    names = dict(forward.__globals__)
    for name in names.keys() & _PREPARERS:
        names[name] = graphs.remembered(names[name])
    if "torch_sparse" in names:
        names["torch_sparse"] = SimpleNamespace(set_diag=graphs.remembered(names["torch_sparse"].set_diag))
    return FunctionType(forward.__code__, names, forward.__name__, forward.__defaults__, forward.__closure__)
