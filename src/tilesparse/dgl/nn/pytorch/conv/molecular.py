"""Layers for atoms in space, whose edges carry distances."""

import math

import torch
from torch import Tensor, nn

import tilesparse as ts
from tilesparse.dgl.base import DGLError
from tilesparse.dgl.graphs import DGLGraph
from tilesparse.dgl.hints import Features
from tilesparse.dgl.nn.pytorch.conv.parts.joined import (
    add_product,
    blocks_of,
    edge_features,
    run_joined,
    run_steps,
    steps_of,
    unshared,
)
from tilesparse.dgl.nn.pytorch.conv.propagation import square_relation
from tilesparse.dgl.nn.pytorch.wide import is_plain, output_type, run, wide_products
from tilesparse.dgl.ops.kernels import combine, reduce_messages
from tilesparse.dgl.precision import widened
from tilesparse.dgl.udf import EdgeBatch
from tilesparse.dgl.utils import expand_as_pair

__all__ = ["AtomicConv", "CFConv", "EGNNConv", "RadialPooling", "ShiftedSoftplus"]


class ShiftedSoftplus(nn.Module):
    """PyTorch's `Softplus`, less the logarithm of `shift`. By default it passes through the origin."""

    def __init__(self, beta: float = 1, shift: float = 2, threshold: float = 20) -> None:
        super().__init__()
        self.shift = shift
        self.softplus = nn.Softplus(beta, threshold)

    def forward(self, inputs: Tensor) -> Tensor:
        smooth, shift = self.softplus(inputs), math.log(self.shift)
        return smooth.sub_(shift) if is_plain(self.softplus, nn.Softplus) else smooth - shift


class CFConv(nn.Module):
    """SchNet's continuous-filter convolution, of Schütt and others. Each edge filters its source's features."""

    def __init__(self, node_in_feats: int, edge_in_feats: int, hidden_feats: int, out_feats: int) -> None:
        super().__init__()
        self.project_edge = nn.Sequential(
            *_softened(edge_in_feats, hidden_feats), *_softened(hidden_feats, hidden_feats)
        )
        self.project_node = nn.Linear(node_in_feats, hidden_feats)
        self.project_out = nn.Sequential(*_softened(hidden_feats, out_feats))

    def forward(self, g: DGLGraph, node_feats: Features, edge_feats: Tensor) -> Tensor:
        """Of a pair of nodes' features, only the sources' are used."""
        src = expand_as_pair(node_feats)[0]
        dtype = output_type(self, src)
        with wide_products(src):
            sent, filters = run(self.project_node, widened(src)), run_joined(self.project_edge, widened(edge_feats))
            return run_joined(self.project_out, reduce_messages(g._relation(), "mul", "sum", sent, filters)).to(dtype)


def _softened(in_feats: int, out_feats: int) -> tuple[nn.Module, nn.Module]:
    return nn.Linear(in_feats, out_feats), ShiftedSoftplus()


class RadialPooling(nn.Module):
    """Filters of a distance: each is a Gaussian, times half a wave of a cosine that reaches 0 at its cutoff.

    As in DGL, the parameters share memory with the tensors that are given.
    """

    def __init__(self, interaction_cutoffs: Tensor, rbf_kernel_means: Tensor, rbf_kernel_scaling: Tensor) -> None:
        super().__init__()
        self.interaction_cutoffs, self.rbf_kernel_means, self.rbf_kernel_scaling = (
            nn.Parameter(each.reshape(-1, 1, 1)) for each in (interaction_cutoffs, rbf_kernel_means, rbf_kernel_scaling)
        )

    def forward(self, distances: Tensor) -> Tensor:
        """From `(edges, 1)` to `(filters, edges, 1)`."""
        cutoffs, means, scaling = map(
            widened, (self.interaction_cutoffs, self.rbf_kernel_means, self.rbf_kernel_scaling)
        )
        lengths = widened(distances)
        offsets = lengths - means
        gaussians = (offsets * offsets * -scaling).exp()
        envelopes = (lengths * (math.pi / cutoffs)).clamp(max=math.pi).cos().add(1).mul_(0.5)
        return (gaussians * envelopes).to(torch.promote_types(distances.dtype, self.rbf_kernel_means.dtype))


