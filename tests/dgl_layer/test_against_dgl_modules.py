"""Poolings, utility modules, link scores, embeddings and explainers give DGL's parameters, results and gradients."""

import itertools

import numpy as np
import pytest
import torch
from dgl_programs import simple, typed, with_gradients
from dgl_programs_to_explain import Classifier, TypedClassifier, ring, typed_ring

IDTYPES = pytest.mark.parametrize("idtype", [torch.int32, torch.int64])


def _batch(dgl, sizes, idtype=torch.int64):
    return dgl.batch([dgl.graph(([], []), num_nodes=size, idtype=idtype) for size in sizes])


def _trained(layer, call, *inputs):
    """The layer's state, and the result of `call` with its gradients."""
    return layer.state_dict(), with_gradients(call, *inputs, parameters=list(layer.parameters()))


POOLINGS = {
    "sort": lambda nn: nn.SortPooling(3),
    "attention": lambda nn: nn.GlobalAttentionPooling(torch.nn.Linear(4, 1), torch.nn.Linear(4, 3)),
    "weight-and-sum": lambda nn: nn.WeightAndSum(4),
    "set2set": lambda nn: nn.Set2Set(4, 3, 2),
    "sab": lambda nn: nn.SetTransformerEncoder(4, 2, 3, 5, 2, dropouth=0.3),
    "isab": lambda nn: nn.SetTransformerEncoder(4, 2, 3, 5, 1, "isab", 3),
    "decoder": lambda nn: nn.SetTransformerDecoder(4, 2, 3, 5, 1, 2),
}


@pytest.mark.parametrize("sizes", [[5], [4, 2, 5], [1, 2, 17, 1, 3, 1, 2]], ids=["one", "even", "skewed"])
@pytest.mark.parametrize("name", POOLINGS)
def test_poolings(same, name, sizes):
    def program(dgl):
        layer, g = POOLINGS[name](dgl.nn).double(), _batch(dgl, sizes)
        return _trained(layer, lambda x: layer(g, x), torch.randn(sum(sizes), 4).double())

    same(program)


@IDTYPES
def test_attention_pooling_of_several_heads(same, idtype):
    def program(dgl):
        layer, g = dgl.nn.GlobalAttentionPooling(torch.nn.Linear(4, 1)), _batch(dgl, [3, 4], idtype)
        return _trained(layer, lambda x: layer(g, x, get_attention=True), torch.randn(7, 2, 4))

    same(program)


def test_layers_by_type(same):
    def program(dgl):
        etype = "user", "rates", "item"
        linear, table = dgl.nn.HeteroLinear({"user": 2, etype: 3}, 4), dgl.nn.HeteroEmbedding({"user": 2, etype: 3}, 4)
        first = {key: each.clone() for key, each in table.weight.items()}
        table.reset_parameters()
        mapped = linear({"user": torch.randn(2, 2), etype: torch.randn(1, 3)})
        return first, linear.state_dict(), table.state_dict(), mapped, table({etype: torch.tensor([2, 0])})

    same(program)


def test_a_learnt_aggregator_has_dgls_name(same):
    class Weighted(torch.nn.Linear):
        def forward(self, results, ntype):
            return super().forward(sum(results))

    def program(dgl):
        g = typed(dgl)
        layer = dgl.nn.HeteroGraphConv({name: dgl.nn.GraphConv(3, 2) for name in g.etypes}, Weighted(2, 2))
        return layer.state_dict(), layer(g, g.ndata["x"]), list(layer.mod_dict)

    same(program)


ON_TWO_MATRICES = {
    **{op: (lambda nn, op=op: nn.EdgePredictor(op), ()) for op in ("dot", "cos", "ele", "cat")},
    **{f"{op}-linear": (lambda nn, op=op: nn.EdgePredictor(op, 4, 2, True), ()) for op in ("dot", "ele", "cat")},
    **{f"transe-{p}": (lambda nn, p=p: nn.TransE(3, 4, p), ([2, 0, 0, 2, 1],)) for p in (1, 2)},
    **{f"transr-{p}": (lambda nn, p=p: nn.TransR(4, 3, 4, p), ([2, 0, 0, 2, 1],)) for p in (1, 2)},
    "transr-one-relation": (lambda nn: nn.TransR(4, 3, 4), ([2],)),
}


