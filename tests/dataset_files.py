"""Small random files in the layouts of the datasets' downloads. Each function gives what a server should have."""

import gzip
import io
import json
import pickle
import tarfile
import zipfile

import numpy as np
import scipy.io
import scipy.sparse as sp

NODES = 30


def _rng():
    return np.random.default_rng(0)


def _as_bytes(contents):
    return contents.encode() if isinstance(contents, str) else contents


def zipped(files):
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        for name, contents in files.items():
            archive.writestr(name, contents)
    return stream.getvalue()


def tarred(files):
    """A pair in place of contents is a member's type and what it links to."""
    with tarfile.open(fileobj=(stream := io.BytesIO()), mode="w:gz") as archive:
        for name, contents in files.items():
            member = tarfile.TarInfo(name)
            if isinstance(contents, tuple):
                (member.type, member.linkname), contents = contents, b""
            member.size = len(_as_bytes(contents))
            archive.addfile(member, io.BytesIO(_as_bytes(contents)))
    return stream.getvalue()


def written(save, *args, **kwargs):
    save(stream := io.BytesIO(), *args, **kwargs)
    return stream.getvalue()


def lines(rows, separator=", "):
    return "".join(separator.join(map(str, np.atleast_1d(row))) + "\n" for row in rows)


def _adjacency(rng, count=NODES):
    """Every node has an edge."""
    ring = np.arange(count)
    src, dst = np.hstack([[ring, np.roll(ring, 1)], rng.integers(count, size=(2, count))])
    return sp.csr_matrix((np.ones(len(src), np.float32), (src, dst)), (count, count))


def _parts(prefix, matrix):
    return {f"{prefix}_{part}": getattr(matrix, part) for part in ("data", "indices", "indptr", "shape")}


def reddit(name="reddit"):
    rng = _rng()
    arrays = {"feature": rng.random((NODES, 3)), "label": rng.integers(41, size=NODES, dtype=np.int32)}
    files = {
        f"{name}_graph.npz": written(sp.save_npz, (_adjacency(rng) + _adjacency(rng).T).tocoo()),
        "reddit_data.npz": written(np.savez, **arrays, node_types=rng.integers(1, 4, NODES)),
    }
    return {f"dataset/{name}.zip": zipped(files)}


def graph_saint(name, label_shape):
    rng = _rng()
    order = rng.permutation(NODES).tolist()
    files = {
        "adj_full.npz": written(sp.save_npz, _adjacency(rng)),
        "feats.npy": written(np.save, rng.random((NODES, 3))),
        "class_map.json": json.dumps({node: rng.integers(2, size=label_shape).tolist() for node in order}),
        "role.json": json.dumps({"tr": order[:15], "va": order[15:20], "te": order[20:]}),
    }
    return {f"dataset/{name}.zip": zipped(files)}


def benchmark(name):
    rng = _rng()
    arrays = _parts("adj", _adjacency(rng)) | _parts("attr", sp.csr_matrix(rng.integers(2, size=(NODES, 4))))
    arrays |= {"labels": rng.integers(5, size=NODES), "class_names": np.array([{"pickled": 1}])}
    return {f"dataset/{name}.zip": zipped({f"{name}.npz": written(np.savez, **arrays)})}


def wiki_cs():
    rng = _rng()
    fields = {f"{part}_masks": rng.random((3, NODES)) < 0.3 for part in ("train", "val", "stopping")}
    fields |= {"features": rng.random((NODES, 2)), "labels": rng.integers(10, size=NODES)}
    fields |= {"test_mask": rng.random(NODES) < 0.5, "links": _adjacency(rng).tolil().rows}
    text = json.dumps({name: each.tolist() for name, each in fields.items()})
    return {"dataset/wiki_cs.zip": zipped({"data.json": text})}


def fraud(archive, file, etypes, count):
    rng = _rng()
    variables = {f"net_{etype}": _adjacency(rng, count).tocsc() for etype in etypes}
    variables |= {"features": sp.csc_matrix(rng.random((count, 2))), "label": rng.integers(2, size=(1, count)) * 1.0}
    return {f"dataset/{archive}.zip": zipped({file: written(scipy.io.savemat, variables)})}


def geom_gcn(name):
    rng = _rng()
    order = rng.permutation(NODES) if name == "actor" else range(NODES)
    nodes = [(node, ",".join(map(str, rng.integers(6, size=3))), node % 4) for node in order]
    files = {
        "out1_node_feature_label.txt": lines([("node_id", "feature", "label"), *nodes], "\t"),
        "out1_graph_edges.txt": lines([("node_id", "node_id"), *rng.integers(NODES, size=(50, 2))], "\t"),
    }
    for split in range(10):
        masks = {f"{part}_mask": rng.integers(2, size=NODES, dtype=np.uint8) for part in ("train", "val", "test")}
        files[f"{name}_split_0.6_0.2_{split}.npz"] = written(np.savez, **masks)
    return {f"dataset/{name}.zip": zipped(files)}


