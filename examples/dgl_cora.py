"""GCN or GAT on Cora, written for DGL but for the import: `python dgl_cora.py FOLDER [gcn|gat]`.

The folder holds Planetoid's files or `cora.npz`.
"""

import sys

import torch
from torch import nn

import tilesparse.dgl as dgl


class GCN(nn.Module):
    def __init__(self, features: int, classes: int) -> None:
        super().__init__()
        self.first, self.second = dgl.nn.GraphConv(features, 16, activation=torch.relu), dgl.nn.GraphConv(16, classes)
        self.dropout = nn.Dropout(0.5)

    def forward(self, g: dgl.DGLGraph, x: torch.Tensor) -> torch.Tensor:
        return self.second(g, self.dropout(self.first(g, x)))


class GAT(nn.Module):
    def __init__(self, features: int, classes: int) -> None:
        super().__init__()
        self.first = dgl.nn.GATConv(features, 8, 8, attn_drop=0.6, activation=nn.functional.elu)
        self.second = dgl.nn.GATConv(64, classes, 1, feat_drop=0.6, attn_drop=0.6)

    def forward(self, g: dgl.DGLGraph, x: torch.Tensor) -> torch.Tensor:
        return self.second(g, self.first(g, x).flatten(1)).mean(1)


def train(folder: str, kind: str = "gcn", epochs: int = 200) -> float:
    """The accuracy on the test nodes, at the epoch that is best on those for validation."""
    torch.manual_seed(0)
    dataset = dgl.data.CoraGraphDataset(folder, verbose=False, transform=dgl.AddSelfLoop())
    g = dataset[0]
    x, labels, trained = g.ndata["feat"], g.ndata["label"], g.ndata["train_mask"]
    model = {"gcn": GCN, "gat": GAT}[kind](x.shape[1], dataset.num_classes)
    optimiser, accuracies = torch.optim.Adam(model.parameters(), lr=0.01, weight_decay=5e-4), []
    for _ in range(epochs):
        optimiser.zero_grad()
        nn.functional.cross_entropy(model.train()(g, x)[trained], labels[trained]).backward()
        optimiser.step()
        with torch.no_grad():
            is_right = (model.eval()(g, x).argmax(1) == labels).float()
        accuracies.append([is_right[g.ndata[mask]].mean().item() for mask in ("val_mask", "test_mask")])
    return max(accuracies, key=lambda pair: pair[0])[1]


if __name__ == "__main__":
    print(f"test accuracy {train(*sys.argv[1:3]):.1%}")
