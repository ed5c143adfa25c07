"""Train a two-layer graph convolutional network on a whole graph that is cut between ranks.

    python examples/distributed_gcn.py cora.npz
    torchrun --standalone --nproc-per-node 2 examples/distributed_gcn.py cora.npz --parts cora-parts

Both print the same losses. The folder is written first if it does not exist, so on several machines it must be
shared, or made beforehand and copied. `mindspore_gcn.py` describes the file and credits Cora.
"""

import argparse
import os
from pathlib import Path

import numpy as np
import scipy.sparse as sp
import torch
import torch.distributed as dist
from torch import nn

import tilesparse as ts

HIDDEN = 16


class GCN(nn.Module):
    """The same for a plan and for a distributed matrix. It has no dropout, which each rank would draw differently."""

    def __init__(self, features, classes):
        super().__init__()
        self.first, self.second = nn.Linear(features, HIDDEN), nn.Linear(HIDDEN, classes)

    def forward(self, graph, x):
        return graph @ self.second(torch.relu(graph @ self.first(x)))


def adjacency(data):
    edges = ts.from_edge_index(np.stack([data["src"], data["dst"]]), num_nodes=len(data["labels"]))
    return ts.gcn_norm(edges)


def join_ranks(data, folder, device):
    """This rank's part of the graph."""
    if device != "cpu":
        torch.get_device_module(device).set_device(int(os.environ["LOCAL_RANK"]))
    dist.init_process_group({"cpu": "gloo", "cuda": "nccl", "npu": "hccl"}[device])
    whole = adjacency(data)
    if dist.get_rank() == 0 and not (folder / "manifest.json").exists():
        ts.distributed.partition(whole, dist.get_world_size(), folder)
    dist.barrier()
    graph = ts.distributed.load(folder, width=HIDDEN)
    if (graph.shape, graph.nnz) != (whole.shape, whole.nnz):
        raise SystemExit(f"{folder} is a partition of another graph")
    return graph


def total(number):
    """The sum over all ranks."""
    number = number.detach().clone()
    if dist.is_initialized():
        dist.all_reduce(number)
    return number.item()


def train(data, graph, nodes, epochs, device):
    """Train on the `nodes` that this process owns. Gives each epoch's loss, and the accuracy on the test nodes."""
    features = sp.csr_array((data["feat_data"], data["feat_indices"], data["feat_indptr"]), tuple(data["feat_shape"]))
    x = torch.from_numpy(features[nodes].toarray()).to(device)
    labels, trained, tested = (
        torch.from_numpy(data[name][nodes]).to(device) for name in ("labels", "train_mask", "test_mask")
    )
    torch.manual_seed(0)
    model, ranks = GCN(x.shape[1], int(data["labels"].max()) + 1).to(device), 1
    if dist.is_initialized():
        model, ranks = nn.parallel.DistributedDataParallel(model), dist.get_world_size()
    optimiser = torch.optim.Adam(model.parameters(), lr=0.01, weight_decay=5e-4)
    losses, count = [], total(trained.sum())
    for _ in range(epochs):
        optimiser.zero_grad()
        share = nn.functional.cross_entropy(model(graph, x)[trained], labels[trained], reduction="sum") / count
        # DistributedDataParallel takes the mean of the ranks' gradients, and we want their sum.
        (ranks * share).backward()
        optimiser.step()
        losses.append(total(share))
    with torch.no_grad():
        is_right = model(graph, x).argmax(1) == labels
    return losses, total(is_right[tested].sum()) / total(tested.sum())


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("file")
    parser.add_argument("--parts", type=Path, help="the partition's folder, under torchrun")
    parser.add_argument("--epochs", type=int, default=100)
    parser.add_argument("--device", choices=["cpu", "cuda", "npu"], default="cpu")
    arguments = parser.parse_args()
    if dist.is_torchelastic_launched() != bool(arguments.parts):
        parser.error("torchrun and --parts go together")
    data = np.load(arguments.file)
    if arguments.parts:
        graph = join_ranks(data, arguments.parts, arguments.device)
        nodes = graph.rows
    else:
        graph, nodes = ts.plan(adjacency(data), HIDDEN, device=arguments.device), np.arange(len(data["labels"]))
    losses, accuracy = train(data, graph, nodes, arguments.epochs, arguments.device)
    if os.environ.get("RANK", "0") == "0":
        for epoch, loss in enumerate(losses):
            print(f"epoch {epoch} loss {loss:.6f}")
        print(f"test accuracy {accuracy:.1%}")
    if dist.is_initialized():
        dist.destroy_process_group()


if __name__ == "__main__":
    main()
