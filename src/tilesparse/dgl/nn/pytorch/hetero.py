"""A layer for each type of edge."""

from collections.abc import Mapping
from typing import Any

from torch import Tensor, nn

from tilesparse.dgl.across_types import ACROSS_TYPES, Part, merge
from tilesparse.dgl.base import DGLError, check_choice, refuse_other_names
from tilesparse.dgl.utils import expand_as_pair

__getattr__ = refuse_other_names(__name__)
__all__ = ["HeteroGraphConv"]


class HeteroGraphConv(nn.Module):
    """`mods` has a layer for each edge type's name or triple. `aggregate` merges the results for a type of node.

    It is "sum", "mean", "max", "min", "stack", or a function of a list of tensors and the type's name.
    """

    def __init__(self, mods: Mapping[Any, nn.Module], aggregate: Any = "sum") -> None:
        super().__init__()
        if not callable(aggregate):
            check_choice(aggregate, "aggregate", ACROSS_TYPES)
        self.mods, self._aggregate = nn.ModuleDict({str(etype): layer for etype, layer in mods.items()}), aggregate
        for layer in mods.values():  # A node may well lack edges of one type.
            getattr(layer, "set_allow_zero_in_degree", bool)(True)

    def forward(self, g: Any, inputs: Any, mod_args: Any = None, mod_kwargs: Any = None) -> dict[str, Tensor]:
        """`inputs` are features by type, or a pair of those. A type of edge that lacks either end's is left out."""
        (src, dst), results = expand_as_pair(inputs, g), {ntype: [] for ntype in g.dsttypes}  # type: ignore[var-annotated]
        for etype in g.canonical_etypes:
            u, name, v = etype
            if u in src and v in dst:
                key = str(etype) if str(etype) in self.mods else name
                if key not in self.mods:
                    raise DGLError(f"there is no layer for the edges of type {etype}")
                extra, named = (mod_args or {}).get(name, ()), (mod_kwargs or {}).get(name, {})
                results[v].append(self.mods[key](g[etype], (src[u], dst[v]), *extra, **named))
        return {ntype: self._merge(parts, ntype) for ntype, parts in results.items() if parts}

    def _merge(self, parts: list[Tensor], ntype: str) -> Tensor:
        if callable(self._aggregate):
            return self._aggregate(parts, ntype)
        return merge(self._aggregate, [Part(each, each.dtype) for each in parts])
