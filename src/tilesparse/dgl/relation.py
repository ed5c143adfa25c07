"""The edges of one type, as a matrix whose rows are destinations. Graphs with the same edges share one."""

from collections.abc import Callable
from typing import TypeAlias, TypeVar, Unpack, cast

import torch
from torch import Tensor

import tilesparse as ts
from tilesparse.dgl.base import DGLError
from tilesparse.dgl.function import TARGET_NAMES
from tilesparse.dgl.hints import Device
from tilesparse.dgl.ids import MoveOptions, converted
from tilesparse.dgl.precision import without_autocast
from tilesparse.dgl.torch_private import outside_transforms

T = TypeVar("T")
Operand: TypeAlias = "ts.SparseMatrix | ts.Plan"  # In quotes, since naming a plan imports SciPy.

# A plan costs about ten wide products, and more narrow ones. A graph that has had so many, with so many multiply-adds,
# is taken to be in a training loop, which will repay that.
USES_TO_PLAN, _WORK_TO_PLAN = 32, 1 << 28

# For each of GraphConv's norms, the powers of the source's and the destination's degree that weigh an edge.
NORMS = {"none": (0, 0), "both": (-0.5, -0.5), "left": (-1, 0), "right": (0, -1)}
# Edges for each node. With more, scaling the features costs less than a weight on every edge.
_DEGREE_TO_SCALE = 32


