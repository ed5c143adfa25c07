"""Graphs come back whole from a file, and damage does not pass."""

import re
import warnings
from pathlib import Path

import pytest
import safetensors
import torch
from dgl_programs import assert_same, block, plain, simple, typed

import tilesparse.dgl as dgl

STORED = Path(__file__).parents[1] / "storage"
pytestmark = pytest.mark.filterwarnings("ignore:.*(Sparse|ComplexHalf|quantize|nested).*")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "graphs.bin"


def whole(g):
    """All that a graph says of itself, with whatever has an order in a list."""
    frames = [g.srcnodes[name].data for name in g.srctypes] + [g.dstnodes[name].data for name in g.dsttypes]
    frames += [g.edges[name].data for name in g.canonical_etypes]
    counts = [*map(g.batch_num_nodes, g.ntypes), *map(g.batch_num_edges, g.canonical_etypes)]
    return [plain(g), [list(frame) for frame in frames], counts, g.formats()]


def reversed_purchases():
    edges = {("item", "bought_by", "user"): ([0, 1], [2, 0]), ("user", "buys", "item"): ([2], [1])}
    return dgl.reverse(dgl.heterograph(edges, idtype=torch.int32))


def test_graphs_of_every_kind_come_back(tmp_path):
    ordered, only_nodes = simple(dgl, torch.int32), simple(dgl)
    ordered.ndata["z"], ordered.ndata["a"] = ordered.ndata["x"], torch.ones(6)
    only_nodes.set_batch_num_nodes([2, 4])
    created = simple(dgl)
    created.create_formats_()
    graphs = [
        *(ordered, typed(dgl), reversed_purchases(), dgl.graph(([], [])), typed(dgl)["rates"]),
        *(block(dgl), dgl.to_block(typed(dgl)), dgl.node_subgraph(simple(dgl), [4, 0, 3])),
        *(dgl.batch([simple(dgl)] * 2), dgl.batch([reversed_purchases()] * 3), only_nodes),
        *(created, simple(dgl).formats(["csr", "csc"]), dgl.graph(("csc", ([0, 1, 1], [1], [])))),
        dgl.heterograph({("\ud800", "", "é\n"): ([0], [0])}, {"\ud800": 1, "é\n": 2, "unused": 3}),
    ]
    labels = {"y": torch.tensor(3), "none": torch.ones(0, 2), "a": torch.ones(2, requires_grad=True)}
    dgl.save_graphs(path := tmp_path / "new" / "graphs.bin", iter(graphs), labels)
    found, found_labels = dgl.load_graphs(str(path))
    assert_same([*map(whole, found)], [*map(whole, graphs)])
    assert_same([*found_labels.items()], [*labels.items()])
    assert (found[2].get_etype_id("buys"), found[8].batch_num_nodes().tolist(), found[9].batch_size) == (1, [6, 6], 3)
    assert_same(plain(dgl.unbatch(found[8])), plain(dgl.unbatch(graphs[8])))


def test_formats_and_a_file_of_no_graphs(path):
    dgl.save_graphs(path, simple(dgl), formats="csr")
    [g], labels = dgl.load_graphs(path)
    assert (g.formats(), labels) == ({"created": ["csr"], "not created": []}, {})
    assert g.in_degrees().tolist() == [2, 1, 4, 2, 0, 0]
    dgl.save_graphs(path, [])
    assert dgl.load_graphs(path) == ([], {})


def through_a_file(path, features):
    """Each tensor of 6 rows as it comes back, as a feature and as a label."""
    g, named = dgl.graph(([], []), num_nodes=6), {str(at): each for at, each in enumerate(features)}
    g.ndata.update(named)
    dgl.save_graphs(path, g, named)
    [g], labels = dgl.load_graphs(path)
    return [(found[name], given) for found in (g.ndata, labels) for name, given in named.items()]


def test_features_of_every_type_keep_their_bits(path):
    types = {each for each in vars(torch).values() if isinstance(each, torch.dtype) and "torch.q" not in str(each)}
    assert {torch.complex128, torch.complex32, torch.float8_e5m2, torch.bfloat16, torch.uint64} < types
    bits = torch.randint(256, (6, 32), dtype=torch.uint8)
    features = [(bits % 2 if each is torch.bool else bits).view(each) for each in sorted(types, key=str)]
    for found, given in through_a_file(path, features):
        assert found.dtype == given.dtype
        assert found.view(torch.uint8).equal(given.view(torch.uint8))


