"""Train a two-layer graph convolutional network (Kipf and Welling, 2017) in MindSpore, through a plan.

    python examples/mindspore_gcn.py cora.npz --device cpu

The file comes from `numpy.savez`, and has these arrays:

    src, dst                          each edge's two nodes, in both directions and without self-loops
    feat_indptr, feat_indices,
    feat_data, feat_shape             the nodes' features as a CSR matrix, with a row for each node
    labels                            each node's class, counted from 0
    train_mask, val_mask, test_mask   a boolean for each node

Cora is by McCallum et al. (2000) and Sen et al. (2008). Its usual split, by Yang, Cohen and Salakhutdinov (2016), is at
https://github.com/kimiyoung/planetoid.
"""

import argparse

import mindspore
import numpy as np
from mindspore import nn, ops

import tilesparse as ts

HIDDEN = 64
DROPOUT = 0.5


class GCN(nn.Cell):
    """The features are sparse too, so they go through a plan of their own, and dropout gives it new values."""

    def __init__(self, graph, features, classes, rng):
        super().__init__()
        self.graph, self.features, self.feature_values = graph, features, features.matrix.values
        self.first = glorot(rng, features.shape[1], HIDDEN, "first")
        self.second = glorot(rng, HIDDEN, classes, "second")
        self.dropout = nn.Dropout(p=DROPOUT)

    def construct(self):
        features = self.features.with_values(self.dropout(self.feature_values))
        hidden = ops.relu(self.graph @ (features @ self.first))
        return self.graph @ (self.dropout(hidden) @ self.second)


def glorot(rng, rows, cols, name):
    bound = np.sqrt(6 / (rows + cols))
    return mindspore.Parameter(rng.uniform(-bound, bound, (rows, cols)).astype(np.float32), name)


def make_plans(data, device):
    """The normalised adjacency matrix and the features, with each node's summing to one."""
    nodes, words = data["feat_shape"].tolist()
    graph = ts.gcn_norm(ts.from_edge_index((data["src"], data["dst"]), num_nodes=nodes))
    counts = data["feat_data"].astype(np.float32)
    features = ts.normalize(ts.from_csr(data["feat_indptr"], data["feat_indices"], counts, shape=(nodes, words)), "row")
    return [ts.plan(matrix.to(device, framework="mindspore"), width=HIDDEN) for matrix in (graph, features)]


def train(model, data, epochs):
    """The epoch with the best validation accuracy, that accuracy, and the classes that the model gave then."""
    labels, validating = data["labels"], data["val_mask"]
    known = np.flatnonzero(data["train_mask"])
    nodes, targets = mindspore.Tensor(known), mindspore.Tensor(labels[known].astype(np.int32))
    criterion = nn.SoftmaxCrossEntropyWithLogits(sparse=False, reduction="mean")
    targets = ops.one_hot(targets, int(labels.max()) + 1).astype(mindspore.float32)
    optimiser = nn.Adam(model.trainable_params(), learning_rate=0.01, weight_decay=5e-4)
    gradients = mindspore.grad(lambda: criterion(ops.gather(model(), nodes, 0), targets), None, optimiser.parameters)
    best = 0, -1.0, None
    for epoch in range(1, epochs + 1):
        model.set_train(True)
        optimiser(gradients())
        model.set_train(False)
        classes = model().asnumpy().argmax(1)
        accuracy = np.mean(classes[validating] == labels[validating])
        if accuracy > best[1]:
            best = epoch, accuracy, classes
    return best


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", help="a .npz file of the graph")
    parser.add_argument("--device", default="cpu", help="cpu or ascend")
    parser.add_argument("--epochs", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    if arguments.epochs < 1:
        parser.error(f"--epochs must be at least 1, got {arguments.epochs}")
    try:
        data = dict(np.load(arguments.data))
        graph, features = make_plans(data, arguments.device)
    except KeyError as error:
        parser.exit(1, f"error: {arguments.data} has no array {error}; see --help\n")
    except (OSError, ValueError) as error:
        parser.exit(1, f"error: {error}\n")

    mindspore.set_seed(arguments.seed)
    model = GCN(graph, features, int(data["labels"].max()) + 1, np.random.default_rng(arguments.seed))
    epoch, validation, classes = train(model, data, arguments.epochs)
    test = np.mean((classes == data["labels"])[data["test_mask"]])
    print(f"epoch {epoch}: validation accuracy {validation:.1%}, test accuracy {test:.1%}")


if __name__ == "__main__":
    main()
