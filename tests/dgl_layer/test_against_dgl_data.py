"""Files that DGL wrote, and datasets that one local server gives to both libraries."""

import argparse
import hashlib
import itertools

import dataset_files as files
import numpy as np
import pytest
import torch
from dgl_programs import assert_same, plain, simple, typed

import tilesparse.dgl as ours
from fuzz import dgl_files

pytestmark = pytest.mark.filterwarnings("ignore")  # DGL's own


def various_graphs(dgl):
    g, h = simple(dgl), typed(dgl)
    for name in ("uint8", "int8", "int16", "int32", "int64", "float16", "bfloat16", "float64", "complex64", "bool"):
        g.ndata[name] = (torch.rand(6, 2) * 100).to(getattr(torch, name))
    g.edata["no width"] = torch.ones(9, 0)
    lonely = dgl.heterograph({("a", "x", "b"): ([], []), ("b", "x", "b"): ([1], [0])}, {"a": 0, "b": 2, "é": 3})
    derived = [dgl.reverse(h), h.subgraph({"user": [2, 0]}), h.sample_neighbors({"item": [1]}, -1), dgl.to_simple(h)]
    derived += [h["rates"], dgl.batch([h, h]), dgl.add_self_loop(g), dgl.remove_nodes(h, [0], "user")]
    return [g, h, h.int(), lonely, lonely.int(), dgl.graph(([], [])), *derived, *(each.int() for each in derived)]


@pytest.mark.parametrize("formats", [None, "coo", "csr", "csc", ["csr", "csc"], ["coo", "csr", "csc"]])
def test_graphs_that_dgl_saved(real, same, tmp_path, formats):
    path, labels = str(tmp_path / "a.bin"), {"y": torch.arange(3), "z": torch.rand(2, 2)}
    restricted = [] if formats else [typed(real).formats(each) for each in ("csr", "csc", ["coo", "csc"])]
    real.save_graphs(path, various_graphs(real) + restricted, labels, formats)

    def program(dgl):
        graphs, labels = dgl.load_graphs(path)
        saved_formats = [g.formats() for g in graphs]
        graphs = [g.formats(["coo", "csr", "csc"]) for g in graphs]
        return saved_formats, graphs, labels, dgl.load_graphs(path, [3, 0, 3]), dgl.data.utils.load_labels(path)

    same(program)


def test_tensors_that_dgl_saved(real, tmp_path):
    for tensors in ({}, {"a": torch.rand(2, 3), "b": torch.arange(4)}):
        real.data.utils.save_tensors(str(tmp_path / "a.bin"), tensors)
        assert_same(ours.data.utils.load_tensors(tmp_path / "a.bin"), tensors)


@pytest.mark.parametrize("version", [1, 2])
def test_dgl_reads_the_files_that_the_other_tests_write(same, tmp_path, version):
    graphs = [simple(ours), simple(ours) if version == 1 else typed(ours)]
    records = [dgl_files.graph_record(g, version, ["csr", "csc"]) for g in graphs]
    (tmp_path / "a.bin").write_bytes(dgl_files.graphs_file(records, {"y": np.arange(2)}, version))
    same(lambda dgl: [dgl.load_graphs(str(tmp_path / "a.bin"), chosen) for chosen in (None, [1])])


def by_ends(dgl, g):
    """With its edges sorted, for a graph in which DGL leaves their order unspecified."""
    g.edata.pop("__orig__", None)  # DGL's renumbering leaves it behind.
    src, dst = g.edges()
    order = (src * g.num_nodes() + dst).argsort()
    return dgl.edge_subgraph(g, order, relabel_nodes=False, store_ids=False)


