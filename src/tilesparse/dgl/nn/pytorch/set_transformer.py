"""Lee et al.'s Set Transformer, in which each graph of a batch is a set of nodes. Sets are stored end to end."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from tilesparse.dgl.base import DGLError, check_choice
from tilesparse.dgl.graphs import DGLGraph
from tilesparse.dgl.ids import as_tensor, groups_of, pointers

Lengths = Tensor | Sequence[int]  # the size of each set

# Sets are padded to one size, unless that would multiply the pairs of queries and keys by more than this.
_MOST_PADDING = 4


class MultiHeadAttention(nn.Module):
    """The paper's MAB: attention from one set to another and a feed-forward network, each with a residual and a norm.

    `dropouth` is for the feed-forward network, and `dropouta` for the attention weights.
    """

    def __init__(
        self, d_model: int, num_heads: int, d_head: int, d_ff: int, dropouth: float = 0.0, dropouta: float = 0.0
    ) -> None:
        super().__init__()
        self.d_model, self.num_heads, self.d_head, self.d_ff = d_model, num_heads, d_head, d_ff
        self.proj_q, self.proj_k, self.proj_v = (nn.Linear(d_model, num_heads * d_head, bias=False) for _ in range(3))
        self.proj_o = nn.Linear(num_heads * d_head, d_model, bias=False)
        self.ffn = _feed_forward(d_model, d_ff, dropouth)
        self.droph, self.dropa = self.ffn[2], nn.Dropout(dropouta)
        self.norm_in, self.norm_inter = nn.LayerNorm(d_model), nn.LayerNorm(d_model)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        for matrix in (each for each in self.parameters() if each.ndim > 1):
            nn.init.xavier_uniform_(matrix)

    def forward(self, x: Tensor, mem: Tensor, lengths_x: Lengths, lengths_mem: Lengths) -> Tensor:
        """Each set of `x` attends to the same set of `mem`."""
        sizes = _sizes(lengths_x, x), _sizes(lengths_mem, mem)
        if len(sizes[0]) != len(sizes[1]):
            raise DGLError(f"x and mem must have equally many sets, got {len(sizes[0])} and {len(sizes[1])}")
        query, key, value = (
            each.unflatten(1, (self.num_heads, self.d_head))
            for each in (self.proj_q(x), self.proj_k(mem), self.proj_v(mem))
        )
        read = _attend(query, key, value, *sizes, self.dropa.p if self.dropa.training else 0.0)
        x = self.norm_in(x + self.proj_o(read.flatten(1)))
        return self.norm_inter(x + self.ffn(x))


class SetAttentionBlock(nn.Module):
    """The paper's SAB: a set attends to itself."""

    def __init__(
        self, d_model: int, num_heads: int, d_head: int, d_ff: int, dropouth: float = 0.0, dropouta: float = 0.0
    ) -> None:
        super().__init__()
        self.mha = MultiHeadAttention(d_model, num_heads, d_head, d_ff, dropouth, dropouta)

    def forward(self, feat: Tensor, lengths: Lengths) -> Tensor:
        return self.mha(feat, feat, lengths, lengths)


class InducedSetAttentionBlock(nn.Module):
    """The paper's ISAB: `m` learnt points attend to a set, which then attends to them. It takes linear time."""

    def __init__(
        self, m: int, d_model: int, num_heads: int, d_head: int, d_ff: int, dropouth: float = 0.0, dropouta: float = 0.0
    ) -> None:
        super().__init__()
        self.m, self.d_model = m, d_model
        self.inducing_points = nn.Parameter(torch.empty(m, d_model))
        self.mha = nn.ModuleList(
            MultiHeadAttention(d_model, num_heads, d_head, d_ff, dropouth, dropouta) for _ in range(2)
        )
        self.reset_parameters()

    def reset_parameters(self) -> None:
        nn.init.xavier_uniform_(self.inducing_points)

    def forward(self, feat: Tensor, lengths: Lengths) -> Tensor:
        summarise, spread = self.mha
        points, counts = self.inducing_points.repeat(len(lengths), 1), [self.m] * len(lengths)
        return spread(feat, summarise(points, feat, counts, lengths), lengths, counts)

    def extra_repr(self) -> str:
        return f"m={self.m}"


class PMALayer(nn.Module):
    """The paper's pooling by attention: `k` learnt seeds attend to each set."""

    def __init__(
        self, k: int, d_model: int, num_heads: int, d_head: int, d_ff: int, dropouth: float = 0.0, dropouta: float = 0.0
    ) -> None:
        super().__init__()
        self.k, self.d_model = k, d_model
        self.seed_vectors = nn.Parameter(torch.empty(k, d_model))
        self.mha = MultiHeadAttention(d_model, num_heads, d_head, d_ff, dropouth, dropouta)
        self.ffn = _feed_forward(d_model, d_ff, dropouth)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        nn.init.xavier_uniform_(self.seed_vectors)

    def forward(self, feat: Tensor, lengths: Lengths) -> Tensor:
        return self.mha(self.seed_vectors.repeat(len(lengths), 1), self.ffn(feat), [self.k] * len(lengths), lengths)

    def extra_repr(self) -> str:
        return f"k={self.k}"


