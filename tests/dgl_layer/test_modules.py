"""Poolings, utility modules and link scores: hand-worked cases, and where they differ from DGL's."""

import copy
import pickle

import pytest
import torch
from dgl_programs import simple, typed
from torch.testing import assert_close

import tilesparse.dgl as dgl
from tilesparse.dgl import nn
from tilesparse.dgl.graph_parts import batch_rows


def _batch(*sizes):
    return dgl.batch([dgl.graph(([], []), num_nodes=size) for size in sizes])


POOLINGS = {
    "sort": lambda: nn.SortPooling(3),
    "attention": lambda: nn.GlobalAttentionPooling(torch.nn.Linear(4, 1)),
    "weight-and-sum": lambda: nn.WeightAndSum(4),
    "set2set": lambda: nn.Set2Set(4, 2, 1),
    "sab": lambda: nn.SetTransformerEncoder(4, 2, 3, 5),
    "isab": lambda: nn.SetTransformerEncoder(4, 2, 3, 5, 1, "isab", 2),
    "decoder": lambda: nn.SetTransformerDecoder(4, 2, 3, 5, 1, 2),
}
EACH_POOLING = pytest.mark.parametrize("name", POOLINGS)


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


@EACH_POOLING
def test_a_batch_of_uneven_and_empty_graphs_is_pooled_as_each_graph_alone(name):
    sizes = 2, 0, 40, 1, 9, 1, 0
    layer, x = POOLINGS[name]().double(), torch.randn(sum(sizes), 4, dtype=torch.float64, requires_grad=True)
    together = layer(_batch(*sizes), x)
    alone = torch.cat([layer(_batch(len(part)), part) for part in x.split(sizes)])
    assert_close(together, alone)
    assert_close(*(torch.autograd.grad(each.sin().sum(), [x, *layer.parameters()]) for each in (together, alone)))


@EACH_POOLING
def test_a_pooling_refuses_features_of_another_graph(name):
    with pytest.raises(dgl.DGLError, match=r"\(4, 4\)"):
        POOLINGS[name]()(_batch(2, 3), torch.ones(4, 4))


@EACH_POOLING
def test_a_pooling_keeps_a_half_type_and_runs_under_autocast(name):
    g, layer, x = _batch(3, 5), POOLINGS[name](), torch.randn(8, 4).bfloat16()
    expected = layer(g, x.float())
    with torch.autocast("cpu", torch.bfloat16):
        assert_close(layer(g, x.float()).float(), expected, atol=0.1, rtol=0.05)
    assert_close(layer.bfloat16()(g, x), expected.bfloat16(), atol=0.1, rtol=0.05)


@pytest.mark.parametrize("sizes", [(3, 5, 4), (2, 0, 40, 1, 1, 0)], ids=["even", "skewed"])
def test_small_batches_are_read_out_as_large_ones_are(monkeypatch, sizes):
    g, layers = _batch(*sizes), [make() for make in POOLINGS.values()][:4]
    x = torch.randint(3, (sum(sizes), 4)).float()  # with ties
    unusual = x.clone()
    unusual[0, 0], unusual[3, 1], unusual[: sizes[0], 2] = torch.nan, torch.inf, -torch.inf

    def read_out(x, layers):
        g.ndata["x"] = x = x.clone().requires_grad_()
        found = [dgl.readout_nodes(g, "x", op=op) for op in ("sum", "mean", "max", "min")]
        found += [dgl.topk_nodes(g, "x", 4, descending=flag)[0] for flag in (False, True)]
        found += [dgl.softmax_nodes(g, "x"), *(layer(g, x) for layer in layers)]
        return found, [torch.autograd.grad(each, x, torch.arange(each.numel()).sin().view_as(each)) for each in found]

    small = read_out(x, layers), read_out(unusual, [])
    for limit in ("_FEW_TO_ADD", "_FEW_TO_COMPARE", "_MOST_PADDING"):
        monkeypatch.setattr(batch_rows, limit, 0)
    assert_close(small, (read_out(x, layers), read_out(unusual, [])), equal_nan=True)


def test_the_older_name_of_the_laplacian_encoder():
    older, newer = nn.LaplacianPosEnc("DeepSet", 2, k=3, lpe_dim=4), nn.LapPosEncoder("DeepSet", 2, k=3, dim=4)
    newer.load_state_dict(older.state_dict())
    values, vectors = torch.rand(2, 5, 3)
    assert_close(older(values, vectors), newer(values, vectors))


def test_one_large_set_does_not_make_the_others_large(monkeypatch):
    pairs, attend = [], torch.nn.functional.scaled_dot_product_attention

    def counted(query, key, value, **options):
        pairs.append(len(query) * query.shape[2] * key.shape[2])
        return attend(query, key, value, **options)

    monkeypatch.setattr(torch.nn.functional, "scaled_dot_product_attention", counted)
    POOLINGS["sab"]()(_batch(200, *[2] * 50), torch.randn(300, 4))
    assert sum(pairs) == 200 * 200 + 50 * 2 * 2


def test_the_set_transformer_drops_attention_weights_only_in_training():
    g, x, layer = _batch(6), torch.randn(6, 4), nn.SetTransformerEncoder(4, 2, 3, 5, dropouta=0.5)
    assert not layer(g, x).equal(layer(g, x))
    assert layer.eval()(g, x).equal(layer(g, x))


def test_sort_pooling_ranks_nodes_by_their_largest_feature():
    x = torch.tensor([[3.0, 1], [0, 5], [2, 2], [-1, -4]])
    assert nn.SortPooling(2)(_batch(3, 1), x).tolist() == [[0, 5, 1, 3], [-4, -1, 0, 0]]


