"""Small valid files of each kind, and words to put in them."""

import bz2
import gzip
import io
import lzma
import tarfile
import warnings
import zipfile
from pathlib import Path

import numpy as np
import scipy.io
import scipy.sparse

import tilesparse as ts
from tilesparse.storage.plan_file import read_plan_file

_NUMBERS = "0 -1 1e400 nan inf 1D3 0,5 1.0 2147483647 2147483648 9007199254740993 99999999999999999999 1e999999999"
TEXT_WORDS = [word.encode() for word in [*_NUMBERS.split(), *'"\t;,#%\r\ufeff\xa0\u2212\u00b2\u0661\x85\u2028\x1c']]
MATRIX_MARKET_WORDS = b"vector array complex integer unsigned-integer pattern skew-symmetric hermitian".split()
EDGE_WORDS = b"source target weight from to src dst row col value id time label #N/A NA 1.2E+15 {}".split()
HEADER_WORDS = b"BF16 F8_E4M3 F8_E5M2 F8_E8M0 F4 C64 BOOL U64 null [] [0,9223372036854775807] 4294967296".split()
ZIP_WORDS = [b"\x0c\0", b"\x0e\0", b"\x08\0", b"\xff" * 4, b"PK\6\6", b"PK\6\7"]
TAR_WORDS = [b"x", b"g", b"L", b"K", b"S", b"77777777777", b"\x80" + b"\x7f" * 11, b"22 GNU.sparse.major=1\n"]

MATRIX_MARKET = [
    f"%%MatrixMarket {text}\n".encode()
    for text in (
        "matrix coordinate real general\n% a comment\n2 3 3\n1 3 2.5\n2 2 -3e1\n1 1 1",
        "matrix coordinate pattern symmetric\n3 3 2\n2 1\n3 3",
        "matrix coordinate complex hermitian\n2 2 2\n1 1 1 0\n2 1 2 3",
        "matrix coordinate integer skew-symmetric\n2 2 1\n2 1 9007199254740993",
        "matrix array real symmetric\n2 2\n1\n0\n3",
        "matrix array integer general\n2 1\n1\n2",
        "vector coordinate real general\n3 1\n2 1D0",
    )
]
EDGE_LISTS = [
    b"0 1\n1 2\n2 0",
    b"# Nodes: 3 Edges: 2\n# FromNodeId\tToNodeId\n1\t2\n2\t3\n",
    b"% sym weighted\n% 2 3 3\n1 2 0.5 # remark\n2 3 1e3\n",
    b'source,target,weight,label\n"Oslo, NO",Rome,2,a\nRome,Bern,3,b\n',
    b"from;to;value\r\n1;2;0,5\r\n2;3;1,25\r\n",
    b",src,dst\n0,4,5\n1,5,6\n2,6,4\n",
    b'"a" "b"\n"1" 7 8\n"2" 8 9\n',
    b"A title\n0,1,2\nx,y,1.0\ny,z,2.0\n",
    b"% bip unweighted\n% 2 2 3\n1 3 1 1082040961\n2 1 1 1082155839\n",
    b"0 1 {}\n1 2 {'weight': np.float64(2.5), 'kind': ('a', 1)}\n",
    b"7::7::4\n7::9::5\n8::9::3\n",
]
ADJACENCY_LISTS = [b"# GMT\n0 1 2\n1 2\n2\n", b"1,2,3\n2,1\n", b'ann "bo b" cy # remark\ncy\n']
METIS = [b"% a path\n3 2\n2\n1 3\n2\n", b"3 1 011 2\n1 1 2 0.5\n1 2 1 0.5\n3 3\n", b"3 1 1\n\n3 4\n2 4\n"]
DIMACS = [
    b"c roads\np sp 3 2\na 1 2 7\na 2 3 4\n",
    b"p max 2 1\nn 1 s\nn 2 t\na 1 2 5\n",
    b"p edge 3 3\ne 1 2\nc both ways\ne 2 1\ne 2 3\n",
    b"p tw 3 1\n1 3\n",
]
SMTX = [b"2, 3, 3\n0 1 3 \n2 0 1 \n", b"1, 1, 0\n0 0\n"]
SVMLIGHT = [b"+1 1:0.5 3:2\n-1\n0 2:1e3\n", b"# Column indices are zero-based\n1,2 qid:4 0:1 2:3 # remark\n"]
PLAIN_ROWS = [
    b"4 5\n12345678 2\n",
    b"7,2,-0.1234567890123456789\n3,4,1e-30\n5,6,+123456789.5E22\n",
    b"src\tdst\tlabel\tweight\n1\t2\tx\t.5\n3\t1.0\t\t5.\n",
]