class SetTransformerEncoder(nn.Module):
    """New features for the nodes, from `n_layers` blocks of type "sab", or "isab" with `m` inducing points."""

    def __init__(
        self,
        d_model: int,
        n_heads: int,
        d_head: int,
        d_ff: int,
        n_layers: int = 1,
        block_type: str = "sab",
        m: int | None = None,
        dropouth: float = 0.0,
        dropouta: float = 0.0,
    ) -> None:
        super().__init__()
        check_choice(block_type, "block_type", ("sab", "isab"))
        self.n_layers, self.block_type, self.m = n_layers, block_type, m
        options = d_model, n_heads, d_head, d_ff, dropouth, dropouta
        if block_type == "sab":
            self.layers = nn.ModuleList(SetAttentionBlock(*options) for _ in range(n_layers))
        elif m is not None:
            self.layers = nn.ModuleList(InducedSetAttentionBlock(m, *options) for _ in range(n_layers))
        else:
            raise DGLError("the block_type 'isab' needs m, the number of inducing points")

    def forward(self, graph: DGLGraph, feat: Tensor) -> Tensor:
        for layer in self.layers:
            feat = layer(feat, graph.batch_num_nodes())
        return feat


class SetTransformerDecoder(nn.Module):
    """`k * d_model` features for each graph: `k` pooled vectors, after `n_layers` blocks of attention among them."""

    def __init__(
        self,
        d_model: int,
        num_heads: int,
        d_head: int,
        d_ff: int,
        n_layers: int,
        k: int,
        dropouth: float = 0.0,
        dropouta: float = 0.0,
    ) -> None:
        super().__init__()
        self.n_layers, self.k, self.d_model = n_layers, k, d_model
        options = d_model, num_heads, d_head, d_ff, dropouth, dropouta
        self.pma = PMALayer(k, *options)
        self.layers = nn.ModuleList(SetAttentionBlock(*options) for _ in range(n_layers))

    def forward(self, graph: DGLGraph, feat: Tensor) -> Tensor:
        pooled = self.pma(feat, graph.batch_num_nodes())
        for layer in self.layers:
            pooled = layer(pooled, [self.k] * graph.batch_size)
        return pooled.reshape(graph.batch_size, self.k * self.d_model)


def _feed_forward(width: int, hidden: int, dropout: float) -> nn.Sequential:
    return nn.Sequential(nn.Linear(width, hidden), nn.ReLU(), nn.Dropout(dropout), nn.Linear(hidden, width))


def _sizes(lengths: Lengths, rows: Tensor) -> Tensor:
    """Checked lengths, on the host."""
    sizes = as_tensor(lengths, "the sets' lengths").to("cpu", torch.int64)
    if rows.ndim != 2 or int(sizes.sum()) != len(rows) or (sizes < 0).any():
        raise DGLError(f"the features must be a matrix of {int(sizes.sum())} rows, got shape {tuple(rows.shape)}")
    return sizes


def _attend(query: Tensor, key: Tensor, value: Tensor, queries: Tensor, keys: Tensor, dropout: float) -> Tensor:
    """Attention within sets of so many `queries` and `keys`. Operands are `(rows, heads, d)`. No keys give zeros."""
    pairs = queries * keys
    if not pairs.any():
        return query * 0
    longest = int(queries.max()), int(keys.max())
    if len(pairs) * longest[0] * longest[1] > _MOST_PADDING * int(pairs.sum()) or not pairs.all():
        # The empty sets, or else the large ones, go apart from the others.
        is_apart = _large_sets(queries, keys) if pairs.all() else pairs == 0
        parts, places = [], []
        for chosen in (is_apart, ~is_apart):
            own, read = (chosen.repeat_interleave(each).nonzero()[:, 0].to(query.device) for each in (queries, keys))
            operands = query.index_select(0, own), key.index_select(0, read), value.index_select(0, read)
            parts.append(_attend(*operands, queries[chosen], keys[chosen], dropout))
            places.append(own)
        return torch.cat(parts).index_select(0, torch.cat(places).argsort())
    query_places, key_places = (_padded_places(each).to(query.device) for each in (queries, keys))
    is_key = (torch.arange(longest[1]) < keys[:, None]).to(query.device)
    read = nn.functional.scaled_dot_product_attention(
        _padded(query, query_places, len(pairs), longest[0]),
        _padded(key, key_places, len(pairs), longest[1]),
        _padded(value, key_places, len(pairs), longest[1]),
        attn_mask=is_key[:, None, None],
        dropout_p=dropout,
    )
    read = read.transpose(1, 2).flatten(0, 1)
    return read if len(read) == len(query) else read.index_select(0, query_places)


def _large_sets(queries: Tensor, keys: Tensor) -> Tensor:
    """The sets that are more than half as long as the longest, on a side where some set is not."""
    is_large = 2 * queries > queries.max()
    return 2 * keys > keys.max() if is_large.all() else is_large


def _padded_places(sizes: Tensor) -> Tensor:
    """Where each row goes if all sets are padded to the size of the largest."""
    total = int(sizes.sum())
    shifts = torch.arange(len(sizes)) * sizes.max() - pointers(sizes)[:-1]
    return torch.arange(total) + shifts[groups_of(sizes, total)]


def _padded(rows: Tensor, places: Tensor, sets: int, size: int) -> Tensor:
    """`(rows, heads, d)` as `(sets, heads, size, d)`."""
    if len(rows) != sets * size:
        rows = rows.new_zeros(sets * size, *rows.shape[1:]).index_copy_(0, places, rows)
    return rows.unflatten(0, (sets, size)).transpose(1, 2)