@pytest.fixture
def same_dataset(real, same, repository, monkeypatch, tmp_path):
    """Compare the items and some attributes, and hold our second reading, from any cache, to the first."""

    def run(served, make, *attributes, is_ordered=True):
        repository.files.update(served)

        def contents(dgl):
            dataset = make(dgl.data)
            count = 1 if hasattr(dataset, "train_size") else len(dataset)  # DGL's Fraud datasets have no length.
            items = [dataset[at] if is_ordered else by_ends(dgl, dataset[at]) for at in range(count)]
            # DGL's LegacyTUDataset cannot say that it has no classes.
            classes = None if getattr(dataset, "num_labels", 0) is None else getattr(dataset, "num_classes", None)
            return items, classes, [getattr(dataset, name) for name in attributes]

        def program(dgl):
            monkeypatch.setenv("DGL_DOWNLOAD_DIR", str(tmp_path / dgl.__name__))
            np.random.seed(0)  # noqa: NPY002
            found = contents(dgl)
            if dgl is ours:
                assert_same(plain(contents(dgl)), plain(found))
                assert len(repository.requests) == len(served)
            return found

        same(program)

    def redirect(module, name):
        """DGL has the address of this module's download in the middle of a function."""
        download = real.data.utils.download
        monkeypatch.setattr(module, "download", lambda url, path: download(f"{repository.url}/{name}", path))

    redirect(real.data.gindt, "gin.zip")
    redirect(real.data.heterophilous_graphs, "tolokers.npz")
    for data in (real.data, ours.data):
        for kind in (data.TUDataset, data.LegacyTUDataset):
            monkeypatch.setattr(kind, "_url", repository.url + "/{}.zip")
    monkeypatch.setattr(ours.data.GINDataset, "_URL", f"{repository.url}/gin.zip")
    monkeypatch.setattr(ours.data.TolokersDataset, "_URL", repository.url + "/{}.npz")
    return run


RENUMBERED = {
    "reddit": (files.reddit, lambda data: data.RedditDataset()),
    "loops": (
        lambda: files.reddit("reddit_self_loop"),
        lambda data: data.load_data(argparse.Namespace(dataset="reddit-self-loop")),
    ),
    "flickr": (lambda: files.graph_saint("flickr", None), lambda data: data.FlickrDataset(reorder=True)),
    "cora-full": (lambda: files.benchmark("cora_full"), lambda data: data.CoraFullDataset()),
    "cs": (lambda: files.benchmark("coauthor_cs"), lambda data: data.Coauthor("cs")),
    "physics": (lambda: files.benchmark("coauthor_physics"), lambda data: data.CoauthorPhysicsDataset()),
    "photo": (lambda: files.benchmark("amazon_co_buy_photo"), lambda data: data.AmazonCoBuy("photo")),
    "computer": (lambda: files.benchmark("amazon_co_buy_computer"), lambda data: data.AmazonCoBuyComputerDataset()),
    "wiki": (files.wiki_cs, lambda data: data.WikiCSDataset()),
    "houses": (dict, lambda data: data.BAShapeDataset(20, 2, 3, 0.2, seed=1)),
    "communities": (dict, lambda data: data.BACommunityDataset(20, 2, 3, 0.2, 5, seed=1)),
    "cycles": (dict, lambda data: data.TreeCycleDataset(4, 6, perturb_ratio=0.1, seed=2)),
    "grids": (dict, lambda data: data.TreeGridDataset(3, 4)),
}


@pytest.mark.parametrize("name", RENUMBERED)
def test_graphs_that_are_renumbered(same_dataset, name):
    served, make = RENUMBERED[name]
    same_dataset(served(), make, "name", is_ordered=False)


YELP, AMAZON = ("FraudYelp", "YelpChi.mat", ("rsr", "rtr", "rur")), ("FraudAmazon", "Amazon.mat", ("upu", "usu", "uvu"))
IN_ORDER = {
    "yelp": (lambda: files.graph_saint("yelp", 100), lambda data: data.YelpDataset()),
    "fraud-yelp": (lambda: files.fraud(*YELP, 30), lambda data: data.FraudYelpDataset(val_size=0.2)),
    "fraud-amazon": (lambda: files.fraud(*AMAZON, 3330), lambda data: data.FraudDataset("amazon", random_seed=1)),
    "texas": (lambda: files.geom_gcn("texas"), lambda data: data.TexasDataset()),
    "actor": (lambda: files.geom_gcn("actor"), lambda data: data.ActorDataset()),
    "tolokers": (lambda: files.platonov("tolokers"), lambda data: data.TolokersDataset()),
    "ppi": (files.ppi, lambda data: data.PPIDataset(), "graph", "num_labels"),
    "ppi-undirected": (lambda: files.ppi(False), lambda data: data.LegacyPPIDataset("test"), "graph"),
    "qm9": (files.qm9, lambda data: data.QM9Dataset(["gap", "mu"], cutoff=1.1), "num_tasks"),
    "news": (files.fake_news, lambda data: data.FakeNewsDataset("politifact", "bert"), "feature", "val_mask"),
    "two-motifs": (files.two_motifs, lambda data: data.BA2MotifDataset()),
    "icews": (lambda: files.events("icews18", 24), lambda data: data.ICEWS18Dataset("test"), "is_temporal"),
    "gdelt": (lambda: files.events("gdelt", 15), lambda data: data.GDELTDataset("test"), "start_time", "end_time"),
    "karate": (dict, lambda data: data.KarateClubDataset()),
    "shapes": (dict, lambda data: data.MiniGCDataset(19, 8, 20, seed=3)),
}


