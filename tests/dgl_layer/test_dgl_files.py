"""Files in DGL's own format, and files of tensors."""

import json

import numpy as np
import pytest
import torch
from dgl_programs import assert_same, plain, simple, typed

import tilesparse.dgl as dgl
from fuzz import dgl_files
from fuzz.dgl_files import graph_record, graphs_file, numbers
from fuzz.outcomes import check_graphs, opened


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.bin"


def load(path, contents, *args):
    path.unlink(missing_ok=True)
    path.write_bytes(contents)
    return dgl.load_graphs(path, *args)


@pytest.mark.parametrize("formats", [["coo"], ["csr"], ["csc"], ["coo", "csr", "csc"]])
def test_graphs_come_back_with_their_edges_in_order(path, formats):
    graphs = [simple(dgl), typed(dgl).int(), dgl.graph(([], []))]
    found, labels = load(path, graphs_file([graph_record(g, 2, formats) for g in graphs], {"y": np.arange(3)}))
    assert_same(plain([found, labels]), plain([graphs, {"y": torch.arange(3)}]))
    assert found[1].formats()["created"] == formats
    assert_same(plain(dgl.load_graphs(path, [2, 0, 2])[0]), plain([graphs[2], graphs[0], graphs[2]]))
    assert dgl.load_labels(path)["y"].tolist() == [0, 1, 2]
    with pytest.raises(dgl.DGLError, match="idx_list must be from 0 to below 3"):
        dgl.load_graphs(path, [3])


def test_version_1(path):
    g = simple(dgl)
    [found], labels = load(path, graphs_file([graph_record(g, 1)] * 2, {"y": np.float32([1, 2])}, 1), [1])
    assert_same(plain([found.edges(), found.ndata, found.edata]), plain([g.edges(), g.ndata, g.edata]))
    assert (found.ntypes, labels["y"].tolist()) == (["_U"], [1, 2])


@pytest.mark.parametrize("name", ["dgl210_list.bin", "dgl210_hetero.bin"])
def test_files_of_dgl_2_1(data_dir, name):
    expected = json.loads((data_dir / "graph-files" / "expected.json").read_text())[name]
    graphs, labels = dgl.load_graphs(data_dir / "graph-files" / name)
    assert (len(graphs), set(labels)) == (len(expected["graphs"]), set(expected["labels"]))
    for g, facts in zip(graphs, expected["graphs"], strict=True):
        assert str(g.idtype) == f"torch.{facts['idtype']}"
        for ntype, nodes in facts["nodes"].items():
            sums = {name: each.double().sum().item() for name, each in g.nodes[ntype].data.items()}
            assert sums == pytest.approx({name: each["sum"] for name, each in nodes["data"].items()}, rel=1e-5)
            assert g.num_nodes(ntype) == nodes["count"]


def test_tensors_in_both_formats(path):
    tensors = {"a": torch.tensor([[1.5, 2]]), "b": torch.tensor(7)}
    path.write_bytes(dgl_files.tensors_file({name: each.numpy() for name, each in tensors.items()}))
    assert_same(dgl.data.load_tensors(path), tensors)
    for saved in ({}, tensors | {"mask": torch.tensor([True])}):
        dgl.data.save_tensors(path, saved)
        assert_same(dgl.data.load_tensors(path), saved)
    with pytest.raises(dgl.DGLError, match="tensor_dict must be tensors"):
        dgl.data.save_tensors(path, {"a": [1]})
    dgl.save_graphs(path, simple(dgl))
    with pytest.raises(dgl.DGLError, match="holds graphs; open it with load_graphs"):
        dgl.data.load_tensors(path)


@pytest.mark.parametrize(
    ("formats", "old", "new", "message"),
    [
        (["coo"], (11, 12), (11, 20), "must be below 20, got 11 to 20"),
        (["coo"], (11, 12), (2**64 - 1, 12), "must not be negative"),
        (["coo"], (2, 16, 11), (2**40, 2**43, 11), "8,796,093,022,208 bytes at byte .* do not fit"),
        (["coo"], (2, 16, 11), (3, 16, 11), "which its shape does not give"),
        (["coo"], (1, 20, 1, 0), (1, 21, 1, 0), r"between 21 and 21 nodes claim the shape \(20, 20\)"),
        (["coo"], (1, 20, 1, 0), (2**60, 20, 1, 0), "a list of .* items at byte .* does not fit"),
        (["coo"], (2**32 + 1,), (2**32 + 8,), "no code of sparse formats"),
        (["csr"], (0, 1, 2, 2), (0, 2**40, 2, 2), "pointers of 20 rows must rise from 0 to 2"),
        (["csr"], (16, 0, 1), (16, 1, 1), "two edges have the same id"),
        (["csr"], (16, 0, 1), (16, 0, 2), "must be below 2"),
        (["coo", "csr"], (11, 12), (11, 13), "hold different edges"),
    ],
)
def test_each_size_and_index_is_checked(path, formats, old, new, message):
    record = graph_record(dgl.graph(([11, 12], [17, 18]), num_nodes=20), 2, formats)
    before, found, after = record.rpartition(numbers(*old))
    assert found
    with pytest.raises(dgl.DGLError, match=message):
        load(path, graphs_file([before + numbers(*new) + after], {}))


def test_graphs_may_not_overlap_or_leave_bytes_unread(path):
    record = graph_record(simple(dgl))
    file = graphs_file([record, record], {})
    with pytest.raises(dgl.DGLError, match="do not follow one another"):
        load(path, file[:-16] + file[-24:-16] + file[-8:])
    with pytest.raises(dgl.DGLError, match="should end at"):
        load(path, graphs_file([record + b"\0"], {}))


@pytest.mark.parametrize("number", range(4))
def test_a_short_file_is_refused_and_a_changed_one_is_refused_or_works(path, rng, number):
    data = dgl_files.unpadded(dgl_files.seed_files()[number])
    for length in rng.integers(len(data), size=30):
        with pytest.raises(dgl.DGLError, match=r"a\.bin"):
            load(path, dgl_files.padded(data[:length]))
    for place in rng.integers(len(data), size=80):
        changed = dgl_files.padded(data[:place] + bytes([data[place] ^ 1 << rng.integers(8)]) + data[place + 1 :])
        check_graphs(opened(lambda path, changed=changed: load(path, changed), path, dgl.DGLError))
