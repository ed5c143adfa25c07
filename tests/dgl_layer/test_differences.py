"""Where DGL is undefined or wrong, and what it has no counterpart of. docs/dgl.md lists each."""

import ast
import pickle
import sys
from pathlib import Path

import pytest
import torch
from dgl_programs import LAYERS, block, looped, simple, typed, with_gradients

import tilesparse as ts
import tilesparse.dgl as dgl
from tilesparse.dgl import function as fn
from tilesparse.dgl import relation


def test_an_empty_row_passes_no_gradient_and_a_tie_goes_to_the_lowest_edge():
    g, x = dgl.graph(([2, 1], [0, 0])), torch.tensor([7.0, 3.0, 3.0], requires_grad=True)
    found = dgl.ops.copy_u_max(g, x)
    assert found.tolist() == [3, -torch.inf, -torch.inf]
    assert torch.autograd.grad(found, x, torch.ones(3))[0].tolist() == [0, 0, 1]


def test_update_all_keeps_real_infinities_and_nan_and_applies_to_zeros():
    g = dgl.graph(([0, 1, 2], [1, 2, 2]))
    g.ndata["x"] = torch.tensor([torch.inf, torch.nan, 1])
    g.update_all(fn.copy_u("x", "m"), fn.max("m", "h"), lambda nodes: {"h": nodes.data["h"] + 1})
    torch.testing.assert_close(g.ndata["h"], torch.tensor([1, torch.inf, torch.nan]), equal_nan=True)


def test_edges_are_excluded_before_the_draw_and_a_weight_of_zero_is_never_drawn():
    g = dgl.graph(([1, 2, 3], [0, 0, 0]))
    g.edata["p"] = torch.tensor([1.0, 1.0, 0.0])
    assert {g.sample_neighbors([0], 1, prob="p", exclude_edges=[0]).edata[dgl.EID].item() for _ in range(20)} == {1}


def test_a_blocks_sources_come_by_first_appearance_or_as_given():
    g = dgl.graph(([5, 1, 5, 0], [2, 2, 0, 2]))
    assert dgl.to_block(g, [2, 0]).srcdata[dgl.NID].tolist() == [2, 0, 5, 1]
    given = dgl.to_block(g, [2, 0], src_nodes={"_N": [2, 0, 4, 1, 5]})
    assert [ids.tolist() for ids in given.edges()] == [[4, 3, 4, 1], [0, 0, 1, 0]]


def test_edges_can_be_listed_by_both_ends():
    assert simple(dgl).edges("eid", "srcdst").tolist() == [1, 3, 2, 8, 5, 4, 7, 0, 6]


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda g: g.sample_neighbors([0], 1, prob="v"), "prob must name a feature"),
        (lambda g: dgl.ops.edge_softmax(g, torch.ones(9), norm_by="source"), "norm_by must be one of"),
        (lambda g: g.subgraph([0, 0, 1]), "must not repeat"),
        (lambda g: dgl.to_block(g, [0, 1, 2, 3, 0]), "must not repeat"),
        (lambda g: dgl.to_block(g, [0]), "not among"),
        (lambda g: dgl.to_block(g, [0], include_dst_in_src=False), "dst_nodes lacks nodes"),
        (lambda g: dgl.to_block(g, src_nodes=[5, 4, 3, 2, 1, 0]), "must begin with dst_nodes"),
        (lambda g: dgl.ops.segment_reduce(torch.tensor([1, 1]), torch.ones(3)), "must add up to the 3 rows"),
        (lambda g: dgl.ops.gather_mm(torch.ones(1, 2), torch.ones(1, 2, 2), idx_b=torch.tensor([1])), "out of range"),
        (lambda g: dgl.bfs_nodes_generator(g, 6), "source must be below 6"),
        (lambda g: dgl.graph(([1, 0], [0, 0]), row_sorted=True), "not in the order"),
        (lambda g: dgl.graph(([-1], [0])), "must not be negative"),
        (lambda g: dgl.graph(([0.5], [0])), "must hold integers"),
        (lambda g: dgl.graph(([2**32], [0]), idtype=torch.int32), "number of nodes"),
        (lambda g: dgl.nn.TypedLinear(1, 1, 2)(torch.ones(2, 1), torch.tensor([1, 0]), True), "do not rise"),
        (lambda g: dgl.unbatch(g, [3, 3], [4, 5]), "leaves the nodes of its graph"),
        (lambda g: g.update_all(fn.copy_u("x", "m"), fn.sum("n", "h")), "wants the message 'n'"),
        (lambda g: dgl.reorder_graph(g, "metis", permute_config={"k": 0}), "at least 1"),
        (lambda g: dgl.dataloading.DistDataLoader, "does not have dgl.dataloading.DistDataLoader"),
        (lambda g: g.to_cugraph(), "does not have DGLGraph.to_cugraph"),
        (lambda g: dgl.nn.CuGraphGATConv, "does not have dgl.nn.CuGraphGATConv"),
        (lambda g: dgl.from_cugraph, "does not have dgl.from_cugraph"),
    ],
)
def test_misuse_is_named(misuse, message):
    with pytest.raises(dgl.DGLError, match=message):
        misuse(simple(dgl))


