"""A matrix inside a model under `DistributedDataParallel`."""

from unittest import mock

import tilesparse as ts


def train_a_step():
    """Each rank starts with its own matrix, and DDP hands out the first's."""
    import torch

    rank = torch.distributed.get_rank()
    A = ts.plan(ts.from_coo([0, 1], [rank, 1 - rank], [1.0 + rank, 2.0]).astype("float32"), width=3)
    module = torch.nn.parallel.DistributedDataParallel(ts.nn.Sparse(A, learn=True))
    Y = module(torch.tensor([[1.0], [10.0]]).expand(2, 3) * (rank + 1))
    Y.sum().backward()
    return Y[:, 0].tolist(), module.module.values.grad.tolist()


def test_ddp_shares_the_first_ranks_matrix_and_averages_its_gradient(ranks):
    assert ranks.run(2, train_a_step) == [([1, 20], [4.5, 45]), ([2, 40], [4.5, 45])]


def calls_of_a_first_product(folder):
    import torch

    D, calls = ts.distributed.load(folder), []
    real = torch.distributed.all_gather
    with mock.patch("torch.distributed.all_gather", lambda *args: calls.append(args[1].dtype) or real(*args)):
        for _ in range(2):
            D @ torch.ones(len(D.cols), 2)
    return calls.count(torch.float32)


def test_ranks_with_nothing_to_exchange_still_join_the_groups_first_call_on_the_device(ranks, cut):
    assert ranks.run(2, calls_of_a_first_product, cut(ts.eye(4), 2)) == [1, 1]
