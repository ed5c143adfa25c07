"""`NodeEmbedding` with its optimisers, `DeepWalk` and `MetaPath2Vec`."""

import copy

import pytest
import torch
from ranks import Ranks
from torch.testing import assert_close

import tilesparse.dgl as dgl
from tilesparse.dgl import nn, optim


def _table(name="table"):
    return nn.NodeEmbedding(6, 2, name, torch.nn.init.normal_)


def _step(table, optimizer, ids):
    table(torch.tensor(ids, dtype=torch.int64)).sin().sum().backward()
    optimizer.step()
    optimizer.zero_grad()


def test_adagrad_takes_the_mean_gradient_of_a_repeated_row():
    table = nn.NodeEmbedding(3, 1, "table")
    optimizer = optim.SparseAdagrad([table], lr=1.0, eps=0)
    for ids, slopes in (([[2, 2], [0, 0]], [[2.0, 4], [-1, -1]]), ([2], [4.0])):
        (table(torch.tensor(ids)).squeeze(-1) * torch.tensor(slopes)).sum().backward()
        optimizer.step()
    assert_close(table.weight.flatten(), torch.tensor([1, 0, -3 / 3 - 4 / 5]))


def test_adam_is_pytorchs_for_each_row_alone():
    table = _table()
    rows = [each.clone().requires_grad_() for each in table.weight]
    ours, theirs = optim.SparseAdam([table], lr=0.1), torch.optim.Adam(rows, lr=0.1)
    for ids in ([0, 1], [1, 4], [], [0, 1, 5]):
        _step(table, ours, ids)
        for at in ids:
            rows[at].sin().sum().backward()
        theirs.step()
        theirs.zero_grad()
    assert_close(table.weight, torch.stack(rows).detach())


def test_only_lookups_with_a_gradient_since_zero_grad_count():
    table = nn.NodeEmbedding(3, 1, "table")
    optimizer = optim.SparseAdagrad([table], lr=1.0)
    table([0]).sum().backward()
    table([1])
    pending = table([2])
    optimizer.zero_grad()
    pending.sum().backward()
    assert [ids.tolist() for ids, _ in table.trace] == [[2]]
    optimizer.step()
    assert table.weight.flatten().tolist() == [0, 0, -1]


def test_training_resumes_from_a_checkpoint():
    table, resumed = _table(), _table()
    first, second = optim.SparseAdam([table], lr=0.1, betas=(0.5, 0.6)), optim.SparseAdam([resumed], lr=9)
    _step(table, first, [1, 2])
    resumed.all_set_embedding(table.all_get_embedding())
    second.load_state_dict(copy.deepcopy(first.state_dict()))
    _step(table, first, [2, 3])
    _step(resumed, second, [2, 3])
    assert resumed.weight.equal(table.weight)


LOOKUPS = [[0, 1, 1], [1, 4]], [[], [0]], [[], []]  # for each step and rank


def _train_on_a_rank():
    rank = torch.distributed.get_rank()
    torch.manual_seed(rank)
    table = _table()
    table.weight.add_(rank)
    optimizer = optim.SparseAdam([table], lr=0.1)
    for ids in LOOKUPS:
        _step(table, optimizer, ids[rank])
    return table.all_get_embedding().tolist()


@pytest.mark.slow
def test_ranks_train_as_one_process_with_all_their_lookups():
    torch.manual_seed(0)
    table, ranks = _table(), Ranks()
    optimizer = optim.SparseAdam([table], lr=0.1)
    for first, second in LOOKUPS:
        _step(table, optimizer, first + second)
    try:
        assert ranks.run(2, _train_on_a_rank) == [table.weight.tolist()] * 2
    finally:
        ranks.stop()


def _path():
    """a0 -> b1 -> a1 -> b0, where it ends. The tables' rows are a0, a1, b0, b1."""
    return dgl.heterograph({("a", "ab", "b"): ([0, 1], [1, 0]), ("b", "ba", "a"): ([1], [1])})


def test_a_metapaths_window_reaches_both_ways_and_stops_at_a_dead_end():
    model = nn.MetaPath2Vec(_path(), ["ab", "ba", "ab", "ba"], window_size=1, negative_size=2000)
    centres, contexts, negatives = model.sample([0])
    assert torch.stack([centres, contexts], 1).tolist() == [[0, 3], [3, 0], [3, 1], [1, 3], [1, 2], [2, 1]]
    weights = torch.tensor([1.0, 2, 2, 1]) ** 0.75
    assert_close(model.neg_prob, weights / weights.sum())
    assert_close(negatives.flatten().bincount() / negatives.numel(), model.neg_prob, atol=0.03, rtol=0)


@pytest.mark.parametrize("fast_neg", [False, True])
def test_deepwalks_loss_at_zero_scores_counts_each_negative(fast_neg):
    g = dgl.graph(([0, 1], [1, 2]), idtype=torch.int32)
    model = nn.DeepWalk(g, 4, walk_length=5, window_size=2, neg_weight=2, negative_size=3, fast_neg=fast_neg)
    walks = model.sample([0, 2])
    assert walks.tolist() == [[0, 1, 2, -1, -1], [2, -1, -1, -1, -1]]
    assert_close(model(walks), (1 + 2 * 3) * torch.tensor(2.0).log())
    assert model(walks[1:]) == 0


@pytest.mark.parametrize("fast_neg", [False, True])
def test_deepwalk_tells_two_cliques_apart(fast_neg):
    torch.manual_seed(0)
    is_alike = torch.block_diag(torch.ones(4, 4), torch.ones(4, 4)).bool()
    model = nn.DeepWalk(dgl.graph(is_alike.nonzero(as_tuple=True)), 4, 8, 2, fast_neg=fast_neg)
    optimizer = torch.optim.SparseAdam(model.parameters(), lr=0.1)
    for _ in range(40):
        optimizer.zero_grad()
        model(model.sample(torch.arange(8))).backward()
        optimizer.step()
    distances = torch.cdist(model.node_embed.weight, model.node_embed.weight)
    assert distances[is_alike].max() < distances[~is_alike].min()


MISUSES = {
    "negative-id": lambda: _table()([-1]),
    "high-id": lambda: _table()([6]),
    "values-that-broadcast": lambda: _table().all_set_embedding(torch.ones(2)),
    "partition": lambda: nn.NodeEmbedding(2, 2, "table", partition=object()),
    "dense-parameters": lambda: optim.SparseAdam(torch.nn.Linear(1, 1).parameters(), 0.1),
    "one-name-twice": lambda: optim.SparseAdam([_table(), _table()], 0.1).state_dict(),
    "other-optimiser": lambda: optim.SparseAdam([_table()], 1).load_state_dict(
        optim.SparseAdagrad([_table()], 1).state_dict()
    ),
    "short-walks": lambda: nn.DeepWalk(dgl.graph(([0], [1])), walk_length=5),
    "unknown-node": lambda: nn.DeepWalk(dgl.graph(([0], [1])))(torch.tensor([[0, 2]])),
}


@pytest.mark.parametrize("name", MISUSES)
def test_misuse_is_refused(name):
    with pytest.raises(dgl.DGLError):
        MISUSES[name]()
