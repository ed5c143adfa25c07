"""No sum, count or degree is held in a half type or a narrow integer, and autocast lowers only what DGL's does."""

import copy
from contextlib import nullcontext

import pytest
import torch
from dgl_programs import LAYERS, looped, simple
from torch import nn
from torch.testing import assert_close

import tilesparse.dgl as dgl
import tilesparse.dgl.sparse as dglsp
from tilesparse.dgl import function as fn

MANY = 70_000  # beyond float16's range
HALF = torch.float16


def star(edges, inward=True):
    """Node 0, and an edge between it and each of the others."""
    ends = torch.arange(1, edges + 1), torch.zeros(edges, dtype=torch.int64)
    return dgl.graph(ends if inward else ends[::-1])


def halves(*shape, value=1.0):
    return torch.full(shape, value, dtype=HALF)


def filled(layer, value):
    for name, parameter in layer.named_parameters():
        nn.init.constant_(parameter, 0 if "bias" in name else value)
    return layer


def in_half(layer, x, mode):
    """The layer, its input and a context, for a module of a half type or for autocast to one."""
    how, dtype = mode
    if how == "module":
        return copy.deepcopy(layer).to(dtype), x.to(dtype), nullcontext()
    return copy.deepcopy(layer), x.clone(), torch.autocast("cpu", dtype)


MODES = [(how, dtype) for how in ("module", "autocast") for dtype in (HALF, torch.bfloat16)]


@pytest.mark.parametrize("mode", MODES, ids=str)
@pytest.mark.parametrize(("edges", "value"), [(700, 100.0), (MANY, 1.0)])
def test_sages_gcn_gives_the_mean(mode, edges, value):
    layer, x, context = in_half(filled(dgl.nn.SAGEConv(1, 1, "gcn"), 1), torch.full((edges + 1, 1), value), mode)
    with context:
        assert layer(star(edges), x)[0].item() == value


def _weighted(layer, g, x):
    return layer(g, x, edge_weight=x.new_ones(g.num_edges()))


def _of_one_type(layer, g, x):
    return layer(g, x, torch.zeros(g.num_edges(), dtype=torch.int64))


def _transformed(layer, g, x):
    return layer(g, x, *(torch.zeros(count, dtype=torch.int64) for count in (g.num_nodes(), g.num_edges())))


def _called(layer, g, x):
    return layer(g, x)


HUB_LAYERS = {
    **{
        f"gcn-{norm}-{width}-{call.__name__}": (
            lambda norm=norm, width=width: dgl.nn.GraphConv(2, width, norm, allow_zero_in_degree=True),
            call,
        )
        for norm in ("none", "both", "left", "right")
        for width, call in ((1, _called), (2, _called), (2, _weighted))
    },
    **{
        f"sage-{kind}-{width}": (lambda kind=kind, width=width: dgl.nn.SAGEConv(2, width, kind), call)
        for kind in ("mean", "gcn", "pool")
        for width, call in ((1, _called), (2, _weighted))
    },
    "gin": (lambda: dgl.nn.GINConv(nn.Sequential(nn.Linear(2, 2), nn.ReLU())), _weighted),
    "gat": (lambda: dgl.nn.GATConv(2, 3, 2, allow_zero_in_degree=True), _called),
    "gat-weighted": (lambda: dgl.nn.GATConv(2, 3, 2, allow_zero_in_degree=True), _weighted),
    "gatv2": (lambda: dgl.nn.GATv2Conv(2, 3, 2, allow_zero_in_degree=True), _called),
    "rgcn": (lambda: dgl.nn.RelGraphConv(2, 2, 1, "basis", 1), _of_one_type),
    "hgt": (lambda: dgl.nn.HGTConv(2, 3, 2, 1, 1, dropout=0), _transformed),
}


@pytest.fixture(scope="module", params=[True, False], ids=["into a hub", "out of a hub"])
def hub(request):
    return star(MANY, request.param)


@pytest.mark.parametrize("name", HUB_LAYERS)
def test_a_layer_in_float16_agrees_with_float32_wherever_that_is_in_range(hub, name):
    (make, call), x = HUB_LAYERS[name], torch.ones(MANY + 1, 2)
    layer = filled(make(), 2**-6)

    def results(layer, x, context):
        with context:
            found = call(layer, hub, x.requires_grad_())
        return found, *torch.autograd.grad(found, [x, *layer.parameters()], torch.ones_like(found))

    expected = results(layer, x.clone(), nullcontext())
    for how in ("module", "autocast"):
        for found, right in zip(results(*in_half(layer, x, (how, HALF))), expected, strict=True):
            assert_close(found, right.to(found.dtype), rtol=2e-3, atol=1e-6)


def test_a_layer_norm_takes_the_sum_unrounded():
    layer = filled(dgl.nn.RelGraphConv(2, 2, 1, self_loop=False, layer_norm=True), 1).half()
    layer.linear_r.W.data[0, :, 0] = 2
    assert _of_one_type(layer, star(MANY), halves(MANY + 1, 2))[0].tolist() == [1, -1]


