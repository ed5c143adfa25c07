"""A PyG program with one line added: `python examples/pyg_sage.py`. It needs none of PyG's compiled extensions.

It trains GraphSAGE on sampled neighbourhoods, to tell the communities of a generated graph from noisy features.
"""

import torch
from torch_geometric.data import Data
from torch_geometric.loader import NeighborLoader
from torch_geometric.nn import GraphSAGE, knn_graph

import tilesparse.pyg

NODES, CLASSES = 6000, 5


def make_graph() -> Data:
    """Each node is joined to its nearest, among points that lie in a cloud for each class."""
    labels = torch.randint(CLASSES, (NODES,))
    points = torch.randn(NODES, CLASSES) + 5 * torch.eye(CLASSES)[labels]
    return Data(x=torch.randn(NODES, 32) + torch.eye(CLASSES, 32)[labels], edge_index=knn_graph(points, 16), y=labels)


def main() -> float:
    tilesparse.pyg.install()
    torch.manual_seed(0)
    graph, model = make_graph(), GraphSAGE(32, 64, num_layers=2, out_channels=CLASSES)
    loader = NeighborLoader(graph, [10, 10], input_nodes=torch.arange(NODES // 2), batch_size=256, shuffle=True)
    optimiser = torch.optim.Adam(model.parameters(), lr=0.01)
    for epoch in range(3):
        for batch in loader:
            optimiser.zero_grad()
            scores = model(batch.x, batch.edge_index)[: batch.batch_size]
            torch.nn.functional.cross_entropy(scores, batch.y[: batch.batch_size]).backward()
            optimiser.step()
        with torch.no_grad():
            is_right = model(graph.x, graph.edge_index).argmax(1) == graph.y
        accuracy = is_right[NODES // 2 :].float().mean().item()
        print(f"epoch {epoch}: {accuracy:.1%} of the other nodes are right")
    return accuracy


if __name__ == "__main__":
    main()