def test_the_top_rows_keep_infinities_and_integers_and_pad_after_a_graphs_own():
    g = _batch(1, 3)
    g.ndata["x"], g.ndata["n"] = torch.tensor([[-torch.inf], [2], [7], [2]]), torch.tensor([[4], [2], [7], [2]])
    values, places = dgl.topk_nodes(g, "x", 2, sortby=0)
    assert (values.tolist(), places.tolist()) == ([[[-torch.inf], [0]], [[7], [2]]], [[0, 1], [1, 0]])
    assert dgl.topk_nodes(g, "n", 2, descending=False)[0].tolist() == [[[4], [0]], [[2], [2]]]
    with pytest.raises(dgl.DGLError, match="sortby"):
        dgl.topk_nodes(g, "x", 2, sortby=1)


def test_a_layers_arguments_may_be_given_by_triple():
    g = typed(dgl)
    layer = nn.HeteroGraphConv({name: nn.GraphConv(3, 2, bias=False) for name in g.etypes})
    silenced = {etype: {"edge_weight": torch.zeros(g.num_edges(etype))} for etype in g.canonical_etypes}
    assert layer(g, g.ndata["x"])["user"].any()
    assert not layer(g, g.ndata["x"], mod_kwargs=silenced)["user"].any()


class _LearntSum(torch.nn.Linear):
    def forward(self, results, ntype):
        return super().forward(sum(results))


@pytest.mark.parametrize("learnt", [False, True])
def test_an_older_hetero_conv_still_opens(learnt):
    g, aggregate = typed(dgl), _LearntSum(2, 2) if learnt else "max"
    layer = nn.HeteroGraphConv({name: nn.GraphConv(3, 2) for name in g.etypes}, aggregate)
    older = copy.deepcopy(layer)
    del older.agg_fn, older.mod_dict
    older._aggregate = aggregate
    assert_close(copy.deepcopy(older)(g, g.ndata["x"]), layer(g, g.ndata["x"]))
    layer.load_state_dict(older.state_dict())


def test_hetero_conv_pickles():
    g = typed(dgl)
    layer = nn.HeteroGraphConv({name: nn.GraphConv(3, 2) for name in g.etypes}, "mean")
    assert_close(pickle.loads(pickle.dumps(layer))(g, g.ndata["x"]), layer(g, g.ndata["x"]))


def test_labels_spread_along_a_path():
    g, labels = dgl.graph(([0, 1, 3], [1, 2, 2])), torch.tensor([0, 0, 0, 1])
    scores = nn.LabelPropagation(2, 0.5, "row")(g, labels, torch.tensor([0, 3]))
    assert scores.tolist() == [[0.5, 0], [0.25, 0], [0.125, 0.125], [0, 0.5]]


def test_one_hot_rows_select_from_matrices_that_are_not_square():
    matrices = torch.arange(12.0).reshape(2, 3, 2)
    assert nn.bmm_maybe_select(torch.tensor([2, 0]), matrices, torch.tensor([0, 1])).tolist() == [[4, 5], [6, 7]]


def test_translation_scores():
    layer = nn.TransR(2, 1, 2)
    layer.load_state_dict({"rel_emb.weight": torch.tensor([[1.0], [-2]]), "rel_project.weight": torch.eye(2)})
    assert layer(torch.tensor([[3.0, 1]]), torch.tensor([[1.0, 4]]), torch.tensor([0, 1])).tolist() == [-3, -5]


MISUSES = {
    "isab-without-m": lambda: nn.SetTransformerEncoder(4, 2, 3, 5, block_type="isab"),
    "wide-gate": lambda: nn.GlobalAttentionPooling(torch.nn.Identity())(_batch(2), torch.ones(2, 3)),
    "unknown-type": lambda: nn.HeteroLinear({"user": 2}, 2)({"item": torch.ones(1, 2)}),
    "too-few-graphs": lambda: nn.Sequential(nn.SumPooling(), nn.SumPooling())([_batch(1)], torch.ones(1, 2)),
    "lstm-without-sizes": lambda: nn.JumpingKnowledge("lstm"),
    "unknown-op": lambda: nn.EdgePredictor("sum"),
    "unknown-relation": lambda: nn.TransR(2, 2, 2)(torch.ones(1, 2), torch.ones(1, 2), torch.tensor([2])),
    "negative-label": lambda: nn.LabelPropagation(1, 0.5)(simple(dgl), torch.arange(6) - 1),
    "too-few-labels": lambda: nn.LabelPropagation(1, 0.5)(simple(dgl), torch.arange(5)),
    "row-of-the-next-matrix": lambda: nn.bmm_maybe_select(torch.tensor([3]), torch.ones(2, 3, 2), torch.tensor([0])),
}


@pytest.mark.parametrize("name", MISUSES)
def test_misuse_is_refused(name):
    with pytest.raises(dgl.DGLError):
        MISUSES[name]()


@pytest.mark.parametrize("is_sorted", [False, True])
@pytest.mark.parametrize(("types", "fault"), [([0, 0, 5], "below 2"), ([-1, 0, 1], "negative"), ([0, 1], "shape")])
def test_a_typed_map_says_what_is_wrong_with_its_types(types, fault, is_sorted):
    with pytest.raises(dgl.DGLError, match=f"^the types must .*{fault}"):
        dgl.nn.TypedLinear(2, 2, 2)(torch.ones(3, 2), torch.tensor(types), is_sorted)