def platonov(name):
    rng = _rng()
    arrays = {f"{part}_masks": rng.random((4, NODES)) < 0.5 for part in ("train", "val", "test")}
    arrays |= {"node_features": rng.random((NODES, 2), np.float32), "node_labels": np.arange(NODES) % 3}
    return {f"{name}.npz": written(np.savez, **arrays, edges=rng.integers(NODES, size=(40, 2)))}


def ppi(is_directed=True):
    rng, files = _rng(), {}
    for mode, tissues in (("train", range(1, 21)), ("valid", (21, 22)), ("test", (23, 24))):
        count = 4 * len(tissues)
        pairs = (rng.integers(4, size=(3 * count, 2)) + 4 * rng.integers(len(tissues), size=(3 * count, 1))).tolist()
        links = [{"source": u, "target": v} for u, v in pairs]
        fields = {"directed": is_directed, "multigraph": False, "graph": {}, "nodes": [{"id": k} for k in range(count)]}
        # DGL passes the file to NetworkX, whose newer releases look for "edges".
        files[f"{mode}_graph.json"] = json.dumps(fields | {"links": links, "edges": links})
        files[f"{mode}_feats.npy"] = written(np.save, rng.random((count, 3)))
        files[f"{mode}_labels.npy"] = written(np.save, rng.integers(2, size=(count, 121)))
        files[f"{mode}_graph_id.npy"] = written(np.save, np.repeat(tissues, 4))
    return {"dataset/ppi.zip": zipped(files)}


def _small_graphs(rng, sizes=(3, 5, 2, 4)):
    """Each node's graph, and in no order the edges of a path through each graph."""
    graph_of = np.repeat(np.arange(len(sizes)), sizes)
    starts = np.flatnonzero(graph_of[1:] == graph_of[:-1])
    return graph_of, rng.permutation(np.hstack([[starts, starts + 1], [starts + 1, starts]]).T)


def tu(*categories):
    rng = _rng()
    graph_of, edges = _small_graphs(rng)
    tables = {
        "graph_labels": [1, -1, -1, 1],
        "graph_attributes": rng.random(4),
        "node_labels": rng.integers(1, 4, len(graph_of)),
        "node_attributes": rng.random((len(graph_of), 2)),
        "edge_labels": rng.integers(1, 3, len(edges)),
        "edge_attributes": rng.random(len(edges)),
    }
    tables = {name: tables[name] for name in categories} | {"A": edges + 1, "graph_indicator": graph_of + 1}
    return {"SET.zip": zipped({f"SET/SET_{name}.txt": lines(table) for name, table in tables.items()})}


def gin(node_labels):
    rng, rows = _rng(), [4]
    for size, label in ((3, 2), (5, 0), (2, 2), (4, 1)):
        rows.append((size, label))
        for _ in range(size):
            neighbours = rng.integers(size, size=rng.integers(1, 4))
            rows.append((rng.choice(node_labels), len(neighbours), *neighbours))
    return {"gin.zip": zipped({"dataset/SET/SET.txt": lines(rows, " ")})}


def qm9():
    rng, sizes = _rng(), np.array([3, 4, 2])
    arrays = {"N": sizes, "R": rng.random((9, 3), np.float32), "Z": rng.integers(1, 9, 9, np.int32)}
    return {"dataset/qm9_eV.npz": written(np.savez, **arrays, mu=rng.random(3), gap=rng.random(3))}


def qm9_edge():
    rng = _rng()
    arrays = {"n_node": [3, 2], "n_edge": [4, 2], "src": [0, 1, 1, 2, 0, 1], "dst": [1, 0, 2, 1, 1, 0]}
    shapes = {"node_attr": (5, 11), "node_pos": (5, 3), "edge_attr": (6, 4), "targets": (2, 19)}
    return {
        "dataset/qm9_edge.npz": written(np.savez, **arrays, **{name: rng.random(each) for name, each in shapes.items()})
    }


def fake_news():
    rng = _rng()
    graph_of, edges = _small_graphs(rng)
    arrays = {
        "graph_labels": [0, 1, 1, 0],
        "node_graph_id": graph_of,
        "train_idx": [3, 0],
        "val_idx": [1],
        "test_idx": [2],
    }
    files = {f"{name}.npy": written(np.save, each) for name, each in arrays.items()} | {"A.txt": lines(edges)}
    files["new_bert_feature.npz"] = written(sp.save_npz, sp.csr_matrix(rng.random((len(graph_of), 2))))
    return {"dataset/FakeNewsPOL.zip": zipped(files)}


