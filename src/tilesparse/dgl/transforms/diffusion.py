"""Diffusion along a graph's edges: of the graph itself (Gasteiger and others, 2019), or of its nodes' features."""

import math
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

import tilesparse as ts
from tilesparse.dgl.base import DGLError, check_choice, translated
from tilesparse.dgl.frames import Frame
from tilesparse.dgl.graphs import DGLGraph
from tilesparse.dgl.precision import widened
from tilesparse.dgl.relation import Relation
from tilesparse.dgl.transforms.common import check_count, edge_weights, feature, homogeneous_relation
from tilesparse.dgl.transforms.features import gcn_weights, rounded_like
from tilesparse.dgl.transforms.modules import BaseTransform

__all__ = ["GDC", "PPR", "HeatKernel", "SIGNDiffusion"]

_DENSE_NODES = 1024  # With no more, dense algebra is quicker than a series of sparse products.
_COLUMNS = 64  # of a larger graph's diffusion that are held at once
_NEGLIGIBLE = 1e-10  # The term at which a series ends, relative to its largest.
_MOST_TERMS = 2000
_POWER_STEPS = 32


class _Diffusion(BaseTransform):
    """A graph whose edges are the largest entries of a function of the weighted adjacency, by destination and source.

    The function is evaluated on the host in float64. For a large graph it is a power series, which is summed for a few
    columns at a time, so that no dense matrix is held.
    """

    def __init__(self, eweight_name: str, eps: float | None, avg_degree: float) -> None:
        self.eweight_name, self.eps, self.avg_degree = eweight_name, eps, avg_degree

    def _of_dense(self, adjacency: Tensor) -> Tensor:
        """The function of a whole matrix."""
        raise NotImplementedError

    def _series(self, radius: float) -> Sequence[float] | None:
        """Its coefficients for `A / radius`, given a bound on the eigenvalues of `A`. None if no series will do."""
        raise NotImplementedError

    def __call__(self, g: DGLGraph) -> DGLGraph:
        relation, frame, size = homogeneous_relation(g, type(self).__name__), g._edges(None), g.num_nodes()
        given = edge_weights(frame, self.eweight_name) if self.eweight_name in frame else torch.ones(frame.size)
        blocks = self._columns(relation.to("cpu").to(torch.int64), given.cpu().double())
        cells, weights = self._largest(blocks, size, torch.promote_types(widened(given).dtype, torch.float32))
        cells, order = cells.sort()
        src, dst = (ids.to(g.device, g.idtype) for ids in (cells % max(size, 1), cells // max(size, 1)))
        edges = Frame(len(cells), g.device, {self.eweight_name: rounded_like(weights[order], given).to(g.device)})
        return DGLGraph._of(g._types, [Relation(src, dst, size, size)], [g._node_frames[0].copy()], [edges])

    def _columns(self, relation: Relation, weights: Tensor) -> Iterator[Tensor]:
        """The function's matrix from left to right, in blocks."""
        size, series, radius = relation.num_src, None, 1.0
        if size > _DENSE_NODES:
            radius = _spectral_bound(relation.matrix.with_values(weights.detach().abs()))
            series = self._series(radius)
        if series is None:
            empty = weights.new_zeros(size, size)
            yield self._of_dense(empty.index_put((relation.dst, relation.src), weights, accumulate=True))
            return
        scaled = ts.sort(relation.matrix.with_values(weights / radius)).matrix
        for first in range(0, size, _COLUMNS):
            block = weights.new_zeros(size, min(_COLUMNS, size - first))
            for power, coefficient in enumerate(reversed(series)):  # Horner's rule
                block = ts.spmm(scaled, block) if power else block
                block.diagonal(-first).add_(coefficient)
            yield block

    def _largest(self, blocks: Iterator[Tensor], size: int, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
        """The flat places and the values of the entries that stay. They are rounded first, so that ties stay ties."""
        threshold = -math.inf if self.eps is None else self.eps
        wanted, first = max(int(self.avg_degree * size), 1), 0
        cells, values = torch.zeros(0, dtype=torch.int64), torch.zeros(0, dtype=dtype)
        for exact in blocks:
            block = exact.to(dtype)
            is_kept = block >= threshold if self.eps is not None else (block >= threshold) & (block != 0)
            rows, columns = is_kept.nonzero(as_tuple=True)
            cells, values = torch.cat([cells, rows * size + columns + first]), torch.cat([values, block[rows, columns]])
            if self.eps is None and len(values) > wanted:
                threshold = float(values.detach().topk(wanted, sorted=False).values.min())
                cells, values = cells[values >= threshold], values[values >= threshold]
            first += block.shape[1]
        return cells, values


def _spectral_bound(matrix: ts.SparseMatrix) -> float:
    """A positive number that no eigenvalue of a non-negative matrix exceeds (Collatz and Wielandt)."""
    vector = torch.ones(matrix.shape[0], dtype=torch.float64)
    for _ in range(_POWER_STEPS):
        vector = vector + ts.spmv(matrix, vector)
        vector = (vector / vector.max()).clamp(min=1e-200)
    return float((ts.spmv(matrix, vector) / vector).max()) or 1.0


class PPR(_Diffusion):
    """Personalised PageRank, `alpha (I - (1 - alpha) A)^-1`, as a weighted graph.

    The entries of at least `eps` stay, or else the largest `avg_degree` for each node, over the whole graph. `A` is
    the feature `eweight_name`, or ones, and is not normalised: apply `GCNNorm` first.
    """

    def __init__(
        self, alpha: float = 0.15, eweight_name: str = "w", eps: float | None = None, avg_degree: float = 5
    ) -> None:
        super().__init__(eweight_name, eps, avg_degree)
        self.alpha = alpha

    def _of_dense(self, adjacency: Tensor) -> Tensor:
        inverse, fault = torch.linalg.inv_ex(torch.eye(len(adjacency)) - (1 - self.alpha) * adjacency)
        if fault:
            raise DGLError(f"PageRank with alpha={self.alpha} does not exist for these edge weights; normalise them")
        return self.alpha * inverse

    def _series(self, radius: float) -> Sequence[float] | None:
        ratio = (1 - self.alpha) * radius
        if abs(ratio) >= _NEGLIGIBLE ** (1 / _MOST_TERMS):
            return None
        return [self.alpha * ratio**power for power in range(_MOST_TERMS) if abs(ratio) ** power >= _NEGLIGIBLE]


class HeatKernel(_Diffusion):
    """The heat kernel, `exp(t (A - I))`, as a weighted graph. The other options are those of `PPR`."""

    def __init__(
        self, t: float = 2.0, eweight_name: str = "w", eps: float | None = None, avg_degree: float = 5
    ) -> None:
        super().__init__(eweight_name, eps, avg_degree)
        self.t = t

    def _of_dense(self, adjacency: Tensor) -> Tensor:
        return torch.linalg.matrix_exp(self.t * (adjacency - torch.eye(len(adjacency))))

    def _series(self, radius: float) -> Sequence[float] | None:
        terms = [largest := math.exp(-self.t)]
        while abs(terms[-1]) >= _NEGLIGIBLE * largest:
            if not 0 < largest < math.inf:
                return None
            terms.append(terms[-1] * self.t * radius / len(terms))
            largest = max(largest, abs(terms[-1]))
        return terms


class GDC(_Diffusion):
    """The sum of `coefs[k]` times the `k`-th power of `A`, as a weighted graph. The other options are `PPR`'s."""

    def __init__(
        self, coefs: Sequence[float], eweight_name: str = "w", eps: float | None = None, avg_degree: float = 5
    ) -> None:
        super().__init__(eweight_name, eps, avg_degree)
        self.coefs = coefs

    def _of_dense(self, adjacency: Tensor) -> Tensor:
        total = torch.zeros_like(adjacency)
        for power, coefficient in enumerate(reversed(self._series(1.0))):
            total = total @ adjacency if power else total
            total.diagonal().add_(coefficient)
        return total

    def _series(self, radius: float) -> Sequence[float]:
        return [float(coefficient) * radius**power for power, coefficient in enumerate(self.coefs)]


class SIGNDiffusion(BaseTransform):
    """Give the nodes `k` features, `out_feat_name + "_1"` and so on, each diffused one step further (SIGN).

    A step takes the sum over the incoming edges ("raw"), their mean ("rw"), or GCN's normalised sum ("gcn"). "ppr" is
    the last, with a share `alpha` of the first feature mixed back in.
    """

    def __init__(
        self,
        k: int,
        in_feat_name: str = "feat",
        out_feat_name: str = "out_feat",
        eweight_name: str | None = None,
        diffuse_op: str = "raw",
        alpha: float = 0.2,
    ) -> None:
        check_choice(diffuse_op, "diffuse_op", ("raw", "rw", "gcn", "ppr"))
        self.k, self.in_feat_name, self.out_feat_name = check_count(k, "k"), in_feat_name, out_feat_name
        self.eweight_name, self.diffuse_op, self.alpha = eweight_name, diffuse_op, alpha

    def __call__(self, g: DGLGraph) -> DGLGraph:
        for step, diffused in enumerate(self.diffuse(g), 1):
            g.ndata[f"{self.out_feat_name}_{step}"] = diffused
        return g

    @translated
    def diffuse(self, g: DGLGraph) -> list[Tensor]:
        """The `k` features, without setting them."""
        relation, given = homogeneous_relation(g, "SIGNDiffusion"), feature(g._nodes(None), self.in_feat_name)
        first = current = widened(given)
        weights, found = self._weights(relation, g._edges(None), first.dtype), []
        for _ in range(self.k):
            current = ts.aggregate(relation.operand(current), current, weights)
            if self.diffuse_op == "ppr":
                current = torch.lerp(current, first, self.alpha)
            found.append(rounded_like(current, given))
        return found

    def _weights(self, relation: Relation, edges: Frame, dtype: torch.dtype) -> Tensor | None:
        name = self.eweight_name
        weights = edge_weights(edges, name).to(dtype) if name is not None and name in edges else None
        if self.diffuse_op == "raw":
            return weights
        if weights is None:
            weights = torch.ones(edges.size, dtype=dtype, device=edges.device)
        if self.diffuse_op != "rw":
            return gcn_weights(relation, weights)
        totals = ts.scatter(weights, relation.dst, relation.num_dst)
        return weights / totals.masked_fill(totals == 0, 1).index_select(0, relation.dst)
