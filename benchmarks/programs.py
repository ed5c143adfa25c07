"""Whole programs, to be timed from launch to exit: `python -m benchmarks.programs NAME FILE.npz WIDTH`.

Each imports only what it uses, and prints a number that follows from its result.
"""

import sys
from types import ModuleType

import numpy as np

from_seed = np.random.default_rng
WIDTHS, STEPS = (8, 16, 41, 64, 100), 5


def scipy_product(file: str, width: int) -> float:
    import scipy.sparse

    A = scipy.sparse.load_npz(file)
    return float((A @ from_seed(0).random((A.shape[1], width), np.float32)).sum())


def product(file: str, width: int) -> float:
    import tilesparse as ts

    A = ts.load(file)
    return float((A @ from_seed(0).random((A.shape[1], width), np.float32)).sum())


def ten_products(file: str, width: int) -> float:
    """Five widths in two types. The last is the one that SciPy's program takes."""
    import tilesparse as ts

    A, widths = ts.load(file), [*[each for each in WIDTHS if each != width][:4], width]
    for dtype in (np.float64, np.float32):
        for each in widths:
            result = A @ from_seed(0).random((A.shape[1], each), dtype)
    return float(result.sum())


def planned_product(file: str, width: int) -> float:
    import tilesparse as ts

    P = ts.plan(ts.load(file), width)
    return float((P @ from_seed(0).random((P.shape[1], width), np.float32)).sum())


def training(file: str, width: int) -> float:
    import tilesparse.dgl

    return _train(tilesparse.dgl, file, width)


def dgl_training(file: str, width: int) -> float:
    from benchmarks.dgl_release import import_dgl

    return _train(import_dgl(), file, width)


def _train(dgl: ModuleType, file: str, width: int) -> float:
    """Steps of two GAT layers and a SAGE layer. Gives the last loss."""
    import scipy.sparse
    import torch

    torch.manual_seed(0)
    graph = dgl.add_self_loop(dgl.from_scipy(scipy.sparse.csr_matrix(scipy.sparse.load_npz(file))))
    x, labels = torch.rand(graph.num_nodes(), width), torch.randint(16, (graph.num_nodes(),))
    layers = torch.nn.ModuleList(
        [dgl.nn.GATConv(width, 8, 8), dgl.nn.GATConv(64, 32, 1), dgl.nn.SAGEConv(32, 16, "mean")]
    )
    for _, parameter in sorted(layers.named_parameters()):  # The libraries draw their own in different orders.
        parameter.data = 0.1 * torch.randn(parameter.shape, generator=torch.Generator().manual_seed(0))
    optimiser = torch.optim.Adam(layers.parameters())
    for _ in range(STEPS):
        hidden = x
        for layer in layers:
            hidden = torch.nn.functional.elu(layer(graph, hidden).flatten(1))
        loss = torch.nn.functional.cross_entropy(hidden, labels)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    return loss.item()


if __name__ == "__main__":
    print(globals()[sys.argv[1]](sys.argv[2], int(sys.argv[3])))
