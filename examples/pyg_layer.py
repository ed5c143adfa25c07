"""A PyTorch Geometric layer that aggregates through a plan: `python examples/pyg_layer.py`."""

from typing import Any

import torch
from torch_geometric.nn import MessagePassing

import tilesparse as ts


class PlannedSage(MessagePassing):
    """GraphSAGE, whose `aggr` is "sum", "mean", "max" or "min".

    Given a sparse adjacency, PyG calls `message_and_aggregate` and makes no message for each edge. The
    adjacency's values weigh the neighbours, as in PyG's own layer. Given an `edge_index`, as in a mini-batch that is
    not worth a plan, it goes its usual way.
    """

    def __init__(self, inputs: int, outputs: int, aggr: str = "mean") -> None:
        super().__init__(aggr)
        self.neighbours, self.own = torch.nn.Linear(inputs, outputs), torch.nn.Linear(inputs, outputs, bias=False)

    def forward(self, x: torch.Tensor, adjacency: torch.Tensor, plan: Any = None) -> torch.Tensor:
        return self.neighbours(self.propagate(adjacency, x=x, plan=plan)) + self.own(x)

    def message_and_aggregate(self, adjacency: torch.Tensor, x: torch.Tensor, plan: Any) -> torch.Tensor:
        return ts.spmm(adjacency if plan is None else plan, x, reduce=self.aggr)


def prepare(
    edge_index: torch.Tensor, nodes: int, width: int, edge_weight: torch.Tensor | None = None
) -> tuple[torch.Tensor, ts.Plan]:
    """What the layer takes after `x`. Do this once for a graph."""
    matrix = ts.from_edge_index(edge_index, edge_weight, num_nodes=nodes)
    return matrix.to_torch(), ts.plan(matrix, width)


def main() -> None:
    torch.manual_seed(0)
    matrix = ts.datasets.generate("mycielskian8")
    nodes, edge_index = matrix.shape[0], torch.stack(matrix.to("cpu", framework="torch").coo()).long()
    x, graph = torch.randn(nodes, 6), prepare(edge_index, nodes, 6)
    teacher, student = PlannedSage(6, 2), PlannedSage(6, 2)
    target, optimiser = teacher(x, edge_index).detach(), torch.optim.Adam(student.parameters(), lr=0.05)
    for step in range(201):
        optimiser.zero_grad()
        loss = (student(x, *graph) - target).square().mean()
        loss.backward()
        optimiser.step()
        if step % 100 == 0:
            print(f"step {step}: loss {loss.item():.6f}")


if __name__ == "__main__":
    main()