@pytest.mark.parametrize("dtype", [torch.complex32, torch.complex128])
def test_views_keep_their_values(path, dtype):
    z = torch.randn(6, 6, dtype=torch.complex64).to(dtype)
    x = z.real.bfloat16()
    views = [z.T, z[:, ::2], z[:, :0], z[0, 0].expand(6, 2), z.conj(), z.conj().imag, x.T, x[:, :0], x[:, 1]]
    for found, given in through_a_file(path, [*views, torch.nn.Parameter(x), torch.nn.Parameter(z)]):
        assert (found.dtype, found.shape, found.requires_grad) == (given.dtype, given.shape, False)
        assert found.to(torch.complex128).equal(given.to(torch.complex128))


def test_sparse_features_keep_their_layout_and_entries(path):
    x = torch.randn(6, 4).relu()
    repeated = torch.sparse_coo_tensor([[5, 0, 5]], x[:3].bfloat16(), (6, 4), check_invariants=True)
    layouts = [x.to_sparse_csr(), x.to_sparse_csc(), x.to_sparse_bsr((2, 2)), x.to_sparse_bsc((3, 1))]
    for found, given in through_a_file(path, [repeated, x.to_sparse(), (0 * x).to_sparse(), *layouts]):
        assert (found.layout, found.dtype, found._nnz()) == (given.layout, given.dtype, given._nnz())
        assert found.to_dense().equal(given.to_dense())
        assert not given.is_sparse or found.is_coalesced() == given.is_coalesced()


def test_jagged_features_keep_their_rows(path):
    rows = [torch.randn(length, 2) for length in (3, 0, 1, 2, 1, 5)]
    for found, _ in through_a_file(path, [torch.nested.nested_tensor(rows, layout=torch.jagged)]):
        assert_same(list(found.unbind()), rows)


def test_quantized_features_keep_their_integers_and_scales(path):
    x = torch.randn(6, 2)
    features = [
        torch.quantize_per_tensor(x, 1e-9, 3, torch.qint32),
        torch.quantize_per_tensor(x, 0.1, 100, torch.quint8)[:, 1],
        torch.quantize_per_channel(x, torch.tensor([0.1, 0.3]), torch.tensor([1, 2]), 1, torch.qint8),
    ]
    for found, given in through_a_file(path, features):
        assert found.int_repr().equal(given.int_repr())
        assert found.dequantize().equal(given.dequantize())


def test_a_failed_save_loses_nothing(path):
    dgl.save_graphs(path, simple(dgl))
    before, numbered = path.read_bytes(), simple(dgl)
    numbered.ndata[7] = numbered.ndata["x"]
    with warnings.catch_warnings(action="ignore"):
        outside = torch.sparse_coo_tensor([[9]], [1.0], (2,), check_invariants=False)
    for arguments, cause in [
        ((simple(dgl), {"y": [1]}), "labels must be tensors"),
        ((simple(dgl), {"y": outside}), "'y' cannot be saved"),
        ((simple(dgl), {"y": torch.ones(1, device="meta")}), "'y' cannot be saved"),
        ((simple(dgl), None, "dense"), "a format must be one of"),
        (([simple(dgl), numbered],), "that strings name"),
        (([simple(dgl), None],), "must hold graphs"),
    ]:
        with pytest.raises(dgl.DGLError, match=cause):
            dgl.save_graphs(path, *arguments)
        assert (path.read_bytes(), list(path.parent.iterdir())) == (before, [path])


def numbered_graphs(count, name=str):
    g = dgl.graph(([0], [1]))
    for number in range(count):
        each = g.clone()
        each.edata[name(number)] = torch.tensor([number])
        yield each


def bytes_read():
    return int(re.search(r"rchar: (\d+)", Path("/proc/self/io").read_text())[1])