@pytest.mark.parametrize("name", ON_TWO_MATRICES)
def test_link_scores(same, name):
    def program(dgl):
        make, ids = ON_TWO_MATRICES[name]
        layer = make(dgl.nn)
        layer.reset_parameters()
        return _trained(layer, lambda a, b: layer(a, b, *map(torch.tensor, ids)), *torch.randn(2, 5, 4))

    same(program)


@pytest.mark.parametrize("mode", ["cat", "max", "lstm"])
def test_jumping_knowledge(same, mode):
    def program(dgl):
        layer = dgl.nn.JumpingKnowledge(mode, 3, 3)
        return _trained(layer, lambda *layers: layer(list(layers)), *torch.randn(3, 5, 3))

    same(program)


def test_bases_sequences_and_selections(same):
    def program(dgl):
        g, basis, utils = dgl.add_self_loop(simple(dgl)), dgl.nn.WeightBasis((3, 3), 2, 4), dgl.nn.pytorch.utils
        layers = dgl.nn.Sequential(dgl.nn.GraphConv(3, 4), dgl.nn.GraphConv(4, 2))
        x, ids, kinds = g.ndata["x"], torch.tensor([2, 0, 1, 1, 0, 2]), torch.tensor([3, 1, 0, 1, 2, 2])
        return [
            _trained(basis, basis),
            layers(g, x),
            layers([g, dgl.reverse(g)], x),
            [(utils.matmul_maybe_select(a, basis()[0]), utils.bmm_maybe_select(a, basis(), kinds)) for a in (x, ids)],
        ]

    same(program)


@pytest.mark.parametrize("norm", ["sym", "row"])
def test_label_propagation(same, norm):
    def program(dgl):
        g, masks = simple(dgl), (None, torch.arange(6) % 2 == 0, torch.tensor([3, 1]))
        labels = torch.tensor([0, 2, 1, 1, 0, 2]), torch.rand(6, 3) > 0.5
        return [
            dgl.nn.LabelPropagation(3, 0.7, norm, *flags)(g, given, mask)
            for flags in itertools.product([False, True], repeat=3)
            for given, mask in itertools.product(labels, masks)
        ]

    same(program)


def test_graphs_of_points(same):
    def program(dgl):
        points = torch.rand(12, 3)
        graphs = [
            dgl.nn.KNNGraph(3)(points.reshape(2, 6, 3), exclude_self=True),
            dgl.nn.SegmentedKNNGraph(2)(points, [5, 7], dist="cosine"),
            dgl.nn.RadiusGraph(0.7, p=1, self_loop=True)(points),
        ]
        return [sorted(torch.stack(g.edges(), 1).tolist()) for g in graphs]

    same(program)


@pytest.mark.parametrize("name", ["SparseAdam", "SparseAdagrad"])
def test_sparse_optimisers(same, name):
    def program(dgl):
        table = dgl.nn.NodeEmbedding(7, 3, f"test_{name}", torch.nn.init.normal_)
        optimizer = getattr(dgl.optim, name)([table], lr=0.1)
        for _ in range(4):
            loss = table(torch.randint(7, (5,))).sin().sum() + table(torch.randint(7, (2,))).square().sum()
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        return table.weight.clone(), optimizer.state_dict()

    same(program)


def _skip_gram_step(model, *batch):
    first = {name: each.clone() for name, each in model.state_dict().items()}
    torch.nn.init.normal_(model.node_embed.weight, std=2)  # Some scores will be clamped.
    torch.nn.init.normal_(model.context_embed.weight, std=2)
    loss = model(*batch)
    loss.backward()
    return first, loss, [(each.grad.is_sparse, each.grad.to_dense()) for each in model.parameters()]


