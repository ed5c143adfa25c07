"""Graphs from CSV files, as people and spreadsheets write them."""

import pytest
import torch
from dgl_programs import assert_same, plain

import tilesparse.dgl as dgl

META = "dataset_name: d\nnode_data: [{file_name: n.csv}]\nedge_data: [{file_name: e.csv}]\n"
NODES = 'node_id,y,x\n10,1,"0.5, 1"\n9,0,"2, 3"\n'
EDGES = "src_id,dst_id,w\n10,9,0.25\n"


@pytest.fixture
def read(tmp_path):
    pytest.importorskip("yaml")

    def run(nodes=NODES, edges=EDGES, meta=META, graphs=None, **options):
        meta += "" if graphs is None else "graph_data: {file_name: g.csv}\n"
        for name, text in {"meta.yaml": meta, "n.csv": nodes, "e.csv": edges, "g.csv": graphs or ""}.items():
            (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return dgl.data.CSVDataset(tmp_path, verbose=False, **options)

    return run


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"edges": "My edges,,\nsep=;\n\n" + EDGES.replace(",", ";"), "nodes": NODES.replace("node_id", "NODE_ID")},
        {"edges": "Graph_Id\tSrc_Id\tDst_Id\tw\n0\t10\t9\t0.25\n"},
        {"nodes": "\ufeff" + NODES.replace("\n", "\r\n"), "meta": "\ufeff" + META},
        {"nodes": NODES.replace("\n", "\r").rstrip()},
        {"nodes": "\n" + NODES.replace("\n", "\n,,\n  \n")},
        {"nodes": 'node_id , y, x\n10, 1, "[0.5, 1]"\n"9",0,"(2, 3)"\n'},
        {"nodes": NODES.replace("\n", ",\n"), "edges": EDGES.replace("10,", "10.0,")},
        {"nodes": NODES.replace("10,", "b,").replace("9,", "NA,"), "edges": "src_id,dst_id,w\nb,NA,0.25"},
        {"nodes": "node_id;y;x\n10;1;0.5, 1\n9;0;2,3", "edges": EDGES.replace(",", ";"), "meta": META + "separator: ;"},
        {
            "nodes": "node_id\ty\tx\n10\t1\t.5, 1\n9\t0\t2, 3",
            "edges": EDGES.replace(",", "\t"),
            "meta": META + r"separator: \t",
        },
    ],
)
def test_other_spellings_give_the_same_graph(read, changes):
    expected = dgl.heterograph({("_V", "_E", "_V"): ([1], [0])})
    expected.ndata.update(y=torch.tensor([0, 1]), x=torch.tensor([[2, 3], [0.5, 1]]))
    expected.edata["w"] = torch.tensor([0.25])
    assert_same(plain(list(read(**changes))), plain([expected]))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"edges": EDGES.replace(",", ";"), "meta": META + "separator: ','"}, "'dst_id', separated by ','"),
        ({"edges": EDGES.replace("src_id", "from")}, "no header with 'src_id' and 'dst_id'.*begins with 'from,"),
        ({"edges": EDGES + "9,10,(3)\n"}, r"line 3: w is '\(3\)'"),
        ({"edges": "My edges\n" + EDGES + "9,10,heavy\n"}, "line 4: w is 'heavy'"),
        ({"edges": EDGES + "\n9,10\n"}, "e.csv, line 4: it has 2 cells and the header 3"),
        ({"edges": EDGES + "9,11,1\n"}, "line 3: dst_id is '11', which is no node"),
        ({"edges": EDGES + "9.5,10,1\n"}, "src_id is '9.5'"),
        ({"edges": EDGES + ",10,1\n"}, "line 3: src_id is empty"),
        ({"edges": EDGES + "9,10,heavy\n"}, "line 3: w is 'heavy'"),
        ({"edges": EDGES + '9,10,"1\n'}, "e.csv, line 3: unexpected end"),
        ({"edges": "src_id,dst_id,w,w\n"}, "two columns called 'w'"),
        ({"edges": "\n"}, "e.csv is empty"),
        ({"edges": EDGES.encode("utf-16")}, "e.csv is not in UTF-8"),
        ({"nodes": NODES + '9,1,"1, 2"\n'}, "line 4: the node 9 is listed twice"),
        ({"nodes": NODES + '8,1,"1, 2, 3"\n'}, r"line 4: x has the shape \(3,\), and on line 2 \(2,\)"),
        ({"nodes": "node_id;x\n1;0,5\n2;1,5\n", "meta": META + "separator: ;"}, "line 2: x is '0,5'; write a number"),
        ({"nodes": "graph_id,node_id\n1,1\n"}, "there is no graph_data"),
        ({"graphs": "graph_id\n1\n"}, "g.csv does not list it"),
        ({"graphs": "graph_id\n0\n0\n"}, "the graph 0 is listed twice"),
        ({"meta": META + "version: 2.0.0"}, "version must be 1.0.0"),
        ({"meta": META.replace("dataset_name", "name")}, "lacks 'dataset_name'"),
        ({"meta": META.replace("e.csv", "e.csv, etype: [a, b, c]")}, "type 'a', which node_data does not have"),
        ({"meta": META.replace("e.csv", "f.csv")}, "No such file.*f.csv"),
        ({"meta": "a: ["}, "not valid YAML"),
    ],
)
def test_what_cannot_be_read_is_named(read, changes, message):
    with pytest.raises(dgl.DGLError, match=message):
        read(**changes)


def test_missing_numbers_truth_values_long_vectors_and_an_index(read):
    vector = ", ".join(["1"] * 70_000)
    with pytest.warns(UserWarning, match="column without a name"):
        [g] = read(f',node_id,y,mask,x\n0,9,,TRUE,"{vector}"\n1,10,2,false,"{vector}"\n')
    assert (str(g.ndata["y"].tolist()), g.ndata["mask"].tolist()) == ("[nan, 2.0]", [True, False])
    assert (g.ndata["x"].shape, g.ndata["x"].dtype) == ((2, 70_000), torch.int64)


def test_several_graphs_have_their_labels_and_every_feature(read):
    nodes, edges = "graph_id,node_id,x\nb,1,5\na,1,6\nb,0,7\n", "graph_id,src_id,dst_id,w\nb,0,1,2\n"
    dataset = read(nodes, edges, graphs="graph_id,y\nb,1\nempty,2\na,3\n")
    graphs, labels = zip(*dataset, strict=True)
    assert [g.ndata["x"].tolist() for g in graphs] == [[7, 5], [], [6]]
    assert (dgl.batch(graphs).batch_num_edges().tolist(), torch.stack(labels).tolist()) == ([1, 0, 0], [[1], [2], [3]])
    assert [label.item() for _, label in dataset[torch.tensor([2, 0])]] == [3, 1]


def test_the_cache_serves_until_a_file_changes(read, tmp_path):
    assert read().has_cache()
    assert read(edges=EDGES.replace("0.25", "0.75"))[0].edata["w"].item() == 0.75
    (tmp_path / "e.csv").unlink()
    assert dgl.data.CSVDataset(tmp_path)[0].edata["w"].item() == 0.75


def test_a_parser_gets_the_other_columns_and_is_never_cached(read):
    pytest.importorskip("pandas")
    for factor in (1, 2):
        parser = {"_V": lambda table, factor=factor: {"h": table["name"].str.len() * factor}}
        [g] = read("node_id,name\n10,ann\n\n9,bo\n", ndata_parser=parser)
        assert g.ndata["h"].tolist() == [2 * factor, 3 * factor]
