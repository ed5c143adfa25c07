"""Datasets, and the examples that train on them."""

import collections
import os
import pickle
import runpy

import numpy as np
import pytest
import scipy.sparse as sp
from dataset_files import zipped
from dgl_programs import assert_same, plain

import tilesparse.dgl as dgl


def test_a_dataset_downloads_processes_and_caches_once(tmp_path):
    calls = []

    class Mine(dgl.data.DGLDataset):
        def download(self):
            calls.append("download")
            os.mkdir(self.raw_path)  # noqa: PTH102

        def process(self):
            calls.append("process")

        def save(self):
            calls.append("save")

        def load(self):
            calls.append("load")

        def has_cache(self):
            return "save" in calls

    for force in (False, False, True):
        Mine("mine", raw_dir=tmp_path / "raw", force_reload=force)
    assert calls == ["download", "process", "save", "load", "process", "save"]
    dgl.data.utils.makedirs(tmp_path / "a" / "b")
    dgl.data.utils.save_info(tmp_path / "a" / "b" / "info", {"classes": 3})
    assert dgl.data.utils.load_info(tmp_path / "a" / "b" / "info") == {"classes": 3}
    assert [len(part) for part in dgl.data.utils.split_dataset(range(25), shuffle=True, random_state=0)] == [20, 2, 3]


def test_a_cache_that_does_not_fit_in_memory_is_not_made_again(tmp_path):
    class Mine(dgl.data.DGLDataset):
        def has_cache(self):
            return True

        def load(self):
            raise MemoryError

    with pytest.raises(MemoryError):
        Mine("mine", raw_dir=tmp_path)


def write_planetoid(folder, name, line_end="\n"):
    """600 nodes, of which 20 are for training and the last 50, in another order, for testing."""
    rng, neighbours = np.random.default_rng(0), collections.defaultdict(list)
    for node in range(600):
        neighbours[node] += rng.integers(600, size=2).tolist()
    x, y = (
        sp.csr_matrix(rng.integers(0, 3, (600, 5)).astype(np.float32)),
        np.eye(3, dtype=np.int32)[rng.integers(3, size=600)],
    )
    folder.mkdir(parents=True)
    for suffix, part in {
        "x": x[:20],
        "y": y[:20],
        "allx": x[:550],
        "ally": y[:550],
        "tx": x[550:],
        "ty": y[550:],
        "graph": neighbours,
    }.items():
        (folder / f"ind.{name}.{suffix}").write_bytes(pickle.dumps(part, 2))
    (folder / f"ind.{name}.test.index").write_text(
        "".join(f"{k}{line_end}" for k in 550 + rng.permutation(50)), newline=""
    )


def test_planetoids_files_against_dgl(same, repository, tmp_path):
    write_planetoid(tmp_path / "raw", "cora_v2")
    repository.files["dataset/cora_v2.zip"] = zipped({each.name: each.read_bytes() for each in tmp_path.glob("raw/*")})

    def program(module):
        dataset = module.data.CoraGraphDataset(str(tmp_path / module.__name__), verbose=False)
        return dataset.num_classes, len(dataset), module.to_simple(dataset[0]), dataset[0].num_edges()

    same(program)
    assert len(repository.requests) == 2


def test_planetoids_files_are_found_where_pyg_keeps_them_and_are_not_executed(tmp_path):
    write_planetoid(tmp_path / "a" / "PubMed" / "raw", "pubmed", "\r\n\r\n")
    write_planetoid(tmp_path / "b", "pubmed")
    assert_same(*(plain(dgl.data.PubmedGraphDataset(tmp_path / name, verbose=False)[0]) for name in "ab"))
    (tmp_path / "b" / "ind.pubmed.y").write_bytes(pickle.dumps(os.getcwd))
    with pytest.raises(dgl.DGLError, match="getcwd, and may hold only arrays"):
        dgl.data.PubmedGraphDataset(tmp_path / "b")
    with pytest.raises(dgl.DGLError, match=r"cannot download .*citeseer\.zip"):
        dgl.data.CiteseerGraphDataset(tmp_path)


@pytest.mark.parametrize(("name", "sizes"), [("Cora", (2708, 10556, 7, 140)), ("Citeseer", (3327, 9104, 6, 120))])
def test_the_citation_graphs(data_dir, name, sizes):
    make = getattr(dgl.data, f"{name}GraphDataset")
    dataset = make(data_dir / "graphs", verbose=False, reorder=True)
    [g] = dataset
    assert (g.num_nodes(), g.num_edges(), dataset.num_classes, g.ndata["train_mask"].sum()) == sizes
    assert set(g.ndata["feat"].sum(1).round(decimals=4).tolist()) <= {0, 1}
    assert make(data_dir / "graphs", verbose=False, reverse_edge=False)[0].num_edges() == sizes[1] // 2


@pytest.mark.parametrize(
    ("example", "arguments", "least"),
    [("cora", ["gcn"], 0.8), pytest.param("cora", ["gat"], 0.8, marks=pytest.mark.long), ("pubmed", [], 0.75)],
)
def test_the_examples_learn(request, data_dir, example, arguments, least):
    train = runpy.run_path(str(request.config.rootpath / "examples" / f"dgl_{example}.py"))["train"]
    assert train(data_dir / "graphs", *arguments) >= least


def test_the_parts_of_a_split_have_arrays_of_indices_and_can_be_loaded():
    graphs = [(dgl.graph(([], []), num_nodes=count), count) for count in range(10)]
    trained, _, _ = dgl.data.utils.split_dataset(graphs, shuffle=True, random_state=1)
    [(batch, labels)] = dgl.dataloading.GraphDataLoader(trained, batch_size=8)
    assert trained.indices.tolist() == batch.batch_num_nodes().tolist() == labels.tolist() == [2, 9, 6, 4, 0, 3, 1, 7]
