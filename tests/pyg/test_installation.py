import importlib.machinery
import io
import runpy
import sys
import types
import warnings

import pytest

torch = pytest.importorskip("torch")
pyg = pytest.importorskip("torch_geometric")

from torch_geometric.utils import scatter as imported_earlier  # noqa: E402

import tilesparse.pyg  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit.script")
EXTENSIONS = ("torch_scatter", "torch_sparse", "torch_cluster", "pyg_lib")


@pytest.fixture(autouse=True)
def uninstalled():
    yield
    tilesparse.pyg.uninstall()


def state():
    modules = {
        name: module for name, module in sys.modules.items() if name.startswith(("torch_geometric", *EXTENSIONS))
    }
    classes = {"GCNConv": dict(vars(pyg.nn.GCNConv)), "hints": dict(pyg.nn.GCNConv.forward.__annotations__)}
    return classes | {name: {key: id(value) for key, value in vars(module).items()} for name, module in modules.items()}


def test_uninstall_undoes_everything():
    before, scatter = state(), imported_earlier
    tilesparse.pyg.install()
    tilesparse.pyg.install()
    assert all(sys.modules[name].__name__ == f"tilesparse.pyg.{name}" for name in EXTENSIONS)
    assert imported_earlier is pyg.utils.scatter is not scatter
    tilesparse.pyg.uninstall()
    assert (state() == before, imported_earlier) == (True, scatter)


def test_what_is_left_out_is_absent():
    tilesparse.pyg.install()
    assert (pyg.typing.WITH_PYG_LIB, pyg.typing.WITH_METIS) == (True, False)
    assert not getattr(pyg.typing, "WITH_SPLINE", False)
    assert not hasattr(torch.ops.pyg, "dist_neighbor_sample")
    with pytest.raises(ImportError):
        pyg.loader.ClusterData(pyg.data.Data(edge_index=torch.tensor([[0, 1], [1, 0]]), num_nodes=2), 2, log=False)


def test_a_real_extension_is_left_alone(monkeypatch):
    real = types.ModuleType("torch_scatter")
    real.__spec__ = importlib.machinery.ModuleSpec("torch_scatter", None)
    monkeypatch.setitem(sys.modules, "torch_scatter", real)
    tilesparse.pyg.install()
    assert (sys.modules["torch_scatter"], pyg.typing.WITH_TORCH_SPARSE) == (real, True)
    assert "torch_scatter.utils" not in sys.modules


def test_another_release_keeps_its_layers_and_is_told_once(monkeypatch):
    monkeypatch.setattr(pyg, "__version__", "3.0.0")
    with warnings.catch_warnings(record=True, action="always") as said:
        tilesparse.pyg.install()
        tilesparse.pyg.install()
    assert ["PyG 3.0.0 are left as they are" in str(each.message) for each in said] == [True]
    assert ("__call__" in vars(pyg.nn.GCNConv), "torch_scatter" in sys.modules) == (False, True)


def test_a_model_made_earlier_is_scripted_and_saved_as_pygs():
    model, x, edges = pyg.nn.GCN(16, 16, 2), torch.randn(50, 16), torch.randint(50, (2, 9000))
    expected, saved = model(x, edges), io.BytesIO()
    tilesparse.pyg.install()
    graph = sys.modules["torch_sparse"].SparseTensor.from_edge_index(edges.flip(0), sparse_sizes=(50, 50))
    layer = model.convs[0]
    torch.testing.assert_close(model(x, edges), expected)
    torch.testing.assert_close(torch.jit.script(layer)(x, graph), layer(x, graph))
    torch.testing.assert_close(torch.compile(model, fullgraph=True, backend="eager")(x, edges), expected)
    torch.save(model, saved)
    assert b"tilesparse" not in saved.getvalue()


@pytest.mark.parametrize("is_asked", [None, True])
def test_relations_keep_their_own_means_on_pygs_path(is_asked, monkeypatch):
    monkeypatch.setattr(pyg.backend, "use_segment_matmul", is_asked)
    layer, x, edges, kinds = (
        pyg.nn.RGCNConv(4, 4, 64),
        torch.randn(5, 4),
        torch.randint(5, (2, 99)),
        torch.arange(99) % 64,
    )
    expected = layer(x, edges, kinds)
    tilesparse.pyg.install()
    torch.testing.assert_close(layer.forward(x, edges, kinds), expected)


def test_a_compiled_graph_ends_at_an_operator_that_reads_its_input():
    tilesparse.pyg.install()
    points = torch.tensor([[0.0], [1.0], [3.0]])
    assert torch.compile(lambda x: pyg.nn.knn_graph(x + 1, 1), backend="eager")(points).tolist() == [
        [1, 0, 1],
        [0, 1, 2],
    ]


def test_the_loaders_and_node2vec_need_no_extension():
    tilesparse.pyg.install()
    ring = torch.stack([torch.arange(9), torch.arange(1, 10) % 9])
    graph = pyg.data.Data(edge_index=ring, num_nodes=9)
    assert next(iter(pyg.loader.NeighborLoader(graph, [1, 1], input_nodes=torch.tensor([4])))).n_id.tolist() == [
        4,
        3,
        2,
    ]
    links = pyg.loader.LinkNeighborLoader(graph, [1], edge_label_index=torch.tensor([[1], [6]]))
    assert next(iter(links)).n_id.tolist() == [1, 6, 0, 5]
    assert pyg.nn.Node2Vec(ring, 4, 3, 3).pos_sample(torch.tensor([7])).tolist() == [[7, 8, 0]]


def test_the_example_learns(request):
    assert runpy.run_path(str(request.config.rootpath / "examples" / "pyg_sage.py"))["main"]() > 0.85


def test_a_linear_map_for_each_type_takes_an_input_without_rows():
    tilesparse.pyg.install()
    assert pyg.nn.HeteroLinear(4, 2, 3)(torch.zeros(0, 4), torch.zeros(0, dtype=torch.int64)).shape == (0, 2)
