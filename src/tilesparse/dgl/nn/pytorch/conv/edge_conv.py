"""The edge convolution of dynamic graph CNNs, of Wang and others.

The message `theta(x[v] - x[u]) + phi(x[v])` is a term of `v` plus a term of `u`. So both its maximum and its statistics
over the edges follow from arrays of the nodes.
"""

import torch
from torch import Tensor, nn

from tilesparse.dgl.graphs import DGLGraph
from tilesparse.dgl.hints import Features
from tilesparse.dgl.nn.pytorch.conv.parts.common import NeedsEdges, both_ends
from tilesparse.dgl.nn.pytorch.wide import is_plain, output_type, run, times, wide_products
from tilesparse.dgl.ops.kernels import combine, on_edges, reduce_messages, where_rows
from tilesparse.dgl.precision import widened, without_autocast
from tilesparse.dgl.relation import Relation
from tilesparse.dgl.utils import expand_as_pair

__all__ = ["EdgeConv"]

# The variance is found as a difference. Below this share of the terms' own, float32 would keep under four digits of it.
_LEAST_SHARE = 2**-9
# Edges for each node. With fewer, normalising the messages themselves takes less time and hardly more memory.
_DEGREE_TO_SPLIT = 4


class EdgeConv(NeedsEdges):
    """The maximum of each node's messages. `batch_norm` normalises them first, over all the edges."""

    def __init__(
        self, in_feat: int, out_feat: int, batch_norm: bool = False, allow_zero_in_degree: bool = False
    ) -> None:
        super().__init__()
        self.batch_norm, self._allow_zero_in_degree = batch_norm, allow_zero_in_degree
        self.theta, self.phi = nn.Linear(in_feat, out_feat), nn.Linear(in_feat, out_feat)
        if batch_norm:
            self.bn = nn.BatchNorm1d(out_feat)

    def forward(self, g: DGLGraph, feat: Features) -> Tensor:
        """A node without incoming edges, where that is allowed, gets zeros."""
        relation, (src, dst) = self._relation_of(g), both_ends(g, feat)
        dtype = output_type(self, expand_as_pair(feat)[0])
        with wide_products(src):
            if all(is_plain(each, nn.Linear) and each.bias is not None for each in (self.theta, self.phi)):
                theta, bias = widened(self.theta.weight), widened(self.theta.bias) + widened(self.phi.bias)
                own = widened(nn.functional.linear(dst, theta + widened(self.phi.weight), bias))
                return self._largest_sum(relation, own, times(src, -theta.T)).to(dtype)
            differences = combine(relation, "sub", ("v", "u"), dst, src)
            messages = run(self.theta, differences) + on_edges(relation, "v", run(self.phi, dst))
            return self._largest(relation, messages).to(dtype)

    def _largest(self, relation: Relation, messages: Tensor) -> Tensor:
        return reduce_messages(relation, "copy", "max", None, run(self.bn, messages) if self.batch_norm else messages)

    def _largest_sum(self, relation: Relation, own: Tensor, sent: Tensor) -> Tensor:
        """The same for the messages `own[v] + sent[u]`."""
        terms = _normalised(self.bn, relation, own, sent) if self.batch_norm else (own, sent)
        if terms is None:
            return self._largest(relation, combine(relation, "add", ("v", "u"), own, sent))
        h = terms[0] + reduce_messages(relation, "copy", "max", terms[1], None)
        return where_rows(relation.degrees("in") == 0, 0, h) if relation.has_unreached_nodes else h


def _normalised(norm: nn.BatchNorm1d, relation: Relation, own: Tensor, sent: Tensor) -> tuple[Tensor, Tensor] | None:
    """Two terms whose sum on each edge is `norm(own[v] + sent[u])`, or None if the module itself should run."""
    is_usual = is_plain(norm, nn.BatchNorm1d) and norm.affine and norm.track_running_stats and own.ndim == 2
    if not is_usual or norm.running_mean is None or norm.running_var is None or norm.num_batches_tracked is None:
        return None
    edges = relation.num_edges
    if not norm.training:
        own, variance = own - widened(norm.running_mean), widened(norm.running_var)
    elif 2 * edges <= _DEGREE_TO_SPLIT * (relation.num_src + relation.num_dst):
        return None
    else:
        with without_autocast(own):
            into, out_of = (relation.degrees(direction).to(own.dtype) / edges for direction in ("in", "out"))
            own_mean, sent_mean = into @ own, out_of @ sent
            own, sent = own - own_mean, sent - sent_mean
            apart = into @ own.square() + out_of @ sent.square()
        variance = apart + (own * relation.product(sent, "none")).sum(0) * (2 / edges)
        if not (variance + norm.eps > _LEAST_SHARE * apart).all():
            return None
        with torch.no_grad():
            norm.num_batches_tracked.add_(1)
            rate = 1 / int(norm.num_batches_tracked) if norm.momentum is None else norm.momentum
            norm.running_mean.copy_(widened(norm.running_mean).lerp(own_mean + sent_mean, rate))
            norm.running_var.copy_(widened(norm.running_var).lerp(variance * (edges / (edges - 1)), rate))
    scale = widened(norm.weight) * (variance + norm.eps).rsqrt()
    return torch.addcmul(widened(norm.bias), own, scale), sent * scale
