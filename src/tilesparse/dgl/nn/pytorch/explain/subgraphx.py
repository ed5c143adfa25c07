"""Yuan et al.'s SubgraphX: a Monte Carlo tree search for the connected subgraph with the highest Shapley value.

The search numbers the nodes of all types end to end.
"""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from tilesparse.dgl.base import DGLError
from tilesparse.dgl.graphs import DGLGraph
from tilesparse.dgl.nn.pytorch.explain.common import NodeData, by_node_type, like, node_features
from tilesparse.dgl.random import generator
from tilesparse.dgl.transforms import to_homogeneous

__all__ = ["HeteroSubgraphX", "SubgraphX"]

Nodes = NDArray[np.int64]


@dataclass(eq=False)
class MCTSNode:
    """A subgraph in the search. Its children are what remains connected when it loses a node."""

    nodes: NodeData
    immediate_reward: float = 0.0  # its Shapley value
    total_reward: float = 0.0  # of the rollouts through it
    num_visit: int = 0
    children: list["MCTSNode"] = field(default_factory=list, repr=False)


class SubgraphX(nn.Module):
    """Explains a classifier of graphs that is called as `model(graph, feat, **kwargs)` and has `num_hops` layers.

    Each of `num_rollouts` removes nodes until at most `node_min` remain. A step tries the `num_child` nodes of highest
    degree, or without `high2low` of lowest, and `coef` weighs exploring against the rewards so far. A Shapley value is
    estimated from `shapley_steps` coalitions. `log` prints a line for each rollout.
    """

    def __init__(
        self,
        model: nn.Module,
        num_hops: int,
        coef: float = 10.0,
        high2low: bool = True,
        num_child: int = 12,
        num_rollouts: int = 20,
        node_min: int = 3,
        shapley_steps: int = 100,
        log: bool = False,
    ) -> None:
        super().__init__()
        if min(num_child, num_rollouts, node_min, shapley_steps) < 1:
            raise DGLError("num_child, num_rollouts, node_min and shapley_steps must be positive")
        self.model, self.num_hops, self.coef, self.high2low, self.log = model, num_hops, coef, high2low, log
        self.num_child, self.num_rollouts = num_child, num_rollouts
        self.node_min, self.shapley_steps = node_min, shapley_steps

    def explain_graph(self, graph: DGLGraph, feat: NodeData, target_class: int, **kwargs: object) -> NodeData:
        """The nodes, at most `node_min`, of the subgraph that contributes most to the probability of `target_class`."""
        import scipy.sparse

        if (count := graph.num_nodes()) <= self.node_min:
            raise DGLError(f"the graph must have more nodes than node_min, which is {self.node_min}, got {count}")
        self.model.eval()
        self.graph, self.feat = graph, like(feat, node_features(graph, feat))
        self.target_class, self.kwargs = target_class, kwargs
        sizes = [graph.num_nodes(ntype) for ntype in graph.ntypes]
        self._ranges = {
            ntype: slice(end - size, end)
            for ntype, size, end in zip(graph.ntypes, sizes, np.cumsum(sizes).tolist(), strict=True)
        }
        src, dst = (ids.cpu().numpy() for ids in to_homogeneous(graph).edges())
        directed = scipy.sparse.csr_array((np.ones(len(src), np.int64), (src, dst)), shape=(count, count))
        self._links = scipy.sparse.csr_array(directed + directed.T)  # the edges between two nodes, either way

        everything = np.arange(count, dtype=np.int64)
        root = MCTSNode(self._by_type(everything))
        self.mcts_node_maps = {everything.tobytes(): root}
        for rollout in range(self.num_rollouts):
            if self.log:
                print(f"Rollout {rollout + 1} of {self.num_rollouts}: {len(self.mcts_node_maps)} subgraphs so far")
            self.mcts_rollout(root)
        leaves = filter(self._is_leaf, self.mcts_node_maps.values())
        return max(leaves, key=lambda leaf: leaf.immediate_reward).nodes

    def mcts_rollout(self, mcts_node: MCTSNode) -> float:
        """Descend to a leaf, and credit its Shapley value, which is returned, to the subgraphs on the way."""
        path = [mcts_node]
        while not self._is_leaf(path[-1]):
            path.append(self._most_promising(self.get_mcts_children(path[-1])))
        for visited in path[1:]:
            visited.num_visit += 1
            visited.total_reward += path[-1].immediate_reward
        return path[-1].immediate_reward

    def get_mcts_children(self, mcts_node: MCTSNode) -> list[MCTSNode]:
        """For each node that is tried, the largest connected part of the subgraph without it."""
        from scipy.sparse.csgraph import connected_components

        if not mcts_node.children:
            nodes = self._end_to_end(mcts_node.nodes)
            links = self._links[nodes][:, nodes]
            degrees = torch.from_numpy(links.sum(1))
            for removed in degrees.topk(min(self.num_child, len(nodes)), largest=self.high2low).indices.tolist():
                rest = np.delete(np.arange(len(nodes)), removed)
                _, parts = connected_components(links[rest][:, rest], directed=False)
                child = self._search_node(nodes[rest[parts == np.bincount(parts).argmax()]])
                if child not in mcts_node.children:
                    mcts_node.children.append(child)
        return mcts_node.children

    def shapley(self, subgraph_nodes: NodeData) -> float:
        """How much these nodes add to the target's probability, on average over coalitions of the nodes near them.

        Near means within `num_hops - 1` edges. The features of the near nodes outside a coalition are zeroed.
        """
        is_member = np.zeros(self.graph.num_nodes(), bool)
        is_member[self._end_to_end(subgraph_nodes)] = True
        is_near = is_member
        for _ in range(self.num_hops - 1):
            is_near = is_near | (self._links @ is_near > 0)
        players = np.flatnonzero(is_near & ~is_member)
        # A coalition is the players that precede the subgraph in a random order. One that recurs is run only once.
        arrivals = generator().random((self.shapley_steps, len(players) + 1))
        coalitions = Counter(map(bytes, arrivals[:, 1:] < arrivals[:, :1]))
        total = 0.0
        for coalition, times in coalitions.items():
            is_kept = ~is_near
            is_kept[players] = np.frombuffer(coalition, bool)
            total += times * (self._probability(is_kept | is_member) - self._probability(is_kept))
        return total / self.shapley_steps

    @torch.no_grad()
    def _probability(self, is_kept: NDArray[np.bool_]) -> float:
        """That of the target class, with only these nodes' features."""
        flags = torch.from_numpy(is_kept).to(self.graph.device)
        masked = {
            ntype: each * flags[self._ranges[ntype]].reshape(-1, *[1] * (each.ndim - 1))
            for ntype, each in by_node_type(self.graph, self.feat).items()
        }
        logits = self.model(self.graph, like(self.feat, masked), **self.kwargs)
        return float(logits.softmax(-1)[:, self.target_class].mean())

    def _most_promising(self, children: list[MCTSNode]) -> MCTSNode:
        """The best by mean reward, plus a bonus for a high Shapley value that fades with each visit."""
        urge = self.coef * sum(child.num_visit for child in children) ** 0.5

        def promise(child: MCTSNode) -> float:
            return child.total_reward / max(child.num_visit, 1) + urge * child.immediate_reward / (1 + child.num_visit)

        return max(children, key=promise)

    def _search_node(self, nodes: Nodes) -> MCTSNode:
        """The one search node of a subgraph, by whichever removals it is reached."""
        if (key := nodes.tobytes()) not in self.mcts_node_maps:
            given = self._by_type(nodes)
            self.mcts_node_maps[key] = MCTSNode(given, self.shapley(given))
        return self.mcts_node_maps[key]

    def _is_leaf(self, mcts_node: MCTSNode) -> bool:
        return sum(map(len, by_node_type(self.graph, mcts_node.nodes).values())) <= self.node_min

    def _by_type(self, nodes: Nodes) -> NodeData:
        parts: dict[str, Tensor] = {}
        for ntype, own in self._ranges.items():
            ids = nodes[(own.start <= nodes) & (nodes < own.stop)] - own.start
            parts[ntype] = torch.from_numpy(ids).to(self.graph.device, self.graph.idtype)
        return like(self.feat, parts)

    def _end_to_end(self, nodes: NodeData) -> Nodes:
        parts = by_node_type(self.graph, nodes).items()
        return np.concatenate([ids.cpu().long().numpy() + self._ranges[ntype].start for ntype, ids in parts])


class HeteroSubgraphX(SubgraphX):
    """`SubgraphX` for a graph of several types. Features and nodes are dictionaries by type."""
