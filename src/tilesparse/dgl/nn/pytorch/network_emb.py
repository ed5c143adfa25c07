"""Node embeddings that are learnt from random walks, by skip-gram with negative sampling."""

import itertools
from collections.abc import Sequence

import torch
from torch import Tensor, nn

import tilesparse as ts
from tilesparse.dgl import sampling
from tilesparse.dgl.base import DGLError, refuse_other_names
from tilesparse.dgl.graphs import DGLGraph
from tilesparse.dgl.hints import Canonical, Ids
from tilesparse.dgl.ids import extent
from tilesparse.dgl.precision import widened
from tilesparse.dgl.random import generator

__getattr__ = refuse_other_names(__name__)
__all__ = ["DeepWalk", "MetaPath2Vec"]

_FLATTENING = 0.75  # word2vec's power of the frequencies by which negatives are drawn


class _SkipGram(nn.Module):
    """Each node has one embedding as the centre of a window, which is the result, and one as its context."""

    neg_prob: Tensor
    _score_limit: float  # Scores are clamped to this magnitude.

    def __init__(self, num_nodes: int, emb_dim: int, window_size: int, negative_size: int, sparse: bool) -> None:
        super().__init__()
        if window_size < 1 or negative_size < 0:
            raise DGLError(
                f"window_size must be positive and negative_size not negative, got {window_size} and {negative_size}"
            )
        self.emb_dim, self.window_size, self.negative_size = emb_dim, window_size, negative_size
        self.node_embed = nn.Embedding(num_nodes, emb_dim, sparse=sparse)
        self.context_embed = nn.Embedding(num_nodes, emb_dim, sparse=sparse)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        nn.init.uniform_(self.node_embed.weight, -1 / self.emb_dim, 1 / self.emb_dim)
        nn.init.zeros_(self.context_embed.weight)

    def _close_pairs(self, walks: Tensor) -> tuple[Tensor, Tensor]:
        """Each node of each walk, with each other node in its window. The -1s after a dead end are left out."""
        steps = torch.arange(walks.shape[1], device=walks.device)
        reach = torch.arange(-self.window_size, self.window_size + 1, device=walks.device)
        others = steps[:, None] + reach[reach != 0]
        is_inside = (others >= 0) & (others < len(steps))
        centres, contexts = walks[:, is_inside.nonzero()[:, 0]], walks[:, others[is_inside]]
        is_walked = (centres != -1) & (contexts != -1)
        return centres[is_walked], contexts[is_walked]

    def _set_frequencies(self, counts: Tensor) -> None:
        weights = counts.float().pow(_FLATTENING)
        self.neg_prob = weights / weights.sum()

    def _draw_negatives(self, pairs: int) -> Tensor:
        """`negative_size` nodes for each of so many pairs, by `neg_prob`."""
        bounds = self.neg_prob.cpu().double().cumsum(0)
        draws = torch.from_numpy(generator().random((pairs, self.negative_size))) * bounds[-1]
        return torch.searchsorted(bounds, draws, right=True)

    def _loss(self, centres: Tensor, contexts: Tensor, negatives: Tensor, negative_weight: float = 1) -> Tensor:
        """The mean over the pairs. Each node is looked up once, and no embedding is copied for each pair."""
        sources, rows = centres.unique(return_inverse=True)
        targets, columns = torch.cat([contexts[:, None], negatives], 1).unique(return_inverse=True)
        for ids in (sources, targets):
            if (end := extent(ids, "node ids")) > self.node_embed.num_embeddings:
                raise DGLError(f"node ids must be below {self.node_embed.num_embeddings}, got {end - 1}")
        pairs = ts.from_coo(
            rows.repeat_interleave(columns.shape[1]), columns.flatten(), shape=(len(sources), len(targets))
        )
        scores = ts.sddmm(pairs, widened(self.node_embed(sources)), widened(self.context_embed(targets)))
        scores = scores.reshape(columns.shape).clamp(-self._score_limit, self._score_limit)
        attraction, repulsion = nn.functional.logsigmoid(scores[:, 0]), nn.functional.logsigmoid(-scores[:, 1:])
        loss = -(attraction.sum() + negative_weight * repulsion.sum()) / max(len(centres), 1)
        return loss.to(self.node_embed.weight.dtype)


