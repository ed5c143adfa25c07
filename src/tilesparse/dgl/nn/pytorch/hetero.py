"""A layer for each type of node or edge."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar, cast

from torch import Tensor, nn

from tilesparse.dgl.base import DGLError, check_choice, refuse_other_names
from tilesparse.dgl.graph_parts.across_types import ACROSS_TYPES, Part, merge
from tilesparse.dgl.graphs import DGLGraph
from tilesparse.dgl.hints import Canonical
from tilesparse.dgl.utils import expand_as_pair

__getattr__ = refuse_other_names(__name__)
__all__ = ["HeteroEmbedding", "HeteroGraphConv", "HeteroLinear"]

T = TypeVar("T")
TypeKey = str | Canonical
Aggregator = Callable[[list[Tensor], str], Tensor]  # of the results for one type of node, and that type's name

_OLDER_NAME = "_aggregate"  # of `agg_fn`, in the pickles and checkpoints of earlier releases


class HeteroGraphConv(nn.Module):
    """`mods` has a layer for each edge type's name or triple. `aggregate` merges the results for a type of node.

    It is "sum", "mean", "max", "min", "stack", or a function of a list of tensors and the type's name.
    """

    def __init__(self, mods: Mapping[TypeKey, nn.Module], aggregate: str | Aggregator = "sum") -> None:
        super().__init__()
        self.mod_dict = dict(mods)
        self.mods = nn.ModuleDict({str(etype): layer for etype, layer in mods.items()})
        self.agg_fn = aggregate if callable(aggregate) else get_aggregate_fn(aggregate)
        for layer in mods.values():  # A node may well lack edges of one type.
            getattr(layer, "set_allow_zero_in_degree", bool)(True)
        if isinstance(aggregate, nn.Module):
            self.register_load_state_dict_pre_hook(_rename_older_keys)

    def __setstate__(self, state: dict[str, object]) -> None:
        super().__setstate__(state)
        if (aggregate := getattr(self, _OLDER_NAME, None)) is not None:
            delattr(self, _OLDER_NAME)
            self.agg_fn = aggregate if callable(aggregate) else get_aggregate_fn(aggregate)

    def forward(
        self,
        g: DGLGraph,
        inputs: Mapping[str, Tensor] | tuple[Mapping[str, Tensor], Mapping[str, Tensor]],
        mod_args: Mapping[TypeKey, Sequence[object]] | None = None,
        mod_kwargs: Mapping[TypeKey, Mapping[str, object]] | None = None,
    ) -> dict[str, Tensor]:
        """`inputs` are features by type, or a pair of those. A type of edge that lacks either end's is left out.

        `mod_args` and `mod_kwargs` have the layers' further arguments, by an edge type's name or triple.
        """
        src, dst = expand_as_pair(inputs, g)
        results: dict[str, list[Tensor]] = {ntype: [] for ntype in g.dsttypes}
        for etype in g.canonical_etypes:
            u, _, v = etype
            if u in src and v in dst:
                extra, named = _for_type(mod_args, etype) or (), _for_type(mod_kwargs, etype) or {}
                results[v].append(self._get_module(etype)(g[etype], (src[u], dst[v]), *extra, **named))
        return {ntype: self.agg_fn(parts, ntype) for ntype, parts in results.items() if parts}

    def _get_module(self, etype: Canonical) -> nn.Module:
        key = str(etype) if str(etype) in self.mods else etype[1]
        if key not in self.mods:
            raise DGLError(f"there is no layer for the edges of type {etype}")
        return self.mods[key]


class HeteroLinear(nn.Module):
    """A linear map for each type, from the width that `in_size` gives for it to `out_size`."""

    def __init__(self, in_size: Mapping[TypeKey, int], out_size: int, bias: bool = True) -> None:
        super().__init__()
        self.linears = nn.ModuleDict({str(key): nn.Linear(width, out_size, bias) for key, width in in_size.items()})

    def forward(self, feat: Mapping[TypeKey, Tensor]) -> dict[TypeKey, Tensor]:
        return _apply_by_type(self.linears, feat)


class HeteroEmbedding(nn.Module):
    """An embedding table for each type, with as many rows as `num_embeddings` gives for it."""

    def __init__(self, num_embeddings: Mapping[TypeKey, int], embedding_dim: int) -> None:
        super().__init__()
        self.raw_keys = {str(key): key for key in num_embeddings}
        self.embeds = nn.ModuleDict(
            {str(key): nn.Embedding(rows, embedding_dim) for key, rows in num_embeddings.items()}
        )

    @property
    def weight(self) -> dict[TypeKey, Tensor]:
        """Each type's table."""
        return {key: cast(nn.Embedding, self.embeds[name]).weight for name, key in self.raw_keys.items()}

    def reset_parameters(self) -> None:
        """Xavier's uniform values. As in DGL, a new layer has standard normal ones instead."""
        for table in self.weight.values():
            nn.init.xavier_uniform_(table)

    def forward(self, input_ids: Mapping[TypeKey, Tensor]) -> dict[TypeKey, Tensor]:
        return _apply_by_type(self.embeds, input_ids)


def get_aggregate_fn(agg: str) -> Aggregator:
    """The function that `HeteroGraphConv` uses for this name."""
    check_choice(agg, "aggregate", ACROSS_TYPES)
    return functools.partial(_merge_results, agg)


def _merge_results(how: str, results: list[Tensor], ntype: str) -> Tensor:
    return merge(how, [Part(each, each.dtype) for each in results])


def _rename_older_keys(layer: nn.Module, state: dict[str, Tensor], prefix: str, *_: object) -> None:
    """An older checkpoint has a learnt aggregator's parameters under `_OLDER_NAME`."""
    older = f"{prefix}{_OLDER_NAME}."
    for key in [key for key in state if key.startswith(older)]:
        state[f"{prefix}agg_fn.{key.removeprefix(older)}"] = state.pop(key)


def _for_type(given: Mapping[TypeKey, T] | None, etype: Canonical) -> T | None:
    return None if given is None else given.get(etype, given.get(etype[1]))


def _apply_by_type(layers: nn.ModuleDict, inputs: Mapping[TypeKey, Tensor]) -> dict[TypeKey, Tensor]:
    if unknown := [key for key in inputs if str(key) not in layers]:
        raise DGLError(f"the layer has no type {unknown[0]!r}; it has {', '.join(layers)}")
    return {key: layers[str(key)](each) for key, each in inputs.items()}
