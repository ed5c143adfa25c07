"""Datasets and their adapters, where there is a hand-worked answer or where DGL's is wrong."""

import argparse
import pickle
from pathlib import Path

import dataset_files as files
import numpy as np
import pytest
import torch
from dataset_files import zipped
from dgl_programs import assert_same, plain

import tilesparse.dgl as dgl
from tilesparse.dgl import data


def edges_of(g, etype=None):
    return list(zip(*(each.tolist() for each in g.edges(etype=etype)), strict=True))


@pytest.fixture
def serve_tu(repository, monkeypatch):
    def serve(**tables):
        repository.files["S.zip"] = zipped({f"S/S_{name}.txt": text for name, text in tables.items()})

    for kind in (data.TUDataset, data.LegacyTUDataset):
        monkeypatch.setattr(kind, "_url", repository.url + "/{}.zip")
    return serve


def test_tu_keeps_a_first_and_a_last_node_without_edges(serve_tu):
    serve_tu(A="3, 2\n4, 5\n2, 3\n", graph_indicator="1\n1\n1\n2\n2\n2\n", graph_labels="1\n-1\n")
    found = [(g.num_nodes(), edges_of(g), label.tolist()) for g, label in data.TUDataset("S")]
    assert found == [(3, [(1, 2), (2, 1)], [1]), (3, [(0, 1)], [0])]
    assert data.LegacyTUDataset("S", hidden_size=4).statistics() == (4, 3, 3)


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"A": "1, 3\n"}, "number of nodes"),
        ({"A": "1, 1\n \n1, 1.5\n"}, "S_A.txt must hold numbers.*1.5"),
        ({"graph_labels": "1\n"}, "needs one of 1 graphs"),
        ({"node_labels": "1\n"}, "must have 2 rows"),
    ],
)
def test_files_that_do_not_fit_together_are_named(serve_tu, tables, message):
    serve_tu(**{"A": "1, 1\n", "graph_indicator": "1\n2\n", "graph_labels": "0\n1\n"} | tables)
    with pytest.raises(dgl.DGLError, match=f"cannot read S from .*{message}"):
        data.TUDataset("S")


def test_pointers_beyond_an_empty_matrix_are_refused(repository):
    arrays = {"adj_data": [], "adj_indices": np.int32([]), "adj_indptr": [0, 10**9, 0], "adj_shape": [2, 2]}
    repository.files["dataset/cora_full.zip"] = zipped({"cora_full.npz": files.written(np.savez, **arrays)})
    with pytest.raises(dgl.DGLError, match="cannot read cora_full"):
        data.CoraFullDataset()


def test_gin_reads_attributes(repository, monkeypatch):
    repository.files["gin.zip"] = zipped({"dataset/S/S.txt": "1\n2 7\n4 1 1 0.5\n\n3 0 1.5\n"})
    monkeypatch.setattr(data.GINDataset, "_URL", f"{repository.url}/gin.zip")
    [(g, label)] = data.GINDataset("S", self_loop=True)
    assert (edges_of(g), g.ndata["attr"].tolist(), label) == ([(0, 1), (0, 0), (1, 1)], [[0.5], [1.5]], 0)


def test_a_knowledge_graph_has_a_cache_for_each_choice_of_arguments(repository):
    texts = {"entities.dict": "1\tb\n0\ta\n2\tc\n", "relations.dict": "0\tx\n1\ty\n", "train.txt": "a\ty\tb\nb\tx\tc\n"}
    repository.files["dataset/wn18.tgz"] = files.tarred(texts | {"valid.txt": "c\ty\ta\n", "test.txt": ""})
    one_way, [g] = data.WN18Dataset(reverse=False), data.WN18Dataset()
    assert edges_of(one_way[0]) == [(0, 1), (2, 0), (1, 2)] == edges_of(g)[:3]
    assert g.edata["etype"].tolist() == [1, 1, 0, 3, 3, 2]
    assert [g.edata[name].nonzero().flatten().tolist() for name in ("val_mask", "valid_edge_mask")] == [[1, 4], [1]]
    Path(one_way.raw_path, "train.txt").unlink()
    assert_same(plain(data.WN18Dataset()[0]), plain(g))
    assert data.WN18Dataset(transform=dgl.AddSelfLoop())[0].num_edges() == 9
    assert len(repository.requests) == 1