class Relation:
    """Its edges never change, so whatever follows from them is kept. Users get copies of `src` and `dst`."""

    def __init__(self, src: Tensor, dst: Tensor, num_src: int, num_dst: int) -> None:
        if src.dtype == torch.int32 and max(num_src, num_dst, src.shape[0]) >= 2**31:
            raise DGLError("the graph is too large for ids of int32")
        self.src, self.dst, self.num_src, self.num_dst, self.num_edges = src, dst, num_src, num_dst, src.shape[0]
        self._kept: dict[object, object] = {}
        self._uses = self._widths = 0

    @staticmethod
    def of(matrix: ts.SparseMatrix) -> "Relation":
        """For a pattern whose indices are tensors."""
        (dst, src), (num_dst, num_src) = matrix.coo(), matrix.shape
        relation = Relation(src, dst, num_src, num_dst)
        relation._kept["matrix"] = matrix
        return relation

    def kept(self, key: object, make: Callable[[], T]) -> T:
        """Something derived from the edges, which a later gradient may save whatever the mode is now."""
        if key not in self._kept:
            with outside_transforms(), torch.inference_mode(False), torch.no_grad():
                self._kept[key] = make()
        return cast(T, self._kept[key])

    @property
    def matrix(self) -> ts.SparseMatrix:
        """The pattern, whose entry ids are the edge ids."""
        return self.kept("matrix", lambda: ts.from_coo(self.dst, self.src, shape=(self.num_dst, self.num_src)))

    def side(self, direction: str) -> ts.SparseMatrix:
        """The matrix whose rows hold each node's "in" or "out" edges."""
        return self.matrix if direction == "in" else self.matrix.T

    def degrees(self, direction: str) -> Tensor:
        """Each node's "in" or "out" edges. The tensor is shared."""
        return self.kept(("degrees", direction), lambda: ts.row_nnz(self.side(direction)))

    @property
    def has_unreached_nodes(self) -> bool:
        """Whether some destination has no edge."""
        return self.kept("unreached", lambda: bool((self.degrees("in") == 0).any()))

    @property
    def has_parallel_edges(self) -> bool:
        """Whether two edges have the same ends."""
        return self.kept("parallel", lambda: ts.coalesce(self.matrix).nnz < self.num_edges)

    def checked(self, target: str, features: object) -> Tensor:
        """The features, if they are dense and have a row for each source ("u"), destination ("v") or edge ("e")."""
        rows = self.num_src if target == "u" else self.num_dst if target == "v" else self.num_edges
        if not isinstance(features, Tensor):
            got = type(features).__name__
        elif features.layout != torch.strided:
            got = str(features.layout)
        elif features.shape[:1] != (rows,):
            got = f"shape {tuple(features.shape)}"
        else:
            return features
        raise DGLError(
            f"the data must be a dense tensor of {rows} rows, one for each {TARGET_NAMES[target]}, got {got}"
        )

    def operand(self, features: Tensor) -> Operand:
        """What an operator that gathers these features should run on: the matrix, or once that pays its plan.

        A plan rounds differently, so under deterministic algorithms the past must not decide.
        """
        if torch.are_deterministic_algorithms_enabled():
            return self.matrix
        if "plan" not in self._kept and not torch.compiler.is_compiling():
            self._uses, self._widths = self._uses + 1, self._widths + features.shape[1:].numel()
            if self._uses >= USES_TO_PLAN and self._widths * self.num_edges >= _WORK_TO_PLAN:
                width = max(self._widths // self._uses, 2)
                self.kept("plan", lambda: ts.plan(self.matrix, width, dtype=features.dtype))
        return cast("ts.Plan", self._kept["plan"]) if "plan" in self._kept else self.matrix

    def scale(self, features: Tensor, direction: str, power: float) -> Tensor:
        """Each node's features, in float32 or float64, times a power of its degree, or of 1 if that is 0."""
        if not power:
            return features
        factors = self._factors(direction, power, features.dtype)
        return features * factors.reshape(-1, *[1] * (features.ndim - 1))

    def product(self, features: Tensor, norm: str) -> Tensor:
        """Each destination's sum of its sources' features, in float32 or float64, under one of `NORMS`."""
        operand, (before, after) = self.operand(self.checked("u", features)), NORMS[norm]
        if norm == "right":
            return ts.aggregate(operand, features, reduce="mean")
        if norm == "none" or 2 * self.num_edges > _DEGREE_TO_SCALE * (self.num_src + self.num_dst):
            return self.scale(ts.aggregate(operand, self.scale(features, "out", before)), "in", after)
        with without_autocast(features):
            return ts.spmm(self._weighted(operand, norm, features.dtype), features)

    def convolve(
        self, features: Tensor, norm: str, weight: Tensor, root_weight: Tensor | None, bias: Tensor | None, relu: bool
    ) -> Tensor:
        """`product`, and the rest of a layer as in `ts.graph_conv`."""
        operand = self.operand(self.checked("u", features)[:, : weight.shape[1]])
        return ts.graph_conv(
            operand if norm in ("none", "right") else self._weighted(operand, norm, features.dtype),
            features,
            weight,
            root_weight=root_weight,
            bias=bias,
            activation="relu" if relu else None,
            reduce="mean" if norm == "right" else "sum",
        )

    def _weighted(self, operand: Operand, norm: str, dtype: torch.dtype) -> Operand:
        """With a norm's factors as its values."""

        def make() -> Operand:
            ends = zip(("out", "in"), NORMS[norm], (self.src, self.dst), strict=True)
            parts = [self._factors(way, power, dtype).index_select(0, ids) for way, power, ids in ends if power]
            return operand.with_values(parts[0] if len(parts) == 1 else parts[0] * parts[1])

        return self.kept((norm, type(operand), dtype), make)

    def _factors(self, direction: str, power: float, dtype: torch.dtype) -> Tensor:
        return self.kept((direction, power, dtype), lambda: self.degrees(direction).to(dtype).clamp(min=1).pow(power))

    @property
    def by_destination(self) -> tuple[ts.SparseMatrix, Tensor]:
        """The matrix with its entries in row order, where a sample reads least memory, and each one's edge id."""
        return self.kept("by destination", lambda: ts.sort(self.matrix, columns=False))

    def taking(self, edges: Tensor) -> "Relation":
        """Some of the edges, between the same nodes."""
        return Relation(self.src[edges], self.dst[edges], self.num_src, self.num_dst)

    def reversed(self) -> "Relation":
        """The same edges, the other way."""
        other = Relation(self.dst, self.src, self.num_dst, self.num_src)
        if "matrix" in self._kept:
            other._kept["matrix"] = self.matrix.T
        return other

    def to(self, target: torch.dtype | Device, **options: Unpack[MoveOptions]) -> "Relation":
        """With ids of another type, or on another device."""
        src, dst = (converted(ids, target, **options) for ids in (self.src, self.dst))
        return Relation(src, dst, self.num_src, self.num_dst)

    def __reduce__(self) -> tuple[object, ...]:
        return Relation, (self.src, self.dst, self.num_src, self.num_dst)