@pytest.mark.parametrize("name", LAYERS)
def test_every_layer_keeps_the_type_of_a_half_module(name):
    torch.manual_seed(0)
    (make, call), x = LAYERS[name], torch.randn(6, 4).half()
    layer = make(dgl.nn).eval().half()
    found, expected = call(layer, looped(dgl), x), call(copy.deepcopy(layer).float(), looped(dgl), x.float())
    if name not in ("gcn-integers", "rgcn", "rgcn-basis", "rgcn-bdd"):  # These are given other types too.
        assert {each.dtype for each in (found if isinstance(found, tuple) else [found])} == {HALF}
    assert_close(found, expected, rtol=0.02, atol=0.02, check_dtype=False)


# On a CPU, DGL refuses the mixed types that autocast gives these, or PyTorch has no such LSTM.
NOT_IN_DGL = "gat", "sage-lstm", "sage-pool-5"


@pytest.mark.parametrize("name", [name for name in LAYERS if not name.startswith(NOT_IN_DGL)])
def test_under_autocast_a_layer_gives_dgls_type(real, name):
    (make, call), found = LAYERS[name], []
    for module in (dgl, real):
        torch.manual_seed(0)
        layer, x = make(module.nn).eval(), torch.randn(6, 4)
        with torch.autocast("cpu"):
            found.append(call(layer, looped(module), x))
    assert_close(*found, rtol=0.05, atol=0.05)


def test_an_lstm_is_worked_in_float32():
    torch.manual_seed(0)
    layer, g, x = dgl.nn.SAGEConv(1, 1, "lstm").half().float(), star(300), torch.ones(301, 1)
    expected = torch.autograd.grad(layer(g, x)[0], layer.lstm.weight_ih_l0)[0]
    for how in ("module", "autocast"):
        own, given, context = in_half(layer, x, (how, HALF))
        with context:
            found = own(g, given)[0]
        assert torch.autograd.grad(found, own.lstm.weight_ih_l0)[0].half().equal(expected.half())


def test_autocast_leaves_the_operators_alone():
    g, x, w, lengths = star(257), torch.ones(258, 1), torch.ones(257, 1), torch.tensor([257, 1])
    g.ndata["x"], g.edata["w"], A = x, w, g.adj().T
    with torch.autocast("cpu"):
        g.update_all(fn.copy_u("x", "m"), fn.sum("m", "h"))
        g.apply_edges(fn.u_dot_v("x", "h", "dot"))
        sums = [
            g.ndata["h"],
            g.edata["dot"],
            dgl.ops.u_mul_e_sum(g, x, w),
            dgl.ops.u_mul_e_sum(g, x.bfloat16(), w),
            dgl.ops.e_dot_v(g, w.bfloat16(), g.ndata["h"]),
            dgl.ops.segment_reduce(lengths, x),
            dgl.sum_edges(g, "w", "w"),
            dgl.nn.GINConv(None, init_eps=-1)(g, x),
            *(dgl.nn.GraphConv(1, 1, norm, False, False, None, True)(g, x) for norm in ("none", "left")),
            A @ x,
            A.sum(1),
            (A @ A.T).val,
            dglsp.sddmm(A, g.ndata["h"], x.T).val,
        ]
        shares = dgl.ops.edge_softmax(g, w), dgl.softmax_edges(g, "w"), A.softmax().val
        product = dgl.ops.segment_mm(x, torch.ones(2, 1, 1), lengths)
    assert [(each.dtype, each[0].item()) for each in sums] == [(torch.float32, 257)] * len(sums)
    assert_close([each.flatten() for each in shares], [torch.full((257,), 1 / 257)] * 3)
    assert product.dtype == torch.bfloat16


@pytest.mark.parametrize("make", [dgl.nn.GATConv, dgl.nn.GATv2Conv])
def test_autocast_leaves_attention_scores_alone(make):
    g, x = dgl.graph(([1, 2], [0, 0])), torch.tensor([[0.0, 0], [256, 1], [256, 0]])
    layer = filled(make(2, 2, 1, allow_zero_in_degree=True), 1)
    nn.init.eye_(getattr(layer, "fc", getattr(layer, "fc_src", None)).weight)
    with torch.autocast("cpu"):
        assert_close(layer(g, x, get_attention=True)[1].flatten(), torch.tensor([257.0, 256]).softmax(0))


def _sent(g, x):
    g.ndata["x"] = x
    g.apply_edges(lambda edges: {"m": edges.src["x"]})
    return g.edata["m"]


GATHERS = {
    "copy_u": dgl.ops.copy_u,
    "u_add_e": lambda g, x: dgl.ops.u_add_e(g, x, x.new_zeros(g.num_edges(), 1)),
    "a message function": _sent,
    "broadcast_edges": lambda g, x: dgl.broadcast_edges(g, x[:1]),
    "sp_mul_v": lambda g, x: dglsp.sp_mul_v(g.adj().to(dtype=x.dtype), x).val,
    "index_select": lambda g, x: dglsp.diag(x).index_select(0, g.edges()[0]).val,
}