@pytest.mark.parametrize("sparse", [False, True])
def test_deepwalk_without_its_random_negatives(same, sparse):
    def program(dgl):
        model = dgl.nn.DeepWalk(ring(dgl), 4, 6, 2, neg_weight=0, fast_neg=False, sparse=sparse)
        return model.neg_prob, _skip_gram_step(model, torch.randint(8, (3, 6)))

    same(program)


def test_metapath2vec(same):
    def program(dgl):
        model = dgl.nn.MetaPath2Vec(typed_ring(dgl), ["rates", "reaches"], 1, emb_dim=4)
        rows = {ntype: [int(each) for each in ids] for ntype, ids in model.local_to_global_nid.items()}
        return rows, model.node_metapath, _skip_gram_step(model, *torch.randint(9, (2, 6)), torch.randint(9, (6, 5)))

    same(program)


@IDTYPES
def test_gnnexplainer(same, idtype):
    def program(dgl):
        g, x = ring(dgl, idtype), torch.randn(8, 3)
        of_nodes, of_graph = (
            dgl.nn.GNNExplainer(Classifier(dgl, pools), 1, 0.1, 5, log=False) for pools in (False, True)
        )
        return of_nodes.explain_node(3, g, x, shift=torch.randn(8, 3)), of_graph.explain_graph(g, x)

    same(program)


def test_hetero_gnnexplainer(same):
    def program(dgl):
        g = typed_ring(dgl)
        x = {ntype: torch.randn(g.num_nodes(ntype), 3) for ntype in g.ntypes}
        of_nodes, of_graph = (
            dgl.nn.HeteroGNNExplainer(TypedClassifier(dgl, g, pools), 1, 0.1, 5, log=False) for pools in (False, True)
        )
        return of_nodes.explain_node("user", 2, g, x), of_graph.explain_graph(g, x)

    same(program)


def test_pgexplainer(same):
    def program(dgl):
        g, x = ring(dgl), torch.randn(8, 3)
        of_graph = dgl.nn.PGExplainer(Classifier(dgl, True), 3, sample_bias=0.1)
        of_nodes = dgl.nn.PGExplainer(Classifier(dgl, False), 3, num_hops=2, explain_graph=False)
        losses = of_graph.train_step(g, x, 2.0), of_nodes.train_step_node([5, 0], g, x, 2.0)
        return of_nodes.state_dict(), losses, of_graph.explain_graph(g, x), of_nodes.explain_node([5, 0], g, x)

    same(program)


def test_hetero_pgexplainer(same):
    def program(dgl):
        g, nodes = typed_ring(dgl), {"item": [2, 0]}  # DGL is right only for the first type.
        x = {ntype: torch.randn(g.num_nodes(ntype), 3) for ntype in g.ntypes}
        of_graph = dgl.nn.HeteroPGExplainer(TypedClassifier(dgl, g, True), 3)
        # This bias leaves no noise, which DGL deals to the edges in another order.
        of_nodes = dgl.nn.HeteroPGExplainer(TypedClassifier(dgl, g, False), 3, 2, False, sample_bias=0.5)
        losses = of_graph.train_step(g, x, 2.0), of_nodes.train_step_node(nodes, g, x, 2.0)
        probs, masks, _, centres = of_nodes.explain_node(nodes, g, x)
        return losses, of_graph.explain_graph(g, x), probs, masks, centres

    same(program)


@pytest.mark.parametrize("high2low", [False, True])
def test_subgraphx_where_it_draws_nothing(same, monkeypatch, high2low):
    def program(dgl):
        explainer = dgl.nn.SubgraphX(Classifier(dgl, True), 1, 10.0, high2low, 3, 3, shapley_steps=1)
        best = explainer.explain_graph(ring(dgl), torch.randn(8, 3), 1)
        searched = list(explainer.mcts_node_maps.values())
        rewards = torch.tensor([[each.immediate_reward, each.total_reward] for each in searched])
        return best, [(each.nodes, each.num_visit) for each in searched], rewards

    # DGL takes `int` of a vector of one number, which NumPy no longer allows.
    where = np.where
    monkeypatch.setattr(np, "where", lambda flags, *rest: where(flags, *rest) if rest else where(flags)[0])
    same(program)