def sentiment():
    trees = "(3 (2 It) (4 (3 (2 's) (4 lovely)) (2 .)))\n(1 (2 8\xa01\\/2) (0 Dull))\n"
    return {"dataset/sst.zip": zipped({"vocab.txt": ".\nit\ndull\nlovely\n8\n", "train.txt": trees})}


def two_motifs(protocol=3):
    rng = _rng()
    parts = np.stack([_adjacency(rng, 5).toarray() for _ in range(3)]), rng.random((3, 5, 2)), np.eye(2)[[0, 1, 1]]
    return {"dataset/BA-2motif.pkl": pickle.dumps(parts, protocol)}


def events(name, step):
    rng = _rng()
    rows = np.column_stack([rng.integers(NODES, size=(20, 3)), step * rng.integers(3, 8, 20), np.zeros(20, int)])
    return {f"dataset/{name}.zip": zipped({"test.txt": lines(rows, "\t")})}


def ratings():
    rng = _rng()
    rows = zip(*rng.integers(1, NODES, (2, 20)), rng.integers(-10, 11, 20), 1e9 + 5e6 * rng.random(20), strict=True)
    return gzip.compress("".join(",".join(map(str, row)) + "\n" for row in rows).encode())


def triples(name):
    rng = _rng()
    files = {
        "entities.dict": lines([(k, f"/m/{k}") for k in rng.permutation(NODES)], "\t"),
        "relations.dict": lines([(k, f"has {k}") for k in range(4)], "\t"),
    }
    for part, count in (("train", 20), ("valid", 4), ("test", 5)):
        facts = rng.integers([NODES, 4, NODES], size=(count, 3))
        files[f"{part}.txt"] = lines([(f"/m/{u}", f"has {r}", f"/m/{v}") for u, r, v in facts], "\t")
    return {f"dataset/{name}.tgz": tarred(files)}


_RDF_TYPE, _ELSEWHERE = "http://www.w3.org/1999/02/22-rdf-syntax-ns#type", "http://example.org/a.b/type"
# The start of the addresses of classified nodes, that of other nodes with their endings, and predicates.
_RDF = {
    "aifb": (
        "http://www.aifb.uni-karlsruhe.de/Personen/viewPersonOWL/id",
        ("http://www.aifb.uni-karlsruhe.de/", "Publikationen/view/id1", "Publikationen/view/id2", "Projekte/view/id1"),
        [f"http://swrc.ontoware.org/ontology#{name}" for name in ("author", "employs", "affiliation", "name")],
    ),
    "mutag": (
        "http://dl-learner.org/carcinogenesis#d",
        ("http://dl-learner.org/carcinogenesis#", "bond1", "bond22", "d1_2", "Carbon-22", "six_ring-1"),
        [f"http://dl-learner.org/carcinogenesis#{name}" for name in ("hasAtom", "hasBond", "isMutagenic")],
    ),
    "bgs": (
        "http://data.bgs.ac.uk/id/Lexicon/NamedRockUnit/R",
        ("http://data.bgs.ac.uk/", "id/Lexicon/Theme/A", "id/Spatial/Area/A", "ref/CurrentStatus/a/b", "id/short"),
        [f"http://data.bgs.ac.uk/ref/{name}" for name in ("Lexicon/hasTheme", "Lexicon/hasLithogenesis", "short")],
    ),
    "am": (
        "http://purl.org/collections/nl/am/proxy-",
        ("http://purl.org/collections/nl/am/", "t-1", "t-2", "p-1", "Thesaurus", "a-b-c"),
        [f"http://purl.org/collections/nl/am/{name}" for name in ("maker", "objectCategory", "material", "title")],
    ),
}


def rdf(name):
    rng, (classified, (site, *others), predicates) = _rng(), _RDF[name]
    members = [f"{classified}{k}" for k in range(8)]
    nodes = [f"<{each}>" for each in (*members[:7], *(site + other for other in others), _ELSEWHERE)]
    targets = [*nodes, '"text"', '"texte"@fr', '"7"^^<http://www.w3.org/2001/XMLSchema#integer>', '"10"']
    statements = [
        (rng.choice(nodes), f"<{rng.choice([*predicates, _RDF_TYPE, _ELSEWHERE])}>", rng.choice(targets), ".")
        for _ in range(150)
    ]
    if name == "mutag":  # Only its molecules and bonds are the subjects of its own predicates.
        statements = [each for each in statements if "#d" in each[0] or "#bond" in each[0] or site not in each[1]]
    rows = [(k, member, f"class{k % 3}") if name == "bgs" else (member, k, k % 3) for k, member in enumerate(members)]
    header = ("node", "id", "label")
    files = {"a.nt": lines(statements[:90], " "), "b.n3": lines(statements[80:], " ")}
    files |= {"trainingSet.tsv": lines([header, *rows[3:]], "\t"), "testSet.tsv": lines([header, *rows[:3]], "\t")}
    return {f"dataset/rdf/{name}-hetero.zip": zipped(files)}