def test_rdf_types_come_from_addresses_and_the_class_is_not_given_away(repository):
    pytest.importorskip("rdflib")
    site, terms = "http://www.aifb.uni-karlsruhe.de", "http://swrc.ontoware.org/ontology#"
    ann, bob = (f"{site}/Personen/view/{name}" for name in ("ann", "bob"))
    statements = (
        f'<{bob}> <{terms}knows> <{ann}> .\n<{ann}> <{terms}name> "A" .\n<{ann}> <{terms}affiliation> <{bob}> .\n'
    )
    splits = {"trainingSet.tsv": f"p\ti\tc\n{bob}\t1\tgroup\n", "testSet.tsv": f"p\ti\tc\n{ann}x\t2\tother\n"}
    repository.files["dataset/rdf/aifb-hetero.zip"] = [zipped({"a.nt": statements} | splits), zipped({"a.n3": "<a> {"})]
    [g] = dataset = data.rdf.AIFBDataset(insert_reverse=False)
    assert {etype: edges_of(g, etype) for etype in g.etypes} == {"ontology#knows": [(1, 0)], "ontology#name": [(0, 0)]}
    assert (g.nodes["Personen"].data["label"].tolist(), dataset.num_classes) == ([-1, 0], 1)
    with pytest.raises(dgl.DGLError, match=r"a\.n3 is not valid RDF"):
        data.AIFBDataset(raw_dir=Path(dataset.raw_dir, "other"))


def test_sentiment_trees_and_their_vectors(repository, tmp_path):
    repository.files.update(files.sentiment())
    (tmp_path / "glove").write_text(f"Dull {' '.join(['2'] * 300)}\n")
    for _ in range(2):
        dataset = data.SSTDataset(glove_embed_file=tmp_path / "glove")
        assert edges_of(dataset[0]) == [(1, 0), (2, 0), (3, 2), (4, 3), (5, 3), (6, 2)]
        assert {name: each.tolist() for name, each in dataset[1].ndata.items()} == {
            "x": [-1, 4, 2],
            "y": [1, 2, 0],
            "mask": [0, 1, 1],
        }
        assert (dataset.pretrained_emb.abs() > 1).sum(1).tolist() == [0, 0, 300, 0, 0]


def test_a_damaged_cache_is_made_again_and_one_that_cannot_be_written_is_done_without(repository):
    repository.files.update(files.reddit())
    first = data.RedditDataset()
    [cache] = Path(first.save_path).glob("*.graphs")
    cache.write_bytes(cache.read_bytes()[:-9])
    with pytest.warns(UserWarning, match="is made again"):
        assert_same(plain(data.RedditDataset()[0]), plain(first[0]))
    (blocked := Path(first.raw_dir, "a file")).touch()
    with pytest.warns(UserWarning, match="is not cached"):
        assert data.BAShapeDataset(10, 2, 2, raw_dir=blocked)[0].num_nodes() == 20
    assert_same(plain(pickle.loads(pickle.dumps(first))[0]), plain(first[0]))


def test_a_dataset_is_chosen_on_the_command_line(repository):
    data.register_data_args(parser := argparse.ArgumentParser())
    for name in ("cora", "pubmed", "reddit"):
        with pytest.raises(dgl.DGLError, match="404"):
            data.load_data(parser.parse_args(["--dataset", name]))
    assert repository.requests == ["dataset/cora_v2.zip", "dataset/pubmed.zip", "dataset/reddit.zip"]
    with pytest.raises(dgl.DGLError, match="must be cora, "):
        data.load_data(parser.parse_args([]))


def test_cycles_of_any_size_are_cycles(repository):
    [g] = data.TreeCycleDataset(3, 2, cycle_size=4, perturb_ratio=0, seed=0)
    motifs = g.subgraph(g.ndata["label"] == 1)
    assert motifs.in_degrees().tolist() == motifs.out_degrees().tolist() == [1] * 8