@pytest.mark.parametrize("dtype", [HALF, torch.bfloat16])
@pytest.mark.parametrize("name", GATHERS)
def test_the_gradient_of_a_repeated_row_does_not_stall(name, dtype):
    x = torch.ones(4097, 1, dtype=dtype, requires_grad=True)
    found = GATHERS[name](star(4096, inward=False), x)
    assert found.dtype == dtype
    assert torch.autograd.grad(found, x, torch.ones_like(found))[0][0].item() == 4096


def test_a_message_that_is_only_reduced_is_not_rounded():
    g = dgl.graph(([1, 2], [0, 0]))
    g.ndata["x"] = torch.tensor([[300], [300], [-299]], dtype=HALF)
    g.update_all(fn.u_dot_v("x", "x", "m"), fn.sum("m", "h"))
    assert_close(g.ndata["h"][0], halves(1, value=300))
    terms = torch.tensor([[300, -299]] * 2, dtype=HALF)
    assert_close(dgl.ops.e_dot_v(g, terms, halves(3, 2, value=300)), halves(2, 1, value=300))


def test_types_are_merged_before_rounding():
    ends = {("u", name, "i"): ([0] * count, [0] * count) for name, count in (("a", 700), ("b", 699))}
    g = dgl.heterograph(ends)
    g.edata["w"] = {"a": halves(700, value=100), "b": halves(699, value=-100)}
    g.update_all(fn.copy_e("w", "m"), fn.sum("m", "sum"))
    g.multi_update_all(dict.fromkeys("ab", (fn.copy_e("w", "m"), fn.sum("m", "mean"))), "mean")
    assert_close(dict(g.dstdata), {"sum": halves(1, value=100), "mean": halves(1, value=50)})
    layer = dgl.nn.HeteroGraphConv({name: dgl.nn.GINConv(None, "max") for name in "ab"}, "mean").half()
    assert_close(layer(g, {"u": halves(1, value=60000), "i": halves(1, value=0)})["i"], halves(1, value=60000))


def test_readouts_of_half_features():
    g = dgl.graph(([], []), num_nodes=MANY)
    g.ndata["x"], g.ndata["w"] = halves(MANY, 1, value=300), halves(MANY, 1, value=300)
    g.ndata["w"][1:] = 0
    assert_close(dgl.mean_nodes(g, "x", "w"), halves(1, 1, value=300 * 300 / MANY))
    assert_close(dgl.nn.AvgPooling()(g, g.ndata["x"]), halves(1, 1, value=300))
    assert_close(dgl.softmax_nodes(g, "x"), halves(MANY, 1, value=1 / MANY))


def duplicates(val):
    return dglsp.from_coo(*torch.zeros(2, len(val), dtype=torch.int64), val)


@pytest.mark.parametrize(
    ("dtype", "count", "result"),
    [
        (HALF, 4096, HALF),
        (torch.bfloat16, 4096, torch.bfloat16),
        (torch.uint8, 300, torch.int64),
        (torch.int8, 9, torch.int8),
    ],
)
def test_merged_entries_neither_stall_nor_wrap(dtype, count, result):
    A, g = duplicates(torch.ones(count, dtype=dtype)), dgl.graph(([0] * count, [0] * count))
    g.edata["w"] = A.val
    merged = dgl.to_simple(g, copy_edata=True, aggregator="sum").edata
    sums = [A.coalesce().val, A.to_dense(), A.sum(0), (A + A * 0).val, merged["w"], dgl.sum_edges(g, "w", "w")]
    assert [(each.dtype, each.item()) for each in sums] == [(result, count)] * len(sums)
    assert dgl.sum_edges(g, "w").item() == A.sum().item() == merged["count"].item() == count
    assert dgl.to_simple(g, copy_edata=True, aggregator="mean").edata["w"].item() == dgl.mean_edges(g, "w").item() == 1


def test_products_of_half_entries_are_rounded_once():
    A, x = duplicates(halves(1, value=2**-8)), halves(1, 1, value=512)
    assert_close(dglsp.sddmm(A, x, x).val, halves(1, value=1024))
    B = duplicates(torch.tensor([512, 512, 2**-8], dtype=HALF))
    assert_close([B.sprod(1)[0], B.sprod()], [halves(value=1024)] * 2)


def test_a_count_of_duplicates_goes_beyond_two_to_the_24():
    assert duplicates(torch.tensor([2.0**24 - 2**15] + [1.0] * 2**17)).to_dense().item() == 2**24 + 3 * 2**15


@pytest.mark.parametrize(
    "misuse",
    [
        lambda g: g.in_edges([2**32]),
        lambda g: g.add_edges(2**32, 0),
        lambda g: dgl.dataloading.DataLoader(g, [2**32], None),
        lambda g: dgl.batch([dgl.graph(([0], [0]), num_nodes=2**30, idtype=g.idtype)] * 3),
    ],
)
def test_an_id_does_not_wrap_in_int32(misuse):
    g = simple(dgl, torch.int32)
    assert not g.has_nodes(2**32)
    with pytest.raises(dgl.DGLError, match="int32"):
        misuse(g)