@pytest.mark.parametrize("name", IN_ORDER)
def test_graphs_in_their_files_order(same_dataset, name):
    served, make, *attributes = IN_ORDER[name]
    same_dataset(served(), make, "name", *attributes)


def test_ratings_by_the_fortnight(same_dataset, repository, monkeypatch):
    def make(data):
        monkeypatch.setattr(data.BitcoinOTCDataset, "_url", f"{repository.url}/ratings.gz")
        monkeypatch.setattr(
            data.BitcoinOTCDataset, "_sha1_str", hashlib.sha1(repository.files["ratings.gz"]).hexdigest()
        )
        return data.BitcoinOTCDataset()

    same_dataset({"ratings.gz": files.ratings()}, make, "name")


@pytest.mark.parametrize("keys", [None, ["C", "mu"]])
def test_molecules_with_bonds(same_dataset, keys):
    same_dataset(files.qm9_edge(), lambda data: data.QM9EdgeDataset(keys), "num_tasks", "label_keys")


@pytest.mark.parametrize(
    "categories",
    [
        ["graph_labels"],
        ["graph_labels", "node_labels", "edge_labels"],
        ["graph_attributes", "node_labels", "node_attributes", "edge_attributes"],
    ],
)
@pytest.mark.parametrize("options", [None, {}, {"max_allow_node": 4, "hidden_size": 2}])
def test_tu(real, same_dataset, monkeypatch, categories, options):
    # DGL takes a row of one label as a number, which NumPy no longer does.
    monkeypatch.setattr(real.data.tu, "max", np.max, raising=False)

    def make(data):
        return data.TUDataset("SET") if options is None else data.LegacyTUDataset("SET", **options)

    same_dataset(files.tu(*categories), make, "num_labels", "max_num_node", "graph_labels")


@pytest.mark.parametrize("node_labels", [[0], [2, 0, 1], [5, 3, 9]])
@pytest.mark.parametrize(("self_loop", "by_degree"), [(True, False), (False, True)])
def test_gin(same_dataset, node_labels, self_loop, by_degree):
    attributes = [
        "N",
        "n",
        "m",
        "gclasses",
        "nclasses",
        "eclasses",
        "dim_nfeats",
        "num_classes",
        "glabel_dict",
        "nlabel_dict",
    ]
    same_dataset(files.gin(node_labels), lambda data: data.GINDataset("SET", self_loop, by_degree), *attributes)


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("FB15k-237", lambda data: data.FB15k237Dataset(reverse=False)),
        ("FB15k", lambda data: data.FB15kDataset()),
        ("wn18", lambda data: data.knowledge_graph.load_data("wn18")),
    ],
)
def test_knowledge_graphs(same_dataset, name, make):
    same_dataset(files.triples(name), make, "num_nodes", "num_rels")


@pytest.mark.parametrize(
    ("name", "has_reverses"), [*itertools.product(["AIFB", "MUTAG", "BGS", "AM"], [True]), ("AIFB", False)]
)
def test_rdf(same_dataset, name, has_reverses):
    pytest.importorskip("rdflib")

    def make(data):
        return getattr(data.rdf, f"{name}Dataset")(insert_reverse=has_reverses)

    same_dataset(files.rdf(name.lower()), make, "num_classes", "predict_category")