def test_block_models_have_their_densities():
    dataset = data.SBMMixtureDataset(2, 40, 2, pq=[(8, 0), (0, 8)], rng=np.random.RandomState(0))
    for (g, line_graph, degrees, _, sources), is_within in zip(dataset, (True, False), strict=True):
        src, dst = g.edges()
        assert ((src // 20 == dst // 20) == is_within).all()
        assert sorted(edges_of(g)) == sorted(edges_of(g.reverse()))
        assert (line_graph.num_nodes(), degrees.sum(), sources.tolist()) == (len(src), len(src), src.tolist())
    assert dataset[1][0].num_edges() == 2 * 400 * 8 // 40
    joined, *_, sources = dataset.collate_fn([dataset[0], dataset[1]])
    assert (joined.batch_size, sources[-1] >= 40) == (2, True)


class Ogb:
    """What OGB's datasets offer."""

    name, num_tasks = "ogb", 2

    def __init__(self, *items, split=None):
        self.items, self.get_edge_split = items, lambda: {"valid": split, "test": split}

    def __getitem__(self, idx):
        return self.items[idx]

    def __len__(self):
        return len(self.items)

    def get_idx_split(self):
        return {"train": torch.tensor([2, 0]), "valid": torch.tensor([1]), "test": torch.tensor([], dtype=torch.int64)}


def test_ogbs_splits_are_taken():
    g = dgl.graph(([0, 1], [1, 2]))
    nodes = data.AsNodePredDataset(Ogb((g, torch.tensor([[4], [0], [4]]))))
    assert (nodes.train_idx.tolist(), nodes[0].ndata["label"].tolist(), nodes.num_classes) == ([0, 2], [4, 0, 4], 2)
    assert not g.ndata
    graphs = data.AsGraphPredDataset(Ogb(*[(g, torch.ones(2))] * 3))
    assert (graphs.train_idx.tolist(), graphs.num_tasks, graphs.node_feat_size, len(graphs)) == ([2, 0], 2, None, 3)
    pairs = {"edge": torch.tensor([[0, 2]]), "edge_neg": torch.tensor([[0, 0], [0, 1]])}
    lists = {
        "source_node": torch.tensor([0]),
        "target_node": torch.tensor([2]),
        "target_node_neg": torch.tensor([[0, 1]]),
    }
    for split in (pairs, lists):
        found = data.AsLinkPredDataset(Ogb(g, split=split)).test_edges
        assert [[ends.tolist() for ends in edges] for edges in found] == [[[0], [2]], [[0, 0], [0, 1]]]


def test_a_random_split_lasts_and_the_graph_is_always_the_datasets(repository):
    first = data.AsNodePredDataset(data.KarateClubDataset(), (0.5, 0.25, 0.25))
    second = data.AsNodePredDataset(data.KarateClubDataset(dgl.AddSelfLoop()), [0.5, 0.25, 0.25])
    assert [len(ids) for ids in (first.train_idx, first.val_idx, first.test_idx)] == [17, 8, 9]
    assert first.train_idx.equal(second.train_idx)
    assert [g.num_edges() for g in (*first, *second)] == [156, 190]
    with pytest.raises(dgl.DGLError, match="has no train_mask; give split_ratio"):
        data.AsNodePredDataset(data.KarateClubDataset())
    with pytest.raises(dgl.DGLError, match="three shares"):
        data.AsNodePredDataset(data.KarateClubDataset(), [80, 10, 10])


def test_links_are_split_and_negative_ones_are_no_edges(repository):
    first, second = (data.AsLinkPredDataset(data.KarateClubDataset(), [0.5, 0.25, 0.25], 2) for _ in range(2))
    (positive, negative), (tested, more_negative) = (
        [edges_of(dgl.graph(edges)) for edges in part] for part in (first.val_edges, first.test_edges)
    )
    assert sorted(edges_of(first.train_graph) + positive + tested) == sorted(edges_of(first[0]))
    assert len(set(negative + more_negative) - set(edges_of(first[0]))) == 2 * len(negative) == 4 * 39
    assert max(negative)[0] > 25 > 8 > min(more_negative)[0]  # Neither part has only the low or the high sources.
    assert_same(*(plain([each[0], each.train_graph, each.test_edges]) for each in (first, second)))


def test_the_highest_values_are_out_of_the_distribution():
    masks = data.utils.mask_nodes_by_property(np.arange(10)[::-1], [0.3, 0.1, 0.1, 0.3, 0.2], 0)
    assert [masks[f"out_{part}_mask"].nonzero().flatten().tolist() for part in ("valid", "test")] == [[2, 3, 4], [0, 1]]
    assert sum(masks.values()).tolist() == [1] * 10
