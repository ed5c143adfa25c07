"""Small modules that combine layers or their results, and label propagation."""

import warnings
from collections.abc import Sequence

import torch
from torch import Tensor, nn

import tilesparse as ts
from tilesparse.dgl.base import DGLError, check_choice, refuse_other_names, translated
from tilesparse.dgl.graphs import DGLGraph
from tilesparse.dgl.ids import extent
from tilesparse.dgl.nn.pytorch.gt import LapPosEncoder
from tilesparse.dgl.nn.pytorch.wide import wide_lstm
from tilesparse.dgl.precision import gather_rows, widened

__getattr__ = refuse_other_names(__name__)
__all__ = [
    "Identity",
    "JumpingKnowledge",
    "LabelPropagation",
    "LaplacianPosEnc",
    "Sequential",
    "WeightBasis",
    "bmm_maybe_select",
    "matmul_maybe_select",
]

_NORMS = {"sym": "both", "row": "right"}  # LabelPropagation's names for GraphConv's norms


def matmul_maybe_select(A: Tensor, B: Tensor) -> Tensor:
    """`A @ B`. A vector of int64 stands for one-hot rows, and so selects rows of `B`."""
    return gather_rows(B, _checked(A, "A", len(B))) if _is_one_hot(A) else A @ B


@translated
def bmm_maybe_select(A: Tensor, B: Tensor, index: Tensor) -> Tensor:
    """Row `i` is `A[i] @ B[index[i]]`, or `B[index[i], A[i]]` if `A` is a vector of int64.

    As in DGL, the product loses any axis of size 1.
    """
    if not _is_one_hot(A):
        return ts.gather_mm(A, B, index).squeeze()
    rows = _checked(index, "index", B.shape[0]).long() * B.shape[1] + _checked(A, "A", B.shape[1])
    return gather_rows(B.flatten(0, 1), rows)


def _is_one_hot(operand: Tensor) -> bool:
    return operand.dtype == torch.int64 and operand.ndim == 1


def _checked(ids: Tensor, name: str, bound: int) -> Tensor:
    if (end := extent(ids, name)) > bound:
        raise DGLError(f"{name} must be below {bound}, got {end - 1}")
    return ids


class Identity(nn.Module):
    """Returns its input."""

    def forward(self, x: Tensor) -> Tensor:
        return x


class Sequential(nn.Sequential):
    """Layers that each take a graph, and then whatever the layer before returned."""

    def forward(self, graph: DGLGraph | Sequence[DGLGraph], *feats: Tensor) -> Tensor | tuple[Tensor, ...]:
        """`graph` is for all layers, or is a list with one graph for each."""
        graphs = [graph] * len(self) if isinstance(graph, DGLGraph) else graph
        if not isinstance(graphs, (list, tuple)) or len(graphs) != len(self):
            raise DGLError(f"graph must be a DGLGraph, or a list with a graph for each of {len(self)} layers")
        result: Tensor | tuple[Tensor, ...] = feats
        for layer, own in zip(self, graphs, strict=True):
            result = layer(own, *result) if isinstance(result, tuple) else layer(own, result)
        return result


class WeightBasis(nn.Module):
    """`num_outputs` weights of one `shape`, each a learnt mixture of `num_bases` shared ones."""

    def __init__(self, shape: Sequence[int], num_bases: int, num_outputs: int) -> None:
        super().__init__()
        if num_bases >= num_outputs:
            warnings.warn(f"{num_bases} bases for {num_outputs} weights save no parameters", stacklevel=2)
        self.shape, self.num_bases, self.num_outputs = shape, num_bases, num_outputs
        self.weight = nn.Parameter(torch.empty(num_bases, *shape))
        self.w_comp = nn.Parameter(torch.empty(num_outputs, num_bases))
        for parameter in (self.weight, self.w_comp):
            nn.init.xavier_uniform_(parameter, nn.init.calculate_gain("relu"))

    def forward(self) -> Tensor:
        """The weights, of shape `(num_outputs, *shape)`."""
        return (self.w_comp @ self.weight.flatten(1)).unflatten(1, tuple(self.shape))