class AtomicConv(nn.Module):
    """The atomic convolution of Gomes and others: for each type of neighbour, the sums of radial filters.

    `features_to_use` lists the atomic numbers that are types. Without it, the features themselves weigh the filters.
    """

    def __init__(
        self,
        interaction_cutoffs: Tensor,
        rbf_kernel_means: Tensor,
        rbf_kernel_scaling: Tensor,
        features_to_use: Tensor | None = None,
    ) -> None:
        super().__init__()
        self.radial_pooling = RadialPooling(interaction_cutoffs, rbf_kernel_means, rbf_kernel_scaling)
        self.num_channels = 1 if features_to_use is None else len(features_to_use)
        self.features_to_use = None if features_to_use is None else nn.Parameter(features_to_use, requires_grad=False)

    def forward(self, graph: DGLGraph, feat: Tensor, distances: Tensor) -> Tensor:
        """From `(nodes, 1)` and `(edges, 1)` to `(nodes, types * filters)`."""
        relation = square_relation(graph, feat)
        if feat.ndim != 2 or distances.shape != (relation.num_edges, 1):
            shapes = f"{tuple(feat.shape)} and {tuple(distances.shape)}"
            raise DGLError(f"feat must be (nodes, 1) and distances ({relation.num_edges}, 1), got {shapes}")
        filters = self.radial_pooling(widened(distances)).transpose(0, 1)
        dtype = feat.dtype if feat.is_floating_point() else filters.dtype
        types = widened((feat if self.features_to_use is None else feat == self.features_to_use).to(dtype))
        sums = reduce_messages(relation, "mul", "sum", types.unsqueeze(1), filters.to(types.dtype))
        return sums.transpose(1, 2).flatten(1).to(dtype)


class EGNNConv(nn.Module):
    """The E(n)-equivariant layer of Satorras, Hoogeboom and Welling, which gives new features and new coordinates.

    A message depends on both ends' features, their squared distance and any features of the edge. It pulls its
    destination along the edge, unless both ends are at one point.
    """

    def __init__(self, in_size: int, hidden_size: int, out_size: int, edge_feat_size: int = 0) -> None:
        super().__init__()
        self.in_size, self.hidden_size, self.out_size = in_size, hidden_size, out_size
        self.edge_feat_size = edge_feat_size
        silu = nn.SiLU()

        def perceptron(first: int, last: int, *, bias: bool = True) -> nn.Sequential:
            return nn.Sequential(nn.Linear(first, hidden_size), silu, nn.Linear(hidden_size, last, bias=bias))

        self.edge_mlp = perceptron(2 * in_size + 1 + edge_feat_size, hidden_size).append(silu)
        self.node_mlp = perceptron(in_size + hidden_size, out_size)
        self.coord_mlp = perceptron(hidden_size, 1, bias=False)

    def forward(
        self, graph: DGLGraph, node_feat: Tensor, coord_feat: Tensor, edge_feat: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        relation, dtype = square_relation(graph, node_feat, coord_feat), output_type(self, node_feat)
        h, points = unshared(widened(node_feat)), widened(coord_feat)
        offsets = combine(relation, "sub", ("u", "v"), points, points)
        squares = offsets.square().sum(1, keepdim=True)
        data = {"radial": squares, "x_diff": offsets * squares.masked_fill(squares == 0, math.inf).rsqrt()}
        if self.edge_feat_size:
            data["a"] = edge_features(relation, edge_feat, self.edge_feat_size)
        with wide_products(h):
            sent = self._messages(graph, h, points, data)
            moved = points + ts.scatter(sent["msg_x"], relation.dst, relation.num_dst, reduce="mean")
            h = run_joined(self.node_mlp, h, ts.scatter(sent["msg_h"], relation.dst, relation.num_dst))
        return h.to(dtype), moved.to(coord_feat.dtype)

    def message(self, edges: EdgeBatch) -> dict[str, Tensor]:
        """The definition of the messages, which a subclass may replace.

        Nodes have features "h" and coordinates "x". Edges have a squared length "radial", a unit vector "x_diff" from
        destination to source, and any features "a".
        """
        own = [edges.data[name] for name in self._edge_inputs]
        return self._with_pulls(run_joined(self.edge_mlp, edges.src["h"], edges.dst["h"], *own), edges.data["x_diff"])

    @property
    def _edge_inputs(self) -> tuple[str, ...]:
        return ("radial", "a") if self.edge_feat_size else ("radial",)

    def _messages(self, graph: DGLGraph, h: Tensor, points: Tensor, data: dict[str, Tensor]) -> dict[str, Tensor]:
        first, *others = steps_of(self.edge_mlp)
        if type(self).message is EGNNConv.message and isinstance(first, nn.Linear) and is_plain(first, nn.Linear):
            own = torch.cat([data[name] for name in self._edge_inputs], 1)
            (of_src, of_dst, of_own), bias = blocks_of(first, [self.in_size, self.in_size, own.shape[1]])
            ends = add_product(None, h, of_src), add_product(bias, h, of_dst)
            mapped = add_product(combine(graph._relation(), "add", ("u", "v"), *ends), own, of_own)
            return self._with_pulls(run_steps(others, mapped), data["x_diff"])
        with graph.local_scope():
            graph.ndata.update({"h": h, "x": points})
            graph.edata.update(data)
            graph.apply_edges(self.message)
            return {name: widened(graph.edata[name]) for name in ("msg_h", "msg_x")}

    def _with_pulls(self, messages: Tensor, directions: Tensor) -> dict[str, Tensor]:
        return {"msg_h": messages, "msg_x": run_joined(self.coord_mlp, messages) * directions}