def test_no_public_function_takes_an_argument_that_it_never_reads():
    unread = set()
    for path in Path(dgl.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if not isinstance(node, ast.FunctionDef) or (node.name[0] == "_" and node.name != "__init__"):
                continue
            last = node.body[-1]
            is_abstract = len(node.body) == 1 and isinstance(last, ast.Expr) and isinstance(last.value, ast.Constant)
            if is_abstract or isinstance(last, ast.Raise):
                continue
            read = {each.id for each in ast.walk(node) if isinstance(each, ast.Name)} | {"self"}
            unread |= {arg.arg for arg in (*node.args.args, *node.args.kwonlyargs) if arg.arg not in read}
    hints, of_pythons_find_spec = {"print_every", "use_uva"}, {"path", "target"}
    assert unread == hints | of_pythons_find_spec


def test_random_graphs_follow_the_seed_and_have_distinct_edges():
    def draw(seed):
        dgl.seed(seed)
        return [
            torch.stack(g.edges()).tolist() for g in (dgl.rand_graph(5, 20), dgl.rand_bipartite("a", "e", "b", 2, 9, 7))
        ]

    assert draw(1) == draw(1) != draw(2)
    assert not dgl.rand_graph(5, 25, torch.int32).is_multigraph


@pytest.fixture
def plans(monkeypatch):
    """The plans that are made, where any graph is large enough."""
    made, plan = [], ts.plan
    monkeypatch.setattr(relation, "_WORK_TO_PLAN", 1)
    monkeypatch.setattr(ts, "plan", lambda *args, **options: made.append(plan(*args, **options)) or made[-1])
    return made


def test_a_graph_in_a_loop_is_planned_once_and_a_block_used_once_never(plans):
    g, layer, x = looped(dgl), dgl.nn.GraphConv(4, 3), torch.randn(6, 4)
    with torch.inference_mode():
        first = layer(g, x)
    for _ in range(2 * relation.USES_TO_PLAN):
        layer(block(dgl), x)
        torch.testing.assert_close(with_gradients(lambda x: layer(g.local_var(), x), x)[0], first)
    assert plans == [g._relation().operand(x)]
    assert plans[0].stats.width == 3
    assert not pickle.loads(pickle.dumps(g))._relation()._kept


def test_nothing_is_planned_under_deterministic_algorithms_or_for_little_work(plans, monkeypatch):
    g, x = looped(dgl), torch.ones(6, 3)
    with monkeypatch.context() as patch:
        patch.setattr(torch, "are_deterministic_algorithms_enabled", lambda: True)
        for _ in range(2 * relation.USES_TO_PLAN):
            dgl.ops.copy_u_sum(g, x)
    monkeypatch.setattr(relation, "_WORK_TO_PLAN", 1 << 28)
    for _ in range(2 * relation.USES_TO_PLAN):
        dgl.ops.copy_u_sum(g, x)
    assert plans == []


@pytest.mark.parametrize("name", LAYERS)
def test_every_layer_gives_the_same_on_the_portable_back_end(name):
    (make, call), x = LAYERS[name], torch.randn(6, 4)
    layer = make(dgl.nn).eval()
    expected = with_gradients(lambda x: call(layer, block(dgl), x), x, parameters=layer.parameters())
    with ts.use_backend("portable"):
        found = with_gradients(lambda x: call(layer, block(dgl), x), x, parameters=layer.parameters())
    torch.testing.assert_close(found, expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("make", [dgl.nn.GATConv, dgl.nn.GATv2Conv])
def test_attention_drops_weights_inside_the_fused_operator(make, monkeypatch):
    calls, attention, g = [], ts.attention, looped(dgl)
    monkeypatch.setattr(
        ts, "attention", lambda *args, **options: calls.append(options["dropout"]) or attention(*args, **options)
    )
    layer, x = make(4, 3, 2, attn_drop=0.5), torch.randn(6, 4)
    dropped, whole = (layer.train(mode)(g, x, get_attention=True)[1] for mode in (True, False))
    assert calls == [0.5, 0]
    assert 0 < (dropped == 0).sum() < dropped.numel()
    torch.testing.assert_close(dropped[dropped > 0], 2 * whole[dropped > 0])


def test_a_hook_on_a_layers_part_is_called():
    layer, seen = dgl.nn.SAGEConv(4, 3, "mean"), []
    layer.fc_self.register_forward_hook(lambda *_: seen.append(1))
    layer(looped(dgl), torch.ones(6, 4))
    assert seen == [1]


def test_a_graph_of_dgl_sparse_has_sources_as_rows():
    g = typed(dgl)
    g.edges["rates"].data["v"] = torch.tensor([1.0, 2, 3, 4])
    assert g.adj("rates", "v").to_dense().tolist() == [[3, 2, 0], [0, 0, 0], [0, 1, 0], [0, 4, 0]]


def test_install_serves_code_that_imports_dgl(fresh_python):
    script = """
        import pickle, tilesparse.dgl
        tilesparse.dgl.install()
        tilesparse.dgl.install()
        import dgl, dgl.function as fn, dgl.nn.pytorch as layers, dgl.sparse
        from dgl.nn.pytorch.conv import GraphConv
        from dgl.data.utils import load_graphs
        from dgl.heterograph import DGLGraph
        from dgl.nn.pytorch.conv.gatconv import GATConv
        from dgl.nn.pytorch.softmax import edge_softmax
        assert callable(dgl.heterograph) and GATConv is dgl.nn.conv.GATConv
        assert dgl is tilesparse.dgl and GraphConv is layers.GraphConv is tilesparse.dgl.nn.GraphConv
        print(pickle.loads(pickle.dumps(dgl.graph(([0], [1])))).num_nodes())
        for line in ("import dgl.distributed", "from dgl import from_cugraph", "import dgl.relation"):
            try:
                exec(line)
            except ImportError as error:
                print(str(error).split(";")[0].split(" (")[0])
    """
    assert fresh_python(script).splitlines() == [
        "2",
        "tilesparse.dgl does not have dgl.distributed",
        "cannot import name 'from_cugraph' from 'tilesparse.dgl'",
        "tilesparse.dgl does not have dgl.relation",
    ]


def test_install_does_not_replace_a_dgl_that_is_in_use(monkeypatch):
    monkeypatch.setitem(sys.modules, "dgl", object())
    with pytest.raises(dgl.DGLError, match="imported already"):
        dgl.install()


@pytest.mark.parametrize("cross", ["max", "sum", "min"])
def test_a_type_without_edges_leaks_no_infinity_into_the_others(cross):
    g = dgl.heterograph({("u", "a", "i"): ([0], [0]), ("u", "b", "i"): ([1], [1])}, {"u": 2, "i": 3})
    g.nodes["u"].data["x"] = torch.tensor([-3.0, -4.0])
    g.multi_update_all(dict.fromkeys("ab", (fn.copy_u("x", "m"), fn.max("m", "h"))), cross)
    assert g.nodes["i"].data["h"].tolist() == [-3, -4, 0]


def test_excluding_an_unsorted_batch_keeps_each_edges_own_label():
    g = dgl.graph(([0, 1, 2], [1, 2, 0]))
    g.edata["label"] = torch.tensor([10, 11, 12])
    sampler = dgl.dataloading.as_edge_prediction_sampler(dgl.dataloading.NeighborSampler([-1]), exclude="self")
    _, pairs, [block] = sampler.sample(g, torch.tensor([2, 0]))
    assert (pairs.edata["label"].tolist(), block.edata[dgl.EID].tolist()) == ([12, 10], [1])


def test_labor_reads_each_edges_own_probability():
    g = dgl.graph(([0, 2, 2], [1, 0, 1]))
    g.edata["p"] = torch.tensor([1.0, 8.0, 3.0])
    sample, [weights] = dgl.sampling.sample_labors(g, torch.tensor([1]), 2, prob="p")
    assert dict(zip(sample.edata[dgl.EID].tolist(), weights.tolist(), strict=True)) == {0: 0.5, 2: 1.5}


def test_a_softmax_over_types_gives_every_type_a_gradient():
    g = dgl.heterograph({("a", "x", "b"): ([0, 1], [0, 0]), ("b", "y", "a"): ([0], [1])})
    logits = {"x": torch.zeros(2, requires_grad=True), "y": torch.zeros(1, requires_grad=True)}
    dgl.ops.edge_softmax(g, logits)["a", "x", "b"][0].backward()
    assert (logits["x"].grad.tolist(), logits["y"].grad.tolist()) == ([0.25, -0.25], [0])