class JumpingKnowledge(nn.Module):
    """Xu et al.'s merging of all layers' features: side by side ("cat"), by their "max", or by an "lstm"'s attention.

    Only "lstm" needs `in_feats` and `num_layers`.
    """

    def __init__(self, mode: str = "cat", in_feats: int | None = None, num_layers: int | None = None) -> None:
        super().__init__()
        check_choice(mode, "mode", ("cat", "max", "lstm"))
        self.mode = mode
        if mode == "lstm":
            if in_feats is None or num_layers is None:
                raise DGLError("the mode 'lstm' needs in_feats and num_layers")
            self.lstm = nn.LSTM(in_feats, num_layers * in_feats // 2, batch_first=True, bidirectional=True)
            self.att = nn.Linear(2 * self.lstm.hidden_size, 1)

    def reset_parameters(self) -> None:
        if self.mode == "lstm":
            self.lstm.reset_parameters()
            self.att.reset_parameters()

    def forward(self, feat_list: list[Tensor]) -> Tensor:
        if self.mode == "cat":
            return torch.cat(feat_list, -1)
        if self.mode == "max":
            return torch.stack(feat_list).max(0).values
        layers = torch.stack(feat_list, 1)
        weights = self.att(wide_lstm(self.lstm)(widened(layers))[0].to(layers.dtype)).softmax(1)
        return (weights * layers).sum(1)


class LaplacianPosEnc(LapPosEncoder):
    """`LapPosEncoder` under its name in DGL 1.0, where `dim` was `lpe_dim`."""

    def __init__(
        self,
        model_type: str,
        num_layer: int,
        k: int,
        lpe_dim: int,
        n_head: int = 1,
        batch_norm: bool = False,
        num_post_layer: int = 0,
    ) -> None:
        super().__init__(model_type, num_layer, k, lpe_dim, n_head, batch_norm, num_post_layer)


class LabelPropagation(nn.Module):
    """Zhu and Ghahramani's propagation: `k` times, `Y = alpha * A @ Y + (1 - alpha) * Y0`.

    `norm_type` divides `A` by the root of both ends' degrees ("sym") or by the destination's ("row"). After each step,
    `clamp` keeps scores between 0 and 1, `normalize` makes each row sum to 1, and `reset` restores the known labels.
    """

    def __init__(
        self,
        k: int,
        alpha: float,
        norm_type: str = "sym",
        clamp: bool = True,
        normalize: bool = False,
        reset: bool = False,
    ) -> None:
        super().__init__()
        check_choice(norm_type, "norm_type", _NORMS)
        self.k, self.alpha, self.norm_type = k, alpha, norm_type
        self.clamp, self.normalize, self.reset = clamp, normalize, reset

    def forward(self, g: DGLGraph, labels: Tensor, mask: Tensor | None = None) -> Tensor:
        """Each node's score for each class, in float32.

        `labels` has a class for each node, or a column for each class. `mask` selects the nodes whose labels are known.
        """
        relation, labels = g._relation(), _class_scores(labels)
        if not len(labels) == relation.num_src == relation.num_dst:
            raise DGLError(f"labels must have a row for each of {g.num_nodes()} nodes, got {len(labels)}")
        is_known = torch.zeros(len(labels), 1, dtype=torch.bool, device=labels.device)
        is_known[slice(None) if mask is None else mask] = True
        scores = labels.where(is_known, 0)
        restart = (1 - self.alpha) * scores
        for _ in range(self.k):
            scores = restart.add(relation.product(scores, _NORMS[self.norm_type]), alpha=self.alpha)
            if self.clamp:
                scores = scores.clamp_(0, 1)
            if self.normalize:
                scores = nn.functional.normalize(scores, p=1)
            if self.reset:
                scores = labels.where(is_known, scores)
        return scores


def _class_scores(labels: Tensor) -> Tensor:
    """A column of float32 for each class."""
    if labels.ndim > 1 and labels.shape[1] > 1:
        return labels.float()
    if labels.is_floating_point():
        raise DGLError(f"labels with one column must be classes, as integers, got {labels.dtype}")
    classes = labels.reshape(-1, 1).long()
    scores = classes.new_zeros(len(classes), extent(classes, "labels"), dtype=torch.float32)
    return scores.scatter_(1, classes, 1.0)