@pytest.mark.parametrize("name", [lambda _: "w", lambda number: f"{number:0200}"], ids=["alike", "unlike"])
@pytest.mark.parametrize("count", [3000, pytest.param(500_000, marks=pytest.mark.long)])
def test_neither_the_header_nor_a_few_graphs_grow_with_the_file(path, count, name):
    dgl.save_graphs(path, numbered_graphs(count, name))
    with safetensors.safe_open(path, "numpy") as stored:
        assert (stored.metadata()["version"], sorted(stored.keys())) == ("2", ["index", "records"])
    chosen, before = [count - 1, 7, count // 2, 7], bytes_read()
    graphs, _ = dgl.load_graphs(path, torch.tensor(chosen))
    assert bytes_read() - before < 64 << 10 < path.stat().st_size / 4
    assert [g.edata[name(at)].item() for g, at in zip(graphs, chosen, strict=True)] == chosen
    assert [g.edata[name(at)].item() for at, g in enumerate(dgl.load_graphs(path)[0])] == list(range(count))


def test_idx_list_is_checked_and_meets_only_the_damage_in_what_it_names(path):
    graphs = [simple(dgl) for _ in range(3)]
    dgl.save_graphs(path, graphs, {"y": torch.arange(3)})
    path.write_bytes(path.read_bytes().replace(graphs[1].ndata["x"].numpy().tobytes(), bytes(72)))
    assert_same(plain(dgl.load_graphs(path, [2, 0])), plain([graphs[::-2], {"y": torch.arange(3)}]))
    assert dgl.load_graphs(path, [])[0] == []
    for idx_list, cause in [([1], "damaged"), (None, "damaged"), ([3], "below 3"), ([-1], "got -1"), ([0.5], "float")]:
        with pytest.raises(dgl.DGLError, match=cause):
            dgl.load_graphs(path, idx_list)


@pytest.mark.parametrize("version", [1, 2])
def test_a_file_cut_lengthened_or_altered_anywhere_is_refused(path, version):
    saved = (STORED / f"version-{version}.graphs").read_bytes()
    altered = (saved[:at] + bytes([saved[at] ^ 1 << at % 8]) + saved[at + 1 :] for at in range(len(saved)))
    for contents in [*(saved[:size] for size in range(0, len(saved), 13)), saved + b"\0", b"0 1\n1 2\n", *altered]:
        path.unlink(missing_ok=True)
        path.write_bytes(contents)
        with pytest.raises(dgl.DGLError, match=r"graphs\.bin"):
            dgl.load_graphs(path)


def test_a_newer_version_and_a_missing_file_are_named(path):
    with pytest.raises(dgl.DGLError, match=r"No such file.*graphs\.bin"):
        dgl.load_graphs(path)
    path.write_bytes((STORED / "version-2.graphs").read_bytes().replace(b'"version":"2"', b'"version":"3"'))
    with pytest.raises(dgl.DGLError, match=r"version '3'.*upgrade"):
        dgl.load_graphs(path)


# Never write the files below again: they stand for those that users have.


def test_a_file_of_version_1_opens_for_ever():
    [g], labels = dgl.load_graphs(STORED / "version-1.graphs")
    assert (torch.stack(g.edges()).tolist(), g.edata["w"].tolist()) == ([[0, 2], [1, 0]], [5, 6])
    assert (g.num_nodes(), labels["y"].tolist()) == (3, [1])


def stored_graphs():
    """Those in the two files below."""
    h, b = reversed_purchases(), dgl.create_block(([0, 2], [0, 1])).formats("csc")
    h.nodes["user"].data["z"] = torch.tensor([1, 2, 3]).bfloat16()
    h.nodes["user"].data["a"] = torch.tensor([1, 2, 4]).to(torch.float8_e4m3fn)
    h.edges["buys"].data["c"] = torch.tensor([1 + 2j])
    b.dstdata["m"], b.srcdata["none"] = torch.tensor([True, False]), torch.ones(3, 0)
    return [h, b]


def test_a_file_of_version_1_keeps_its_type_ids_and_blocks():
    graphs, labels = dgl.load_graphs(STORED / "version-1-typed.graphs")
    assert (graphs[0].get_etype_id("buys"), labels["y"].item()) == (1, 3)
    assert_same([*map(whole, graphs)], [*map(whole, stored_graphs())])
    assert dgl.load_graphs(STORED / "version-1-typed.graphs", [1])[0][0].is_block


def test_a_file_of_version_2_opens_for_ever():
    (*graphs, batched), labels = dgl.load_graphs(STORED / "version-2.graphs")
    assert_same([*map(whole, graphs)], [*map(whole, stored_graphs())])
    assert (batched.batch_num_nodes().tolist(), batched.batch_num_edges().tolist()) == ([2, 3], [1, 1])
    assert (torch.stack(batched.edges()).tolist(), labels["y"].to_dense().tolist()) == ([[0, 4], [1, 2]], [0, 3])
