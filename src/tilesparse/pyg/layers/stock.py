"""Which of PyG's layers are ours to run, and when.

A layer's class gains a `__call__`, which TorchScript ignores. Its `forward`, and every other method, stays as it is.
"""

from collections.abc import Callable

import torch_geometric.nn
from torch_geometric.nn import MessagePassing

from tilesparse.pyg.layers import groups, private
from tilesparse.pyg.layers.attention import Gat, Gatv2, Transformer
from tilesparse.pyg.layers.modes import is_eager
from tilesparse.pyg.layers.products import Unweighted, Weighted
from tilesparse.pyg.layers.relations import Relational
from tilesparse.pyg.layers.rooted import GraphConv, Sage
from tilesparse.pyg.layers.stand_in import StandIn, is_pygs_own
from tilesparse.pyg.patches import Patches

_STAND_INS: dict[str, type[StandIn]] = {
    **dict.fromkeys(("GCNConv", "GCN2Conv", "LGConv", "APPNP", "SGConv", "SSGConv", "TAGConv"), Weighted),
    **dict.fromkeys(("ChebConv", "ARMAConv", "MixHopConv", "GatedGraphConv"), Weighted),
    "GINConv": Unweighted,
    "SAGEConv": Sage,
    "GraphConv": GraphConv,
    "GATConv": Gat,
    "GATv2Conv": Gatv2,
    "TransformerConv": Transformer,
    "RGCNConv": Relational,
}
_STEPS = (
    "forward",
    "propagate",
    "message",
    "aggregate",
    "message_and_aggregate",
    "update",
    "edge_updater",
    "edge_update",
)


def speed_up(patches: Patches) -> None:
    patches.replace_everywhere(groups.replacements())
    for name, stand_in in _STAND_INS.items():
        stock = getattr(torch_geometric.nn, name)
        patches.add_method(stock, "__call__", _caller(stock, stand_in))


def _caller(stock: type[MessagePassing], stand_in: type[StandIn]) -> Callable[..., object]:
    parameters = stock.forward.__code__.co_varnames[1 : stock.forward.__code__.co_argcount]

    def __call__(self: MessagePassing, *args: object, **kwargs: object) -> object:
        if not is_eager() or type(self) is not stock or not _is_untouched(self):
            return super(stock, self).__call__(*args, **kwargs)
        asked = (dict(zip(parameters, args, strict=False)) | kwargs).get("return_attention_weights")
        return stand_in(self, shows_graph=asked is not None or bool(vars(self).get("cached"))).run(*args, **kwargs)

    return __call__


def _is_untouched(layer: MessagePassing) -> bool:
    """Whether no hook or explainer watches the layer, and each of its steps is still PyG's own."""
    if private.is_watched(layer) or private.has_step_hooks(layer) or layer.explain:
        return False
    return all(is_pygs_own(getattr(layer, name)) for name in _STEPS)