def test_sentiment_trees(same_dataset, monkeypatch, tmp_path):
    nltk = pytest.importorskip("nltk")  # DGL parses with it, and it reads only from its folders of data.
    monkeypatch.setattr(nltk.data, "path", [str(tmp_path)])
    same_dataset(files.sentiment(), lambda data: data.SSTDataset(), "vocab", "vocab_size", "pretrained_emb")


@pytest.mark.parametrize(
    ("kind", "archive", "prefix"),
    [("ZINC", "ZINC12k", "ZincDGL"), ("PATTERN", "SBM_PATTERN", "SBM_PATTERN"), ("CLUSTER", "SBM_CLUSTER", "CLUSTER")],
)
def test_datasets_that_are_files_of_graphs(real, same_dataset, tmp_path, kind, archive, prefix):
    real.save_graphs(str(tmp_path / "a.bin"), [simple(real), simple(real)], {"g_label": torch.rand(2)})
    served = {f"dataset/{archive}.zip": files.zipped({f"{prefix}_valid.bin": (tmp_path / "a.bin").read_bytes()})}
    same_dataset(served, lambda data: getattr(data, f"{kind}Dataset")("valid"), "name")


def test_random_splits_of_nodes_and_graphs(same_dataset):
    same_dataset(
        {},
        lambda data: data.AsNodePredDataset(data.KarateClubDataset(), [0.5, 0.2, 0.3]),
        *("train_idx", "val_idx", "test_idx", "num_classes", "name"),
    )
    same_dataset(
        {},
        lambda data: data.AsGraphPredDataset(data.MiniGCDataset(9, 8, 12, seed=None), [0.5, 0.3, 0.2]),
        *("num_classes", "num_tasks", "node_feat_size"),
    )


def test_a_random_split_of_links(same, repository):
    def program(dgl):
        source = dgl.data.KarateClubDataset()
        source[0].ndata["feat"] = torch.rand(34, 2)
        np.random.seed(0)  # noqa: NPY002
        dataset = dgl.data.AsLinkPredDataset(source, [0.7, 0.2, 0.1], 1)
        return dataset.train_graph, dataset.val_edges[0], dataset.test_edges[0], dataset.feat_size

    same(program)


@pytest.mark.parametrize("name", ["popularity", "locality", "density"])
def test_splits_by_a_property(same, name):
    def program(dgl):
        graphs = [dgl.from_scipy(files._adjacency(np.random.default_rng(1)))]
        dgl.data.utils.add_node_property_split(graphs, [0.3, 0.1, 0.1, 0.3, 0.2], name, name != "density", 5)
        np.random.seed(0)  # noqa: NPY002
        dgl.data.utils.add_nodepred_split(graphs, [0.5, 0.25, 0.25])
        return graphs

    same(program)


@pytest.mark.parametrize("has_parser", [False, True])
def test_csv_files(same, tmp_path, has_parser):
    contents = {
        "meta.yaml": """
            dataset_name: shop
            separator: ";"
            node_data: [{file_name: u.csv, ntype: user, node_id_field: name}, {file_name: i.csv, ntype: item}]
            edge_data: [{file_name: e.csv, etype: [user, buys, item]}]
            graph_data: {file_name: g.csv}
        """,
        "u.csv": "graph_id;name;age;x\n5;cy;3;1.5, 2\n5;al;4;0, 1e3\n2;cy;5;3, 4\n2;bo;7;1, 1\n",
        "i.csv": ";node_id;graph_id;new;x\n0;10;2;True;[[1, 2]]\n1;9;2;False;[[3, 4]]\n2;9;5;True;[[5, 6]]\n",
        "e.csv": "graph_id;src_id;dst_id;w\n2;cy;9;0.5\n5;cy;9;1\n2;bo;10;2\n5;al;9;3\n",
        "g.csv": "graph_id;y;z\n5;1;0.5, 1\n2;0;2, 3\n",
    }
    for name, text in contents.items():
        (tmp_path / name).write_text(text)
    parser = {("user", "buys", "item"): lambda table: {"twice": 2 * table["w"].to_numpy()}} if has_parser else None
    same(lambda dgl: list(dgl.data.CSVDataset(str(tmp_path), edata_parser=parser)))