class DeepWalk(_SkipGram):
    """Perozzi et al.'s embeddings: nodes within `window_size` steps of each other on a walk score high together.

    Each such pair has `negative_size` negatives, whose loss counts `neg_weight` times. With `fast_neg` they are drawn
    from the batch's walks, and otherwise from all nodes by degree. `sparse` gives the tables sparse gradients.
    """

    _score_limit = 6

    def __init__(
        self,
        g: DGLGraph,
        emb_dim: int = 128,
        walk_length: int = 40,
        window_size: int = 5,
        neg_weight: float = 1,
        negative_size: int = 5,
        fast_neg: bool = True,
        sparse: bool = True,
    ) -> None:
        if walk_length <= window_size:
            raise DGLError(f"walk_length must exceed window_size, got {walk_length} and {window_size}")
        super().__init__(g.num_nodes(), emb_dim, window_size, negative_size, sparse)
        self.g, self.walk_length, self.neg_weight, self.fast_neg = g, walk_length, neg_weight, fast_neg
        if not fast_neg:
            self._set_frequencies(g._relation().degrees("out"))

    def sample(self, indices: Ids) -> Tensor:
        """A walk of `walk_length` nodes from each of these. It can be a data loader's `collate_fn`."""
        return sampling.random_walk(self.g, indices, length=self.walk_length - 1)[0]

    def forward(self, batch_walk: Tensor) -> Tensor:
        """The loss of the walks that `sample` gave."""
        if batch_walk.ndim != 2:
            raise DGLError(f"batch_walk must have a row for each walk, got shape {tuple(batch_walk.shape)}")
        walks = batch_walk.long()
        centres, contexts = self._close_pairs(walks)
        if self.fast_neg:
            visited = walks[walks != -1]
            places = generator().integers(max(len(visited), 1), size=(len(centres), self.negative_size))
            negatives = visited[torch.from_numpy(places).to(walks.device)]
        else:
            negatives = self._draw_negatives(len(centres)).to(walks.device)
        return self._loss(centres, contexts, negatives, self.neg_weight)


class MetaPath2Vec(_SkipGram):
    """Dong et al.'s embeddings: those of `DeepWalk`, for walks along the edge types of a `metapath`.

    The tables hold all types of node end to end, and `local_to_global_nid[ntype]` lists a type's rows. Negatives are
    drawn by how often one walk from each possible start visits them.
    """

    _score_limit = 10

    def __init__(
        self,
        g: DGLGraph,
        metapath: Sequence[str | Canonical],
        window_size: int,
        emb_dim: int = 128,
        negative_size: int = 5,
        sparse: bool = True,
    ) -> None:
        if len(metapath) < max(window_size - 1, 1):
            raise DGLError(f"metapath must have at least {max(window_size - 1, 1)} edge types, got {len(metapath)}")
        super().__init__(g.num_nodes(), emb_dim, window_size, negative_size, sparse)
        self.hg, self.metapath = g, metapath
        steps = [g.to_canonical_etype(etype) for etype in metapath]
        self.node_metapath = [steps[0][0], *(step[2] for step in steps)]
        ends = itertools.pairwise([0, *itertools.accumulate(map(g.num_nodes, g.ntypes))])
        rows = {ntype: range(*bounds) for ntype, bounds in zip(g.ntypes, ends, strict=True)}
        self.local_to_global_nid = {ntype: list(own) for ntype, own in rows.items()}
        self._first_rows = torch.tensor([rows[ntype].start for ntype in self.node_metapath])  # for each step's type
        walks = self._walks(g.nodes(self.node_metapath[0]))
        self._set_frequencies(walks[walks != -1].bincount(minlength=g.num_nodes()))

    def _walks(self, starts: Ids) -> Tensor:
        """Walks as rows of the tables, on the host."""
        walks = sampling.random_walk(self.hg, starts, metapath=self.metapath)[0].to("cpu", torch.int64)
        return walks.where(walks == -1, walks + self._first_rows)

    def sample(self, indices: Ids) -> tuple[Tensor, Tensor, Tensor]:
        """The arguments of `forward`, from a walk from each of these nodes of the metapath's first type."""
        centres, contexts = self._close_pairs(self._walks(indices))
        return centres, contexts, self._draw_negatives(len(centres))

    def forward(self, pos_u: Tensor, pos_v: Tensor, neg_v: Tensor) -> Tensor:
        """The loss of centres `pos_u` with contexts `pos_v`, and with a row of negatives `neg_v` for each."""
        if neg_v.ndim != 2 or not pos_u.shape == pos_v.shape == neg_v.shape[:1]:
            shapes = ", ".join(str(tuple(each.shape)) for each in (pos_u, pos_v, neg_v))
            raise DGLError(f"pos_u, pos_v and neg_v must have shapes (n,), (n,) and (n, negatives), got {shapes}")
        return self._loss(pos_u, pos_v, neg_v)
