"""Scores for pairs of nodes, and for the triples of a knowledge graph."""

import torch
from torch import Tensor, nn

import tilesparse as ts
from tilesparse.dgl.base import check_choice, refuse_other_names, translated
from tilesparse.dgl.nn.pytorch.wide import output_type, wide_products
from tilesparse.dgl.precision import common_type, widened

__getattr__ = refuse_other_names(__name__)
__all__ = ["EdgePredictor", "TransE", "TransR"]


class EdgePredictor(nn.Module):
    """Combines two nodes' features by their "dot" product, their "cos"ine, "ele"mentwise, or side by side ("cat").

    With both `in_feats` and `out_feats`, a linear layer follows.
    """

    def __init__(self, op: str, in_feats: int | None = None, out_feats: int | None = None, bias: bool = False) -> None:
        super().__init__()
        check_choice(op, "op", ("dot", "cos", "ele", "cat"))
        self.op = op
        self.linear: nn.Linear | None = None
        if in_feats is not None and out_feats is not None:
            self.linear = nn.Linear({"ele": in_feats, "cat": 2 * in_feats}.get(op, 1), out_feats, bias)

    def reset_parameters(self) -> None:
        if self.linear is not None:
            self.linear.reset_parameters()

    def forward(self, h_src: Tensor, h_dst: Tensor) -> Tensor:
        """A row for each pair. "dot" and "cos" give one column."""
        combined = self._combine(h_src, h_dst)
        return combined if self.linear is None else self.linear(combined)

    def _combine(self, h_src: Tensor, h_dst: Tensor) -> Tensor:
        if self.op == "cat":
            return torch.cat([h_src, h_dst], -1)
        if self.op == "ele":
            return h_src * h_dst
        src, dst = widened(h_src), widened(h_dst)
        scores = (src * dst).sum(-1) if self.op == "dot" else nn.functional.cosine_similarity(src, dst)
        return scores.unsqueeze(-1).to(common_type(h_src, h_dst))


class TransE(nn.Module):
    """Bordes et al.'s score: minus the `p`-norm of `head + relation - tail`."""

    def __init__(self, num_rels: int, feats: int, p: float = 1) -> None:
        super().__init__()
        self.p, self.rel_emb = p, nn.Embedding(num_rels, feats)

    def reset_parameters(self) -> None:
        self.rel_emb.reset_parameters()

    def forward(self, h_head: Tensor, h_tail: Tensor, rels: Tensor) -> Tensor:
        """A score for each triple. `rels` has their relations' ids."""
        return -_norms(h_head + self.rel_emb(rels) - h_tail, self.p)


class TransR(nn.Module):
    """Lin et al.'s score: that of `TransE`, after each relation's own projection from `nfeats` to `rfeats`."""

    def __init__(self, num_rels: int, rfeats: int, nfeats: int, p: float = 1) -> None:
        super().__init__()
        self.rfeats, self.nfeats, self.p = rfeats, nfeats, p
        self.rel_emb = nn.Embedding(num_rels, rfeats)
        self.rel_project = nn.Embedding(num_rels, nfeats * rfeats)

    def reset_parameters(self) -> None:
        self.rel_emb.reset_parameters()
        self.rel_project.reset_parameters()

    @translated
    def forward(self, h_head: Tensor, h_tail: Tensor, rels: Tensor) -> Tensor:
        """A score for each triple. `rels` has their relations' ids."""
        gaps, rels = widened(h_head) - widened(h_tail), rels.reshape(-1)
        if len(gaps) != len(rels):  # One pair under many relations, or many under one.
            (count,) = torch.broadcast_shapes(gaps.shape[:1], rels.shape)
            gaps, rels = gaps.expand(count, -1), rels.expand(count)
        projections = widened(self.rel_project.weight).unflatten(1, (self.nfeats, self.rfeats))
        with wide_products(gaps):
            projected = ts.gather_mm(gaps, projections, rels)
        scores = -_norms(projected + widened(self.rel_emb(rels)), self.p)
        return scores.to(output_type(self, h_head, self.rel_emb.weight))


def _norms(rows: Tensor, p: float) -> Tensor:
    """PyTorch's general norm is slower for `p = 1` than the sum of magnitudes."""
    return rows.abs().sum(-1) if p == 1 else torch.linalg.vector_norm(rows, p, dim=-1)