def _zipped(text):
    with zipfile.ZipFile(stream := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.txt", text)
    return stream.getvalue()


COMPRESSED = [
    pack(text)
    for pack in (gzip.compress, bz2.compress, lzma.compress, _zipped)
    for text in (MATRIX_MARKET[0], EDGE_LISTS[0])
]
VERSION_1_GRAPHS = sorted(Path(__file__).parents[1].glob("tests/storage/version-1*.graphs"))


def matrices():
    """Entries in no order with values and names, and a rectangular pattern in row order."""
    rng = np.random.default_rng(0)
    square = ts.from_coo(*rng.integers(9, size=(2, 40)), rng.random(40, np.float32), shape=(9, 9))
    wide = ts.from_csr([0, 2, 2, 5], [3, 1, 0, 1, 1], shape=(3, 6))
    return square.with_labels(list("abcdefghi")), wide.with_labels(rows=list("xyz"), cols=range(6))


def plans(scratch):
    """Files for each engine and for vectors."""
    paths = []
    for A in matrices():
        for width, strategy, reorder in [(7, "tiles", True), (7, "rows", False), (1, "amb", True)]:
            paths.append(scratch / f"{len(paths)}.plan")
            ts.plan(A, width, strategy=strategy, reorder=reorder).save(paths[-1])
    return paths


def plan_records(scratch):
    """What those hold, and the same as if made for accelerators."""
    records = [read_plan_file(path) for path in plans(scratch)]
    others = [{"model": "hopper", "window_rows": 16}, {"model": "portable", "window_rows": 16}, {"model": "ascend"}]
    return records + [
        (description | other, arrays) for (description, arrays), other in zip(records, others, strict=False)
    ]


def partition(scratch):
    """A folder of two parts."""
    ts.distributed.partition(matrices()[0], 2, scratch / "parts")
    return scratch / "parts"


def npz_files(scratch):
    """Each of SciPy's layouts, and ours with names."""
    matrix = scipy.sparse.coo_array(np.array([[1.0, 0, 2, 0], [0, 3, 0, 0]]))
    files = []
    for layout in ("csr", "csc", "coo", "bsr", "dia"):
        scipy.sparse.save_npz(stream := io.BytesIO(), matrix.asformat(layout), compressed=layout == "csc")
        files.append(stream.getvalue())
    for A in matrices():
        ts.save(scratch / "seed.npz", A)
        files.append((scratch / "seed.npz").read_bytes())
    return files


def mat_files():
    """SuiteSparse's structure, and sparse and dense variables, both packed and plain."""
    dense, files = np.array([[1.0, 0, 2], [0, 3, 0]]), []
    sparse = scipy.sparse.csc_array(dense)
    for variables in ({"Problem": {"name": "a", "A": sparse}}, {"S": sparse * 1j, "n": 2}, {"D": dense}):
        for is_packed in (True, False):
            scipy.io.savemat(stream := io.BytesIO(), variables, do_compression=is_packed)
            files.append(stream.getvalue())
    return files


def archives():
    """As SuiteSparse's, in both dialects of tar, without the padding at the end."""
    files = []
    for dialect, name in [(tarfile.GNU_FORMAT, "a"), (tarfile.GNU_FORMAT, "a" * 60), (tarfile.PAX_FORMAT, "\xe5")]:
        with tarfile.open(fileobj=(stream := io.BytesIO()), mode="w", format=dialect) as archive:
            member = tarfile.TarInfo(f"{name}/{name}.mtx")
            member.size = len(MATRIX_MARKET[0])
            archive.addfile(member, io.BytesIO(MATRIX_MARKET[0]))
            files.append(stream.getvalue())
    return files


def graphs():
    """Graphs of one type and of several, a block, a batch, and features of each layout."""
    import torch

    import tilesparse.dgl as dgl

    plain, block = dgl.graph(([0, 1, 2], [1, 2, 2])), dgl.create_block(([0, 2], [0, 1]))
    typed = dgl.heterograph({("a", "x", "b"): ([0, 1], [1, 0]), ("b", "y", "b"): ([1], [1])})
    plain.ndata["h"], plain.edata["w"] = torch.ones(3, 2), torch.arange(3)
    block.dstdata["h"] = torch.ones(2, dtype=torch.bfloat16)
    with warnings.catch_warnings(action="ignore"):  # PyTorch calls some of these unfinished or deprecated.
        features = [
            torch.eye(3).to_sparse(),
            torch.eye(3).to_sparse_csr(),
            torch.quantize_per_channel(torch.eye(3), torch.ones(3), torch.arange(3), 1, torch.qint8),
            torch.nested.nested_tensor([torch.ones(length) for length in range(3)], layout=torch.jagged),
        ]
    others = [plain.clone() for _ in features]
    for g, feature in zip(others, features, strict=True):
        g.ndata["h"] = feature
    return [plain, typed, block, dgl.batch([typed, typed]), *others]


def graph_files(scratch):
    """Those, two in a file."""
    import torch

    import tilesparse.dgl as dgl

    made = graphs()
    paths = [scratch / f"{first}.graphs" for first in range(0, len(made), 2)]
    for number, path in enumerate(paths):
        dgl.save_graphs(path, made[2 * number : 2 * number + 2], {"y": torch.ones(1)})
    return paths
