"""GraphSAGE on sampled neighbourhoods of PubMed, written for DGL but for the import: `python dgl_pubmed.py FOLDER`.

The folder holds Planetoid's files or `pubmed.npz`.
"""

import sys

import torch
from torch import nn

import tilesparse.dgl as dgl


class GraphSAGE(nn.Module):
    def __init__(self, features: int, classes: int) -> None:
        super().__init__()
        self.first = dgl.nn.SAGEConv(features, 64, "mean", activation=torch.relu)
        self.second = dgl.nn.SAGEConv(64, classes, "mean", feat_drop=0.5)

    def forward(self, blocks: list[dgl.DGLGraph]) -> torch.Tensor:
        return self.second(blocks[1], self.first(blocks[0], blocks[0].srcdata["feat"]))


def train(folder: str, epochs: int = 50) -> float:
    """The accuracy on the test nodes, with all their neighbours, after the last epoch."""
    torch.manual_seed(0)
    dgl.seed(0)
    dataset = dgl.data.PubmedGraphDataset(folder, verbose=False)
    g, loading = dataset[0], dgl.dataloading
    trained, tested = (g.nodes()[g.ndata[mask]] for mask in ("train_mask", "test_mask"))
    model = GraphSAGE(g.ndata["feat"].shape[1], dataset.num_classes)
    optimiser = torch.optim.Adam(model.parameters(), lr=0.01, weight_decay=5e-4)
    loader = loading.DataLoader(g, trained, loading.NeighborSampler([10, 10]), batch_size=20, shuffle=True)
    for _ in range(epochs):
        for _, _, blocks in loader:
            optimiser.zero_grad()
            nn.functional.cross_entropy(model(blocks), blocks[1].dstdata["label"]).backward()
            optimiser.step()
    _, _, blocks = loading.MultiLayerFullNeighborSampler(2).sample(g, tested)
    with torch.no_grad():
        return (model.eval()(blocks).argmax(1) == blocks[1].dstdata["label"]).float().mean().item()


if __name__ == "__main__":
    print(f"test accuracy {train(sys.argv[1]):.1%}")
